//! One terminal, from its start to its exit.

use crate::Config;
use crate::screen::Screen;
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::{self, Command, ExitStatus, Output, TerminalSize, child};
use dsh_sdk::task::{self, Mutex, Signal};
use dsh_sdk::terminals::{Opening, Terminal, Viewport, WaitReason};
use dsh_sdk::{Blob, monotonic};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

const SIZE: TerminalSize = TerminalSize { columns: 160, rows: 40 };
const GRACE_MS: u64 = 1000;
const LAUNCHER: &str = r#"printf '\033]133;P;%s\007' $$; exec "$@""#;
/// It ends in a mark unless more input waits, so only the last of several lines ends a send. No echo can forge it.
const PROMPT: &str = r"dsh$ $(read -t 0 || printf '\033]133;B\007')";
/// Runs beside the terminal, so that it works wherever that does. It prints the group's id, or 0 for the shell's own.
const SIGNALLER: &str = r#"stat=$(</proc/$1/stat) && read -r _ _ _ _ _ group _ <<<"${stat##*) }" || exit
[[ $2 == SIGKILL && $group == "$1" ]] && group=0 || kill -s "$2" -- "-$group" && echo "$group""#;

pub struct Session {
    /// Has the confinement that it was opened under.
    pub cx: Context,
    pub id: String,
    pub opening: Opening,
    pub screen: RefCell<Screen>,
    child: Callback,
    exit: RefCell<Option<ExitStatus>>,
    last_heard: Cell<Duration>,
    heard: Signal,
    sending: Mutex<()>,
}

impl Session {
    pub async fn start(cx: &Context, id: String, opening: Opening, argv: &[String]) -> Result<Rc<Self>> {
        let argv = ["sh", "-c", LAUNCHER, "sh"].into_iter().chain(argv.iter().map(String::as_str));
        let mut command = Command { terminal: Some(SIZE), ..Command::new(argv, &opening.cwd).unattended() };
        command.env.extend([("PS1", PROMPT), ("HISTFILE", "")].map(|(name, value)| (name.into(), value.into())));
        let child = subprocess::spawn_confined(cx, command).await?;
        let (screen, exit, heard, sending) = Default::default();
        let session = Rc::new(Self {
            cx: cx.detach(),
            id,
            opening,
            screen,
            child,
            exit,
            last_heard: monotonic().into(),
            heard,
            sending,
        });
        task::spawn(session.clone().listen());
        Ok(session)
    }

    async fn listen(self: Rc<Self>) {
        while !self.has_exited() {
            let outputs = child::next(&self.child, &self.cx).await.ok().filter(|outputs| !outputs.is_empty());
            for output in outputs.unwrap_or_else(|| vec![Output::Exit(ExitStatus::Signal("SIGKILL".into()))]) {
                match output {
                    Output::Stdout(bytes) | Output::Stderr(bytes) => self.screen.borrow_mut().feed(&bytes.to_vec()),
                    Output::Exit(status) => _ = self.exit.replace(Some(status)),
                }
            }
            self.last_heard.set(monotonic());
            self.heard.notify();
        }
    }

    fn has_exited(&self) -> bool {
        self.exit.borrow().is_some()
    }

    /// False once its agent is gone.
    pub fn is_owned(&self) -> bool {
        self.child.alive()
    }

    pub fn describe(&self) -> Terminal {
        let (Opening { kind, name, .. }, pid) = (self.opening.clone(), self.screen.borrow().lines.pid);
        Terminal { id: self.id.clone(), kind, name, pid, exit: self.exit.borrow().clone(), extra: None }
    }

    pub async fn send(&self, cx: &Context, text: &str, is_patient: bool) -> Result<Viewport> {
        let busy = || {
            Error::new(
                "SEND_ACTIVE",
                format!("{} is still waiting for an earlier send; wait for that job or end it", self.id),
            )
        };
        let _turn = self.sending.try_lock().ok_or_else(busy)?;
        if let Some(status) = self.exit.borrow().as_ref() {
            return Err(Error::new(
                "SESSION_EXITED",
                format!("{} has ended with {}; open another", self.id, status.describe()),
            ));
        }
        let seen = self.screen.borrow().lines.prompts;
        self.last_heard.set(monotonic());
        let (typed, _) = cx.with_timeout(Config::get().timeout(), async |cx| self.type_in(cx, text).await).await;
        typed?;
        let viewport = self.wait(cx, seen, is_patient).await;
        if viewport.is_err() {
            _ = self.signal("SIGINT").await;
        }
        viewport
    }

    async fn type_in(&self, cx: &Context, text: &str) -> Result<()> {
        child::write(&self.child, cx, Some(Blob::new(text.as_bytes()))).await
    }

    /// For a prompt beyond the `seen` ones.
    pub async fn wait(&self, cx: &Context, seen: u64, is_patient: bool) -> Result<Viewport> {
        let answered = async {
            self.heard.until(|| self.has_exited() || self.screen.borrow().lines.prompts > seen).await;
            if self.has_exited() { WaitReason::SessionExit } else { WaitReason::StdinRead }
        };
        let gave_up =
            async { if is_patient { std::future::pending().await } else { self.run_out_of_patience().await } };
        let reason = cx.until_cancelled(task::race(answered, gave_up)).await?;
        let (text, truncated) = self.screen.borrow_mut().lines.take_unseen();
        Ok(Viewport { terminal: self.describe(), text, truncated, reason, extra: None })
    }

    async fn run_out_of_patience(&self) -> WaitReason {
        let (config, deadline) = (Config::get(), monotonic() + Config::get().timeout());
        loop {
            let (now, idle_at) = (monotonic(), self.last_heard.get() + Duration::from_millis(config.idle_ms));
            match idle_at.min(deadline).checked_sub(now) {
                Some(left) => task::sleep(left + Duration::from_millis(1)).await,
                None if idle_at <= deadline => return WaitReason::InferredIdle,
                None => return WaitReason::Timeout,
            }
        }
    }

    pub async fn signal(&self, name: &str) -> Result<u32> {
        let pid = self.describe().pid.filter(|_| !self.has_exited());
        let pid = pid.ok_or_else(|| Error::new("SESSION_EXITED", format!("{} is not running", self.id)))?;
        let command = Command::new(["bash", "-c", SIGNALLER, "bash", &pid.to_string(), name], "/");
        let (signaller, mut said) = (subprocess::spawn_confined(&self.cx, command).await?, Vec::new());
        while let Some(outputs) = Some(child::next(&signaller, &self.cx).await?).filter(|outputs| !outputs.is_empty()) {
            for output in outputs {
                if let Output::Stdout(bytes) | Output::Stderr(bytes) = output {
                    said.extend(bytes.to_vec());
                }
            }
        }
        match String::from_utf8_lossy(&said).trim() {
            "0" => Err(Error::new("INVALID", "only the shell itself is in the foreground; close the terminal instead")),
            said => said.parse().map_err(|_| Error::new("INVALID", format!("{name} was not delivered: {said}"))),
        }
    }

    /// An interactive shell ignores SIGTERM, but not a hang-up.
    pub async fn close(&self) -> Result<()> {
        child::signal(&self.child, &self.cx, "SIGHUP".into()).await?;
        child::terminate(&self.child, &self.cx, GRACE_MS).await
    }
}
