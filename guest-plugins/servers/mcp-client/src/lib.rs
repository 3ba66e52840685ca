//! Offers the tools, resources and prompts of one MCP server, and stays connected to that server.

mod catalog;
mod config;
mod connection;
mod elicitation;
mod form;
mod http;
mod inbox;
mod mirror;
mod outcome;
mod prompts;
mod resources;
mod sse;

use catalog::ListedTool;
use config::Config;
use connection::Connection;
use dsh_sdk::attachments::attachments;
use dsh_sdk::host::health;
use dsh_sdk::prelude::*;
use dsh_sdk::questions::questions;
use dsh_sdk::sandbox::policy;
use dsh_sdk::system_prompt::{self, Part};
use dsh_sdk::task::{self, Mutex, Signal};
use dsh_sdk::tools::{self, Call, Outcome, Tool, registry};
use dsh_sdk::{Effect, SandboxMode, available, commands, debug, monotonic, text, warn};
use elicitation::Elicitation;
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

const MAX_INSTRUCTIONS_BYTES: usize = 4096;

struct Client {
    cx: Context,
    config: Config,
    connection: RefCell<Result<Rc<Connection>>>,
    /// The lock is held while they are replaced.
    registrations: Mutex<Vec<Effect>>,
    /// Held while a connection is made.
    connecting: Mutex<()>,
    is_stale: Cell<bool>,
    became_stale: Signal,
    elicitation: Elicitation,
}
impl State for Client {}
export!(Client: tools::tool, commands::command);

impl Plugin for Client {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.check().map_err(Error::config)?;
        let (registrations, connecting, is_stale, became_stale, elicitation) = Default::default();
        let this = Self {
            cx,
            config,
            connection: Err(Error::aborted()).into(),
            registrations,
            connecting,
            is_stale,
            became_stale,
            elicitation,
        }
        .install();
        match this.connect().await {
            Err(error) if this.config.fail_on_startup_error => return Err(error),
            Err(error) => warn!("{error}"),
            Ok(()) => {}
        }
        task::spawn(this.stay_connected());
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(attachments::NAME).optional(policy::NAME).if_granted(questions::NAME);
        manifest.optional(commands::registry::NAME).optional(system_prompt::registry::NAME);
    }
}

impl Client {
    /// Runs `work` with a time limit that spares a person's time, and adds the server's name to any error.
    async fn with_timeout<T>(
        &self,
        cx: &Context,
        limit_ms: u64,
        work: impl AsyncFnOnce(&Context) -> Result<T>,
    ) -> Result<T> {
        let title = self.config.title();
        match cx.with_deadline(self.elicitation.deadline(Duration::from_millis(limit_ms)), work).await {
            (Err(_), true) => Err(Error::new("MCP_TIMEOUT", format!("{title} did not answer within {limit_ms} ms"))),
            (Err(error), _) if !error.message.starts_with(&title) => {
                Err(Error::new(&error.code, format!("{title}: {error}")))
            }
            (done, _) => done,
        }
    }

    fn is_connected(&self) -> bool {
        self.connection.borrow().as_ref().is_ok_and(|connection| !connection.peer.is_closed())
    }

    /// Does nothing if another task has connected meanwhile.
    async fn connect(&'static self) -> Result<()> {
        let _connecting = self.connecting.lock().await;
        if self.is_connected() {
            return Ok(());
        }
        let on_change = || {
            Self::get().is_stale.set(true);
            Self::get().became_stale.notify();
        };
        let open = async |cx: &Context| Connection::open(cx, &self.config, on_change).await.map(Rc::new);
        let connection = self.with_timeout(&self.cx, self.config.startup_timeout_ms, open).await;
        _ = self.connection.replace(connection.clone());
        self.is_stale.set(true);
        let connected = match connection {
            Ok(connection) => self.refresh().await.inspect_err(|_| connection.peer.close("did not list its tools")),
            Err(error) => Err(error),
        };
        health::report(connected.as_ref().err());
        connected
    }

    /// Lists what the server offers again, if that is stale. If listing the tools fails, all stays as it was.
    async fn refresh(&'static self) -> Result<()> {
        let mut registrations = self.registrations.lock().await;
        if !self.is_stale.take() {
            return Ok(());
        }
        let connection = self.connection.borrow().clone()?;
        let list = async |kind: &str| {
            let method = format!("{kind}/list");
            let work = async |cx: &Context| catalog::list(cx, &connection, &method, kind).await;
            if connection.has(kind) {
                self.with_timeout(&self.cx, self.config.startup_timeout_ms, work).await
            } else {
                Ok(Vec::new())
            }
        };
        let tools = list("tools").await?;
        let prompts = if available(commands::registry::NAME) { list("prompts").await } else { Ok(Vec::new()) };
        registrations.drain(..).for_each(Effect::dispose);
        let mut keep = |what: &str, registered: Result<Effect>| match registered {
            Ok(effect) => registrations.push(effect),
            Err(error) => warn!("skipping {what} of {}: {error}", self.config.title()),
        };
        for tool in tools {
            keep("a tool", self.register_tool(tool).await);
        }
        if connection.has("resources") {
            self.register_resource_tools().await.into_iter().for_each(|tool| keep("the resources", tool));
        }
        for prompt in prompts.inspect_err(|error| warn!("{error}")).unwrap_or_default() {
            keep("a prompt", self.register_prompt(prompt).await);
        }
        let instructions = connection.greeting["instructions"].as_str().unwrap_or_default().trim();
        if !instructions.is_empty() && available(system_prompt::registry::NAME) {
            keep("the instructions", self.register_instructions(instructions).await);
        }
        Ok(())
    }

