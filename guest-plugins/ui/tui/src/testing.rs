//! What the unit tests share.

use crate::text::{Line, plain};
use proptest::test_runner::{Config, RngSeed};

pub fn seeded() -> Config {
    Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Lines as a terminal without styles would show them.
pub fn shown(lines: &[Line]) -> String {
    Vec::from_iter(lines.iter().map(|line| plain(line).trim_end().to_string())).join("\n")
}
