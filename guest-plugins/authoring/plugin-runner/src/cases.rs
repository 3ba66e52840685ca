//! Runs a plugin's `tests.yml`, which lists tool calls and the answer that each should give.

use crate::print_line;
use crate::test_agent::TestAgent;
use dsh_sdk::host::{launch, yaml};
use dsh_sdk::prelude::*;
use serde_json::{Map, Value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: Option<String>,
    tool: String,
    #[serde(default)]
    arguments: Map<String, Value>,
    /// The whole expected answer, as text or as the JSON value that the text holds.
    expect: Option<Value>,
    contains: Option<String>,
    /// If set, the call must fail with a message that contains this text.
    error: Option<String>,
}

/// Runs the tests in `file` and returns whether all of them passed.
pub async fn run(agent: &TestAgent, file: &str) -> Result<bool> {
    let cases = parse(&yaml::parse(&launch::read_named(file.into()).await?, file)?);
    let cases = cases.map_err(|why| Error::new("INVALID_ARGS", format!("{file}: {why}")))?;
    let mut failed = 0;
    for case in &cases {
        let arguments = serde_json::to_string(&case.arguments)?;
        let name = case.name.clone().unwrap_or(format!("{} {arguments}", case.tool));
        match case.check(agent.call(&case.tool, arguments).await) {
            Ok(()) => print_line(&format!("ok      {name}"))?,
            Err(why) => {
                failed += 1;
                print_line(&format!("FAILED  {name}\n{why}").replace('\n', "\n        "))?;
            }
        }
    }
    print_line(&format!("{} passed, {failed} failed", cases.len() - failed)).map(|()| failed == 0)
}

fn parse(json: &str) -> Result<Vec<Case>, String> {
    let Ok(Value::Array(items)) = serde_json::from_str(json) else {
        return Err("write a list of tests, such as `- {tool: hello, arguments: {name: Ada}, contains: Ada}`".into());
    };
    let parse_case = |(number, item): (u32, Value)| match Case::deserialize(item) {
        Ok(Case { expect: None, contains: None, error: None, .. }) => {
            Err(format!("test {number} checks nothing; add `expect`, `contains` or `error`"))
        }
        read => read.map_err(|error| format!("test {number}: {error}")),
    };
    if items.is_empty() {
        Err("there are no tests; add one".into())
    } else {
        (1..).zip(items).map(parse_case).collect()
    }
}

impl Case {
    fn check(&self, answer: Result<String>) -> Result<(), String> {
        let text = match (answer, &self.error) {
            (Err(error), Some(part)) if error.message.contains(part) => return Ok(()),
            (Err(error), _) => return Err(format!("it failed: {error}")),
            (Ok(text), Some(_)) => return Err(format!("it should have failed, but answered: {text}")),
            (Ok(text), None) => text,
        };
        let is_answer = |expected: &Value| match expected {
            Value::String(expected) => *expected == text,
            expected => serde_json::from_str::<Value>(&text).is_ok_and(|answer| answer == *expected),
        };
        match (&self.expect, &self.contains) {
            (Some(expected), _) if !is_answer(expected) => Err(format!("expected {expected}, got {text:?}")),
            (_, Some(part)) if !text.contains(part) => Err(format!("expected {part:?} in {text:?}")),
            _ => Ok(()),
        }
    }
}
