//! Offers the tools of one MCP server, and stays connected to that server.

mod catalog;
mod config;
mod connection;
mod http;
mod outcome;

use catalog::ListedTool;
use config::Config;
use connection::Connection;
use dsh_sdk::attachments::attachments;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::task::{self, Mutex, Signal};
use dsh_sdk::tools::{self, Call, Outcome, Tool, registry};
use dsh_sdk::{Effect, SandboxMode, debug, monotonic, warn};
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

struct Client {
    cx: Context,
    config: Config,
    connection: RefCell<Result<Rc<Connection>>>,
    /// The tools' registrations. The lock is held while they are replaced.
    tools: Mutex<Vec<Effect>>,
    is_stale: Cell<bool>,
    became_stale: Signal,
}
impl State for Client {}
export!(Client: tools::tool);

impl Plugin for Client {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.check().map_err(Error::config)?;
        let (tools, is_stale, became_stale) = Default::default();
        let this =
            Self { cx, config, connection: Err(Error::aborted()).into(), tools, is_stale, became_stale }.install();
        match this.connect().await {
            Err(error) if this.config.fail_on_startup_error => return Err(error),
            Err(error) => warn!("{error}"),
            Ok(()) => {}
        }
        task::spawn(this.stay_connected());
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(attachments::NAME).optional(policy::NAME);
    }
}

impl Client {
    /// Runs `work` with a time limit, and adds the server's name to any error.
    async fn with_timeout<T>(
        &self,
        cx: &Context,
        limit_ms: u64,
        work: impl AsyncFnOnce(&Context) -> Result<T>,
    ) -> Result<T> {
        let title = self.config.title();
        match cx.with_timeout(Duration::from_millis(limit_ms), work).await {
            (Err(_), true) => Err(Error::new("MCP_TIMEOUT", format!("{title} did not answer within {limit_ms} ms"))),
            (Err(error), _) if !error.message.starts_with(&title) => {
                Err(Error::new(&error.code, format!("{title}: {error}")))
            }
            (done, _) => done,
        }
    }

    async fn connect(&'static self) -> Result<()> {
        let on_change = || {
            Self::get().is_stale.set(true);
            Self::get().became_stale.notify();
        };
        let open = async |cx: &Context| Connection::open(cx, &self.config, on_change).await.map(Rc::new);
        let connection = self.with_timeout(&self.cx, self.config.startup_timeout_ms, open).await;
        _ = self.connection.replace(connection.clone());
        self.is_stale.set(true);
        let connection = connection?;
        self.refresh().await.inspect_err(|_| connection.peer.close("did not list its tools"))
    }

    /// Lists the tools again if they are stale. If the listing fails, the registered tools stay as they were.
    async fn refresh(&'static self) -> Result<()> {
        let mut tools = self.tools.lock().await;
        if !self.is_stale.take() {
            return Ok(());
        }
        let connection = self.connection.borrow().clone()?;
        let listed = self
            .with_timeout(&self.cx, self.config.startup_timeout_ms, async |cx| catalog::list(cx, &connection).await)
            .await?;
        tools.drain(..).for_each(Effect::dispose);
        for tool in listed {
            match self.register_tool(tool).await {
                Ok(effect) => tools.push(effect),
                Err(error) => warn!("skipping a tool of {}: {error}", self.config.title()),
            }
        }
        Ok(())
    }

    async fn register_tool(&'static self, listed: Value) -> Result<Effect> {
        let ListedTool { name, description, input_schema, annotations } = ListedTool::read(listed)?;
        let is_read_only = annotations["readOnlyHint"] == true;
        let tool = Tool::new(&catalog::public_name(&self.config.server_name, &name), description.unwrap_or_default());
        let body = async move |cx: &Context, call: Call| self.call(cx, &name, is_read_only, &call.arguments).await;
        let (definition, callback) =
            tool.self_checking().define(&self.cx, input_schema, json!({"type": "object"}), body)?;
        let effect = callback.effect();
        registry::register(&self.cx, definition, callback).await.map(|()| effect)
    }

    async fn call(&'static self, cx: &Context, name: &str, is_read_only: bool, arguments: &str) -> Result<Outcome> {
        // The server is shared between calls, so it can't be held to the confinement of this one.
        if cx.sandbox_mode() == SandboxMode::ReadOnly && !is_read_only {
            let why =
                format!("the mode is read-only, and {} does not mark this tool as read-only", self.config.title());
            return Err(Error::new("TOOL_DENIED", why));
        }
        let connection = self.connection.borrow().clone()?;
        let params = json!({"name": name, "arguments": serde_json::from_str::<Value>(arguments)?});
        let ask = async |cx: &Context| connection.peer.request(cx, "tools/call", params).await;
        let result = self.with_timeout(cx, self.config.tool_call_timeout_ms, ask).await?;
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
            if let Ok(connection) = connection {
                debug!("{}", task::race(connection.peer.closed(), self.follow_changes()).await);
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
        let tools = std::mem::take(&mut *self.tools.lock().await);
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
