//! Offers the tools of one MCP server, and keeps connected to it.

mod catalog;
mod config;
mod http;
mod link;
mod outcome;

use catalog::Listed;
use config::Config;
use dsh_sdk::attachments::attachments;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::task::{self, Mutex, Signal};
use dsh_sdk::tools::{self, Call, Outcome, Tool, registry};
use dsh_sdk::{Effect, SandboxMode, debug, monotonic, warn};
use link::Link;
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

struct Client {
    cx: Context,
    config: Config,
    link: RefCell<Result<Rc<Link>>>,
    /// It is held while they are replaced.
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
        let this = Self { cx, config, link: Err(Error::aborted()).into(), tools, is_stale, became_stale }.install();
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
    /// Gives any error the server's name.
    async fn within<T>(&self, cx: &Context, limit_ms: u64, work: impl AsyncFnOnce(&Context) -> Result<T>) -> Result<T> {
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
        let open = async |cx: &Context| Link::open(cx, &self.config, on_change).await.map(Rc::new);
        let link = self.within(&self.cx, self.config.startup_timeout_ms, open).await;
        _ = self.link.replace(link.clone());
        self.is_stale.set(true);
        let link = link?;
        self.refresh().await.inspect_err(|_| link.peer.close("did not list its tools"))
    }

    /// A listing that fails leaves the tools as they were.
    async fn refresh(&'static self) -> Result<()> {
        let mut tools = self.tools.lock().await;
        if !self.is_stale.take() {
            return Ok(());
        }
        let link = self.link.borrow().clone()?;
        let listed =
            self.within(&self.cx, self.config.startup_timeout_ms, async |cx| catalog::list(cx, &link).await).await?;
        tools.drain(..).for_each(Effect::dispose);
        for tool in listed {
            match self.offer(tool).await {
                Ok(effect) => tools.push(effect),
                Err(error) => warn!("skipping a tool of {}: {error}", self.config.title()),
            }
        }
        Ok(())
    }

    async fn offer(&'static self, Listed { name, description, input_schema, annotations }: Listed) -> Result<Effect> {
        let only_reads = annotations["readOnlyHint"] == true;
        let tool = Tool::new(&catalog::public_name(&self.config.server_name, &name), description.unwrap_or_default());
        let body = async move |cx: &Context, call: Call| self.call(cx, &name, only_reads, &call.arguments).await;
        let (definition, callback) =
            tool.self_checking().define(&self.cx, input_schema, json!({"type": "object"}), body)?;
        let effect = callback.effect();
        registry::register(&self.cx, definition, callback).await.map(|()| effect)
    }

    async fn call(&'static self, cx: &Context, name: &str, only_reads: bool, arguments: &str) -> Result<Outcome> {
        // The server is shared, so a call's confinement can't bind it.
        if cx.sandbox_mode() == SandboxMode::ReadOnly && !only_reads {
            let why =
                format!("the mode is read-only, and {} does not mark this tool as read-only", self.config.title());
            return Err(Error::new("TOOL_DENIED", why));
        }
        let link = self.link.borrow().clone()?;
        let params = json!({"name": name, "arguments": serde_json::from_str::<Value>(arguments)?});
        let ask = async |cx: &Context| link.peer.request(cx, "tools/call", params).await;
        let result = self.within(cx, self.config.tool_call_timeout_ms, ask).await?;
        let outcome = outcome::of(cx, result).await;
        // So that the next step has the tools that this call brought about.
        _ = self.refresh().await.inspect_err(|error| warn!("{error}"));
        outcome.map_err(|error| Error::new(&error.code, format!("{}: {error}", self.config.title())))
    }

    /// Meanwhile the tools stay listed, and fail.
    async fn stay_connected(&'static self) {
        let (policy, mut attempts) = (&self.config.reconnect, 0);
        loop {
            let (link, since) = (self.link.borrow().clone(), monotonic());
            if let Ok(link) = link {
                debug!("{}", task::race(link.peer.closed(), self.follow_changes()).await);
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
