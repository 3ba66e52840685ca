//! Stops a run early, because of a signal or a limit on steps, tokens, cost or time.

use dsh_sdk::Canceller;
use dsh_sdk::headless::types::Limits;
use dsh_sdk::host::app::StopSignal;
use dsh_sdk::prelude::*;
use dsh_sdk::task::{self, Signal};
use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Cause {
    Signal(StopSignal),
    Steps(u64),
    Tokens {
        budget: u64,
        used: u64,
    },
    Cost {
        budget: f64,
        used: f64,
    },
    /// There is a cost budget, and a reply's cost is not known.
    UnknownCost,
    Time(Duration),
    /// The output of the run can't be written.
    Output,
}

impl Cause {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Signal(_) => "aborted",
            Self::Steps(_) => "step-limit",
            Self::Tokens { .. } => "token-limit",
            Self::Time(_) => "time-limit",
            Self::Cost { .. } => "cost-limit",
            Self::Output | Self::UnknownCost => "error",
        }
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Signal(StopSignal::Interrupt) => 130,
            Self::Signal(StopSignal::Terminate) => 143,
            Self::Output | Self::UnknownCost => 1,
            _ => 3,
        }
    }

    /// The message for the user. A signal has none, since whoever sent it knows why the run stopped.
    pub fn message(self) -> Option<String> {
        match self {
            Self::Signal(_) => None,
            Self::Steps(max) => Some(format!("stopped at the step limit (--max-steps {max})")),
            Self::Tokens { budget, used } => {
                Some(format!("stopped at the token limit, after {used} (--token-budget {budget})"))
            }
            Self::Cost { budget, used } => {
                Some(format!("stopped at the cost limit, after ${used:.4} (--cost-budget {budget})"))
            }
            Self::UnknownCost => Some(
                "stopped, because --cost-budget can't count: the model has no known prices, or its server reports no \
                 usage; set the model's `cost`, or use --token-budget or --max-steps"
                    .into(),
            ),
            Self::Time(limit) => Some(format!("stopped at the time limit (--timeout {limit:?})")),
            Self::Output => Some("stopped, because the output can't be written".into()),
        }
    }
}

#[derive(Default)]
pub struct Halt {
    cause: OnceCell<Cause>,
    triggered: Signal,
}

impl Halt {
    /// Starts the timer for the time limit. The timer stops when `cx` is cancelled.
    pub fn watch(cx: &Context, limits: Limits) -> Rc<Self> {
        let halt = Rc::<Self>::default();
        if let Some(limit) = limits.milliseconds.map(Duration::from_millis) {
            let timed = halt.clone();
            task::after(cx, limit, async move { timed.trigger(Cause::Time(limit)) });
        }
        halt
    }

    /// Halts the run. If this is called more than once, the first cause is kept.
    pub fn trigger(&self, cause: Cause) {
        self.cause.get_or_init(|| cause);
        self.triggered.notify();
    }

    pub fn cause(&self) -> Option<Cause> {
        self.cause.get().copied()
    }

    /// Returns a child of `cx` that is cancelled when the run halts.
    pub fn child_context(self: &Rc<Self>, cx: &Context) -> Context {
        let (halt, canceller, cx) = (self.clone(), Canceller::new(cx), cx.clone());
        let child_context = canceller.context();
        task::spawn(async move {
            _ = cx.until_cancelled(halt.triggered.until(|| halt.cause().is_some())).await;
            canceller.cancel();
        });
        child_context
    }
}
