//! Shows progress and asks for approval when stderr is a terminal. Otherwise it listens to nothing.

mod activity;
mod screen;
mod tree;

use dsh_sdk::approval::{self, Answer, Question, replies};
use dsh_sdk::headless::{progress, startup};
use dsh_sdk::host::console::{self, Channel};
use dsh_sdk::host::env;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData, Header, LoggedEvent};
use dsh_sdk::task::Mutex;
use dsh_sdk::{ListenOptions, Next, monotonic};
use dsh_transcript::Cost;
use screen::Screen;
use std::cell::RefCell;
use std::time::Duration;
use tree::Tree;

const SUMMARY: &str = "compaction/summary";

struct Terminal {
    screen: RefCell<Screen>,
    tree: RefCell<Tree>,
    asking: Mutex<()>,
    /// What the agent and its subagents have used.
    cost: RefCell<Cost>,
    began: Duration,
}

impl State for Terminal {}
export!(Terminal: progress, session::created, session::event, approval::request);

impl Plugin for Terminal {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let plain =
            env::get("NO_COLOR").is_some_and(|value| !value.is_empty()) || env::get("TERM").as_deref() == Some("dumb");
        let (screen, (tree, cost)) = (RefCell::new(Screen::new(!plain)), Default::default());
        Self { screen, tree, asking: Mutex::new(()), cost, began: monotonic() }.install();
        if !console::is_terminal(Channel::Stderr) {
            return Ok(());
        }
        // Progress would break up the lines of `--json`.
        if !console::is_terminal(Channel::Stdout) || !startup::options(&cx).await?.json_lines {
            session::created::listen(&cx, on_session_created)?;
            session::event::listen_with(
                &cx,
                ListenOptions::topics(screen::EVENT_TYPES.into_iter().chain(tree::EVENT_TYPES).chain([SUMMARY])),
                show,
            )?;
        }
        approval::request::listen(&cx, ask).map(drop)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.if_granted(replies::NAME);
    }
}

async fn on_session_created(_: &Context, header: Header) -> Result<()> {
    Terminal::get().tree.borrow_mut().open(header);
    Ok(())
}

async fn show(_: &Context, LoggedEvent { session, event }: LoggedEvent) -> Result<()> {
    match &event.data {
        EventData::AssistantMessage(reply) => Terminal::get().cost.borrow_mut().add_step(reply.usage.as_ref()),
        EventData::Other(other) if other.kind == SUMMARY => {
            let data: serde_json::Value = serde_json::from_str(&other.data).unwrap_or_default();
            Terminal::get().cost.borrow_mut().add_usd(data["usage"]["costUsd"].as_f64());
        }
        _ => {}
    }
    let columns = console::columns().unwrap_or(80) as usize;
    let (mut screen, mut tree) = (Terminal::get().screen.borrow_mut(), Terminal::get().tree.borrow_mut());
    let shown = match tree.child(&session) {
        Some(child) => {
            child.describe(&event.data).iter().map(|(style, text)| screen.subagent_line(style, text, columns)).collect()
        }
        None => screen.show(&event.data, columns),
    };
    console::print_error(&shown);
    Ok(())
}

async fn ask(cx: &Context, question: Question, next: Next<'_, Question, Answer>) -> Result<Answer> {
    let terminal = Terminal::get();
    let _asking = cx.until_cancelled(terminal.asking.lock()).await?;
    let prompt = terminal.screen.borrow_mut().question(&question);
    match console::ask(cx, prompt).await {
        Ok(Some(line)) if let Some(duration) = yes_in(&line, question.can_be_remembered()) => {
            question.allow(cx, duration).await
        }
        Ok(line) => {
            question.explain_refusal(cx, reason_in(&line.unwrap_or_default())).await?;
            Ok(Answer::Rejected)
        }
        Err(error) if error.is("ABORTED") => Ok(Answer::Cancelled),
        Err(_) => next.run(cx, question).await,
    }
}

/// If `line` is a clear yes, how long it is to be remembered.
fn yes_in(line: &str, can_be_remembered: bool) -> Option<Option<approval::Duration>> {
    match line.trim().to_lowercase().as_str() {
        "y" | "yes" => Some(None),
        "s" | "session" if can_be_remembered => Some(Some(approval::Duration::Session)),
        "a" | "always" if can_be_remembered => Some(Some(approval::Duration::Project)),
        _ => None,
    }
}

/// The words of a refusal, without a leading "no".
fn reason_in(line: &str) -> &str {
    let is_separator = |c: char| c.is_whitespace() || ",.:;-!".contains(c);
    let (first, rest) = line.trim().split_once(is_separator).unwrap_or((line.trim(), ""));
    if ["n", "no"].contains(&first.to_lowercase().as_str()) { rest.trim_start_matches([' ', ',', ':']) } else { line }
}

impl progress::Guest for Terminal {
    async fn finish(_: &Context) -> Result<bool> {
        let mut screen = Self::get().screen.borrow_mut();
        console::print_error(&screen.end_line());
        let milliseconds = (monotonic() - Self::get().began).as_millis() as u64;
        console::print_error(&screen.closing_line(Cost { milliseconds, ..*Self::get().cost.borrow() }));
        Ok(screen.ends_with_reply() && console::is_terminal(Channel::Stdout))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bare_no_has_no_reason() {
        let reasons = ["N", " no. ", "", "n, use --dry-run", "not on main"].map(super::reason_in);
        assert_eq!(reasons, ["", "", "", "use --dry-run", "not on main"]);
    }
}
