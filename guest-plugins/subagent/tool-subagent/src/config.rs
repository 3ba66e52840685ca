//! How a row sets up its tool and that tool's children.

use dsh_sdk::prelude::*;
use dsh_sdk::subagent::{ModelOptions, Request};
use dsh_sdk::tools::Filter;
use std::num::NonZeroU64;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-dsh-trusted" = true))]
pub struct Config {
    /// `spawn`, `fork`, or one that another row registers.
    pub provider: String,
    #[serde(default = "default_tool_name")]
    pub tool_name: String,
    #[serde(default = "yes")]
    pub enable_run_in_background: bool,
    #[serde(default)]
    pub background_mode: BackgroundMode,
    /// The children's model, where it is not the parent's.
    agent_options: Option<AgentOptions>,
    /// Takes the place of the persona in the children's system prompt.
    persona: Option<String>,
    /// Which of their parent's tools the children have.
    tool_filter: Option<ToolFilter>,
    /// How deep children may nest. 0 forbids them.
    #[serde(default = "default_max_depth")]
    max_depth: MaxDepth,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BackgroundMode {
    #[default]
    OneShot,
    Continuable,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct AgentOptions {
    provider: Option<String>,
    model: Option<String>,
    max_tokens: Option<NonZeroU64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ToolFilter {
    allow: Option<Vec<String>>,
    deny: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum MaxDepth {
    Limit(u32),
    Named(NamedDepth),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum NamedDepth {
    ProviderManaged,
}

fn default_tool_name() -> String {
    "subagent".into()
}

fn yes() -> bool {
    true
}

fn default_max_depth() -> MaxDepth {
    MaxDepth::Limit(3)
}

impl Config {
    pub fn check(&self) -> Result<(), &'static str> {
        match self.tool_filter {
            Some(ToolFilter { allow: None, deny: None }) => Err("`toolFilter` needs `allow` or `deny`"),
            _ => Ok(()),
        }
    }

    pub fn request(&self, parent: &str, label: String, prompt: String) -> Request {
        let model = |AgentOptions { provider, model, max_tokens }: &AgentOptions| ModelOptions {
            provider: provider.clone(),
            model: model.clone(),
            max_tokens: max_tokens.map(NonZeroU64::get),
            extra: None,
        };
        let filter = |ToolFilter { allow, deny }: &ToolFilter| Filter { allow: allow.clone(), deny: deny.clone() };
        Request {
            label: Some(label),
            model: self.agent_options.as_ref().map(model),
            max_depth: match self.max_depth {
                MaxDepth::Limit(depth) => Some(depth),
                MaxDepth::Named(NamedDepth::ProviderManaged) => None,
            },
            tool_filter: self.tool_filter.as_ref().map(filter),
            persona: self.persona.clone(),
            ..Request::new(parent, prompt)
        }
    }
}
