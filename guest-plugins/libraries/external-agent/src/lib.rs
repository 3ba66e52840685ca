//! Runs another program as a subagent. Each task gets one process, which starts with no history.
//!
//! The row's `process` grant says what the program gets beyond its parent's confinement.

mod program;

pub use program::{Launch, Process};

use dsh_sdk::llm::Content;
use dsh_sdk::prelude::*;
use dsh_sdk::subagent::{Capabilities, Outcome, ProviderInfo, Request, Started, StopReason, provider, registry, run};
use dsh_sdk::task::{self, Signal};
use dsh_sdk::{Canceller, SandboxMode, uuid};
use futures::channel::oneshot;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// The protocol of one kind of program. [`external_agent!`] turns an implementation into a plugin.
#[allow(async_fn_in_trait, reason = "guests have one thread, so futures need not be Send")]
pub trait Dialect: State {
    const PROVIDER: &'static str;

    fn launch(&self) -> &Launch;

    /// Runs the task to its end. If the task is cancelled, this future is dropped and then the program is ended.
    async fn run_turn(&'static self, task: &Rc<Task>) -> Result<StopReason>;
}

pub struct Task {
    pub cx: Context,
    pub prompt: String,
    pub cwd: String,
    /// The parent's sandbox mode. A program that has its own sandbox is asked to use the same mode.
    pub mode: SandboxMode,
    pub process: Process,
    /// The last thing that the agent said.
    pub answer: RefCell<String>,
    ending: RefCell<Option<Result<StopReason>>>,
    has_ended: Signal,
}

impl Task {
    /// Ends the task, for protocols whose turn ends with a notification. Only the first call counts.
    pub fn end(&self, ending: Result<StopReason>) {
        self.ending.borrow_mut().get_or_insert(ending);
        self.has_ended.notify();
    }

    /// Waits for the result that is passed to `end`. Fails if the program exits first.
    pub async fn ended(&self, peer: &dsh_jsonrpc::Peer) -> Result<StopReason> {
        let ended = async {
            self.has_ended.until(|| self.ending.borrow().is_some()).await;
            self.ending.take().expect("just checked")
        };
        task::race(ended, async { Err(peer.closed().await) }).await
    }
}

/// The error of a turn that the agent says has failed.
pub fn failure(why: Option<&str>) -> Error {
    Error::new("SUBAGENT_FAILED", why.unwrap_or("it gave no reason"))
}

struct Run {
    stop: Canceller,
    outcome: Cell<Option<oneshot::Receiver<Outcome>>>,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

pub async fn register<D: Dialect>(cx: &Context, dialect: D) -> Result<()> {
    let name = dialect.install().launch().provider_name.clone().unwrap_or(D::PROVIDER.into());
    let [output_schema, depth_limit, tool_filter, persona, continuable] = [false; 5];
    let capabilities = Capabilities { output_schema, depth_limit, tool_filter, persona, continuable, extra: None };
    let info = ProviderInfo { name, capabilities, inherits_context: false, extra: None };
    registry::register(cx, info, Callback::new(cx, provider::NAME, ())?).await
}

pub async fn start<D: Dialect>(cx: &Context, request: Request, parent_cwd: Option<String>) -> Result<Started> {
    let (dialect, stop) = (D::get(), Canceller::new(cx));
    let cwd = dialect.launch().cwd.clone().or(parent_cwd);
    let cwd =
        cwd.ok_or_else(|| Error::config("the parent has no folder to work in; give the provider's row a `cwd`"))?;
    let task = Rc::new(Task {
        cx: stop.context(),
        prompt: request.prompt.iter().filter_map(Content::as_text).collect(),
        mode: cx.sandbox_mode(),
        process: dialect.launch().spawn(cx, &cwd).await?,
        cwd,
        answer: RefCell::default(),
        ending: RefCell::default(),
        has_ended: Signal::default(),
    });
    let (sender, outcome) = oneshot::channel();
    task::spawn(async move { _ = sender.send(run_task(dialect, task).await) });
    Ok(Started { id: uuid(), run: Callback::new(cx, run::NAME, Run { stop, outcome: Some(outcome).into() })? })
}

async fn run_task<D: Dialect>(dialect: &'static D, task: Rc<Task>) -> Outcome {
    let mut outcome = match task.cx.until_cancelled(dialect.run_turn(&task)).await.flatten() {
        Ok(reason) => Outcome::of(reason),
        Err(_) if task.cx.is_cancelled() => Outcome::of(StopReason::Aborted),
        Err(error) => Outcome { diagnostic: Some(error.message), ..Outcome::of(StopReason::Error) },
    };
    outcome.output.extend(Some(task.answer.take()).filter(|text| !text.is_empty()).map(Content::Text));
    task.process.dispose(&task.cx.detach(), dialect.launch()).await;
    outcome
}

pub async fn finish(via: &Callback, cx: &Context) -> Result<Outcome> {
    let run = via.target::<Run>()?;
    let outcome = run.outcome.take().ok_or_else(|| Error::new("INVALID", "a run is finished only once"))?;
    let forward_cancellation = async {
        cx.cancelled().await;
        run.stop.cancel();
        std::future::pending().await
    };
    task::race(outcome, forward_cancellation).await.map_err(|_| Error::aborted())
}

/// Makes a plugin of a [`Dialect`] that is also its own config.
#[macro_export]
macro_rules! external_agent {
    ($dialect:ident) => {
        impl State for $dialect {}
        export!($dialect: dsh_sdk::subagent::provider, dsh_sdk::subagent::run);

        impl Plugin for $dialect {
            type Config = Self;

            async fn apply(cx: Context, config: Self) -> Result<()> {
                $crate::register(&cx, config).await
            }
        }

        impl dsh_sdk::subagent::provider::Guest for $dialect {
            async fn start(
                _: &Callback,
                cx: &Context,
                request: dsh_sdk::subagent::Request,
                cwd: Option<String>,
            ) -> Result<dsh_sdk::subagent::Started> {
                $crate::start::<Self>(cx, request, cwd).await
            }
        }

        impl dsh_sdk::subagent::run::Guest for $dialect {
            async fn finish(via: &Callback, cx: &Context) -> Result<dsh_sdk::subagent::Outcome> {
                $crate::finish(via, cx).await
            }
        }
    };
}