    /// They go in a context rather than the system prompt, since they don't have the user's authority.
    async fn register_instructions(&self, instructions: &str) -> Result<Effect> {
        let quoted = text::fenced("", text::head(instructions, MAX_INSTRUCTIONS_BYTES));
        let text = format!("How to use the tools of {}, in its own words:\n{quoted}", self.config.title());
        Part::context(&format!("mcp:{}", self.config.server_name), 300).register(&self.cx, text).await
    }

    /// Sends requests with a time limit. If the server has forgotten the session, they are sent again in a new one.
    async fn ask<T>(&'static self, cx: &Context, work: impl AsyncFn(&Context, &Connection) -> Result<T>) -> Result<T> {
        let attempt = async || {
            let connection = self.connection.borrow().clone()?;
            let limited =
                self.with_timeout(cx, self.config.tool_call_timeout_ms, async |cx| work(cx, &connection).await);
            Result::<_>::Ok((limited.await, connection))
        };
        match attempt().await? {
            (Err(error), expired) if error.is(http::SESSION_EXPIRED) => {
                expired.peer.close("forgot the session");
                self.connect().await?;
                attempt().await?.0
            }
            (done, _) => {
                // A login can run out, or lack a scope, while the connection stays.
                match &done {
                    Err(error) if !error.is(http::LOGIN_NEEDED) => {}
                    done => health::report(done.as_ref().err()),
                }
                done
            }
        }
    }

    /// The server may put questions to the person that `agent` works for.
    async fn request(&'static self, cx: &Context, agent: Option<&str>, method: &str, params: Value) -> Result<Value> {
        let caller = agent.map(|agent| self.elicitation.caller(cx, agent));
        self.ask(cx, async |cx, connection| connection.request(cx, method, params.clone(), caller.as_deref()).await)
            .await
    }

    async fn offer(
        &self,
        tool: Tool,
        parameters: Value,
        body: impl AsyncFn(&Context, Call) -> Result<Outcome> + 'static,
    ) -> Result<Effect> {
        let (definition, callback) = tool.define(&self.cx, parameters, json!({"type": "object"}), body)?;
        let effect = callback.effect();
        registry::register(&self.cx, definition, callback).await.map(|()| effect)
    }

    async fn register_tool(&'static self, listed: Value) -> Result<Effect> {
        let ListedTool { name, description, input_schema, annotations } = ListedTool::read(listed)?;
        let is_read_only = annotations["readOnlyHint"] == true;
        let tool = Tool::new(&catalog::public_name(&self.config.server_name, &name), description.unwrap_or_default());
        let body = async move |cx: &Context, call: Call| self.call(cx, &name, is_read_only, call).await;
        self.offer(tool.self_checking(), input_schema, body).await
    }

    async fn call(&'static self, cx: &Context, name: &str, is_read_only: bool, call: Call) -> Result<Outcome> {
        // The server is shared between calls, so it can't be held to the confinement of this one.
        if cx.sandbox_mode() == SandboxMode::ReadOnly && !is_read_only {
            let why =
                format!("the mode is read-only, and {} does not mark this tool as read-only", self.config.title());
            return Err(Error::new("TOOL_DENIED", why));
        }
        let params = json!({"name": name, "arguments": serde_json::from_str::<Value>(&call.arguments)?});
        let result = self.request(cx, call.agent.as_deref(), "tools/call", params).await?;
        let outcome = outcome::from_result(cx, result).await;
        // The tools are refreshed now, so that the next step has any that this call added.
        _ = self.refresh().await.inspect_err(|error| warn!("{error}"));
        outcome.map_err(|error| Error::new(&error.code, format!("{}: {error}", self.config.title())))
    }

    /// Reconnects whenever the connection is lost. While it is down, the tools stay listed and calls to them fail.
    async fn stay_connected(&'static self) {
        let (policy, mut attempts) = (&self.config.reconnect, 0);
        loop {
            let (connection, since) = (self.connection.borrow().clone(), monotonic());
            // A connection that `connect` closed has been reported with its cause.
            if let Some(connection) = connection.ok().filter(|connection| !connection.peer.is_closed()) {
                let why = task::race(connection.peer.closed(), self.follow_changes()).await;
                debug!("{why}");
                if !self.is_connected() {
                    health::report(Some(&why));
                }
            }
            attempts = if monotonic() - since >= Duration::from_millis(policy.max_delay_ms) { 0 } else { attempts };
            if !policy.enabled || attempts >= policy.max_attempts {
                break;
            }
            let pause = policy.initial_delay_ms.saturating_mul(2u64.saturating_pow(attempts)).min(policy.max_delay_ms);
            task::sleep(Duration::from_millis(pause)).await;
            attempts += 1;
            _ = self.connect().await.inspect_err(|error| debug!("{error}"));
        }
        let tools = std::mem::take(&mut *self.registrations.lock().await);
        if !tools.is_empty() {
            warn!("giving up on {}, so its tools are gone", self.config.title());
        }
        tools.into_iter().for_each(Effect::dispose);
    }

    async fn follow_changes(&'static self) -> Error {
        loop {
            self.became_stale.until(|| self.is_stale.get()).await;
            _ = self.refresh().await.inspect_err(|error| warn!("{error}"));
        }
    }
}
