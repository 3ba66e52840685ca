//! Counts equal calls in a row, and words the reminders.

use dsh_sdk::prelude::*;
use serde_json::Value;
use wildmatch::WildMatch;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// The counts at which the model is reminded.
    pub thresholds: Vec<u32>,
    /// Names of the tools that count, with `*` for any text. Empty: all.
    include: Vec<String>,
    exclude: Vec<String>,
    arguments_preview_chars: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { thresholds: vec![3, 5, 8], include: Vec::new(), exclude: Vec::new(), arguments_preview_chars: 500 }
    }
}

impl Config {
    fn counts(&self, tool: &str) -> bool {
        let is_in = |patterns: &[String]| patterns.iter().any(|pattern| WildMatch::new(pattern).matches(tool));
        (self.include.is_empty() || is_in(&self.include)) && !is_in(&self.exclude)
    }
}

#[derive(Default)]
pub struct Streak {
    tool: String,
    /// Parsed, so that neither the order of keys nor spacing tells two calls apart.
    arguments: Value,
    pub count: u32,
}

impl Streak {
    /// Returns the reminder that this call triggers, if any.
    pub fn push(&mut self, config: &Config, tool: &str, arguments: &str) -> Option<String> {
        if !config.counts(tool) {
            return None;
        }
        let arguments = serde_json::from_str(arguments).unwrap_or_else(|_| Value::from(arguments));
        if self.tool != tool || self.arguments != arguments {
            *self = Self { tool: tool.into(), arguments, count: 0 };
        }
        self.count += 1;
        config.thresholds.contains(&self.count).then(|| self.reminder(config))
    }

    fn reminder(&self, config: &Config) -> String {
        if config.thresholds.iter().min() == Some(&self.count) {
            return "You have repeated the same tool call. Read its result before you make it again.".into();
        }
        let mut shown = self.arguments.to_string();
        if let Some((end, _)) = shown.char_indices().nth(config.arguments_preview_chars) {
            shown.replace_range(end.., "…");
        }
        let Self { tool, count, .. } = self;
        format!(
            "You have repeated the same call to {tool} {count} times in a row: {shown}\nTry another way, or finish."
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reminders_come_at_exactly_the_thresholds_whatever_the_order_of_keys() {
        let (config, mut streak) = (Config { arguments_preview_chars: 7, ..Config::default() }, Streak::default());
        let spellings = [r#"{"a":"é中","b":2}"#, r#"{ "b": 2, "a": "é中" }"#];
        let reminders = (1..=12).filter_map(|n| Some((n, streak.push(&config, "read", spellings[(n + 1) % 2])?)));
        let (counts, texts): (Vec<_>, Vec<_>) = reminders.unzip();
        assert_eq!(counts, [3, 5, 8]);
        assert!(!texts[0].contains("read") && texts[1].contains(r#"read 5 times in a row: {"a":"é…"#), "{texts:?}");
    }

    #[test]
    fn another_call_ends_a_streak_unless_its_tool_is_left_out() {
        let config = Config { exclude: vec!["todo_*".into()], ..Config::default() };
        for (between, count) in [(("todo_write", "{}"), 2), (("read", "{"), 1), (("grep", "{}"), 1)] {
            let mut streak = Streak::default();
            for (tool, arguments) in [("read", "{}"), between, ("read", "{}")] {
                streak.push(&config, tool, arguments);
            }
            assert_eq!(streak.count, count, "{between:?}");
        }
    }
}
