//! Captures one output stream. Its end is kept in memory and, once it overflows, all of it is saved in a spill file.

use crate::Config;
use crate::tail::Tail;
use crate::unread::Unread;
use dsh_sdk::prelude::*;
use dsh_sdk::shell::Captured;
use dsh_sdk::spill::{spill, writer};
use dsh_sdk::{Blob, available, warn};
use std::cell::RefCell;
use std::rc::Rc;

pub struct Capture {
    label: &'static str,
    agent: Option<String>,
    config: &'static Config,
    tail: Tail,
    total: u64,
    /// The spill file, present only while it holds the whole stream. Dropping the handle removes the file.
    file: Option<Callback>,
    unread: Option<Rc<RefCell<Unread>>>,
}

impl Capture {
    pub fn new(label: &'static str, agent: Option<String>, config: &'static Config) -> Self {
        Self { label, agent, config, tail: Tail::new(config.max_output_bytes), total: 0, file: None, unread: None }
    }

    /// Also copies the stream to `unread`, where it can be read while the command runs.
    pub fn tee(self, unread: Rc<RefCell<Unread>>) -> Self {
        Self { unread: Some(unread), ..self }
    }

    pub async fn push(&mut self, cx: &Context, bytes: &Blob) {
        let (size, kept) = (bytes.size(), self.config.max_output_bytes as u64);
        let was_whole = !self.is_truncated();
        self.total += size;
        if self.total > self.config.max_spill_bytes {
            self.file = None;
        } else if let Err(error) = self.save(cx, bytes, was_whole).await {
            self.file = None;
            self.warn_unsaved(&error);
        }
        let end = bytes.read(size.saturating_sub(kept), kept);
        self.tail.push(&end);
        if let Some(unread) = &self.unread {
            unread.borrow_mut().push(&end, size);
        }
    }

    pub async fn finish(self, cx: &Context) -> Captured {
        let spill_path = match &self.file {
            Some(file) => writer::finish(file, cx).await.inspect_err(|error| self.warn_unsaved(error)).ok(),
            None => None,
        };
        let truncated = self.is_truncated();
        Captured { text: self.tail.text(truncated), truncated, spill_path }
    }

    async fn save(&mut self, cx: &Context, bytes: &Blob, was_whole: bool) -> Result<()> {
        if was_whole && self.is_truncated() && available(spill::NAME) {
            let file = spill::create(cx, self.agent.clone(), self.label.into()).await?;
            writer::append(&file, cx, &Blob::new(self.tail.bytes())).await?;
            self.file = Some(file);
        }
        match &self.file {
            Some(file) => writer::append(file, cx, bytes).await,
            None => Ok(()),
        }
    }

    fn is_truncated(&self) -> bool {
        self.total > self.config.max_output_bytes as u64
    }

    fn warn_unsaved(&self, error: &Error) {
        warn!("only the end of a command's {} is kept, since it could not be saved: {error}", self.label);
    }
}
