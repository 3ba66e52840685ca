//! A call as the hook's own product would have made it, and the way back.

use crate::Dialect;
use crate::paths::Folders;
use serde_json::{Value, json};

/// Pairs of our name for a field and Claude Code's.
type Fields = &'static [(&'static str, &'static str)];

const EDITOR: &str = "str_replace_editor";
const EDITOR_FIELDS: Fields =
    &[("path", "file_path"), ("file_text", "content"), ("old_str", "old_string"), ("new_str", "new_string")];
const PATCH: &str = "apply_patch";

pub struct ForeignCall {
    pub name: String,
    pub input: Value,
    own_name: String,
    own_arguments: Value,
    fields: Fields,
}

fn counterpart<'a>(tool: &'a str, arguments: &Value) -> (&'a str, Fields) {
    match (tool, arguments["command"].as_str()) {
        ("bash", _) => ("Bash", &[("timeoutMs", "timeout")]),
        ("pwsh", _) => ("PowerShell", &[("timeoutMs", "timeout")]),
        ("terminal_send", _) => ("Bash", &[("text", "command")]),
        ("read" | "read_image", _) => ("Read", &[]),
        ("write", _) => ("Write", &[]),
        ("edit", _) => ("Edit", &[]),
        (EDITOR, Some("view")) => ("Read", EDITOR_FIELDS),
        (EDITOR, Some("create")) => ("Write", EDITOR_FIELDS),
        (EDITOR, _) => ("Edit", EDITOR_FIELDS),
        ("glob", _) => ("Glob", &[]),
        ("grep", _) => ("Grep", &[("include", "glob"), ("ignore_case", "-i"), ("context", "-C")]),
        ("web_search", _) => ("WebSearch", &[("queries", "query")]),
        ("web_fetch", _) => ("WebFetch", &[]),
        ("subagent" | "subagent_fork", _) => ("Agent", &[]),
        ("todo_write", _) => ("TodoWrite", &[]),
        ("ask_user_question", _) => ("AskUserQuestion", &[]),
        ("exit_plan_mode", _) => ("ExitPlanMode", &[]),
        ("skill", _) => ("Skill", &[("name", "skill")]),
        ("lsp", _) => ("LSP", &[]),
        ("job_output", _) => ("TaskOutput", &[("job_id", "task_id")]),
        ("job_kill", _) => ("TaskStop", &[("job_id", "task_id")]),
        _ => (tool, &[]),
    }
}

impl ForeignCall {
    pub fn new(dialect: Dialect, tool: &str, arguments: &str, folders: &Folders) -> Self {
        let own_arguments = serde_json::from_str(arguments).ok().filter(Value::is_object).unwrap_or(json!({}));
        let (name, fields) = counterpart(tool, &own_arguments);
        // Our own fields stay beside theirs, since a hook may need one, such as `workdir`.
        let mut input = own_arguments.clone();
        for (ours, theirs) in fields.iter().filter(|(ours, _)| own_arguments.get(ours).is_some()) {
            input[theirs] = match &own_arguments[ours] {
                Value::Array(lines) => Vec::from_iter(lines.iter().filter_map(Value::as_str)).join("\n").into(),
                value => value.clone(),
            };
        }
        if let Some(path) = input["file_path"].as_str().filter(|_| name != tool) {
            input["file_path"] = folders.absolute(path).into();
        }
        let (name, input) = match (dialect, name) {
            (Dialect::ClaudeCode, _) | (_, "Bash") => (name, input),
            (Dialect::Codex, "PowerShell") => ("Bash", input),
            (Dialect::Codex, "Write" | "Edit") => (PATCH, json!({"command": patch(&input, folders)})),
            (Dialect::Codex, _) => (tool, own_arguments.clone()),
        };
        let fields = if name == tool { &[] } else { fields };
        Self { name: name.into(), input, own_name: tool.into(), own_arguments, fields }
    }

    /// The names by which a matcher can select the call.
    pub fn names(&self) -> Vec<&str> {
        let aliases: &[&str] = match self.name.as_str() {
            PATCH => &["Edit", "Write"],
            "Agent" => &["Task"],
            _ => &[],
        };
        [self.name.as_str()].into_iter().chain(aliases.iter().copied()).collect()
    }

    pub fn own_name(&self) -> &str {
        &self.own_name
    }

