//! Measures what one JavaScript plugin adds to a run, through the real binary. Linux only.

#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use support::*;

const STARTS: usize = 21;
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

fn median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> T {
    let mut values = Vec::from_iter(values);
    values.sort();
    values[values.len() / 2]
}

/// The time until the first request, and the peak memory by then in kilobytes.
fn start(user: &User, flags: &[&str]) -> (Duration, u64) {
    let (asked, request) = std::sync::mpsc::channel();
    let (answer, answered) = std::sync::mpsc::channel::<()>();
    let answered = Mutex::new(answered);
    let model = Model::answering(move |_, _| {
        _ = asked.send(Instant::now());
        _ = answered.lock().unwrap().recv();
        say("ok")
    });
    let began = Instant::now();
    let running = user.start_task(flags, model);
    let time = request.recv().unwrap() - began;
    let status = std::fs::read_to_string(format!("/proc/{}/status", running.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim_end_matches("kB").trim();
    drop(answer);
    running.finish().ok();
    (time, peak.parse().unwrap())
}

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
    println!("the first start with it: {:.1?}", start(&user, &flags).0);
    let (without, with): (Vec<_>, Vec<_>) = (0..STARTS).map(|_| (start(&user, &[]), start(&user, &flags))).unzip();
    for (name, starts) in [("without it", without), ("with it", with)] {
        let (time, peak) = (median(starts.iter().map(|start| start.0)), median(starts.iter().map(|start| start.1)));
        println!("a later start {name}: {time:.1?}, {} MB", peak >> 10);
    }
    println!("a step that calls its tool: {:.1?}", step(&user, &flags, "echo"));
    println!("a step that calls no tool that exists: {:.1?}", step(&user, &flags, "absent"));
}
