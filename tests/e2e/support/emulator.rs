//! A program on a pseudo-terminal, whose output goes through a terminal emulator.

use super::terminal::{attach, open_pty};
use super::{Model, Running, WAIT_TIMEOUT};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

pub struct Emulator {
    pub running: Running,
    keyboard: File,
    shared: Arc<(Mutex<Display>, Condvar)>,
}

pub struct Display {
    pub terminal: avt::Terminal,
    /// All that the program has written.
    pub written: String,
    has_ended: bool,
}

impl Display {
    /// The scrollback and the screen. Rows that the terminal wrapped are one line.
    pub fn text(&self) -> String {
        Vec::from_iter(self.terminal.screen().text().iter().map(|line| line.trim_end())).join("\n").trim().into()
    }

    /// Gives the answers to what `text` asks of the terminal.
    fn feed(&mut self, text: &str) -> String {
        self.terminal.feed(text);
        self.written += text;
        let cursor = self.terminal.cursor();
        let answers = [
            ("\x1b[6n", format!("\x1b[{};{}R", cursor.row + 1, cursor.col + 1)),
            ("\x1b]10;?", "\x1b]10;rgb:ffff/ffff/ffff\x1b\\".into()),
            ("\x1b]11;?", "\x1b]11;rgb:0000/0000/0000\x1b\\".into()),
            ("\x1b[c", "\x1b[?62;22c".into()),
        ];
        answers.into_iter().filter(|(question, _)| text.contains(question)).map(|(_, answer)| answer).collect()
    }
}

impl Emulator {
    pub fn start(mut command: Command, model: Model, (columns, rows): (u16, u16)) -> Self {
        let (keyboard, device) = open_pty();
        set_size(&keyboard, columns, rows);
        attach(&mut command, &device);
        let running = Running::new(command.stdout(device), model);
        drop(command);
        let terminal = avt::Terminal::with_scrollback(columns.into(), rows.into(), None).unwrap();
        let shared =
            Arc::new((Mutex::new(Display { terminal, written: String::new(), has_ended: false }), Condvar::new()));
        let (mut line, reader) = (keyboard.try_clone().unwrap(), shared.clone());
        std::thread::spawn(move || {
            let (mut buffer, mut unread) = ([0; 1 << 16], Vec::new());
            while let Ok(length @ 1..) = line.read(&mut buffer) {
                unread.extend(&buffer[..length]);
                let whole = str::from_utf8(&unread).map_or_else(|error| error.valid_up_to(), str::len);
                let answers = reader.0.lock().unwrap().feed(str::from_utf8(&unread[..whole]).unwrap());
                unread.drain(..whole);
                _ = line.write_all(answers.as_bytes());
                reader.1.notify_all();
            }
            reader.0.lock().unwrap().has_ended = true;
            reader.1.notify_all();
        });
        Self { running, keyboard, shared }
    }

    pub fn display(&self) -> MutexGuard<'_, Display> {
        self.shared.0.lock().unwrap()
    }

    pub fn text(&self) -> String {
        self.wait_until("a whole frame", |_| true)
    }

    /// Whether `shows` comes to hold within `limit`. As in a terminal, half of a synchronized update is never seen.
    pub fn comes_to(&self, limit: Duration, shows: impl Fn(&Display) -> bool) -> Option<MutexGuard<'_, Display>> {
        let holds = |display: &Display| {
            display.written.rfind("\x1b[?2026h") <= display.written.rfind("\x1b[?2026l") && shows(display)
        };
        let waited =
            self.shared.1.wait_timeout_while(self.display(), limit, |display| !holds(display) && !display.has_ended);
        Some(waited.unwrap().0).filter(|display| holds(display))
    }

    /// Returns the text that fits.
    #[track_caller]
    pub fn wait_until(&self, what: &str, fits: impl Fn(&str) -> bool) -> String {
        let text = self.comes_to(WAIT_TIMEOUT, |display| fits(&display.text())).map(|display| display.text());
        let Some(text) = text else {
            let shown = self.display().text();
            panic!("gave up waiting for {what} in:\n{shown}")
        };
        text
    }

    #[track_caller]
    pub fn wait_for(&self, part: &str) -> String {
        self.wait_until(&format!("{part:?}"), |text| text.contains(part))
    }

    pub fn press(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    pub fn keyboard(&self) -> File {
        self.keyboard.try_clone().unwrap()
    }

    pub fn paste(&self, text: &str) {
        self.press(&format!("\x1b[200~{text}\x1b[201~"));
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let mut display = self.display();
        display.terminal.resize(columns.into(), rows.into());
        set_size(&self.keyboard, columns, rows);
    }

    pub fn is_raw(&self) -> bool {
        !tcgetattr(&self.keyboard).unwrap().local_modes.contains(LocalModes::ICANON)
    }

    /// Waits for the end of the program, and gives its exit code as a shell would.
    pub fn exit_code(&mut self) -> i32 {
        let has_ended = self.comes_to(WAIT_TIMEOUT, |display| display.has_ended).is_some();
        assert!(has_ended, "the program goes on:\n{}", self.display().text());
        let status = self.running.child.wait().unwrap();
        status.code().unwrap_or_else(|| 128 + status.signal().unwrap())
    }
}

fn set_size(terminal: &File, columns: u16, rows: u16) {
    tcsetwinsize(terminal, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}
