//! Names for pairs of a sandbox mode and an approval policy.

use dsh_sdk::approval::Policy;
use dsh_sdk::prelude::*;
use dsh_sdk::{SandboxMode, sandbox};
use std::collections::BTreeMap;
use std::fmt;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-dsh-trusted" = true))]
pub struct Config {
    /// By default there is one for each sandbox mode, under the mode's name.
    #[serde(default = "one_for_each_mode")]
    presets: BTreeMap<String, Preset>,
    /// The preset of new sessions. Without it they take the defaults of the sandbox policy and of approval.
    #[serde(default)]
    default_preset: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "`name` and `description` are for the people who read the config")]
struct Preset {
    sandbox: SandboxMode,
    approval: Policy,
    /// A label for people.
    name: Option<String>,
    /// What it is for.
    description: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub sandbox: SandboxMode,
    pub approval: Policy,
}

impl Settings {
    /// The settings under another mode. Full access has nothing to ask about, so on the way to it or from it the policy
    /// becomes `default`.
    pub fn with_mode(self, sandbox: SandboxMode, default: Policy) -> Self {
        let keeps_policy = ![self.sandbox, sandbox].contains(&SandboxMode::DangerFullAccess);
        Self { sandbox, approval: if keeps_policy { self.approval } else { default } }
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sandbox {}, approval {}", self.sandbox.name(), self.approval.name())
    }
}

fn one_for_each_mode() -> BTreeMap<String, Preset> {
    let preset = |sandbox: SandboxMode| {
        let approval = if sandbox == SandboxMode::DangerFullAccess { Policy::Never } else { Policy::Ask };
        (sandbox.name().into(), Preset { sandbox, approval, name: None, description: None })
    };
    SandboxMode::ALL.map(preset).into()
}

impl Preset {
    fn settings(&self) -> Settings {
        Settings { sandbox: self.sandbox, approval: self.approval }
    }
}

impl Config {
    pub fn check(&self) -> Result<(), String> {
        if self.presets.contains_key("custom") {
            return Err("`custom` stands for settings that match no preset; give the preset another name".into());
        }
        match &self.default_preset {
            Some(name) if !self.presets.contains_key(name) => {
                Err(format!("defaultPreset `{name}` is not one of the presets: {}", self.names()))
            }
            _ => Ok(()),
        }
    }

    pub fn names(&self) -> String {
        self.presets.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
    }

    /// The presets, narrowest first.
    pub fn list(&self) -> Vec<sandbox::Preset> {
        let listed = |(name, preset): (&String, &Preset)| sandbox::Preset {
            name: name.clone(),
            mode: preset.sandbox,
            extra: None,
        };
        let mut presets = Vec::from_iter(self.presets.iter().map(listed));
        presets.sort_by_key(|preset| preset.mode);
        presets
    }

    /// Finds a preset by name. An exact match wins, and otherwise case is ignored.
    pub fn find(&self, typed: &str) -> Option<(&str, Settings)> {
        let loosely = || self.presets.iter().find(|(name, _)| name.eq_ignore_ascii_case(typed));
        self.presets.get_key_value(typed).or_else(loosely).map(|(name, preset)| (name.as_str(), preset.settings()))
    }

    pub fn default_preset(&self) -> Option<(&str, Settings)> {
        self.find(self.default_preset.as_ref()?)
    }

    pub fn name_of(&self, settings: Settings) -> Option<&str> {
        self.presets.iter().find(|(_, preset)| preset.settings() == settings).map(|(name, _)| name.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn config(value: Value) -> Config {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn settings_that_match_no_preset_have_no_name() {
        let config = config(json!({}));
        let name = |sandbox, approval| config.name_of(Settings { sandbox, approval });
        assert_eq!(name(SandboxMode::ReadOnly, Policy::Ask), Some("read-only"));
        assert_eq!(name(SandboxMode::DangerFullAccess, Policy::Never), Some("danger-full-access"));
        assert_eq!(name(SandboxMode::WorkspaceWrite, Policy::Never), None);
    }

    #[test]
    fn the_default_must_exist_and_custom_is_reserved() {
        let ci = json!({"sandbox": "workspace-write", "approval": "never"});
        assert_eq!(config(json!({"presets": {"ci": ci}, "defaultPreset": "ci"})).check(), Ok(()));
        assert!(config(json!({"presets": {"ci": ci}, "defaultPreset": "cd"})).check().unwrap_err().ends_with(": ci"));
        assert!(config(json!({"presets": {"custom": ci}})).check().unwrap_err().contains("another name"));
    }
}
