//! Makes package managers use the sandbox's proxy, although their own settings outrank the usual variables.

use std::ffi::OsStr;
use std::sync::Arc;

use super::settings::{PIP, SettingsFile};
use super::{Env, set};

/// A tool's own variable outranks all of its files, those of the project too. Yarn 2 and later read no other.
const ALWAYS: [(&str, &str); 5] = [
    ("npm_config_proxy", "HTTP_PROXY"),
    ("npm_config_https_proxy", "HTTPS_PROXY"),
    ("npm_config_noproxy", "NO_PROXY"),
    ("CARGO_HTTP_PROXY", "HTTPS_PROXY"),
    ("YARN_HTTPS_PROXY", "HTTPS_PROXY"),
];

/// Call this for a command whose network is closed, once the usual variables name the sandbox's proxy.
pub(crate) fn follow_proxy(env: &mut Env, files: &[Arc<SettingsFile>]) {
    // With these set, pip and Yarn ignore `NO_PROXY`. So they are set only where there is another proxy to outrank.
    let is_named = |variable: &str, is_its: fn(&SettingsFile) -> bool| {
        env.contains_key(OsStr::new(variable)) || files.iter().any(|file| file.names_proxy && is_its(file))
    };
    let pip = is_named("PIP_PROXY", |file| file.variable == Some(PIP)).then_some(("PIP_PROXY", "HTTPS_PROXY"));
    let yarn = is_named("YARN_HTTP_PROXY", |file| file.path.ends_with(".yarnrc.yml"))
        .then_some(("YARN_HTTP_PROXY", "HTTP_PROXY"));
    for (own, usual) in ALWAYS.into_iter().chain(pip).chain(yarn) {
        if let Some(value) = env.get(OsStr::new(usual)).cloned() {
            set(env, own, value);
        }
    }
}
