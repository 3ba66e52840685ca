//! Writes the lines of `--json` in order, without holding up the run while their reader is slow.

use dsh_agent_control::halt::{Cause, Halt};
use dsh_sdk::host::console;
use dsh_sdk::prelude::*;
use dsh_sdk::task::{self, Signal};
use dsh_sdk::text;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

const MAX_WRITE_BYTES: usize = 1 << 20;

pub struct Stdout {
    cx: Context,
    halt: Rc<Halt>,
    queued: RefCell<String>,
    is_writing: Cell<bool>,
    failure: OnceCell<Error>,
    stopped: Signal,
}

impl Stdout {
    /// A failed write triggers `halt`, since nobody would learn what the agent does after it.
    pub fn open(cx: &Context, halt: Rc<Halt>) -> Rc<Self> {
        let (queued, is_writing, failure, stopped) = Default::default();
        Rc::new(Self { cx: cx.detach(), halt, queued, is_writing, failure, stopped })
    }

    pub fn print(self: &Rc<Self>, lines: &str) {
        if self.failure.get().is_some() {
            return;
        }
        self.queued.borrow_mut().push_str(lines);
        if !self.is_writing.replace(true) {
            let this = self.clone();
            task::spawn(async move {
                if let Err(error) = this.write_queued().await {
                    this.failure.get_or_init(|| error);
                    this.halt.trigger(Cause::Output);
                }
                this.is_writing.set(false);
                this.stopped.notify();
            });
        }
    }

    async fn write_queued(&self) -> Result<()> {
        while let Some(batch) = Some(self.queued.take()).filter(|batch| !batch.is_empty()) {
            let mut rest = batch.as_str();
            while !rest.is_empty() {
                let part = text::head(rest, MAX_WRITE_BYTES);
                console::write(&self.cx, part.into()).await?;
                rest = &rest[part.len()..];
            }
        }
        Ok(())
    }

    /// Returns once all is written, or with the error that prevents it.
    pub async fn flush(&self) -> Result<()> {
        self.stopped.until(|| !self.is_writing.get()).await;
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}
