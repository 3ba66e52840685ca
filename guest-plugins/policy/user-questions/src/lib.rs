//! The `userQuestions` seam: checks a form, and puts it to whoever can reach a person, or else to the terminal.

mod terminal;
mod tool;

use dsh_sdk::prelude::*;
use dsh_sdk::questions::{FilledForm, Form, Question, questions, request};
use dsh_sdk::session::log;
use dsh_sdk::tools;
use std::collections::BTreeSet;
use terminal::Terminal;

/// A person would not read more questions than this.
const MAX_QUESTIONS: usize = 20;
const MAX_CHOICES: usize = 50;

struct UserQuestions;
export!(UserQuestions: questions, request, tools::tool);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Config {
    /// Whether the model gets `ask_user_question`.
    tool: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { tool: true }
    }
}

impl Plugin for UserQuestions {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        Terminal::default().install();
        if config.tool { tool::register(&cx).await } else { Ok(()) }
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(questions::NAME, "userQuestions");
    }
}

impl questions::Guest for UserQuestions {
    async fn ask(cx: &Context, form: Form) -> Result<FilledForm> {
        check(&form.questions)?;
        if log::header_of(cx, form.agent.clone()).await?.is_subagent() {
            let why = "a subagent may not ask the user; decide yourself, or put the question in your answer";
            return Err(Error::new("DELEGATED_CALLER", why));
        }
        match request::dispatch(cx, None, form, async |cx: &Context, form| Terminal::get().fill(cx, form).await).await {
            _ if cx.is_cancelled() => Err(Error::new("ASK_ABORTED", "the turn was cancelled before the user answered")),
            Err(error) if error.is("UNAVAILABLE") => {
                let why = "nobody can be asked, since this run has no terminal; go on with your best guess and say \
                           what you assumed, or end your turn with the question";
                Err(Error::new("NO_PROVIDER", why))
            }
            answered => answered,
        }
    }
}

fn check(questions: &[Question]) -> Result<()> {
    let invalid = |why: String| Err(Error::new("INVALID_QUESTION", why));
    if questions.is_empty() {
        return Err(Error::new("EMPTY_QUESTIONS", "there is no question; give at least one"));
    }
    if questions.len() > MAX_QUESTIONS || questions.iter().any(|question| question.choices.len() > MAX_CHOICES) {
        return invalid(format!("ask at most {MAX_QUESTIONS} questions at once, with {MAX_CHOICES} options each"));
    }
    let mut ids = BTreeSet::new();
    for Question { id, text, choices, .. } in questions {
        let mut labels = BTreeSet::new();
        if !ids.insert(id) {
            return invalid(format!("two questions have the id {id:?}; give each its own"));
        } else if text.trim().is_empty() {
            return invalid(format!("the question {id:?} is blank"));
        } else if choices.iter().any(|choice| choice.label.trim().is_empty() || !labels.insert(choice.label.trim())) {
            return invalid(format!("each option of {id:?} needs a label of its own"));
        }
    }
    Ok(())
}
