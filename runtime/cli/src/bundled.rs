//! The plugins and profiles inside the binary.

use dsh_config::Builtins;
use dsh_kernel::Source;
use std::sync::LazyLock;

/// Each one's name, digest and bytes.
const PLUGINS: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

const BASE: &str = "@deepseek-ai/dsh-base";
const HEADLESS: &str = "@deepseek-ai/dsh-headless";

pub fn builtins() -> Builtins<'static> {
    static OMITTED: LazyLock<Vec<&str>> = LazyLock::new(|| {
        include_str!("../../../profiles/omitted-rows.txt").lines().filter(|line| !line.starts_with('#')).collect()
    });
    Builtins {
        bundles: &[
            (BASE, include_str!("../../../profiles/base.yml")),
            (HEADLESS, include_str!("../../../profiles/headless.yml")),
        ],
        profiles: &[("headless", &[BASE, HEADLESS])],
        omitted_rows: &OMITTED,
    }
}

pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    PLUGINS.iter().map(|(name, ..)| *name)
}

/// A subpath, as in `headless/startup`, is part of the name.
pub fn plugin(name: &str) -> Option<Source> {
    let name = name.replace('/', "-");
    PLUGINS.iter().find(|plugin| plugin.0 == name).map(|(_, digest, bytes)| Source::embedded(bytes, digest))
}
