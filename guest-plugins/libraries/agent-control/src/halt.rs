//! What cuts a run short.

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
    Tokens { budget: u64, used: u64 },
    Time(Duration),
}

impl Cause {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Signal(_) => "aborted",
            Self::Steps(_) => "step-limit",
            Self::Tokens { .. } => "token-limit",
            Self::Time(_) => "time-limit",
        }
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Signal(StopSignal::Interrupt) => 130,
            Self::Signal(StopSignal::Terminate) => 143,
            _ => 3,
        }
    }

    /// Absent for a signal, whose sender knows.
    pub fn complaint(self) -> Option<String> {
        match self {
            Self::Signal(_) => None,
            Self::Steps(most) => Some(format!("stopped at the step limit (--max-steps {most})")),
            Self::Tokens { budget, used } => {
                Some(format!("stopped at the token limit, after {used} (--token-budget {budget})"))
            }
            Self::Time(limit) => Some(format!("stopped at the time limit (--timeout {limit:?})")),
        }
    }
}

#[derive(Default)]
pub struct Halt {
    cause: OnceCell<Cause>,
    called: Signal,
}

impl Halt {
    /// Starts the clock, which stops when `cx` is cancelled.
    pub fn watch(cx: &Context, limits: Limits) -> Rc<Self> {
        let halt = Rc::<Self>::default();
        if let Some(limit) = limits.milliseconds.map(Duration::from_millis) {
            let timed = halt.clone();
            task::after(cx, limit, async move { timed.call(Cause::Time(limit)) });
        }
        halt
    }

    /// The first cause wins.
    pub fn call(&self, cause: Cause) {
        self.cause.get_or_init(|| cause);
        self.called.notify();
    }

    pub fn cause(&self) -> Option<Cause> {
        self.cause.get().copied()
    }

    /// A copy of `cx` that a halt cancels.
    pub fn bound(self: &Rc<Self>, cx: &Context) -> Context {
        let (halt, canceller, cx) = (self.clone(), Canceller::new(cx), cx.clone());
        let bound = canceller.context();
        task::spawn(async move {
            _ = cx.until_cancelled(halt.called.until(|| halt.cause().is_some())).await;
            canceller.cancel();
        });
        bound
    }
}
