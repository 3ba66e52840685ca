//! Shows progress and asks for approval when stderr is a terminal. Otherwise it listens to nothing.

mod screen;

use dsh_sdk::approval::{self, Answer, Question};
use dsh_sdk::headless::progress;
use dsh_sdk::host::console::{self, Channel};
use dsh_sdk::host::env;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, LoggedEvent};
use dsh_sdk::task::Mutex;
use dsh_sdk::{ListenOptions, Next};
use screen::Screen;
use std::cell::RefCell;

struct Terminal {
    screen: RefCell<Screen>,
    asking: Mutex<()>,
}

impl State for Terminal {}
export!(Terminal: progress, session::event, approval::request);

impl Plugin for Terminal {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let plain =
            env::get("NO_COLOR").is_some_and(|value| !value.is_empty()) || env::get("TERM").as_deref() == Some("dumb");
        Self { screen: RefCell::new(Screen::new(!plain)), asking: Mutex::new(()) }.install();
        if console::is_terminal(Channel::Stderr) {
            session::event::listen_with(&cx, ListenOptions::topics(screen::SHOWN), show)?;
            approval::request::listen(&cx, ask)?;
        }
        Ok(())
    }
}

async fn show(_: &Context, logged: LoggedEvent) -> Result<()> {
    let columns = console::columns().unwrap_or(80) as usize;
    console::print_error(&Terminal::get().screen.borrow_mut().show(&logged.event.data, columns));
    Ok(())
}

async fn ask(cx: &Context, question: Question, next: Next<'_, Question, Answer>) -> Result<Answer> {
    let terminal = Terminal::get();
    let _asking = cx.until_cancelled(terminal.asking.lock()).await?;
    let prompt = terminal.screen.borrow_mut().question(&question);
    match console::ask(cx, prompt).await {
        Ok(Some(line)) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()) => Ok(Answer::AllowedOnce),
        Ok(_) => Ok(Answer::Rejected),
        Err(error) if error.is("ABORTED") => Ok(Answer::Cancelled),
        Err(_) => next.run(cx, question).await,
    }
}

impl progress::Guest for Terminal {
    async fn finish(_: &Context) -> Result<bool> {
        let mut screen = Self::get().screen.borrow_mut();
        console::print_error(screen.end_line());
        Ok(screen.ends_with_reply() && console::is_terminal(Channel::Stdout))
    }
}
