//! One terminal, from its start to its exit.

use crate::Config;
use crate::screen::Screen;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{DeniedHosts, Remedy};
use dsh_sdk::subprocess::{self, Command, ExitStatus, Output, TerminalSize, child};
use dsh_sdk::task::{self, Mutex, Signal};
use dsh_sdk::terminals::{Opening, Terminal, Viewport, WaitReason};
use dsh_sdk::text::add_line;
use dsh_sdk::{Blob, monotonic};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

const SIZE: TerminalSize = TerminalSize { columns: 160, rows: 40 };
const GRACE_MS: u64 = 1000;
const LAUNCH_SCRIPT: &str = r#"printf '\033]133;P;%s\007' $$; exec "$@""#;
/// The prompt ends with a marker unless more input is waiting, so only the last of several lines ends a send. Echoed
/// input can't forge the marker.
const PROMPT: &str = r"dsh$ $(read -t 0 || printf '\033]133;B\007')";
/// Signals the terminal's foreground process group. The script runs as a process beside the terminal, so it works on
/// whichever machine the terminal is on. It prints the group's id, or 0 if SIGKILL would hit the shell's own group.
const SIGNAL_SCRIPT: &str = r#"stat=$(</proc/$1/stat) && read -r _ _ _ _ _ group _ <<<"${stat##*) }" || exit
[[ $2 == SIGKILL && $group == "$1" ]] && group=0 || kill -s "$2" -- "-$group" && echo "$group""#;

pub struct Session {
    /// A context with the confinement under which the terminal was opened.
    pub cx: Context,
    pub id: String,
    pub opening: Opening,
    pub screen: RefCell<Screen>,
    child: Callback,
    exit: RefCell<Option<ExitStatus>>,
    last_output_at: Cell<Duration>,
    output_received: Signal,
    sending: Mutex<()>,
    denied_hosts: DeniedHosts,
}

impl Session {
    pub async fn start(cx: &Context, id: String, opening: Opening, argv: &[String]) -> Result<Rc<Self>> {
        let argv = ["sh", "-c", LAUNCH_SCRIPT, "sh"].into_iter().chain(argv.iter().map(String::as_str));
        let mut command = Command { terminal: Some(SIZE), ..Command::new(argv, &opening.cwd).unattended().masked() };
        command.env.extend([("PS1", PROMPT), ("HISTFILE", "")].map(|(name, value)| (name.into(), value.into())));
        let child = subprocess::spawn_confined(cx, command).await?;
        let (screen, exit, output_received, sending, denied_hosts) = Default::default();
        let session = Rc::new(Self {
            cx: cx.detach(),
            id,
            opening,
            screen,
            child,
            exit,
            last_output_at: monotonic().into(),
            output_received,
            sending,
            denied_hosts,
        });
        task::spawn(session.clone().read_output());
        Ok(session)
    }

    async fn read_output(self: Rc<Self>) {
        while !self.has_exited() {
            let outputs = child::next(&self.child, &self.cx).await.ok().filter(|outputs| !outputs.is_empty());
            for output in outputs.unwrap_or_else(|| vec![Output::Exit(ExitStatus::Signal("SIGKILL".into()))]) {
                match output {
                    Output::Stdout(bytes) | Output::Stderr(bytes) => self.screen.borrow_mut().feed(&bytes.to_vec()),
                    Output::Exit(status) => _ = self.exit.replace(Some(status)),
                }
            }
            self.last_output_at.set(monotonic());
            self.output_received.notify();
        }
    }

    fn has_exited(&self) -> bool {
        self.exit.borrow().is_some()
    }

    /// Returns false once the terminal's agent is gone.
    pub fn is_alive(&self) -> bool {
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
        let _guard = self.sending.try_lock().ok_or_else(busy)?;
        if let Some(status) = self.exit.borrow().as_ref() {
            return Err(Error::new(
                "SESSION_EXITED",
                format!("{} has ended with {}; open another", self.id, status.describe()),
            ));
        }
        let seen = self.screen.borrow().lines.prompts;
        self.last_output_at.set(monotonic());
        let (typed, _) = cx.with_timeout(Config::get().timeout(), async |cx| self.write_input(cx, text).await).await;
        typed?;
        let viewport = self.wait(cx, seen, is_patient).await;
        if viewport.is_err() {
            _ = self.signal("SIGINT").await;
        }
        viewport
    }

    async fn write_input(&self, cx: &Context, text: &str) -> Result<()> {
        child::write(&self.child, cx, Some(Blob::new(text.as_bytes()))).await
    }

    /// Waits until more than `seen` prompts have been shown or the shell exits. Unless `is_patient` is set, silence or
    /// the time limit also ends the wait.
    pub async fn wait(&self, cx: &Context, seen: u64, is_patient: bool) -> Result<Viewport> {
        let prompt_or_exit = async {
            self.output_received.until(|| self.has_exited() || self.screen.borrow().lines.prompts > seen).await;
            if self.has_exited() { WaitReason::SessionExit } else { WaitReason::StdinRead }
        };
        let timed_out = async { if is_patient { std::future::pending().await } else { self.idle_or_timeout().await } };
        let reason = cx.until_cancelled(task::race(prompt_or_exit, timed_out)).await?;
        let (mut text, truncated) = self.screen.borrow_mut().lines.take_unseen();
        if let Some(denial) = self.denied_hosts.take(&self.cx, &self.child).await {
            add_line(&mut text, &denial.notice(self.cx.sandbox_mode(), Remedy::AskInWords));
        }
        Ok(Viewport { terminal: self.describe(), text, truncated, reason, extra: None })
    }

    async fn idle_or_timeout(&self) -> WaitReason {
        let (config, deadline) = (Config::get(), monotonic() + Config::get().timeout());
        loop {
            let (now, idle_at) = (monotonic(), self.last_output_at.get() + Duration::from_millis(config.idle_ms));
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
        let command = Command::new(["bash", "-c", SIGNAL_SCRIPT, "bash", &pid.to_string(), name], "/");
        let (signaller, mut printed) = (subprocess::spawn_confined(&self.cx, command).await?, Vec::new());
        while let Some(outputs) = Some(child::next(&signaller, &self.cx).await?).filter(|outputs| !outputs.is_empty()) {
            for output in outputs {
                if let Output::Stdout(bytes) | Output::Stderr(bytes) = output {
                    printed.extend(bytes.to_vec());
                }
            }
        }
        match String::from_utf8_lossy(&printed).trim() {
            "0" => Err(Error::new("INVALID", "only the shell itself is in the foreground; close the terminal instead")),
            printed => {
                printed.parse().map_err(|_| Error::new("INVALID", format!("{name} was not delivered: {printed}")))
            }
        }
    }

    /// SIGHUP is sent first, because an interactive shell ignores SIGTERM.
    pub async fn close(&self) -> Result<()> {
        child::signal(&self.child, &self.cx, "SIGHUP".into()).await?;
        child::terminate(&self.child, &self.cx, GRACE_MS).await
    }
}