    /// Turns a hook's `updatedInput` into our arguments.
    pub fn arguments_from(&self, mut updated: Value) -> Result<String, String> {
        if updated == self.input {
            return Ok(self.own_arguments.to_string());
        }
        let Some(given) = updated.as_object_mut().filter(|_| self.name != PATCH) else {
            return Err("a hook changed the call's input in a way that can't be applied".into());
        };
        for (ours, theirs) in self.fields {
            let Some(value) = given.remove(*theirs) else { continue };
            // A hook that left their field alone may have changed ours.
            if value != self.input[theirs] || !given.contains_key(*ours) {
                let is_list = self.own_arguments[ours].is_array();
                let lines = value.as_str().filter(|_| is_list).map(|text| text.lines().collect());
                given.insert((*ours).into(), lines.unwrap_or(value));
            }
        }
        // Their product has no field that says which command of the editor, or which terminal, is meant.
        for key in ["command", "sessionId", "insert_line"].into_iter().filter(|_| self.name != self.own_name) {
            if let Some(value) = self.own_arguments.get(key).filter(|_| key != "command" || self.own_name == EDITOR) {
                given.entry(key).or_insert(value.clone());
            }
        }
        Ok(updated.to_string())
    }

    /// The `tool_response` for a result that the model would see as `text`.
    pub fn response(&self, dialect: Dialect, text: String) -> Value {
        match self.name.as_str() {
            _ if dialect == Dialect::Codex => text.into(),
            "Bash" | "PowerShell" => json!({"stdout": text, "stderr": "", "interrupted": false, "isImage": false}),
            "Read" => json!({"type": "text", "file": {"filePath": self.input["file_path"], "content": text}}),
            "Write" | "Edit" => json!({"filePath": self.input["file_path"], "success": true, "content": text}),
            name if name.starts_with("mcp__") => json!([{"type": "text", "text": text}]),
            _ => json!({"content": text}),
        }
    }
}

/// The text for the model in a hook's `updatedToolOutput`, which has the shape of a `tool_response`.
pub fn output_text(output: &Value) -> String {
    let inner =
        [&output["file"]["content"], &output["content"], &output["text"]].into_iter().find(|inner| !inner.is_null());
    match (output, output["stdout"].as_str()) {
        (Value::String(text), _) => text.clone(),
        (Value::Array(blocks), _) => Vec::from_iter(blocks.iter().map(output_text)).join("\n"),
        (_, Some(stdout)) => format!("{stdout}{}", output["stderr"].as_str().unwrap_or_default()),
        _ => inner.map_or_else(|| output.to_string(), output_text),
    }
}

/// Writes a change of a file, given as Claude Code's input, in Codex's patch format.
fn patch(input: &Value, folders: &Folders) -> String {
    let text = |field: &str| input[field].as_str().unwrap_or_default();
    let marked =
        |mark: char, field: &str| text(field).lines().map(|line| format!("{mark}{line}\n")).collect::<String>();
    let inside = text("file_path").strip_prefix(folders.cwd).and_then(|rest| rest.strip_prefix('/'));
    // A line break in a name must not start a heading of its own.
    let path = inside.unwrap_or(text("file_path")).escape_debug();
    let change = match input.get("content") {
        Some(_) => format!("*** Add File: {path}\n{}", marked('+', "content")),
        None => format!("*** Update File: {path}\n@@\n{}{}", marked('-', "old_string"), marked('+', "new_string")),
    };
    format!("*** Begin Patch\n{change}*** End Patch\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn foreign(dialect: Dialect, tool: &str, arguments: Value) -> ForeignCall {
        ForeignCall::new(dialect, tool, &arguments.to_string(), &Folders { cwd: "/p", project: "/p", home: "/u" })
    }

    #[test]
    fn an_edit_is_seen_and_rewritten_in_each_products_terms() {
        let arguments = json!({"command": "str_replace", "path": "a", "old_str": "x", "new_str": "y\nz"});
        let claude = foreign(Dialect::ClaudeCode, EDITOR, arguments.clone());
        assert_eq!((claude.name.as_str(), &claude.input["file_path"]), ("Edit", &json!("/p/a")));
        let rewritten = claude.arguments_from(json!({"file_path": "/p/b", "old_string": "x", "new_string": "w"}));
        let expected = json!({"command": "str_replace", "path": "/p/b", "old_str": "x", "new_str": "w"});
        assert_eq!(serde_json::from_str::<Value>(&rewritten.unwrap()).unwrap(), expected);

        let codex = foreign(Dialect::Codex, EDITOR, arguments);
        assert_eq!(codex.input["command"], "*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n+z\n*** End Patch\n");
        assert!(codex.arguments_from(json!({"command": "other"})).is_err());
    }

    #[test]
    fn a_response_that_comes_back_gives_its_text() {
        for tool in ["bash", "read", "write", "grep", "mcp__s__t"] {
            let call = foreign(Dialect::ClaudeCode, tool, json!({}));
            assert_eq!(output_text(&call.response(Dialect::ClaudeCode, "out".into())), "out", "{tool}");
        }
    }
}
