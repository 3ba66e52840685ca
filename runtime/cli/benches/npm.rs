//! Measures what one JavaScript plugin adds to a run, through the real binary. Linux only.

mod measure;
#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use measure::{compare_starts, median};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use support::*;

const STEPS: usize = 200;
const PLUGIN: &str = "
import { defineTool } from '@deepseek-ai/dsh-tools'
export const inject = ['tools']
export function apply(ctx) {
  ctx.tools.register(defineTool({
    name: 'echo', description: 'Repeats a number.', parameters: { step: { type: 'integer', required: true } },
    output: { schema: { type: 'integer' }, render: (_, step) => [{ type: 'text', text: String(step) }] },
    execute: async ({ step }) => step,
  }))
}";

/// The median time of a step that calls `tool`, from one request to the next.
fn step(user: &User, flags: &[&str], tool: &'static str) -> Duration {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let times = asked.clone();
    let model = Model::answering(move |step, _| {
        times.lock().unwrap().push(Instant::now());
        if step < STEPS { call(tool, json!({"step": step})) } else { say("ok") }
    });
    user.start_task(flags, model).finish().ok();
    median(asked.lock().unwrap().windows(2).map(|pair| pair[1] - pair[0]))
}

fn main() {
    let user = User::new();
    let plugin = user.file(user.root.join("plugin/echo.mjs"), PLUGIN);
    let patch = user.patch(&json!([{"insert": [{"id": "echo", "name": plugin}]}]).to_string());
    let flags = [patch.as_str()];
    compare_starts(&user, &flags);
    println!("a step that calls its tool: {:.1?}", step(&user, &flags, "echo"));
    println!("a step that calls no tool that exists: {:.1?}", step(&user, &flags, "absent"));
}
