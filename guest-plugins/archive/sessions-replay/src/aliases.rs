//! Maps the things that always differ between two runs: the workspace's path, and randomly generated names.

use std::collections::BTreeMap;

/// The patterns of a UUID and of the end of a spill file's name. An `x` stands for a hex digit.
const RANDOM_PATTERNS: [&str; 2] = ["xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", "-xxxxxxxxxxxxxxxx.txt"];

#[derive(Default)]
pub struct Aliases {
    pub recorded_folder: String,
    pub live_folder: String,
    /// Maps each recorded name to the live one.
    names: BTreeMap<String, String>,
}

impl Aliases {
    pub fn new(recorded_folder: String, live_folder: String) -> Self {
        Self { recorded_folder, live_folder, names: BTreeMap::new() }
    }

    pub fn to_live(&self, recorded: &str) -> String {
        let parts = split(recorded).into_iter().map(|part| self.names.get(part).map_or(part, String::as_str));
        replace_folder(&parts.collect::<String>(), &self.recorded_folder, &self.live_folder)
    }

    /// Puts the recorded workspace's path in place of the live one, so that a diff shows only what matters.
    pub fn to_recorded(&self, live: &str) -> String {
        replace_folder(live, &self.live_folder, &self.recorded_folder)
    }

    /// Whether the texts are equal apart from aliases. If so, their random names are paired, to translate later
    /// replies.
    pub fn matches_recorded(&mut self, recorded: &str, live: &str) -> bool {
        let live = self.to_recorded(live);
        let (recorded, live) = (split(recorded), split(&live));
        let pairs = || recorded.iter().zip(&live);
        let is_same = recorded.len() == live.len() && pairs().step_by(2).all(|(recorded, live)| recorded == live);
        if is_same {
            let changed = pairs().filter(|(recorded, live)| recorded != live);
            self.names.extend(changed.map(|(recorded, live)| (recorded.to_string(), live.to_string())));
        }
        is_same
    }
}

/// Splits `text` into parts that alternate between fixed text and random names.
fn split(text: &str) -> Vec<&str> {
    let (mut parts, mut start, mut at) = (Vec::new(), 0, 0);
    while at < text.len() {
        let rest = &text.as_bytes()[at..];
        let fits = |(want, byte): (u8, &u8)| if want == b'x' { byte.is_ascii_hexdigit() } else { want == *byte };
        match RANDOM_PATTERNS.iter().find(|pattern| rest.len() >= pattern.len() && pattern.bytes().zip(rest).all(fits))
        {
            Some(pattern) => {
                parts.extend([&text[start..at], &text[at..at + pattern.len()]]);
                at += pattern.len();
                start = at;
            }
            None => at += 1,
        }
    }
    parts.push(&text[start..]);
    parts
}

/// Replaces a folder's path where it is a whole path or the start of one: `/app` is not in `/apple` or `src/app`.
fn replace_folder(text: &str, from: &str, to: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    let (mut replaced, mut start) = (String::new(), 0);
    for (at, _) in text.match_indices(from).filter(|_| from.len() > 1) {
        let (before, after) = (&text[..at], &text[at + from.len()..]);
        // In JSON a path may follow an escaped line break.
        let starts = !before.ends_with(|c| is_in_name(c) || c == '.') || before.ends_with("\\n");
        if starts && !after.starts_with(is_in_name) {
            replaced.extend([&text[start..at], to]);
            start = at + from.len();
        }
    }
    replaced + &text[start..]
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "0f8fad5b-d9cb-469f-a165-70867728950e";
    const NEW: &str = "7c9e6679-7425-40de-944b-e07fc1f90ae7";

    #[test]
    fn only_the_workspace_path_is_replaced() {
        let aliases = Aliases::new("/app".into(), "/copy".into());
        assert_eq!(aliases.to_live("é /app/a /apple src/app ./app '/app'"), "é /copy/a /apple src/app ./app '/copy'");
        assert_eq!(Aliases::new("/".into(), "/copy".into()).to_live("/etc /"), "/etc /");
    }

    #[test]
    fn random_names_may_differ_and_are_then_translated() {
        let mut aliases = Aliases::new("/app".into(), "/copy".into());
        assert!(!aliases.matches_recorded(&format!("lost {OLD}"), &format!("began {NEW}")));
        assert_eq!(aliases.to_live(OLD), OLD);
        assert!(aliases.matches_recorded(&format!("é {OLD} in /app"), &format!("é {NEW} in /copy")));
        assert_eq!(aliases.to_live(&format!("stop {OLD}")), format!("stop {NEW}"));
    }
}
