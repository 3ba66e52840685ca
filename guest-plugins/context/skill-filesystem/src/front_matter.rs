//! The YAML between the two `---` lines that open a skill's file.

use dsh_sdk::skill::Skill;
use dsh_sdk::text::head;
use serde_json::{Map, Value};

const MAX_NAME_BYTES: usize = 64;

/// Splits a file into front matter and body. The front matter starts at the file's first line, so that errors have the
/// right line numbers.
pub fn split(text: &str) -> Result<(&str, &str), &'static str> {
    let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len()..*end, line.trim_end()))
    });
    if lines.find(|(_, line)| !line.is_empty()).is_none_or(|(_, line)| line != "---") {
        return Err("it must start with a line of ---, followed by `name` and `description`");
    }
    let (fence, _) = lines.find(|(_, line)| *line == "---").ok_or("its front matter lacks the closing line of ---")?;
    Ok((&text[..fence.start], text[fence.end..].trim()))
}

/// Parses front matter with `yaml`. People write values such as `[file] [line]` and `Use when: …`, which are not YAML,
/// and other tools accept them. So if the whole can't be parsed, each field that can't be is taken as plain text.
pub fn parse<E>(head: &str, yaml: impl Fn(&str) -> Result<Value, E>) -> Result<Value, E> {
    let error = match yaml(head) {
        Err(error) => error,
        parsed => return parsed,
    };
    let lines =
        Vec::from_iter(head.lines().filter(|line| !["", "---"].contains(&line.trim_end()) && !line.starts_with('#')));
    let mut fields = Map::new();
    for field in lines.chunk_by(|_, next| next.starts_with([' ', '\t', '-'])).map(|lines| lines.join("\n")) {
        let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let (key, value) = match (yaml(&field), field.split_once(": ")) {
            (Ok(Value::Object(parsed)), _) if let Some(only) = parsed.clone().into_iter().next() => only,
            (_, Some((key, text))) if is_key(key) => (key.into(), text.trim().into()),
            _ => return Err(error),
        };
        if fields.insert(key, value).is_some() {
            return Err(error);
        }
    }
    Ok(fields.into())
}

/// Keys match in any letter case, with or without `-` and `_`. Unknown keys are ignored, since other tools use them.
pub fn read(fields: Value) -> Result<Skill, String> {
    let fields = fields.as_object().ok_or("its front matter needs `name: …` and `description: …`")?;
    let normalize = |key: &str| key.replace(['-', '_'], "").to_ascii_lowercase();
    let field = |key: &str| fields.iter().find(|(other, _)| normalize(other) == normalize(key)).map(|(_, value)| value);
    let text = |key: &str| match field(key) {
        Some(Value::String(text)) => Some(text.trim().to_string()),
        Some(Value::Number(number)) => Some(number.to_string()),
        _ => None,
    };
    let required = |key: &str| text(key).ok_or(format!("its front matter needs `{key}`, as text"));
    let flag = |key: &str| field(key).map(|value| as_flag(value).ok_or(format!("`{key}` must be true or false")));
    if field("model-invocable").is_some() {
        return Err("there is no `model-invocable`; write `disable-model-invocation`".into());
    }
    let skill = Skill {
        name: required("name")?,
        description: required("description")?,
        when_to_use: text("when-to-use").filter(|text| !text.is_empty()),
        model_invocable: flag("disable-model-invocation").transpose()? != Some(true),
        user_invocable: flag("user-invocable").transpose()? != Some(false),
        folder: None,
        metadata: field("metadata").filter(|value| value.is_object()).map(Value::to_string),
        extra: None,
    };
    check(&skill).map(|()| skill)
}

fn as_flag(value: &Value) -> Option<bool> {
    match value.as_str().map_or(value.to_string(), str::to_lowercase).as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

pub fn check(Skill { name, description, .. }: &Skill) -> Result<(), String> {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    if name.len() > MAX_NAME_BYTES || !name.split('-').all(is_word) {
        let name = head(name, MAX_NAME_BYTES);
        return Err(format!("its name {name:?} must be up to {MAX_NAME_BYTES} of a-z and 0-9, in words joined by -"));
    }
    if description.trim().is_empty() { Err("its description is blank".into()) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_body_starts_after_the_second_fence() {
        assert_eq!(split("---\na: 1\n---\n\nbody\n---\nmore\n"), Ok(("---\na: 1\n", "body\n---\nmore")));
        assert_eq!(split("\n--- \na: |\n  ---\n---"), Ok(("\n--- \na: |\n  ---\n", "")));
        assert!(split("").is_err() && split("# Title\n---\n---\n").is_err() && split("---\na: 1\n").is_err());
    }

    #[test]
    fn a_flag_that_is_not_understood_drops_the_skill() {
        let invocable = |key: &str, value: Value| {
            let skill = read(json!({"Name": "a-1", "description": "d", key: value}));
            skill.ok().map(|skill| (skill.model_invocable, skill.user_invocable))
        };
        assert_eq!(invocable("license", json!([1])), Some((true, true)));
        assert_eq!(invocable("disable-model-invocation", json!("Yes")), Some((false, true)));
        assert_eq!(invocable("disableModelInvocation", json!(true)), Some((false, true)));
        assert_eq!(invocable("user-invocable", json!(0)), Some((true, false)));
        assert_eq!(invocable("user-invocable", json!("maybe")), None);
        assert_eq!(invocable("disable-model-invocation", Value::Null), None);
        assert_eq!(invocable("modelInvocable", json!(false)), None);
    }

    #[test]
    fn names_are_kebab_case() {
        for name in ["", "A", "a--b", "-a", "a b", "../a", &"a".repeat(65)] {
            assert!(read(json!({"name": name, "description": "d"})).unwrap_err().contains("words joined by"), "{name}");
        }
    }
}
