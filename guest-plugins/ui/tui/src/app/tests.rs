use super::*;
use crate::input::{Input, Key};
use crate::testing::shown;
use dsh_sdk::approval::Question;
use dsh_sdk::questions::{self, Choice, Form};
use dsh_sdk::ui::{OpenApproval, OpenForm, OpenPrompts};

fn app() -> App {
    App { now: 1_000_000, size: Size { columns: 40, rows: 12 }, ..App::default() }
}

impl App {
    fn wait(&mut self, milliseconds: u64) -> &mut Self {
        self.now += milliseconds;
        self.tick();
        self
    }

    /// Types at a usual speed.
    fn type_text(&mut self, text: &str) -> &mut Self {
        for character in text.chars() {
            self.take(Input::Key(if character == '\r' { Key::Enter } else { Key::Char(character) }));
            self.wait(150);
        }
        self
    }

    fn answers(&mut self) -> Vec<Action> {
        self.actions.drain(..).filter(|action| matches!(action, Action::Decide(..) | Action::Fill(..))).collect()
    }
}

fn approvals(ids: &[u64]) -> OpenPrompts {
    let (agent, tool_name, detail) = (String::new(), "bash".into(), Some("rm a\u{200b}".into()));
    let question = Question { agent, tool_name, call_id: None, reason: None, detail, extra: None };
    let approvals = ids.iter().map(|id| OpenApproval { id: *id, question: question.clone() }).collect();
    OpenPrompts { revision: 1, approvals, forms: Vec::new(), extra: None }
}

fn plan_review() -> OpenPrompts {
    let choices = ["Approve", "Keep planning"].map(|label| Choice { label: label.into(), description: None }).into();
    let (id, text) = ("plan-review".into(), "Go?".into());
    let question =
        questions::Question { id, header: None, text, detail: None, choices, multi_select: false, extra: None };
    let form = Form { agent: String::new(), questions: vec![question], extra: None };
    OpenPrompts { forms: vec![OpenForm { id: 1, form }], ..approvals(&[]) }
}

#[test]
fn typing_through_a_prompt_answers_nothing_and_loses_nothing() {
    for prompt in [approvals(&[1]), plan_review()] {
        let mut app = app();
        app.type_text("sa").set_prompts(prompt);
        app.type_text("y 1 yes no").wait(3000).type_text("yes 2\r\r").wait(3000);
        assert_eq!(app.answers(), []);
        assert_eq!(app.requests, [Request::Send { text: "say 1 yes noyes 2".into(), steers: false }]);
    }
}

#[test]
fn a_lone_letter_answers_one_prompt_and_not_the_next() {
    let mut app = app();
    app.set_prompts(approvals(&[1, 2]));
    assert!(shown(&app.frame().finished).ends_with("  rm a\\u{200b}"));
    assert_eq!(app.wait(500).type_text("y").wait(200).answers(), [Action::Decide(1, Decision::Allow(None))]);
    app.set_prompts(approvals(&[2]));
    assert_eq!(app.type_text("y").wait(3000).answers(), []);
    app.type_text("r").wait(1000).type_text("not yet\r");
    assert_eq!(app.answers(), [Action::Decide(2, Decision::Refuse("not yet".into()))]);
}

#[test]
fn feedback_on_a_plan_does_not_approve_it() {
    let mut app = app();
    app.set_prompts(plan_review());
    let answer = Answer { id: "plan-review".into(), selected: Vec::new(), custom: Some("yet more".into()) };
    assert_eq!(app.wait(500).type_text("yet more\r").answers(), [Action::Fill(1, vec![answer])]);
}

#[test]
fn ctrl_c_clears_and_only_twice_in_a_row_exits() {
    let (mut app, ctrl_c) = (app(), || Input::Key(Key::Ctrl('c')));
    app.type_text("draft").take(ctrl_c());
    assert!(app.composer.editor.is_empty());
    app.type_text("x").take(ctrl_c());
    app.wait(5000).take(ctrl_c());
    assert_eq!(app.actions, []);
    app.take(ctrl_c());
    assert_eq!(app.actions, [Action::Quit]);
}

#[test]
fn an_idle_screen_sets_no_timer() {
    let mut app = app();
    assert_eq!(app.type_text("hello").deadline(), None);
    app.set_prompts(approvals(&[1]));
    assert_eq!(app.wait(2000).deadline(), None);
}

#[test]
fn a_tiny_terminal_is_not_fatal() {
    for (columns, rows) in [(1, 1), (3, 2), (12, 4)] {
        let mut app = App { size: Size { columns, rows }, ..app() };
        app.completion.set_commands(Builtin::listed_with([]));
        app.type_text("/").set_prompts(plan_review());
        for key in [Key::Down, Key::Ctrl('r'), Key::Char('漢'), Key::Ctrl('o'), Key::Home] {
            app.take(Input::Key(key));
            assert_ne!(crate::screen::Screen::new(true).paint(app.frame(), app.size), "");
        }
    }
}
