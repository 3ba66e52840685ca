//! Expands `{{name}}` in a section.

use crate::MAX_PART_BYTES;
use dsh_sdk::system_prompt::NamedText;

pub fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_')
}

/// Expands in one pass, so that a value which holds `{{name}}` is not expanded again.
pub fn expand(mut text: &str, variables: &[NamedText]) -> Result<String, String> {
    let mut expanded = String::with_capacity(text.len());
    while let Some((before, (name, after))) =
        text.split_once("{{").and_then(|(a, rest)| Some((a, rest.split_once("}}")?)))
    {
        let Some(variable) = variables.iter().find(|variable| variable.name == name) else {
            let names: Vec<_> = variables.iter().map(|variable| variable.name.as_str()).collect();
            return Err(format!("uses {{{{{name}}}}}, but the variables are {}", names.join(", ")));
        };
        expanded.extend([before, &variable.text]);
        if expanded.len() > MAX_PART_BYTES {
            return Err(format!("expands to over {MAX_PART_BYTES} bytes"));
        }
        text = after;
    }
    Ok(expanded + text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_inserted_once_and_unknown_names_fail() {
        let variables = [NamedText { name: "cwd".into(), text: "/{{cwd}}".into() }];
        assert_eq!(expand("in {{cwd}}, {{cwd}} {{ open", &variables).as_deref(), Ok("in /{{cwd}}, /{{cwd}} {{ open"));
        for text in ["{{nope}}", "{{ cwd }}", "{{}}"] {
            assert_eq!(expand(text, &variables), Err(format!("uses {text}, but the variables are cwd")));
        }
    }
}
