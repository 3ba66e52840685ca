//! Connects the app to the terminal and to the other plugins.

mod actions;
mod history;
mod images;
mod models;
mod panels;
mod plugins;
mod requests;
mod sessions;
mod setup;
mod watches;

use crate::app::{App, Builtin, Watch};
use crate::input::Decoder;
use crate::log::Entry;
use crate::screen::{Frame, Screen, Size};
use crate::text::{ATTENTION, BAD, BOLD, DIM, Line, PLAIN, span};
use crate::widgets::dialog::Dialog;
use dsh_sdk::host::terminal::{RawTerminal, TerminalEvent};
use dsh_sdk::host::{app, env};
use dsh_sdk::llm::CallConfig;
use dsh_sdk::prelude::*;
use dsh_sdk::surface::{CommandLine, startup};
use dsh_sdk::task::{self, Signal};
use dsh_sdk::ui::prompts;
use dsh_sdk::{Canceller, now, warn};
use futures::channel::oneshot;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

const FAILED: u8 = 1;

struct Driver {
    cx: Context,
    flags: CommandLine,
    rings_bell: bool,
    terminal: RawTerminal,
    screen: RefCell<Screen>,
    /// False while the editor has the terminal, and after the last frame.
    may_draw: Cell<bool>,
    is_exiting: Cell<bool>,
    app: RefCell<App>,
    changed: Signal,
    watches: RefCell<BTreeMap<Watch, Canceller>>,
    /// Ends the reading of the session's log.
    follower: RefCell<Option<Canceller>>,
    /// Takes the answer of the open dialog.
    asker: RefCell<Option<oneshot::Sender<Option<String>>>>,
    /// The session's folder.
    cwd: RefCell<String>,
    /// The model that the user has chosen in this run, which new sessions get too.
    chosen_model: RefCell<Option<CallConfig>>,
    /// The files of `--image`, until a message has taken them.
    named_images: RefCell<Vec<String>>,
}

impl State for Driver {}

pub async fn start(cx: Context, terminal: RawTerminal, rings_bell: bool) -> Result<()> {
    let flags = startup::given(&cx).await?;
    let driver = Driver {
        named_images: dsh_sdk::extra::get_as::<Vec<String>>(&flags.extra, "images").unwrap_or_default().into(),
        screen: Screen::new(env::get("NO_COLOR").is_none_or(|set| set.is_empty())).into(),
        may_draw: true.into(),
        is_exiting: false.into(),
        cwd: app::cwd().into(),
        cx,
        flags,
        rings_bell,
        terminal,
        app: RefCell::default(),
        changed: Signal::default(),
        watches: RefCell::default(),
        follower: RefCell::default(),
        asker: RefCell::default(),
        chosen_model: RefCell::default(),
    };
    let driver = driver.install();
    driver.update(|app| {
        let name = format!("dsh {}", env!("CARGO_PKG_VERSION"));
        app.add(Entry::Lines(vec![Line::from_iter([
            span(&name, BOLD),
            "  ".into(),
            span(&with_tilde(&app::cwd()), DIM),
        ])]));
        app.completion.set_commands(Builtin::listed_with([]));
        if let Some(task) = dsh_sdk::extra::get_as(&driver.flags.extra, "task") {
            app.submit(task, false);
        }
    });
    task::spawn(driver.read_terminal());
    task::spawn(driver.keep_time());
    task::spawn(driver.load_history());
    task::spawn(async {
        app::stop_requested().await;
        driver.exit(0).await;
    });
    task::spawn(async {
        app::ready().await;
        task::spawn(driver.watch_prompts());
        match driver.begin().await {
            Ok(()) => driver.serve_requests().await,
            Err(error) => {
                driver.report(error);
                driver.exit(FAILED).await;
            }
        }
    });
    Ok(())
}

fn with_tilde(path: &str) -> String {
    let inside = env::get("HOME").and_then(|home| path.strip_prefix(&home)).filter(|rest| rest.starts_with('/'));
    inside.map_or(path.into(), |rest| format!("~{rest}"))
}

impl Driver {
    /// Changes the app, and then does and shows all that follows from it.
    fn update<T>(&'static self, change: impl FnOnce(&mut App) -> T) -> T {
        let (changed, actions) = {
            let (app, size) = (&mut *self.app.borrow_mut(), self.terminal.size());
            app.now = now();
            app.resize(Size { columns: size.columns.into(), rows: size.rows.into() });
            let changed = change(app);
            app.tick();
            if self.may_draw.get() && !app.is_resizing() {
                self.draw(app.frame(), app.size);
            }
            (changed, std::mem::take(&mut app.actions))
        };
        self.keep_watches();
        self.changed.notify();
        actions.into_iter().for_each(|action| self.perform(action));
        changed
    }

