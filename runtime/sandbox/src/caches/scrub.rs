//! Takes the secrets out of a package manager's settings. This module does no I/O.
//!
//! The files are INI, TOML, YAML, properties or XML, each in some tool's own dialect. Blanking values in the text keeps
//! the rest exactly as that tool knows it, and also reaches comments.

const SECRET_ENDINGS: [&str; 11] = [
    "token",
    "password",
    "passwd",
    "passphrase",
    "pass",
    "pwd",
    "secret",
    "key",
    "_auth",
    "authident",
    "authorization",
];
const QUOTES: [&str; 4] = ["\"\"\"", "'''", "\"", "'"];

pub(super) fn settings(text: &str) -> String {
    let (mut clean, mut rest) = (String::new(), text);
    while let Some((key, after)) = next_word(rest, &mut clean) {
        clean += key;
        rest = after;
        if let Some((start, end)) = value_at(after, indent_of_last_line(&clean)).filter(|_| is_secret(key)) {
            let (separator, value) = (&after[..start], &after[start..end]);
            if !is_reference(value) {
                clean += separator;
                // An empty value is written as nothing only in the formats that have no quotes.
                clean += if separator.contains(':') || value.starts_with(['"', '\'']) { "\"\"" } else { "" };
                rest = &after[end..];
            }
        }
    }
    without_logins(&clean)
}

pub(super) fn xml(text: &str) -> String {
    let (mut clean, mut rest) = (String::new(), text);
    while let Some((before, tag)) = rest.split_once('<') {
        clean.extend([before, "<"]);
        rest = tag;
        let name = tag.split('>').next().unwrap_or_default();
        // A header's secret is in an element that is just called `value`.
        let is_wanted = is_secret(name) || name == "httpHeaders";
        if let Some(end) = (is_wanted && name.chars().all(is_in_key)).then(|| tag.find(&format!("</{name}>"))).flatten()
            && !is_reference(tag[name.len() + 1..end].trim())
        {
            clean.extend([name, ">"]);
            rest = &tag[end..];
        }
    }
    without_logins(&(clean + rest))
}

fn is_in_key(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

fn is_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending)) && !key.ends_with("bypass")
}

/// Whether the value only names a variable, which commands have only if the user passes it.
fn is_reference(value: &str) -> bool {
    let name = value.trim_matches(['"', '\'']).strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| name.trim_end_matches(['?', '-', ':']).chars().all(is_in_key))
}

/// Moves the text before the next word to `clean`, and returns that word and what follows it.
fn next_word<'a>(text: &'a str, clean: &mut String) -> Option<(&'a str, &'a str)> {
    let (before, rest) = text.split_at(text.find(is_in_key).unwrap_or(text.len()));
    *clean += before;
    (!rest.is_empty()).then(|| rest.split_at(rest.find(|c| !is_in_key(c)).unwrap_or(rest.len())))
}

fn indent_of_last_line(text: &str) -> usize {
    let line = text.rsplit('\n').next().unwrap_or_default();
    line.len() - line.trim_start().len()
}

/// Where the value starts and ends, if `after` follows a key on a line with this indent.
fn value_at(after: &str, indent: usize) -> Option<(usize, usize)> {
    let blanks = [' ', '\t'];
    let unquoted = after.strip_prefix(['"', '\'']).unwrap_or(after);
    let spaced = unquoted.trim_start_matches(blanks);
    let value = match spaced.strip_prefix('=').or_else(|| spaced.strip_prefix(':').filter(|it| it.starts_with(blanks)))
    {
        Some(value) => value.trim_start_matches(blanks),
        // Yarn's first format has only a space between a key and its value.
        None if spaced.len() < unquoted.len() && spaced.starts_with('"') => spaced,
        None => return None,
    };
    let start = after.len() - value.len();
    let quoted = QUOTES.iter().find_map(|quote| {
        let inner = value.strip_prefix(quote)?;
        let is_escaped = |at: usize| quote.starts_with('"') && (at - inner[..at].trim_end_matches('\\').len()) % 2 == 1;
        Some(inner.match_indices(quote).find(|(at, _)| !is_escaped(*at))?.0 + 2 * quote.len())
    });
    // A value goes on after a backslash, and in YAML's blocks for as long as the lines are indented further.
    let (mut length, mut goes_on) = (0, true);
    for line in value.split_inclusive('\n') {
        let is_in_block = value.starts_with(['|', '>']) && line.len() - line.trim_start_matches(blanks).len() > indent;
        if !goes_on && !is_in_block {
            break;
        }
        (length, goes_on) = (length + line.len(), line.trim_end().ends_with('\\'));
    }
    let length = quoted.unwrap_or(value[..length].trim_end().len());
    (length > 0).then_some((start, start + length))
}

/// Removes `user:password@` from URLs. Over HTTP, a user name alone is a token too.
fn without_logins(text: &str) -> String {
    let mut parts = text.split("://");
    let mut clean = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let authority = part.split(|c: char| c.is_whitespace() || "/\"<".contains(c)).next().unwrap_or_default();
        let is_http = clean.ends_with("http") || clean.ends_with("https");
        let login = authority.rfind('@').filter(|at| is_http || authority[..*at].contains(':'));
        clean.extend(["://", &part[login.map_or(0, |at| at + 1)..]]);
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn secrets_are_blanked_in_each_dialect() {
        for (text, expected) in [
            ("//r/:_authToken=a=b\r\n; _auth = b\r\nx=1", "//r/:_authToken=\r\n; _auth = \r\nx=1"),
            ("index-url = https://u:p@ss@r/simple\n  https://token@r/b", "index-url = https://r/simple\n  https://r/b"),
            (
                "a = { token = \"a\\\"b\", x = 1 }\nsecret-key = '''\nb\n'''",
                "a = { token = \"\", x = 1 }\nsecret-key = \"\"",
            ),
            (
                "s:\n  npmAuthToken: a\n  npmAuthIdent: >\n    b\n  x: 1",
                "s:\n  npmAuthToken: \"\"\n  npmAuthIdent: \"\"\n  x: 1",
            ),
            ("\"//r/:_authToken\" \"a\"\n", "\"//r/:_authToken\" \"\"\n"),
            ("signing.password=a\\\n  b\nx=1", "signing.password=\nx=1"),
        ] {
            assert_eq!(settings(text), expected);
        }
        let maven = "<server><id>a</id><password>b</password><httpHeaders><value>c</value></httpHeaders></server>";
        assert_eq!(xml(maven), "<server><id>a</id><password></password><httpHeaders></httpHeaders></server>");
    }

    #[test]
    fn a_file_without_secrets_stays_as_it_is() {
        let text = "\u{feff}registry=https://r/@scope/\nalways-auth=true\n//r/:_authToken=${NPM_TOKEN}\n_password=\n\
            index = \"ssh://git@r/a\"\ncredential-provider = \"cargo:token\"\nproviders = [\"cargo:token\", \"b\"]\n# the key is\n";
        assert_eq!(settings(text), text);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_token_goes_whatever_follows_it(after in "(token|</?key>|[=:\"'\\\\|@é< \n]|https://){0,20}") {
            prop_assert!(!settings(&format!("token = \"S3\"\n{after}")).contains("S3"), "settings");
            prop_assert!(!xml(&format!("<key>S3</key>{after}")).contains("S3"), "xml");
        }
    }
}
