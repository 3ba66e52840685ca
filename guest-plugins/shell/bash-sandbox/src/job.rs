//! A command as a background job.

use crate::Config;
use crate::process::{HostWatch, Process};
use dsh_command_output::{Excerpt, Shown};
use dsh_sdk::host::process_types::ExitStatus;
use dsh_sdk::jobs::{self, EndKind, Ending, JobSpec, Work, launcher};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{Denial, Remedy};
use dsh_sdk::shell::{self, ShellRequest};
use dsh_sdk::text::add_line;
use dsh_sdk::{SandboxMode, debug, extra};
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

pub struct Job {
    request: ShellRequest,
    /// The command, from its start until `run` takes it.
    process: Rc<RefCell<Option<Process>>>,
    /// Weak, since the command lives for as long as any handle to it does.
    hosts: RefCell<Weak<HostWatch>>,
    /// Stdout and stderr.
    streams: [Stream; 2],
    /// The lines to show after the last output. This is `None` until the command has ended.
    trailer: RefCell<Option<Vec<String>>>,
}

struct Stream {
    unread: Rc<RefCell<Excerpt>>,
    /// Whether the model has missed some of it, and has yet to be told where the whole is.
    has_gaps: Cell<bool>,
    spill_path: RefCell<Option<String>>,
}

impl Job {
    pub fn new(request: ShellRequest) -> Self {
        let unread = || Rc::new(RefCell::new(Excerpt::new(Config::get().max_output_bytes)));
        let streams = [(); 2].map(|()| Stream { unread: unread(), has_gaps: false.into(), spill_path: None.into() });
        Self { request, process: Rc::default(), hosts: RefCell::default(), streams, trailer: RefCell::default() }
    }

    /// Lets a running command go on as a job, if its request asks for that, and returns the job's id. Otherwise it
    /// gives the command back, unless the job had begun when `cx` was cancelled.
    pub async fn adopt(cx: &Context, request: &ShellRequest, process: Process) -> Result<String, Option<Process>> {
        let Some((kind, agent)) = extra::get_as(&request.extra, "jobKind").zip(request.agent.clone()) else {
            return Err(Some(process));
        };
        let job = Self::new(ShellRequest { stdin: None, ..request.clone() });
        let shared = job.process.clone();
        shared.replace(Some(process));
        let spec = JobSpec::of_command(agent, kind, request);
        let started = async { launcher::start(cx, spec, jobs::offer(cx, job)?).await };
        started.await.map_err(|error| {
            debug!("a slow command can't become a job: {error}");
            shared.take()
        })
    }
}

impl Work for Job {
    async fn begin(&self, cx: &Context) -> Result<()> {
        let mut process = match self.process.take() {
            Some(adopted) => adopted,
            None => Process::start(cx, &self.request).await?,
        };
        for (capture, stream) in process.captures.iter_mut().zip(&self.streams) {
            stream.has_gaps.set(capture.so_far().truncated);
            capture.tee(stream.unread.clone());
        }
        self.hosts.replace(Rc::downgrade(&process.hosts));
        self.process.replace(Some(process));
        Ok(())
    }

    async fn run(&self, cx: &Context) -> Result<Ending> {
        let mut process = self.process.take().ok_or_else(|| Error::new("INVALID", "call `begin` first"))?;
        let (status, was_stopped) = match process.communicate(cx, self.request.stdin.clone()).await {
            Err(_) if cx.is_cancelled() => (process.terminate().await?, true),
            exit => (exit?, false),
        };
        let (output, mut denials) = process.finish(&self.request, &status).await;

        denials.retain(|denial| !was_stopped || matches!(denial, Denial::Hosts(_)));
        denials.iter().for_each(|denial| denial.warn_user(cx.sandbox_mode()));
        self.trailer.replace(Some(denials.iter().map(|denial| notice(cx, denial)).collect()));
        self.streams
            .iter()
            .zip(output)
            .for_each(|(stream, captured)| _ = stream.spill_path.replace(captured.spill_path));
        let has_failed = status != ExitStatus::Code(0);
        let (kind, detail) = match status {
            ExitStatus::Signal(name) => (EndKind::Killed, format!("signal: {name}")),
            ExitStatus::Code(code) if was_stopped => (EndKind::Killed, format!("exit code: {code}")),
            ExitStatus::Code(code) => (EndKind::Completed, format!("exit code: {code}")),
        };
        let mut ending = Ending { detail: Some(detail), ..Ending::new(kind) };
        if has_failed && kind == EndKind::Completed {
            extra::set(&mut ending.extra, "failed", true);
        }
        Ok(ending)
    }

    async fn read(&self, cx: &Context) -> Result<String> {
        // A server may never end, so the hosts that it is denied are named as they come.
        let watch = self.hosts.borrow().upgrade();
        let denied_hosts = match watch {
            Some(watch) => watch.take().await.map(|denial| notice(cx, &denial)),
            None => None,
        };
        let (trailer, mut shown) = (self.trailer.borrow_mut().as_mut().map(std::mem::take), String::new());
        for (stream, heading) in self.streams.iter().zip(["", "[stderr]\n"]) {
            let Shown { text, is_cut } = stream.unread.borrow_mut().take(trailer.is_none());
            stream.has_gaps.update(|has_gaps| has_gaps || is_cut);
            let names_file = trailer.is_some() && stream.has_gaps.take();
            if !text.is_empty() || names_file {
                add_line(&mut shown, &format!("{heading}{text}"));
            }
            if names_file {
                add_line(&mut shown, &shell::truncation_notice(stream.spill_path.borrow().as_deref()));
            }
        }
        denied_hosts.iter().chain(trailer.iter().flatten()).for_each(|line| add_line(&mut shown, line));
        Ok(shown)
    }
}

/// Without a confinement there is no policy that the model could ask.
fn notice(cx: &Context, denial: &Denial) -> String {
    match cx.confinement() {
        Some(confinement) => denial.notice(confinement.mode, Remedy::EscalateCommand),
        None => denial.notice(SandboxMode::ReadOnly, Remedy::AskInWords),
    }
}
