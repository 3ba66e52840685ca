//! `dsh` in a terminal, seen through a terminal emulator.

mod composer;
mod conversation;
mod lifetime;
mod panels;
mod picture;
mod prompts;
mod sessions;

use crate::support::*;
use std::process::Command;
use std::sync::Once;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const SIZE: (u16, u16) = (80, 24);
const CTRL_C: &str = "\x03";
const ESCAPE: &str = "\x1b";
const UP: &str = "\x1b[A";
const IDLE: &str = "› Type a message, or /help";

/// The model is asked for no titles, so that its script is the conversation alone.
fn user() -> User {
    // A run that has to compile its plugins says so on the screen. The doctor loads them, and runs none.
    static WARM_CACHE: Once = Once::new();
    let mut user = User::with_repository();
    let replay = format!("--patch={ROOT}/examples/demo/replay.yml");
    WARM_CACHE.call_once(|| _ = user.dsh(&["doctor", "--profile", "tui", &replay], []));
    let patch = "- {id: session-title-llm, disabled: true}\n- {id: session-invariants, disabled: false}";
    user.file(user.home.join("cordis.patch.yml"), patch);
    user.set("TERM", "xterm-256color");
    user
}

fn start(user: &User, arguments: &[&str], script: impl IntoIterator<Item = Reply>) -> Emulator {
    let model = Model::new(script);
    Emulator::start(user.command(&model, arguments), model, SIZE)
}

/// Runs a line of bash in which `$0` is dsh.
fn in_shell(user: &User, line: &str, model: Model, size: (u16, u16)) -> Emulator {
    let command: Command = user.command_for("bash".as_ref(), &model, &["-c", line, DSH]);
    Emulator::start(command, model, size)
}

/// A reply that stops in the middle.
fn stalled(text: &str) -> Reply {
    Reply::raw(delta(json!({"content": text}))).then(Then::Stall)
}

impl Emulator {
    /// Types a line, and presses Enter once it shows.
    #[track_caller]
    fn enter(&self, line: &str) {
        self.wait_for("›");
        self.press(line);
        self.comes_to(WAIT_TIMEOUT, |display| {
            let row = display.terminal.screen().row(display.terminal.cursor().row).unwrap().text();
            row.trim_end().ends_with(line.trim_end())
        });
        self.press("\r");
    }

    /// Waits until `part` shows and nothing runs.
    #[track_caller]
    fn settle(&self, part: &str) -> String {
        self.wait_until(part, |text| text.contains(part) && text.contains(IDLE) && !text.contains("Esc stops"))
    }

    /// Exits, and gives what stays on the screen.
    #[track_caller]
    fn quit(&mut self) -> String {
        self.press(&CTRL_C.repeat(2));
        assert_eq!(self.exit_code(), 0, "{}", self.text());
        self.assert_restored();
        let text = self.text();
        ["INVARIANT", "dsh: warning"].iter().for_each(|trouble| assert_lacks(&text, trouble));
        text
    }

    #[track_caller]
    fn assert_restored(&self) {
        let (is_raw, terminal) = (self.is_raw(), &self.display().terminal);
        let is_primary = terminal.active_screen_kind() == avt::ScreenKind::Primary;
        assert!(!is_raw && !terminal.bracketed_paste_mode() && terminal.cursor().position().is_some() && is_primary);
    }

    /// The messages of the last request that have the user's role.
    fn said(&self) -> Vec<String> {
        let messages = self.running.model.last().messages().into_iter().filter(|message| message["role"] == "user");
        messages
            .map(|message| message["content"].as_str().map_or(message["content"].to_string(), String::from))
            .collect()
    }
}

/// Compares a screen with its file in `screens/`, without what differs from run to run.
#[track_caller]
fn assert_screen(name: &str, text: &str) {
    let steady = |line: &str| {
        let timed =
            line.strip_suffix(" s").filter(|_| line.starts_with(['●', '✗'])).and_then(|it| it.rsplit_once(" · "));
        let line = timed.map_or(line, |(start, _)| start).replace(env!("CARGO_PKG_VERSION"), "VERSION");
        line.split_once("session-").map_or(line.clone(), |(start, _)| format!("{start}ID")) + "\n"
    };
    let path = format!("{ROOT}/tests/e2e/tui/screens/{name}.txt");
    let text = String::from_iter(text.lines().map(steady));
    println!("{text}");
    assert_generated(&path, &text, "tui");
}
