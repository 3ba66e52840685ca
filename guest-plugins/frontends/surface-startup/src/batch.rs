//! The flags of `dsh batch`.

use dsh_agent_flags::{name, set_limit, value};
use dsh_sdk::files::absolute;
use dsh_sdk::headless::types::Limits;
use dsh_sdk::surface::Batch;
use lexopt::{Error, Parser};

const MAX_JOBS: u32 = 1000;

pub fn defaults() -> Batch {
    let limits = Limits::default();
    let (tasks, out) = Default::default();
    Batch { tasks, out, jobs: 4, shard: 0, shards: 1, keeps_workspaces: false, limits, extra: None }
}

/// Applies one flag. Gives false if it is not a flag of `dsh batch`.
pub fn set(batch: &mut Batch, flag: &str, parser: &mut Parser, start_dir: &str) -> Result<bool, Error> {
    match flag {
        "--out" => batch.out = absolute(start_dir, &value(flag, parser, name)?),
        "--jobs" => batch.jobs = value(flag, parser, jobs)?,
        "--shard" => (batch.shard, batch.shards) = value(flag, parser, shard)?,
        "--keep" => batch.keeps_workspaces = true,
        _ => return set_limit(&mut batch.limits, &mut batch.extra, flag, parser),
    }
    Ok(true)
}

pub fn check(batch: &Batch) -> Result<(), &'static str> {
    match (batch.tasks.is_empty(), batch.out.is_empty()) {
        (true, _) => Err("name a file of tasks"),
        (_, true) => Err("name a folder for the results, with --out"),
        _ => Ok(()),
    }
}

fn jobs(text: &str) -> Result<u32, String> {
    text.parse().ok().filter(|jobs| (1..=MAX_JOBS).contains(jobs)).ok_or(format!("give a number from 1 to {MAX_JOBS}"))
}

fn shard(text: &str) -> Result<(u32, u32), String> {
    let parsed = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    parsed.filter(|(index, count)| index < count).ok_or("give I/N, where I counts from 0 and is below N".into())
}
