//! A loaded skill, as the tool returns it.

use dsh_context_files::frame::framed;
use dsh_sdk::prelude::*;
use dsh_sdk::skill::LoadedSkill;
use dsh_sdk::tools::Output;
use serde_json::{Value, json};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Loaded {
    name: String,
    provider: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_base: Option<Base>,
    content: String,
}

#[derive(Serialize, JsonSchema)]
struct Base {
    kind: String,
    path: String,
}

impl From<LoadedSkill> for Loaded {
    fn from(LoadedSkill { skill, body }: LoadedSkill) -> Self {
        let resource_base = skill.folder.map(|path| Base { kind: "directory".into(), path });
        let provider = if resource_base.is_some() { "filesystem" } else { "runtime" }.into();
        Self { name: skill.name, provider, resource_base, content: body }
    }
}

impl Loaded {
    /// The words by which compaction names the skill.
    pub fn title(&self) -> String {
        format!("the skill {}", self.name)
    }
}

impl Output for Loaded {
    fn render(&self) -> String {
        let base = self.resource_base.as_ref().map(|base| format!("Its relative paths start at {}\n", base.path));
        framed("skill_content", &format!("Skill: {}\n{}\n{}", self.name, base.unwrap_or_default(), self.content))
    }

    fn meta(&self) -> Option<Value> {
        Some(json!({"keepAs": self.title()}))
    }
}
