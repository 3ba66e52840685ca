//! `run_code`: the model calls tools from a program, and sees only what the program logs and returns.

mod declarations;

use dsh_nested_calls::NestedCalls;
use dsh_sdk::code::{Completion, Failure, Program, bindings, runtime};
use dsh_sdk::prelude::*;
use dsh_sdk::schema;
use dsh_sdk::system_prompt::{self, Part};
use dsh_sdk::tools::{self, Call, Definition, Mode, Outcome, RUN_CODE, Tool, ToolKind, catalog, presentation, scoping};
use serde_json::{Value, json};
use std::rc::Rc;

const DESCRIPTION: &str = "Run a TypeScript program that calls tools as `await tools.name(args)`, to loop over or \
    filter their results in one step. You see only what it logs and returns, which must be JSON. It has no imports, \
    files, network or timers, and keeps no state. A failed tool call throws, and what ran before it is not undone.";
const GUIDE: &str = "\
# Calling tools from code

`run_code` takes the body of an async function. Use it to chain calls, to loop, and to filter long results before you \
read them. Await every call; `Promise.all` overlaps those that only read. A failed call throws a `ToolCallError` with \
`toolName` and `message`. Return JSON or use `console.log`. There are no modules, files, network or timers except \
through `tools`, and no enums. Nothing is kept between runs, and nothing is undone if one fails.";

struct ToolCode;
export!(ToolCode: tools::tool, bindings, system_prompt::text);

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The body of an async function.
    code: String,
    /// What it does, in a few words.
    #[expect(dead_code, reason = "it is for those who watch or read the session")]
    description: Option<String>,
}

#[derive(Serialize)]
struct RunOutput {
    logs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Value>,
}

impl Plugin for ToolCode {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let (parameters, output) = (schema::of_parameters::<Arguments>(), json!({"type": "object"}));
        let (definition, tool) =
            Tool::new(RUN_CODE, DESCRIPTION).kind(ToolKind::Execute).define(&cx, parameters, output, run)?;
        scoping::shadow(&cx, definition, tool, None).await?;
        let text = async |cx: &Context, _| section(cx).await.inspect(|_| cx.allow_caching(None));
        Part::section("tools:code", 150).only_with_tool(RUN_CODE).register_computed(&cx, text).await.map(drop)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(runtime::NAME);
    }
}

async fn callable_tools(cx: &Context) -> Result<Vec<Definition>> {
    Ok(catalog::definitions(cx).await?.into_iter().filter(|tool| tool.name != RUN_CODE).collect())
}

async fn section(cx: &Context) -> Result<String> {
    let (restriction, has_native_tools) = match presentation::current(cx).await? {
        Mode::Native => return Ok(String::new()),
        Mode::Code => (" It is the only tool that you can call directly.", false),
        Mode::Both => ("", true),
    };
    let declared = declarations::declare(&callable_tools(cx).await?, !has_native_tools);
    // `{{` is escaped so that text in a tool's schema is not read as a prompt variable.
    Ok(format!("{GUIDE}{restriction}\n\n```ts\n{declared}```").replace("{{", "{\\u007b"))
}

async fn run(cx: &Context, call: Call) -> Result<Outcome> {
    let Arguments { code, .. } = serde_json::from_str(&call.arguments)?;
    let names: Vec<_> = callable_tools(cx).await?.into_iter().map(|tool| tool.name).collect();
    let program = Program {
        source: code,
        prelude: include_str!("prelude.js").replace("TOOL_NAMES", &json!(names).to_string()),
        max_open_calls: presentation::max_parallel_calls(cx).await?,
        busy_ms: None,
        untimed: false,
        extra: None,
    };
    let nested = Rc::new(NestedCalls::new(cx, call, program.max_open_calls));
    let completion = runtime::run(cx, program, Callback::shared(cx, bindings::NAME, nested.clone())?).await;
    let effects = nested.drain().await;
    let outcome = completion.and_then(to_outcome).unwrap_or_else(Outcome::from);
    Ok(Outcome { contexts: effects.contexts, concludes_turn: effects.concludes_turn, ..outcome })
}

fn to_outcome(Completion { logs, value, failure, .. }: Completion) -> Result<Outcome> {
    if let Some(Failure { kind, message, line, .. }) = failure {
        let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
        let logs = if logs.is_empty() { String::new() } else { format!("\nLogs:\n{}", logs.join("\n")) };
        return Err(Error::new("CODE_RUN_FAILED", format!("the program failed ({kind}{line}): {message}{logs}")));
    }
    let result: Option<Value> = value.as_deref().map(serde_json::from_str).transpose()?;
    let shown = result.as_ref().and_then(Value::as_str).or(value.as_deref());
    let text = match Vec::from_iter(logs.iter().map(String::as_str).chain(shown)).join("\n") {
        text if text.is_empty() => "(The program logged and returned nothing.)".into(),
        text => text,
    };
    Ok(Outcome { value: Some(serde_json::to_string(&RunOutput { logs, result })?), ..Outcome::text(text) })
}

impl bindings::Guest for ToolCode {
    async fn call(via: &Callback, _: &Context, name: String, arguments: String) -> Result<String> {
        if name == RUN_CODE {
            return Err(Error::new("UNKNOWN_TOOL", "a program can't call run_code; call the tools themselves"));
        }
        via.target::<NestedCalls>()?.call(name, arguments).await
    }
}
