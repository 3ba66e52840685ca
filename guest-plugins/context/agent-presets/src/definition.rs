//! A preset's definition: the persona, tools and plugins that its rows ask for.

use crate::config::Grantable;
use dsh_sdk::host::rows::{Origin, Row};
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{Filter, Mode, RUN_CODE};

/// Each of these plugins reuses the name of one of the profile's tools, so it can be mounted only in an agent's scope.
const SHELLS: [&str; 2] = ["tool-bash-persistent", "tool-pwsh-persistent"];
/// The rows by which a profile lets agents run bash.
const BASH_ROWS: [&str; 2] = ["tool-bash", SHELLS[0]];
const SHELL_GRANTS: &str = r#"{"call": ["sandbox", "shell/env", "subprocess"]}"#;
const CORDIS: &str = "tool-cordis";
const CORDIS_GRANTS: &str = r#"{"call": ["code/runtime", "session/store", "tools/executor"]}"#;

#[derive(Clone, Default)]
pub struct Definition {
    pub id: String,
    pub persona: Option<Persona>,
    pub mode: Option<Mode>,
    /// The profile's rows that the preset lists, and those that it lists as disabled.
    enabled: Vec<String>,
    disabled: Vec<String>,
    /// The preset's rows that match a row of the profile but have their own config.
    pub configured: Vec<String>,
    /// Plugins that the profile does not have.
    pub plugins: Vec<Row>,
    /// Whether `plugins` only stand in for the profile's bash. A preset that the user did not write must not bring back
    /// a shell that the user has disabled.
    pub needs_bash: bool,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Persona {
    pub text: String,
    #[serde(default)]
    pub complete: bool,
    pub include_runtime_context: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "mode", rename_all = "lowercase")]
enum Presentation {
    Native,
    Code,
    Both,
}

fn bundled(id: &str, name: &str, grants: &str) -> Row {
    let (id, plugin, config, grants) = (id.into(), Origin::Bundled(name.into()), "{}".into(), grants.into());
    Row { id, plugin, disabled: false, optional: false, config, grants, counterparts: Vec::new(), extra: None }
}

/// `owners` gives the row of each of the profile's tools.
pub fn has_bash(owners: &[(String, String)]) -> bool {
    owners.iter().any(|(_, owner)| BASH_ROWS.contains(&owner.as_str()))
}

impl Definition {
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    pub fn code(id: &str) -> Self {
        Self { mode: Some(Mode::Code), ..Self::new(id) }
    }

    pub fn cordis(id: &str) -> Self {
        Self { plugins: vec![bundled(CORDIS, CORDIS, CORDIS_GRANTS)], ..Self::new(id) }
    }

    pub fn minimal(id: &str) -> Self {
        let text = "You are a programmer at work in {{cwd}}.".into();
        let persona = Some(Persona { text, complete: true, include_runtime_context: Some(false) });
        let shell = bundled("shell", SHELLS[0], SHELL_GRANTS);
        let enabled = vec!["tool-str-replace-editor".into()];
        Self { persona, enabled, plugins: vec![shell], needs_bash: true, ..Self::new(id) }
    }

    pub fn of(id: &str, rows: Vec<Row>, grantable: &Grantable) -> Result<Self, String> {
        let mut definition = Self::new(id);
        for row in rows {
            let id = row.id.clone();
            definition.add(row, grantable).map_err(|why| format!("row {id:?}: {why}"))?;
        }
        Ok(definition)
    }

    fn add(&mut self, row: Row, grantable: &Grantable) -> Result<(), String> {
        // Going through `Value` keeps JSON positions out of errors. They would mean nothing to the author of a YAML
        // file.
        let value = |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap_or_default();
        let bad_config = |error| format!("config: {error}");
        match &row.plugin {
            _ if row.disabled => self.disabled.extend(row.counterparts),
            Origin::Bundled(name) if name == "persona" => {
                let persona = Persona::deserialize(value(&row.config)).map_err(bad_config)?;
                if self.persona.replace(persona).is_some() {
                    return Err("this is a second persona; keep one".into());
                }
            }
            Origin::Bundled(name) if name == "agent-tool-presentation" => {
                self.mode = Some(match Presentation::deserialize(value(&row.config)).map_err(bad_config)? {
                    Presentation::Native => Mode::Native,
                    Presentation::Code => Mode::Code,
                    Presentation::Both => Mode::Both,
                });
            }
            Origin::Bundled(name) if SHELLS.contains(&name.as_str()) => {
                self.disabled.push(name.trim_end_matches("-persistent").into());
                self.plugins.push(Row { grants: SHELL_GRANTS.into(), ..row });
            }
            Origin::Bundled(name) if name == CORDIS => self.plugins.push(bundled(&row.id, CORDIS, CORDIS_GRANTS)),
            _ if !row.counterparts.is_empty() => {
                self.configured.extend((row.config != "{}").then_some(row.id));
                self.enabled.extend(row.counterparts);
            }
            _ => match grantable.first_disallowed(&value(&row.grants)) {
                Some(grant) => {
                    let remedy = "a preset gets only what `grantable` lists in the config of the row agent-presets";
                    return Err(format!("it asks for the grant `{grant}`, and {remedy}"));
                }
                None => self.plugins.push(row),
            },
        }
        Ok(())
    }

    /// A preset that lists any of the profile's rows has only their tools. `owners` gives each tool's row.
    pub fn filter(&self, owners: &[(String, String)]) -> Filter {
        let tools_of = |rows: &[String]| {
            let is_listed = |owner: &str| rows.iter().any(|row| owner.split('/').next() == Some(row));
            let tools = owners.iter().filter(|(tool, owner)| is_listed(owner) && tool != RUN_CODE);
            (!rows.is_empty()).then(|| tools.map(|(tool, _)| tool.clone()).collect())
        };
        let allow = tools_of(&self.enabled);
        Filter { deny: tools_of(&self.disabled).filter(|_| allow.is_none()), allow }
    }

    pub fn chooses_tools(&self) -> bool {
        !self.enabled.is_empty() || !self.disabled.is_empty()
    }
}
