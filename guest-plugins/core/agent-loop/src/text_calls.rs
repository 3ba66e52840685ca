//! Recognises a tool call that a model wrote as text, which happens when a server fails to parse the model's own format.
//! Such a call is never run, since the text may be a quotation of something that the model read.

use dsh_sdk::llm::ToolSchema;
use serde_json::Value;

/// How the chat templates of DeepSeek, Qwen, GLM, Mistral, Llama, Kimi, MiniMax, Claude and gpt-oss open a call.
const OPENERS: [&str; 12] = [
    "<｜DSML｜",
    "<｜tool▁call",
    "<tool_call>",
    "<function=",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|tool_call",
    "<minimax:tool_call>",
    "<function_calls>",
    "<invoke name=",
    "<|channel|>commentary to=",
    "<tool_calls>",
];
/// The tool's name comes within this many bytes of the opener.
const NAME_REACH: usize = 120;
/// Each opener is compared with every tool, so a reply that is full of them would take long.
const MAX_OPENERS: usize = 1000;

/// Returns the name of the tool, which is one of `tools`.
pub fn find(text: &str, tools: &str) -> Option<String> {
    // Markup between backticks is being talked about.
    let prose = text.split("```").step_by(2).flat_map(|outside| outside.split('`').step_by(2));
    let words = prose.flat_map(after_openers).take(MAX_OPENERS).flat_map(|rest| {
        dsh_sdk::text::head(rest, NAME_REACH).split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))
    });
    let named = Vec::from_iter(words.map(String::from).chain(name_in_json(text)));
    if named.is_empty() {
        return None;
    }
    let tools = ToolSchema::list(tools).ok()?;
    named.into_iter().find(|name| tools.iter().any(|tool| tool.name == *name))
}

/// The text that follows each opener.
fn after_openers(text: &str) -> impl Iterator<Item = &str> {
    let starts = memchr::memchr2_iter(b'<', b'[', text.as_bytes());
    starts.filter_map(|start| OPENERS.iter().find_map(|opener| text[start..].strip_prefix(opener)))
}

/// Small models answer with nothing but `{"name": …, "arguments": {…}}`.
fn name_in_json(text: &str) -> Option<String> {
    let json = text.trim().trim_matches('`').trim_start_matches("json").trim_start();
    let call: Value = json.starts_with('{').then(|| serde_json::from_str(json))?.ok()?;
    let has_arguments =
        ["arguments", "parameters"].iter().any(|key| call[key].is_object() && call[key].get("properties").is_none());
    call["name"].as_str().filter(|_| has_arguments).map(String::from)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_opener_is_looked_for() {
        let tools = r#"[{"name": "bash", "description": "", "parameters": {}}]"#;
        assert!(super::OPENERS.iter().all(|opener| super::find(&format!("{opener} bash"), tools).is_some()));
    }

    #[test]
    fn a_call_is_told_from_talk_of_one() {
        let tools = r#"[{"name": "bash", "description": "", "parameters": {}}]"#;
        for (text, is_call) in [
            ("<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"bash\">", true),
            ("I will look.\n<tool_call>\n{\"name\": \"bash\", \"arguments\": {\"command\": \"`ls`\"}}", true),
            ("<function=bash>\n<parameter=command>ls", true),
            ("[TOOL_CALLS]bash[ARGS]{}", true),
            ("```json\n{\"name\": \"bash\", \"arguments\": {}}\n```", true),
            ("Qwen writes `<function=bash>` there.", false),
            ("Like this:\n```\n<tool_call>bash\n```", false),
            ("<tool_call>get_weather</tool_call>", false),
            ("{\"name\": \"bash\", \"version\": 5}", false),
            ("I ran bash.", false),
        ] {
            assert_eq!(super::find(text, tools).is_some(), is_call, "{text}");
        }
    }
}
