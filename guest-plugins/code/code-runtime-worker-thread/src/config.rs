use dsh_sdk::prelude::*;
use std::num::NonZero;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// The time that a program may spend computing. Waiting for its calls is free.
    pub compute_ms: NonZero<u64>,
    /// The time for a whole run, waits included.
    pub max_wall_ms: NonZero<u64>,
    /// A program's logs and returned value together.
    pub max_output_bytes: usize,
    /// All of one engine's memory.
    #[serde(rename = "maxOldGenerationSizeMb")]
    #[schemars(range(min = 16, max = 4096))]
    pub memory_mb: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            compute_ms: const { NonZero::new(60_000).unwrap() },
            max_wall_ms: const { NonZero::new(600_000).unwrap() },
            max_output_bytes: 64 << 20,
            memory_mb: 512,
        }
    }
}
