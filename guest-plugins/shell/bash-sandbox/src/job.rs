//! A command as a background job.

use crate::process::Process;
use crate::unread::Unread;
use crate::{Config, Shell};
use dsh_sdk::host::process_types::ExitStatus;
use dsh_sdk::jobs::{EndKind, Ending, Work};
use dsh_sdk::prelude::*;
use dsh_sdk::shell::ShellRequest;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub struct Job {
    request: ShellRequest,
    shell: Cell<Option<Shell>>,
    /// The unread output of stdout and of stderr.
    unread: [Rc<RefCell<Unread>>; 2],
    /// The lines to show after the last output. This is `None` until the command has ended.
    trailer: RefCell<Option<Vec<String>>>,
    spill_paths: RefCell<[Option<String>; 2]>,
}

impl Job {
    pub fn new(request: ShellRequest) -> Self {
        let unread = [(); 2].map(|()| Rc::new(RefCell::new(Unread::new(Config::get().max_output_bytes))));
        Self { request, shell: Cell::new(None), unread, trailer: RefCell::default(), spill_paths: RefCell::default() }
    }

    /// If reads of a stream have skipped bytes, returns a notice that says where the full output is. The notice is
    /// returned only once.
    fn truncation_notice(&self, index: usize) -> Option<String> {
        if !std::mem::take(&mut self.unread[index].borrow_mut().has_skipped) {
            return None;
        }
        Some(match &self.spill_paths.borrow()[index] {
            Some(path) => format!("[output truncated; full output: {path}]"),
            None => "[output truncated; the rest was not saved]".into(),
        })
    }
}

impl Work for Job {
    async fn begin(&self, cx: &Context) -> Result<()> {
        self.shell.set(Some(Shell::start(cx, &self.request).await?));
        Ok(())
    }

    async fn run(&self, cx: &Context) -> Result<Ending> {
        let shell = self.shell.take().ok_or_else(|| Error::new("INVALID", "call `begin` first"))?;
        let [stdout, stderr] = crate::captures(&self.request);
        let (stdout, stderr) = (stdout.tee(self.unread[0].clone()), stderr.tee(self.unread[1].clone()));
        let mut process = Process::new(cx, &shell.child, stdout, stderr);
        let (status, was_stopped) = match process.communicate(cx, self.request.stdin.clone()).await {
            Err(_) if cx.is_cancelled() => (process.terminate(Config::get().grace_ms).await?, true),
            exit => (exit?, false),
        };
        let (stdout, stderr) = process.finish().await;

        let denial = shell.denial(cx, &status, &stdout, &stderr).filter(|_| !was_stopped);
        let notice = denial.map(|denial| denial.notice(cx.sandbox_mode(), cx.confinement().is_some()));
        self.trailer.replace(Some(notice.into_iter().collect()));
        self.spill_paths.replace([stdout.spill_path, stderr.spill_path]);
        let (kind, detail) = match status {
            ExitStatus::Signal(name) => (EndKind::Killed, format!("signal: {name}")),
            ExitStatus::Code(code) if was_stopped => (EndKind::Killed, format!("exit code: {code}")),
            ExitStatus::Code(code) => (EndKind::Completed, format!("exit code: {code}")),
        };
        Ok(Ending { detail: Some(detail), ..Ending::new(kind) })
    }

    async fn read(&self, _: &Context) -> Result<String> {
        let trailer = self.trailer.borrow_mut().as_mut().map(std::mem::take);
        let mut parts = Vec::new();
        for (index, heading) in ["", "[stderr]\n"].into_iter().enumerate() {
            let text = self.unread[index].borrow_mut().take(trailer.is_none());
            let whole = trailer.as_ref().and_then(|_| self.truncation_notice(index));
            if !text.is_empty() || whole.is_some() {
                parts.push(format!("{heading}{text}"));
                parts.extend(whole);
            }
        }
        Ok(parts.into_iter().chain(trailer.into_iter().flatten()).fold(String::new(), |mut shown, part| {
            if !shown.is_empty() && !shown.ends_with('\n') {
                shown.push('\n');
            }
            shown + &part
        }))
    }
}
