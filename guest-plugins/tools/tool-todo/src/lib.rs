//! `todo_write`: the agent's plan, kept in its session log.

use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData, Todo, TodoStatus};
use dsh_sdk::tools::{self, Call, Output, Tool, ToolKind};
use std::collections::BTreeSet;

struct ToolTodo;
export!(ToolTodo: tools::tool);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    /// Whether several items may be in progress at once.
    #[serde(default)]
    allow_parallel_in_progress: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The whole list; it replaces the previous one.
    todos: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Item {
    content: String,
    status: Status,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Completed,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Counts {
    pending: usize,
    in_progress: usize,
    completed: usize,
}

impl Output for Counts {
    fn render(&self) -> String {
        format!("Saved: {} pending, {} in progress, {} completed.", self.pending, self.in_progress, self.completed)
    }
}

impl Plugin for ToolTodo {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let description = "Keep a checklist that the user can follow, for work of three or more steps. Each \
            call replaces the whole list. Mark an item in_progress when you start it, and completed only once it \
            is done and checked.";
        let write = async move |cx: &Context, call: &Call, arguments: Arguments| {
            let (todos, counts) = validate(arguments.todos, &config).map_err(|why| Error::new("INVALID_ARGS", why))?;
            session::append(cx, call.agent()?, EventData::TodoWrite(todos)).await?;
            Ok(counts)
        };
        Tool::new("todo_write", description).kind(ToolKind::Think).register(&cx, write).await
    }
}

fn validate(items: Vec<Item>, config: &Config) -> Result<(Vec<Todo>, Counts), String> {
    let mut counts = Counts { pending: 0, in_progress: 0, completed: 0 };
    let mut seen = BTreeSet::new();
    let mut todos = Vec::new();
    for item in &items {
        let content = item.content.trim();
        if content.is_empty() {
            return Err("a todo is blank; describe it or leave it out".into());
        }
        if !seen.insert(content) {
            return Err(format!("the todo {content:?} is listed twice"));
        }
        let (status, count) = match item.status {
            Status::Pending => (TodoStatus::Pending, &mut counts.pending),
            Status::InProgress => (TodoStatus::InProgress, &mut counts.in_progress),
            Status::Completed => (TodoStatus::Completed, &mut counts.completed),
        };
        *count += 1;
        todos.push(Todo { content: content.into(), status });
    }
    if counts.in_progress > 1 && !config.allow_parallel_in_progress {
        return Err("only one todo may be in progress at a time".into());
    }
    Ok((todos, counts))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_progress(contents: &[&str], allow_parallel_in_progress: bool) -> Result<usize, String> {
        let items = contents.iter().map(|text| Item { content: text.to_string(), status: Status::InProgress });
        validate(items.collect(), &Config { allow_parallel_in_progress }).map(|(_, counts)| counts.in_progress)
    }

    #[test]
    fn blank_repeated_and_parallel_items_are_refused() {
        assert_eq!(in_progress(&["a", "b"], true), Ok(2));
        assert!(in_progress(&["a", "b"], false).unwrap_err().contains("only one"));
        assert!(in_progress(&["a", " a "], true).unwrap_err().contains("twice"));
        assert!(in_progress(&[" "], true).unwrap_err().contains("blank"));
    }
}
