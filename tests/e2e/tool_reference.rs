//! `docs/using/tools.md`, made from what the model is sent. `UPDATE_DOCS=1` rewrites it.

use crate::support::*;
use std::fmt::Write;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/using/tools.md");
const HEADING: &str = "# Tools

Each tool as the model gets it. `*` marks a required parameter. `UPDATE_DOCS=1 ./x test tool_reference` writes this page.
";
const OPTIONAL: &str = "
- {id: terminals, disabled: false}
- {id: language-servers, disabled: false}
- {id: lsp-stdio, config: {servers: {}}}
- {id: tool-pwsh, disabled: false}
- {id: tool-web, config: {fetch: true}}
";

fn offered(user: &User, flags: &[&str]) -> Vec<Value> {
    let tools = user.task(flags, [say("ok")]).ok().last_request().json()["tools"].take();
    tools.as_array().unwrap().iter().map(|tool| tool["function"].clone()).collect()
}

fn kind(schema: &Value) -> String {
    match (schema["enum"].as_array(), schema["type"].as_str()) {
        (Some(choices), _) => Vec::from_iter(choices.iter().map(|choice| format!("`{choice}`"))).join(", "),
        (_, Some("array")) => format!("list of {}", kind(&schema["items"])),
        (_, name) => name.unwrap_or("any").into(),
    }
}

fn parameters(page: &mut String, schema: &Value, indent: &str) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let meaning = field["description"].as_str().map(|text| format!(": {}", text.replace('\n', " ")));
        let mark = if is_required { "\\*" } else { "" };
        writeln!(page, "{indent}- `{name}`{mark} ({}){}", kind(field), meaning.unwrap_or_default()).unwrap();
        parameters(page, field.get("items").unwrap_or(field), &format!("{indent}  "));
    }
}

#[test]
fn the_page_is_current() {
    let mut user = User::new();
    let usual = offered(&user, &[]);
    let patch = user.patch(OPTIONAL);
    let mut others = offered(user.set("DSH_TOOLS_MODE", "both"), &[&patch]);
    others.retain(|tool| usual.iter().all(|other| other["name"] != tool["name"]));
    let mut page = HEADING.to_string();
    for (title, tools) in [("In the headless profile", usual), ("Off until you enable them", others)] {
        writeln!(page, "\n## {title}").unwrap();
        for tool in tools {
            let [name, description] = ["name", "description"].map(|key| tool[key].as_str().unwrap());
            writeln!(page, "\n### `{name}`\n\n{description}\n").unwrap();
            parameters(&mut page, &tool["parameters"], "");
            page.truncate(page.trim_end().len() + 1);
        }
    }
    assert_generated(PAGE, &page, "reference");
}

#[test]
fn the_first_request_is_small() {
    let size = User::new().task(&[], [say("ok")]).ok().last_request().body.len();
    assert!(size < 28_000, "{size}");
}
