//! `glob` and `grep`, over the `fs` seam.

mod glob;
mod grep;
mod matches;
mod root;
mod skipped;

use dsh_sdk::prelude::*;
use dsh_sdk::spill;
use dsh_sdk::tools::{self, Call, Tool, ToolKind};
use std::num::NonZeroU32;
use std::time::Duration;

struct ToolFsSearch;
export!(ToolFsSearch: tools::tool);

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// Over the cap, show paths from each top-level entry in turn instead of the first ones.
    sample_over_cap_glob_results: bool,
    /// How many paths `glob` shows.
    glob_max_results: NonZeroU32,
    /// How many paths `glob` collects for the saved list.
    glob_max_saved: NonZeroU32,
    /// How many lines `grep` shows.
    grep_max_matches: NonZeroU32,
    /// How many lines `grep` collects for the saved list before it stops.
    grep_max_saved: NonZeroU32,
    /// Of a longer line, only the text around the match is shown.
    grep_max_line_bytes: NonZeroU32,
    /// How long one call may take.
    timeout_ms: NonZeroU32,
}

impl Default for Config {
    fn default() -> Self {
        let positive = |number| NonZeroU32::new(number).expect("defaults are positive");
        Self {
            sample_over_cap_glob_results: false,
            glob_max_results: positive(100),
            glob_max_saved: positive(100_000),
            grep_max_matches: positive(250),
            grep_max_saved: positive(10_000),
            grep_max_line_bytes: positive(2000),
            timeout_ms: positive(30_000),
        }
    }
}

impl State for Config {}

impl Plugin for ToolFsSearch {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let timeout = Duration::from_millis(config.install().timeout_ms.get().into());
        let tool = |name, description| Tool::new(name, description).read_only().kind(ToolKind::Search).timeout(timeout);
        tool("glob", glob::DESCRIPTION).register(&cx, glob::run).await?;
        tool("grep", grep::DESCRIPTION).register(&cx, grep::run).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(spill::spill::NAME);
    }
}

/// Saves a list that is too long to show, and returns a note that tells the model where to find it.
async fn save(cx: &Context, call: &Call, count: usize, list: &str) -> String {
    match spill::save(cx, call.agent.as_deref(), &call.name, list).await {
        Ok(path) => format!("A list of {count} is in {path} for read or grep."),
        Err(error) => {
            dsh_sdk::debug!("the results of {} were not saved: {error}", call.name);
            "Narrow the search to see the rest.".into()
        }
    }
}
