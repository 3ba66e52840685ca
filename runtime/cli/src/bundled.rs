//! The plugins and profiles inside the binary.

use dsh_config::Builtins;
use dsh_kernel::Source;
use std::sync::LazyLock;

/// Each one's name, digest and manifest. They lie apart from `CONTENTS`, so that reading them pages in none of that.
static LABELS: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/labels.rs"));
/// Each one's bytes and compiled code.
static CONTENTS: &[(&[u8], &[u8])] = include!(concat!(env!("OUT_DIR"), "/contents.rs"));

const BASE: &str = "@deepseek-ai/dsh-base";
const HEADLESS: &str = "@deepseek-ai/dsh-headless";
const WEB: &str = "@deepseek-ai/dsh-web-app";
const ACP: &str = "@deepseek-ai/dsh-acp-app";
const BATCH: &str = "@deepseek-ai/dsh-batch";
const SDK: &str = "@deepseek-ai/dsh-sdk-app";

/// A bundle that starts with the rows that all surfaces share.
macro_rules! surface {
    ($file:literal) => {
        concat!(include_str!("../../../profiles/surface.yml"), include_str!(concat!("../../../profiles/", $file)))
    };
}

/// The profile of `dsh doctor` and of the apps below, unless `--profile` names another.
pub const DEFAULT_PROFILE: &str = "headless";
/// `dsh web` is short for `dsh run --profile web`, and so on.
pub const SHORT_PROFILES: [&str; 2] = ["web", "batch"];
/// The credential that the bundles use unless told otherwise.
pub const DEFAULT_KEY: &str = "DEEPSEEK_API_KEY";

/// `dsh WORDS …` runs the user's profile under one more layer, so it sees things as a run would.
#[derive(Debug)]
pub struct App {
    pub words: &'static [&'static str],
    pub layer: &'static str,
    /// Only this row is mounted, with those that it needs.
    pub only: Option<&'static str>,
}

/// The first that matches is taken.
pub const APPS: &[App] = &[
    App { words: &["sessions", "replay"], layer: include_str!("../../../profiles/sessions-replay.yml"), only: None },
    App { words: &["sessions"], layer: include_str!("../../../profiles/sessions.yml"), only: Some("sessions-cli") },
    App { words: &["mcp"], layer: include_str!("../../../profiles/mcp.yml"), only: Some("mcp-cli") },
    App {
        words: &["serve-world"],
        layer: include_str!("../../../profiles/serve-world.yml"),
        only: Some("world-server"),
    },
];

/// Calls tools for `dsh plugin`, whose launcher starts this row again after each reload.
pub const RUNNER_ROW: &str = "plugin-runner";
pub const RUNNER: App = App { words: &["plugin"], layer: include_str!("../../../profiles/plugin.yml"), only: None };

/// With these for its arguments, a profile's app starts, and then waits to be told that all is ready.
pub fn idle_arguments(profile: &str) -> Vec<String> {
    let words: &[&str] = match profile {
        "headless" => &["(no task)"],
        "batch" => &["tasks.jsonl", "--out", "results"],
        _ => &[],
    };
    words.iter().map(|word| word.to_string()).collect()
}

pub fn builtins() -> Builtins<'static> {
    static OMITTED: LazyLock<Vec<&str>> = LazyLock::new(|| {
        include_str!("../../../profiles/omitted-rows.txt").lines().filter(|line| !line.starts_with('#')).collect()
    });
    Builtins {
        bundles: &[
            (BASE, include_str!("../../../profiles/base.yml")),
            (HEADLESS, include_str!("../../../profiles/headless.yml")),
            (WEB, surface!("web.yml")),
            (ACP, surface!("acp.yml")),
            (SDK, surface!("sdk.yml")),
            (BATCH, surface!("batch.yml")),
        ],
        profiles: &[
            ("headless", &[BASE, HEADLESS]),
            ("web", &[BASE, WEB]),
            ("acp", &[BASE, ACP]),
            ("sdk", &[BASE, SDK]),
            ("batch", &[BASE, BATCH]),
        ],
        omitted_rows: &OMITTED,
    }
}

/// A profile, the flag that makes its app report, and the report of a run that got nowhere.
pub const BLANK_REPORT: (&str, &str, &str) =
    ("headless", "--json", include_str!("../../../guest-plugins/headless/headless-startup/result.json"));

pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    LABELS.iter().map(|(name, ..)| *name)
}

/// A subpath, as in `headless/startup`, is part of the name.
pub fn plugin(name: &str) -> Option<Source> {
    let name = name.replace('/', "-");
    let ((_, digest, manifest), (bytes, compiled)) = LABELS.iter().zip(CONTENTS).find(|(label, _)| label.0 == name)?;
    // SAFETY: the build made the code of these bytes.
    Some(unsafe { Source::embedded(bytes, digest, manifest, compiled) })
}
