//! Reads the skills, commands and agents of Claude Code as skills. They are text for the model: the tools that they
//! allow, their hooks and their embedded commands have no effect.

use crate::front_matter;
use dsh_sdk::skill::{self, LoadedSkill, Skill};
use dsh_sdk::text::head;
use serde_json::{Value, json};

const MAX_DEFAULT_DESCRIPTION_BYTES: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Skill,
    Command,
    Agent,
}

/// The folders in a `.claude` folder, in order of precedence.
pub const FOLDERS: [(&str, Kind); 3] = [("skills", Kind::Skill), ("commands", Kind::Command), ("agents", Kind::Agent)];

/// `name` is the file's path within its folder of `FOLDERS`, without `.md` or `/SKILL.md`. `folder` holds the file.
pub fn read(kind: Kind, mut fields: Value, name: &str, folder: &str, body: &str) -> Result<LoadedSkill, String> {
    if fields.is_null() {
        fields = json!({});
    }
    let map = fields.as_object_mut().ok_or("its front matter must be lines of `key: value`")?;
    let stem = name.rsplit('/').next().unwrap_or(name);
    let own_name = map.get("name").and_then(Value::as_str).filter(|_| kind != Kind::Command);
    let name = own_name.unwrap_or(if kind == Kind::Command { name } else { stem });
    let is_described = map.get("description").and_then(Value::as_str).is_some_and(|text| !text.trim().is_empty());
    map.insert("name".into(), skill::normal_name(name).into());
    if !is_described {
        let first_line = body.lines().map(|line| line.trim_matches(['#', ' '])).find(|line| !line.is_empty());
        map.insert("description".into(), head(first_line.unwrap_or(stem), MAX_DEFAULT_DESCRIPTION_BYTES).into());
    }
    let skill = front_matter::read(fields)?;

    let mut body = body.replace("${CLAUDE_SKILL_DIR}", folder);
    if body.contains("!`") || body.contains("```!") {
        body += "\n\n(The commands that are marked with ! have not been run. Run those whose output you need.)";
    }
    let mut description = skill.description;
    if kind == Kind::Agent {
        description = format!("A role for a subagent. {description}");
        body = format!(
            "To give a task to this role, start a subagent with these instructions and then the task.\n\n{body}"
        );
    }
    // A command without a description was written for a person to type.
    let model_invocable = skill.model_invocable && (is_described || kind != Kind::Command);
    let extra = Some(json!({"alias": skill::normal_name(stem), "takesArguments": kind != Kind::Agent}).to_string());
    Ok(LoadedSkill { skill: Skill { description, model_invocable, extra, ..skill }, body })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_and_a_description_may_be_left_out() {
        for (kind, fields, name, expected) in [
            (Kind::Command, Value::Null, "git/Fix_Bug", ("git-fix-bug", "Title", false)),
            (Kind::Command, json!({"name": "x", "description": "d"}), "review", ("review", "d", true)),
            (Kind::Skill, json!({"name": "PDF Forms"}), "team/pdf", ("pdf-forms", "Title", true)),
            (Kind::Agent, json!({"description": "d"}), "team/tester", ("tester", "A role for a subagent. d", true)),
        ] {
            let skill = read(kind, fields, name, "/f", "\n# Title\ntext").unwrap().skill;
            assert_eq!((&*skill.name, &*skill.description, skill.model_invocable), expected);
        }
    }
}
