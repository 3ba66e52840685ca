//! A tool call as a card. The bundled tools get the kinds of section that a plugin can put in its `meta.card`.

use super::Call;
use serde_json::{Value, json};

const MAX_ITEMS: usize = 500;

pub struct Card {
    pub title: String,
    /// Each has the form that `docs/plugins/web-app.md` gives.
    pub sections: Vec<Value>,
    /// Whether the sections are left out unless the user asks for them.
    pub is_brief: bool,
}

/// Whatever a plugin wrote, as text.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().take(MAX_ITEMS)
}

/// The sections for the `diffs` of a result's `meta`, or of a preview.
pub fn diff_sections(meta: &Value) -> Vec<Value> {
    let hunk = |hunk: &Value| json!({"type": "diff", "path": hunk["path"], "oldText": hunk["oldText"], "newText": hunk["newText"]});
    let cut = (meta["truncated"] == true).then(|| json!({"type": "text", "text": "… the change goes on"}));
    list(&meta["diffs"]).map(hunk).chain(cut).collect()
}

impl Card {
    pub fn of(Call { name, arguments, outcome, .. }: &Call) -> Self {
        let (result, meta) = outcome.as_ref().map_or(("", &Value::Null), |outcome| (&*outcome.text, &outcome.meta));
        let section = |kind: &str, text: &str| json!({"type": kind, "text": text});
        let argument = |key: &str| text(&arguments[key]);
        let first_text = || arguments.as_object()?.values().find_map(Value::as_str);
        let title = match name.as_str() {
            "run_code" | "workflow" | "subagent" | "subagent_fork" => argument("description"),
            "web_search" => Vec::from_iter(list(&arguments["queries"]).map(text)).join(", "),
            "ask_user_question" => text(&arguments["questions"][0]["question"]),
            "exit_plan_mode" => String::new(),
            _ => dsh_transcript::main_argument(arguments).or_else(first_text).unwrap_or_default().into(),
        };
        let (sections, is_brief) = match name.as_str() {
            _ if meta["card"].is_object() => {
                let sections = list(&meta["card"]["sections"]).cloned().collect();
                return Self { title: text(&meta["card"]["title"]), sections, is_brief: false };
            }
            _ if outcome.as_ref().is_some_and(|outcome| outcome.is_error) => (vec![section("text", result)], false),
            _ if meta["diffs"].is_array() => (diff_sections(meta), false),
            "read" | "read_image" | "grep" | "glob" | "web_fetch" | "skill" => (vec![section("code", result)], true),
            "web_search" if meta["sources"].is_array() => {
                (vec![json!({"type": "links", "links": meta["sources"]})], false)
            }
            "subagent" | "subagent_fork" => (vec![section("markdown", result)], false),
            "run_code" | "workflow" => {
                let code = json!({"type": "code", "language": "ts", "text": argument("code") + &argument("script")});
                (vec![code, section("terminal", result)], false)
            }
            "todo_write" => {
                let todos = Vec::from_iter(list(&arguments["todos"]).map(todo)).join("\n");
                (vec![section("text", &todos)], false)
            }
            _ => (vec![section("terminal", result)], false),
        };
        Self { title, sections, is_brief }
    }
}

fn todo(todo: &Value) -> String {
    let mark = match todo["status"].as_str() {
        Some("completed") => "[x]",
        Some("in_progress") => "[>]",
        _ => "[ ]",
    };
    format!("{mark} {}", text(&todo["content"]))
}
