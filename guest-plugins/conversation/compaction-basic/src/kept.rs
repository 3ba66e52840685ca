//! What follows a summary word for word, since a summary of it would not do: the user's own messages, the todo list and
//! loaded instructions. They come from the log, so they outlast any number of summaries.

use dsh_sdk::llm::Source;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData, Todo, TodoStatus};
use dsh_sdk::{extra, text};

/// A message is left out rather than cut to less than this.
const MIN_MESSAGE_BYTES: usize = 200;
const CUT: &str = "\n[… cut …]\n";

#[derive(Default)]
pub struct Kept {
    messages: Vec<String>,
    todos: Vec<Todo>,
    /// The name and the text of each, oldest first.
    instructions: Vec<(String, String)>,
}

impl Kept {
    /// `is_replaced` says whether the event with this seq is out of the model's view once the summary is in place.
    pub async fn read(cx: &Context, agent: &str, is_replaced: impl Fn(u64) -> bool) -> Result<Self> {
        let mut kept = Self::default();
        let types = ["user/message", "tool/result", "todo/write"];
        session::for_each(cx, agent, 0, &types, |event| kept.add(event.data, is_replaced(event.seq))).await?;
        Ok(kept)
    }

    fn add(&mut self, event: EventData, is_replaced: bool) {
        let name = instructions_name(&event);
        match (event, name) {
            (EventData::TodoWrite(todos), _) => self.todos = todos,
            (EventData::UserMessage(message), _) if message.source == Source::User && is_replaced => {
                self.messages.push(message.text());
            }
            (event, Some(name)) => {
                self.instructions.retain(|(other, _)| *other != name);
                let text = event.message().filter(|_| is_replaced).map(dsh_transcript::text_of);
                self.instructions.extend(text.map(|text| (name, text)));
            }
            _ => {}
        }
    }

    /// Takes about `budget` bytes at most. Instructions that don't fit whole are only named.
    pub fn render(&self, budget: usize) -> String {
        let todos = text::both_ends(&todo_list(&self.todos), CUT, budget / 4);
        let mut room = budget.saturating_sub(todos.len());
        let wanted_by_instructions = self.instructions.iter().map(|(_, text)| text.len()).sum::<usize>();
        let messages = user_messages(&self.messages, room - wanted_by_instructions.min(room / 2));
        room = room.saturating_sub(messages.len());
        let instructions = self.instructions.iter().rev().map(|(name, text)| match room.checked_sub(text.len()) {
            Some(left) => {
                room = left;
                format!("\n\nYou loaded {name}, and it still applies:\n{text}")
            }
            None => format!("\n\nYou loaded {name}, which is not repeated here. Load it again before you rely on it."),
        });
        instructions.collect::<String>() + &messages + &todos
    }
}

/// The words by which a result or a note asks to be kept.
pub fn instructions_name(event: &EventData) -> Option<String> {
    match event {
        EventData::ToolResult(result) => extra::get_as(&result.meta, "keepAs"),
        EventData::UserMessage(message) => match &message.source {
            Source::Other(source) => extra::get_as(&Some(source.data.clone()), "keepAs"),
            _ => None,
        },
        _ => None,
    }
}

fn todo_list(todos: &[Todo]) -> String {
    let line = |Todo { content, status }: &Todo| match status {
        TodoStatus::Pending => format!("\n- [pending] {content}"),
        TodoStatus::InProgress => format!("\n- [in_progress] {content}"),
        TodoStatus::Completed => format!("\n- [completed] {content}"),
    };
    let has_work = todos.iter().any(|todo| todo.status != TodoStatus::Completed);
    if has_work { format!("\n\nYour todo list:{}", todos.iter().map(line).collect::<String>()) } else { String::new() }
}

/// Short messages stay whole, and long ones share the rest. If there are too many, the first and the newest stay.
fn user_messages(all: &[String], budget: usize) -> String {
    let mut room = budget;
    let mut fits =
        |message: &&String| room.checked_sub(message.len().min(MIN_MESSAGE_BYTES)).map(|left| room = left).is_some();
    let Some(first) = all.first().filter(&mut fits) else { return String::new() };
    let newest = &all[all.len() - all[1..].iter().rev().take_while(fits).count()..];
    let cap = fair_share([first].into_iter().chain(newest).map(String::len), budget);
    let quoted =
        |message: &String| format!("\n<user-message>\n{}\n</user-message>", text::both_ends(message, CUT, cap));
    let omitted =
        Some(all.len() - 1 - newest.len()).filter(|count| *count > 0).map(|count| format!("\n[{count} more]"));
    let rest: String = newest.iter().map(quoted).collect();
    format!("\n\nWhat the user wrote in that part, oldest first:{}{}{rest}", quoted(first), omitted.unwrap_or_default())
}

/// The largest size to which items can be cut so that together they fit in `budget`.
fn fair_share(sizes: impl Iterator<Item = usize>, mut budget: usize) -> usize {
    let mut sizes = Vec::from_iter(sizes);
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = budget / (sizes.len() - index);
        if *size > share {
            return share;
        }
        budget -= size;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_gives_way_to_short_ones() {
        let messages = ["first".into(), format!("start{}end", "x".repeat(5000)), "never push".into()];
        let shown = user_messages(&messages, 500);
        assert!(["first", "startx", CUT, "xend", "never push"].iter().all(|part| shown.contains(part)), "{shown}");
        assert!(shown.len() < 700 && !user_messages(&messages, 6000).contains(CUT));
    }

    #[test]
    fn of_too_many_messages_the_first_and_the_newest_stay() {
        let messages = Vec::from_iter((10..100).map(|number| format!("m{number}")));
        let shown = user_messages(&messages, 9);
        assert!(["m10", "[87 more]", "m98", "m99"].iter().all(|part| shown.contains(part)), "{shown}");
    }

    #[test]
    fn instructions_are_whole_or_named() {
        let instructions = vec![("the old".into(), "o".repeat(600)), ("the new".into(), "n".repeat(600))];
        let shown = Kept { instructions, ..Kept::default() }.render(1000);
        assert!(
            shown.contains(&"n".repeat(600))
                && shown.contains("the old, which is not repeated")
                && !shown.contains("oo")
        );
    }
}
