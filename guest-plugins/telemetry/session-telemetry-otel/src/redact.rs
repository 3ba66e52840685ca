//! Redacts text that looks like a secret. Secrets that the host holds never reach a log, so this catches those that a
//! person typed or a tool read.

use dsh_sdk::prelude::*;
use regex_lite::Regex;
use serde_json::Value;

const PLACEHOLDER: &str = "[redacted]";
const SECRET_NAME: &str = r"(?i:api[_-]?key|access[_-]?key|private[_-]?key|secret|token|passw(?:or)?d|credentials?)";

/// In each pattern, a group named `keep` matches text before the secret, which is not redacted.
fn patterns() -> [String; 6] {
    [
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)".into(),
        r"\b(?:sk-|[sr]k_live_|gh[oprsu]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|AKIA|ASIA|AIza)[\w-]{12,}".into(),
        r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*".into(),
        r"(?P<keep>\b(?i:bearer|authorization:\s*basic)\s+)[\w.~+/=-]{8,}".into(),
        r"(?P<keep>://[^\s/:@]*:)[^\s/]+@".into(),
        // Quotes may be escaped, since a tool's arguments are JSON inside a string.
        format!(r#"(?P<keep>{SECRET_NAME}(?:\\?["'])?[ \t]*[:=][ \t]*)(?:\\?"[^"\n]*"|'[^'\n]*'|[^\s"',;&]+)"#),
    ]
}

pub struct Redactor {
    rules: Vec<Regex>,
    secret_field: Regex,
}

impl Redactor {
    pub fn new(more: &[String]) -> Result<Self> {
        let compile = |pattern: &String| {
            Regex::new(pattern).map_err(|why| Error::config(format!("`redact` has the bad pattern {pattern:?}: {why}")))
        };
        let rules = patterns().iter().chain(more).map(compile).collect::<Result<_>>()?;
        Ok(Self { rules, secret_field: compile(&format!("{SECRET_NAME}$"))? })
    }

    pub fn json(&self, json: &str) -> Result<String> {
        let mut value = serde_json::from_str(json)?;
        self.walk(&mut value);
        Ok(value.to_string())
    }

    fn walk(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                for rule in &self.rules {
                    *text = rule.replace_all(text, format!("${{keep}}{PLACEHOLDER}")).into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    if field.is_string() && self.secret_field.is_match(name) {
                        *field = PLACEHOLDER.into();
                    } else {
                        self.walk(field);
                    }
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn redacted(value: Value) -> Value {
        let redactor = Redactor::new(&[r"ACME-\d+".into()]).unwrap();
        serde_json::from_str(&redactor.json(&value.to_string()).unwrap()).unwrap()
    }

    #[test]
    fn secrets_are_redacted_and_the_text_around_them_is_kept() {
        for (text, expected) in [
            ("use sk-0123456789abcdef now", "use [redacted] now"),
            ("export DB_PASSWORD=hunter2; ls", "export DB_PASSWORD=[redacted]; ls"),
            ("apiKey: 'two words'\nnext", "apiKey: [redacted]\nnext"),
            (r#"{"content":"TOKEN=\"a b\""}"#, r#"{"content":"TOKEN=[redacted]"}"#),
            ("-H 'Authorization: Bearer abcdefgh1'", "-H 'Authorization: Bearer [redacted]'"),
            ("postgres://me:p@ss@db/x", "postgres://me:[redacted]db/x"),
            ("a\n-----BEGIN RSA PRIVATE KEY-----\ncut short", "a\n[redacted]"),
            ("see ACME-42", "see [redacted]"),
        ] {
            assert_eq!(redacted(json!([{"text": text}])), json!([{"text": expected}]));
        }
        assert_eq!(redacted(json!({"clientSecret": "x"})), json!({"clientSecret": PLACEHOLDER}));
    }

    #[test]
    fn ordinary_data_is_untouched() {
        let data =
            json!({"inputTokens": 5, "text": "the task-list has 3 tokens: see https://h:80/a", "maxTokens": "9"});
        assert_eq!(redacted(data.clone()), data);
    }
}
