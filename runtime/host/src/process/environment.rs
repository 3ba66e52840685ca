//! Which variables a program gets.

use dsh_config::Variables;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;
use uzers::os::unix::UserExt;

/// A word of a name that ends in one of these, or in its plural, marks a secret: `APIKEY`, `PGPASSWORD`.
const SECRET_ENDINGS: [&str; 8] = ["KEY", "KEYPAIR", "KEYSTORE", "PASSPHRASE", "PASSWD", "PASSWORD", "SECRET", "TOKEN"];
/// These mark a secret only as the last of several words: `SMTP_PASS`, but not `PASS_THROUGH` or `PWD`.
const SECRET_LAST_WORDS: [&str; 3] = ["PASS", "PW", "PWD"];
/// A name that ends in one of these words says where a secret is, or what it is like.
const SETTING_LAST_WORDS: [&str; 5] = ["DIR", "FILE", "NAME", "PATH", "TYPE"];
const MAX_SETTING_DIGITS: usize = 9;

/// What a login would set `SHELL` to. Containers and CI often leave it unset, and then each bash looks the user up.
static LOGIN_SHELL: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let shell = uzers::get_user_by_uid(uzers::get_current_uid())?.shell().to_owned();
    // Programs run commands with it, so it must not be one that refuses them.
    (shell.is_absolute() && !shell.ends_with("nologin") && !shell.ends_with("false")).then_some(shell)
});

/// Returns the user's variables without `DSH_*` and the secrets that are not `passed`. The `explicit` ones follow, and win.
pub(crate) fn for_child(
    inherited: &Variables,
    secret_names: &BTreeSet<String>,
    passed: &[String],
    explicit: Vec<(String, String)>,
) -> Vec<(OsString, OsString)> {
    let kept = inherited.iter().filter(|(name, value)| {
        let name = name.to_string_lossy();
        !is_ours(&name)
            && (!is_secret(&name, &value.to_string_lossy(), secret_names)
                || passed.iter().any(|passed| *passed == name))
    });
    let explicit = explicit.into_iter().map(|(name, value)| (name.into(), value.into()));
    let shell = inherited.get("SHELL").is_none().then(|| Some(("SHELL".into(), LOGIN_SHELL.clone()?.into()))).flatten();
    kept.map(|(name, value)| (name.into(), value.into())).chain(shell).chain(explicit).collect()
}

/// The names of the secrets that [`for_child`] leaves out unless they are passed.
pub(crate) fn withheld(inherited: &Variables, secret_names: &BTreeSet<String>) -> Vec<String> {
    let all = inherited.iter().map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy()));
    let secrets = all.filter(|(name, value)| !is_ours(name) && is_secret(name, value, secret_names));
    secrets.map(|(name, _)| name.into()).collect()
}

fn is_ours(name: &str) -> bool {
    name.to_ascii_uppercase().starts_with("DSH_")
}

/// Whether a variable is known to hold a credential, or looks like one.
pub(crate) fn is_secret(name: &str, value: &str, secret_names: &BTreeSet<String>) -> bool {
    secret_names.contains(name) || looks_secret(name, value)
}

fn looks_secret(name: &str, value: &str) -> bool {
    let words = words(name);
    let Some(last) = words.last().map(String::as_str) else { return false };
    let ends_like_one = |word: &str| SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    let is_marker = |word: &String| {
        ends_like_one(word.strip_suffix('S').unwrap_or(word)) || word.contains("SECRET") || word.contains("PASSWORD")
    };
    let names_one = ends_like_one(last) || words.len() > 1 && SECRET_LAST_WORDS.contains(&last);
    // A PIN is a number too, so only a name such as `MAX_TOKENS` or `TOKEN_TTL` makes a number a setting.
    let is_amount = !names_one && value.len() <= MAX_SETTING_DIGITS && value.parse::<f64>().is_ok();
    let is_switch = ["", "0", "1", "true", "false"].iter().any(|switch| value.eq_ignore_ascii_case(switch));
    // Git refuses to run if one of the keys that `GIT_CONFIG_COUNT` promises is missing.
    let is_setting =
        is_amount || is_switch || SETTING_LAST_WORDS.contains(&last) || name.starts_with("GIT_CONFIG_KEY_");
    (names_one || words.iter().any(is_marker)) && !is_setting
}

/// The runs of letters in upper case. A capital after a small letter starts a new word.
pub(crate) fn words(name: &str) -> Vec<String> {
    let runs = name.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
    let words = runs.flat_map(|run| run.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())));
    words.map(|word| String::from_utf8_lossy(word).to_ascii_uppercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_settings_that_sound_like_them() {
        let secrets = "DEEPSEEK_API_KEY=sk db_password=123456 Secrets=x npm_config__authToken=x PGPASSWORD=x APIKEY2=x \
            API_KEYS=a,b SECRET_KEY_BASE=x KEYCLOAK_ADMIN_PASS=x MYSQL_PWD=x AWS_ACCESS_KEY_ID=x tokenValue=x \
            CHAT_TOKENS=12345678901234 ACME_AUTH=1";
        let settings = "PATH=/bin PWD=/ws OLDPWD=/ MAX_TOKENS=512 TOKEN_TTL=60 TOKENIZERS_PARALLELISM=x KEYCLOAK_URL=x \
            GIT_CONFIG_KEY_0=safe.directory SSH_KEY_PATH=/k PASSWORD_STORE_DIR=/p USE_TOKEN=true KEYBOARD=us \
            PYTHON_KEYRING_BACKEND=x ACME_AUTH_URL=x";
        for (variables, expected) in [(secrets, true), (settings, false)] {
            for (name, value) in variables.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
                assert_eq!(is_secret(name, value, &["ACME_AUTH".into()].into()), expected, "{name}");
            }
        }
    }
}