    fn draw(&self, frame: Frame, size: Size) {
        let text = self.screen.borrow_mut().paint(frame, size);
        self.write(&text);
    }

    /// A failure is left to the next read, which meets it too.
    fn write(&self, text: &str) {
        if !text.is_empty() {
            _ = self.terminal.write(text, &self.screen.borrow().restore());
        }
    }

    fn report(&'static self, error: Error) {
        self.update(|app| app.notify(error.message, BAD));
    }

    /// Prints the answer of one of this plugin's commands. `lay_out` gets the width.
    fn show(&'static self, lay_out: impl FnOnce(usize) -> Vec<Line>) {
        self.update(|app| app.add(Entry::Lines(lay_out(app.size.columns))));
    }

    /// Fails with `ABORTED` if the user backs out.
    async fn ask(&'static self, dialog: Dialog) -> Result<String> {
        let (asker, answer) = oneshot::channel();
        self.asker.replace(Some(asker));
        self.update(|app| app.ask(dialog));
        answer.await.ok().flatten().ok_or_else(Error::aborted)
    }

    fn session(&self) -> Option<String> {
        self.app.borrow().session.clone()
    }

    async fn exit(&'static self, code: u8) {
        if self.is_exiting.replace(true) {
            return;
        }
        if self.may_draw.replace(false) {
            let app = &mut *self.app.borrow_mut();
            let command = app.session.as_ref().map(|session| self.resume_command(session));
            let farewell = command.map(|command| Line::from_iter([span("To go on: ", DIM), span(&command, PLAIN)]));
            self.draw(app.last_frame(farewell.into_iter().collect()), app.size);
            _ = self.terminal.write(&self.screen.borrow().restore(), "");
        }
        self.app.borrow_mut().requests.clear();
        match self.leave().await {
            // With these codes, dsh is shutting down already.
            Err(error) if !["ABORTED", "DIED", "UNAVAILABLE"].contains(&&*error.code) => {
                warn!("the session was not closed: {error}");
                app::exit(FAILED);
            }
            _ => app::exit(code),
        }
    }

    async fn read_terminal(&'static self) {
        let mut decoder = Decoder::default();
        while let Ok(event) = self.terminal.next(&self.cx).await {
            match event {
                TerminalEvent::Input(_) if !self.may_draw.get() => {}
                TerminalEvent::Input(bytes) => {
                    self.update(|app| decoder.decode(&bytes).into_iter().for_each(|it| app.take(it)))
                }
                // After the last frame, a warning about the shutdown must still be seen.
                TerminalEvent::Message(text) if !self.may_draw.get() => _ = self.terminal.write(&text, ""),
                TerminalEvent::Message(text) => {
                    let style = if text.contains("warning: ") || text.contains("error: ") { ATTENTION } else { DIM };
                    self.update(|app| app.notify(text.strip_prefix("dsh: ").unwrap_or(&text), style));
                }
                TerminalEvent::Resumed => self.redraw(),
                TerminalEvent::Resized | TerminalEvent::Other(_) => self.update(|_| ()),
            }
        }
        self.exit(FAILED).await;
    }

    fn redraw(&'static self) {
        self.screen.borrow_mut().invalidate();
        self.update(|_| ());
    }

    async fn keep_time(&'static self) {
        let deadline = || self.app.borrow().deadline();
        loop {
            self.changed.until(|| deadline().is_some()).await;
            let due = deadline();
            let pause = Duration::from_millis(due.unwrap_or(0).saturating_sub(now()));
            task::race(task::sleep(pause), self.changed.until(|| deadline() != due)).await;
            if deadline().is_some_and(|due| due <= now()) {
                self.update(|_| ());
            }
        }
    }

    /// The row of the prompts may restart, so this tries again.
    async fn watch_prompts(&'static self) {
        let mut seen = 0;
        while !self.cx.is_cancelled() {
            match prompts::watch(&self.cx, seen).await {
                Ok(open) => {
                    seen = open.revision;
                    // The log comes with a small delay, and what led to a prompt should be printed before it.
                    task::sleep(Duration::from_millis(50)).await;
                    self.update(|app| app.set_prompts(open));
                }
                Err(_) => {
                    seen = 0;
                    task::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}
