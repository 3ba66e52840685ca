//! Which parts of a variable are secret, and how they may be spelled. This module does no I/O.

use crate::process::{is_secret, words};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use std::collections::BTreeSet;
use std::ops::Range;

/// A shorter value may well be ordinary text.
pub const MIN_BYTES: usize = 8;

/// The passwords of examples and local containers. Masking one would garble every text that has the word.
const PLACEHOLDERS: &[&str] =
    &["changeme", "development", "localhost", "password", "postgres", "production", "redacted", "undefined"];
/// As the last word of a name, these mark a secret that commands still get, such as `NPM_AUTH`.
const MORE_SECRET_WORDS: [&str; 5] = ["AUTH", "CREDENTIAL", "CREDENTIALS", "PAT", "SALT"];
/// As the last word of a name, these say where a secret is used, as in `TOKEN_URL`.
const PUBLIC_WORDS: [&str; 8] = ["ALGORITHM", "ENDPOINT", "HOST", "REGION", "URI", "URL", "USER", "USERNAME"];
const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A text to look for. It has no line break, so lines keep their numbers and can be masked one at a time.
#[derive(Clone, Debug, PartialEq)]
pub struct Secret {
    pub name: String,
    pub text: String,
    /// The part of `text` to mask. The rest tells a short password from ordinary text.
    pub part: Range<usize>,
}

/// `known_names` hold secrets whatever they sound like.
pub fn of_variable(name: &str, value: &str, known_names: &BTreeSet<String>) -> Vec<Secret> {
    let mut secrets = Vec::new();
    if known_names.contains(name) || is_secret_as_a_whole(name, value) {
        secrets.extend(of_value(name, value));
    }
    for (user, password) in url_passwords(value) {
        if is_distinctive(password) {
            secrets.extend(of_value(name, password));
            secrets.extend(of_value(name, &percent_decode_str(password).decode_utf8_lossy()));
        } else if !is_reference(password) {
            let start = user.len() + 1;
            secrets.push(Secret {
                name: name.into(),
                text: format!("{user}:{password}@"),
                part: start..start + password.len(),
            });
        }
    }
    // Connection strings and queries have fields of their own.
    let fields = value.split(['?', '&', ';', ' ']).filter_map(|field| field.split_once('='));
    let is_name = |key: &str| key.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte));
    let fields = fields.filter(|(key, field)| is_name(key) && is_secret_as_a_whole(key, field));
    secrets.extend(fields.flat_map(|(_, field)| of_value(name, field)));
    secrets
}

/// The spellings of a value that is known to be secret.
pub fn of_value(name: &str, value: &str) -> Vec<Secret> {
    let spellings = |line: &str| {
        let in_json = line.replace('\\', r"\\").replace('"', "\\\"").replace('\t', r"\t");
        [line.into(), in_json.replace('/', r"\/"), in_json, utf8_percent_encode(line, ESCAPED_IN_URLS).to_string()]
    };
    let lines = value.split(['\r', '\n']).map(str::trim).filter(|line| is_distinctive(line));
    lines.flat_map(spellings).map(|text| Secret { name: name.into(), part: 0..text.len(), text }).collect()
}

/// The secrets in a `.env` file, including those that are commented out.
pub fn of_dotenv(text: &str, known_names: &BTreeSet<String>) -> Vec<Secret> {
    // Loaders disagree about `#` and escapes, so each value also counts as it is written.
    let as_written = text.split(['\r', '\n']).filter_map(|line| {
        let (left, value) = line.trim_start_matches(['#', ' ', '\t']).split_once('=')?;
        let name = left.strip_prefix("export ").unwrap_or(left).trim();
        (!name.contains(char::is_whitespace)).then(|| (name.to_owned(), unquoted(value.trim()).to_owned()))
    });
    let assignments = as_written.chain(dsh_config::parse_dotenv(text));
    assignments.flat_map(|(name, value)| of_variable(&name, &value, known_names)).collect()
}

fn unquoted(value: &str) -> &str {
    let Some(quote) = value.chars().next().filter(|first| "\"'`".contains(*first)) else {
        return value.split(" #").next().unwrap_or(value);
    };
    let inner = &value[1..];
    inner.match_indices(quote).find(|(at, _)| !inner[..*at].ends_with('\\')).map_or(inner, |(at, _)| &inner[..at])
}

