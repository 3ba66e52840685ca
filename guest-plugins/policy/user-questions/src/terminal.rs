//! Asks at the terminal, one line for each answer.

use dsh_sdk::host::console;
use dsh_sdk::prelude::*;
use dsh_sdk::questions::{Answer, Choice, FilledForm, Form, Question};
use dsh_sdk::task::Mutex;
use dsh_sdk::text::escape_controls;

/// The lock is held through a whole form, so that the questions of two agents don't mix.
#[derive(Default)]
pub struct Terminal(Mutex<()>);
impl State for Terminal {}

impl Terminal {
    /// Fails with `UNAVAILABLE` if there is no terminal.
    pub async fn fill(&self, cx: &Context, form: Form) -> Result<FilledForm> {
        let _asking = cx.until_cancelled(self.0.lock()).await?;
        let mut answers = Vec::new();
        for question in form.questions {
            let Some(line) = console::ask(cx, prompt(&question)).await? else {
                console::print_error("\n");
                return Err(Error::new("ASK_CANCELLED", "the user dismissed the question; don't ask it again"));
            };
            answers.push(answer(question, &line));
        }
        Ok(FilledForm { answers, extra: None })
    }
}

/// Every line that the model wrote gets a prefix, so that none can pass for an option or for another prompt.
fn prompt(question: &Question) -> String {
    let flat = |text: &str| escape_controls(text.trim()).replace(['\n', '\t'], " ");
    let marked =
        |mark, text: &str| text.trim().lines().map(|line| format!("{mark} {}\n", escape_controls(line))).collect();
    let heading = question.header.iter().map(|header| format!("? [{}]\n", flat(header)));
    let texts = question.detail.iter().map(|detail| marked("  │", detail)).chain([marked("?", &question.text)]);
    let is_numbered = is_numbered(&question.choices);
    let choices = (1..).zip(&question.choices).map(|(number, Choice { label, description })| {
        let mark = if is_numbered { format!("{number}.") } else { "-".into() };
        let description = description.as_ref().map(|text| format!(": {}", flat(text))).unwrap_or_default();
        format!("  {mark} {}{description}\n", flat(label))
    });
    let request = match (is_numbered, question.multi_select) {
        _ if question.choices.is_empty() => "Your answer",
        (true, false) => "A number, or your own words",
        (true, true) => "Numbers with commas between them, or your own words",
        (false, false) => "One of these, or your own words",
        (false, true) => "Some of these with commas between them, or your own words",
    };
    format!("{}{request}: ", heading.chain(texts).chain(choices).collect::<String>())
}

/// Choices are not numbered if a label is a number, since `2` could then mean two things.
fn is_numbered(choices: &[Choice]) -> bool {
    choices.iter().all(|choice| choice.label.trim().parse::<usize>().is_err())
}

fn answer(Question { id, choices, multi_select, .. }: Question, line: &str) -> Answer {
    let find = |typed: &str| {
        let (typed, labels) = (typed.trim(), || choices.iter().map(|choice| choice.label.trim()));
        let number = typed.trim_end_matches('.').parse::<usize>().ok().filter(|_| is_numbered(&choices));
        let index = number.and_then(|number| number.checked_sub(1));
        let index = index.or_else(|| labels().position(|label| label == typed));
        choices.get(index.or_else(|| labels().position(|label| label.to_lowercase() == typed.to_lowercase()))?)
    };
    let (mut selected, mut rest) = (Vec::new(), line.trim());
    while !rest.is_empty() {
        let (piece, after) =
            rest.split_once(',').filter(|_| multi_select && find(rest).is_none()).unwrap_or((rest, ""));
        let several = || piece.split_whitespace().map(find).collect::<Option<Vec<_>>>().filter(|_| multi_select);
        let Some(found) = find(piece).map(|choice| vec![choice]).or_else(several) else { break };
        for Choice { label, .. } in found {
            selected.extend((!selected.contains(label)).then(|| label.clone()));
        }
        rest = after.trim();
    }
    Answer { id, selected, custom: (!rest.is_empty()).then(|| rest.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question(text: &str, labels: &[&str], multi_select: bool) -> Question {
        let choices = labels.iter().map(|&label| Choice { label: label.into(), description: None }).collect();
        Question { id: "q".into(), header: None, text: text.into(), detail: None, choices, multi_select, extra: None }
    }

    #[test]
    fn a_line_picks_choices_or_stands_as_it_is() {
        let (words, numbers) = (["Été", "b, c", "d"], ["2", "4"]);
        for (labels, multi_select, line, selected, custom) in [
            (&words[..], false, " 2. ", "b, c", None),
            (&words, false, "éTÉ", "Été", None),
            (&words, false, "", "", None),
            (&words, false, "0", "", Some("0")),
            (&words, false, "4", "", Some("4")),
            (&words, false, "1, but later", "", Some("1, but later")),
            (&words, true, "3 1,d,", "d|Été", None),
            (&words, true, "b, c", "b, c", None),
            (&words, true, "1, and 2, 3", "Été", Some("and 2, 3")),
            (&numbers, false, "2", "2", None),
            (&numbers, false, "1", "", Some("1")),
            (&[], false, "1", "", Some("1")),
        ] {
            let given = answer(question("?", labels, multi_select), line);
            assert_eq!((&*given.selected.join("|"), given.custom.as_deref()), (selected, custom), "{line}");
        }
    }

    #[test]
    fn the_models_text_cannot_forge_an_option() {
        let shown = prompt(&question("Go?\n  1. No\x1b[2J", &["Yes\n  2. No"], false));
        assert_eq!(shown, "? Go?\n?   1. No\\u{1b}[2J\n  1. Yes   2. No\nA number, or your own words: ");
    }
}
