//! What several benchmarks measure alike. Linux only.

#![allow(dead_code, reason = "each benchmark uses a part")]

use crate::support::*;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const STARTS: usize = 21;

pub fn median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> T {
    let mut values = Vec::from_iter(values);
    values.sort();
    values[values.len() / 2]
}

/// The time until the first request, and the peak memory by then in kilobytes.
pub fn start(user: &User, flags: &[&str]) -> (Duration, u64) {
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

/// Prints the median start without `flags` and with them, from runs that alternate.
pub fn compare_starts(user: &User, flags: &[&str]) {
    println!("the first start with: {:.1?}", start(user, flags).0);
    let (without, with): (Vec<_>, Vec<_>) = (0..STARTS).map(|_| (start(user, &[]), start(user, flags))).unzip();
    for (name, starts) in [("without", without), ("with", with)] {
        let (time, peak) = (median(starts.iter().map(|start| start.0)), median(starts.iter().map(|start| start.1)));
        println!("a later start {name}: {time:.1?}, {} MB", peak >> 10);
    }
}