fn is_secret_as_a_whole(name: &str, value: &str) -> bool {
    let last = words(name).pop().unwrap_or_default();
    let is_path = value.starts_with(['/', '.', '~']);
    MORE_SECRET_WORDS.contains(&last.as_str()) && !is_path
        || is_secret(name, value, &BTreeSet::new()) && !PUBLIC_WORDS.contains(&last.as_str())
}

fn is_distinctive(text: &str) -> bool {
    let is_pem_boundary = text.starts_with("-----") && text.ends_with("-----") && !text.contains('\\');
    let is_placeholder = PLACEHOLDERS.iter().any(|word| text.eq_ignore_ascii_case(word));
    text.len() >= MIN_BYTES
        && !is_pem_boundary
        && !is_placeholder
        && !is_reference(text)
        && !text.contains(super::MASK_START)
}

/// Whether the text only names another variable or a command, as `${TOKEN}` does.
fn is_reference(text: &str) -> bool {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    text.strip_prefix('$').is_some_and(|rest| {
        is_name(rest) || rest.starts_with('{') && rest.ends_with('}') || rest.starts_with('(') && rest.ends_with(')')
    })
}

/// The user and password of each URL in `text`. People leave `@`, `/` and `#` in passwords unescaped.
fn url_passwords(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("://").skip(1).filter_map(|rest| {
        let (user, rest) = rest.split(char::is_whitespace).next()?.split_once(':')?;
        let first_at = rest.find('@')?;
        let end = rest[first_at..].find(['/', '?']).map_or(rest.len(), |length| first_at + length);
        let password = &rest[..rest[..end].rfind('@')?];
        let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        (!user.contains(['/', '?', '[']) && !password.is_empty() && !is_port).then_some((user, password))
    })
}

#[cfg(test)]
mod tests {
    use super::super::table::Table;
    use super::*;
    use proptest::prelude::*;

    fn masked(dotenv: &str, text: &str) -> String {
        let mut table = Table::default();
        table.add(of_dotenv(dotenv, &BTreeSet::new()), true);
        String::from_utf8(table.mask(text.as_bytes()).into()).unwrap()
    }

    #[test]
    fn only_the_secret_part_of_a_line_is_masked() {
        for (line, expected) in [
            ("export A_TOKEN='abcd 1234' # it's mine", "export A_TOKEN='[masked:A_TOKEN]' # it's mine"),
            ("# A_TOKEN=abcd1234\r\n", "# A_TOKEN=[masked:A_TOKEN]\r\n"),
            ("A_KEY=abcd1234#efg # note", "A_KEY=[masked:A_KEY] # note"),
            (r#"A_KEY="ab\"cd1234""#, r#"A_KEY="[masked:A_KEY]""#),
            ("DB=postgres://app:p/ss@w0rd@db/app?a=b@c", "DB=postgres://app:[masked:DB]@db/app?a=b@c"),
            ("DB=redis://:pw@db", "DB=redis://:[masked:DB]@db"),
            ("DB=Server=db;Password=abcd1234;", "DB=Server=db;Password=[masked:DB];"),
            ("//r.example/:_authToken=abcd1234", "//r.example/:_authToken=[masked:_authToken]"),
            (
                "KEY=\"-----BEGIN KEY-----\nabcd1234\nefgh5678\n-----END KEY-----\"",
                "KEY=\"-----BEGIN KEY-----\n[masked:KEY]\n[masked:KEY#2]\n-----END KEY-----\"",
            ),
        ] {
            assert_eq!(masked(line, line), expected);
        }
    }

    #[test]
    fn settings_and_placeholders_stay() {
        let text = "PORT=30003000\nA_KEY=short\nDB_PASSWORD=postgres\nB_KEY=${OTHER_KEY}\nTOKEN_URL=https://a.example/t\n\
            REGISTRY=http://a.example:4873/@scope/b\nREPO=ssh://git@a.example/b\nAPP_CREDENTIALS=/etc/app.json";
        assert_eq!(masked(text, text), text);
    }

    #[test]
    fn a_password_is_known_in_its_other_spellings() {
        let shown = masked("DB=mysql://a:x%22y%2Fz12345@db", r#"x"y/z12345 x\"y/z12345 x\"y\/z12345"#);
        assert!(!shown.contains("z12345"), "{shown}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_file_gives_secrets_of_one_line(text in "(A_KEY=|a://|[:@/#'\"\\\\=;é\r\n ]|abcd){0,24}") {
            for Secret { text, part, .. } in of_dotenv(&text, &BTreeSet::new()) {
                prop_assert!(!text.contains(['\r', '\n']) && text.get(part).is_some_and(|part| !part.is_empty()));
            }
        }
    }
}
