//! Captures one output stream. Its ends are kept in memory and, once it overflows, all of it is saved in a spill file.

use crate::Config;
use dsh_command_output::{Excerpt, Shown};
use dsh_sdk::prelude::*;
use dsh_sdk::shell::Captured;
use dsh_sdk::spill::{spill, writer};
use dsh_sdk::{Blob, available, warn};
use std::cell::RefCell;
use std::rc::Rc;

pub struct Capture {
    label: &'static str,
    agent: Option<String>,
    excerpt: Excerpt,
    total: u64,
    /// The stream as it came, while it is too short to need a file.
    unsaved: Option<Vec<u8>>,
    /// The spill file, present only while it holds the whole stream. Dropping the handle removes the file.
    file: Option<Callback>,
    unread: Option<Rc<RefCell<Excerpt>>>,
}

impl Capture {
    pub fn new(label: &'static str, agent: Option<String>) -> Self {
        let excerpt = Excerpt::new(Config::get().max_output_bytes);
        Self { label, agent, excerpt, total: 0, unsaved: Some(Vec::new()), file: None, unread: None }
    }

    /// From now on, also copies the stream to `unread`, where it can be read while the command runs.
    pub fn tee(&mut self, unread: Rc<RefCell<Excerpt>>) {
        self.unread = Some(unread);
    }

    pub async fn push(&mut self, cx: &Context, blob: &Blob) {
        let bytes = blob.to_vec();
        self.total += bytes.len() as u64;
        self.excerpt.push(&bytes);
        self.unread.iter().for_each(|unread| unread.borrow_mut().push(&bytes));
        if self.total > Config::get().max_spill_bytes {
            (self.unsaved, self.file) = (None, None);
        } else if let Err(error) = self.save(cx, blob, &bytes).await {
            self.file = None;
            self.warn_unsaved(&error);
        }
    }

    pub fn so_far(&self) -> Captured {
        let Shown { text, is_cut } = self.excerpt.clone().take(false);
        Captured { text, truncated: is_cut, spill_path: None }
    }

    /// Keeps the spill file if anything is missing from the text.
    pub async fn finish(self, cx: &Context) -> Captured {
        let captured = self.so_far();
        let spill_path = match self.file.as_ref().filter(|_| captured.truncated) {
            Some(file) => writer::finish(file, cx).await.inspect_err(|error| self.warn_unsaved(error)).ok(),
            None => None,
        };
        Captured { spill_path, ..captured }
    }

    async fn save(&mut self, cx: &Context, blob: &Blob, bytes: &[u8]) -> Result<()> {
        if let Some(file) = &self.file {
            return writer::append(file, cx, blob).await;
        }
        self.unsaved.iter_mut().for_each(|unsaved| unsaved.extend_from_slice(bytes));
        let overflowed = self.unsaved.take_if(|unsaved| unsaved.len() > Config::get().max_output_bytes);
        if let Some(start) = overflowed.filter(|_| available(spill::NAME)) {
            let file = spill::create(cx, self.agent.clone(), self.label.into()).await?;
            writer::append(&file, cx, &Blob::new(&start)).await?;
            self.file = Some(file);
        }
        Ok(())
    }

    fn warn_unsaved(&self, error: &Error) {
        warn!("only the ends of a command's {} are kept, since it could not be saved: {error}", self.label);
    }
}
