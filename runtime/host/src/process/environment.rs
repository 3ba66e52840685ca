//! Which variables a program gets.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};

const SECRET_WORDS: [&str; 4] = ["KEY", "PASSWORD", "SECRET", "TOKEN"];

/// Returns the user's variables without secrets and `DSH_*`, followed by the `explicit` ones, which win.
pub(super) fn for_child<'a>(
    inherited: impl Iterator<Item = (&'a OsStr, &'a OsStr)>,
    secret_names: &BTreeSet<String>,
    explicit: Vec<(String, String)>,
) -> Vec<(OsString, OsString)> {
    // A `.env` file can hold a NUL, which no program could be given.
    let kept =
        inherited.filter(|(name, value)| !is_private(name, secret_names) && !value.as_encoded_bytes().contains(&0));
    let explicit = explicit.into_iter().map(|(name, value)| (name.into(), value.into()));
    kept.map(|(name, value)| (name.into(), value.into())).chain(explicit).collect()
}

fn is_private(name: &OsStr, secret_names: &BTreeSet<String>) -> bool {
    let name = name.to_string_lossy();
    name.to_ascii_uppercase().starts_with("DSH_") || is_secret(&name, secret_names)
}

/// Whether a variable is known to hold a credential, or is named like one.
pub(crate) fn is_secret(name: &str, secret_names: &BTreeSet<String>) -> bool {
    let upper = name.to_ascii_uppercase();
    SECRET_WORDS.iter().any(|word| upper.contains(word)) || secret_names.contains(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passed(inherited: (&str, &str), explicit: &[(&str, &str)]) -> Vec<String> {
        let inherited = [(OsStr::new(inherited.0), OsStr::new(inherited.1))].into_iter();
        let explicit = explicit.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let all = for_child(inherited, &["ACME_AUTH".into()].into(), explicit);
        all.iter().map(|(name, value)| format!("{}={}", name.display(), value.display())).collect()
    }

    #[test]
    fn secrets_and_the_harness_s_own_variables_are_not_inherited() {
        for name in ["DEEPSEEK_API_KEY", "db_password", "Secrets", "npm_config__authToken", "DSH_HOME", "ACME_AUTH"] {
            assert_eq!(passed((name, "x"), &[]), [""; 0], "{name}");
        }
        for name in ["PATH", "LANG", "MY_DSH_FLAG", "ACME_AUTH_URL"] {
            assert_eq!(passed((name, "x"), &[]), [format!("{name}=x")]);
        }
        assert_eq!(passed(("BROKEN", "a\0b"), &[]), [""; 0]);
    }

    #[test]
    fn explicit_variables_come_last_and_are_not_scrubbed() {
        assert_eq!(
            passed(("TERM", "xterm"), &[("TERM", "dumb"), ("DSH_SHELL", "1")]),
            ["TERM=xterm", "TERM=dumb", "DSH_SHELL=1"]
        );
    }
}
