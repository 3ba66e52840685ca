//! Where well-known programs keep their secrets.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

const IN_HOME: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".password-store",
    ".1password",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    "Library/Keychains",
    ".Xauthority",
    ".netrc",
    ".git-credentials",
    ".git-credential-cache",
    ".cache/git/credential",
    ".aws",
    ".azure",
    ".oci",
    ".kube",
    ".docker",
    ".vault-token",
    ".terraform.d/credentials.tfrc.json",
    ".pypirc",
    ".gem/credentials",
    ".m2/settings-security.xml",
    ".local/share/uv/credentials",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens",
    ".pgpass",
    ".my.cnf",
    ".mozilla",
    ".dsh/.credentials.yaml",
    ".dsh/.env",
    ".codex/auth.json",
    ".claude/.credentials.json",
];

/// The stores beneath `~/.config` and `$XDG_CONFIG_HOME`.
const IN_CONFIG: &[&str] = &[
    "gh",
    "glab-cli",
    "hub",
    "git/credentials",
    "gcloud",
    "doctl",
    "op",
    "pypoetry/auth.toml",
    "composer/auth.json",
    "rclone",
    "sops",
    "google-chrome",
    "chromium",
];

/// Variables that name a store or an agent's socket, each with the secret's path relative to the variable's value.
const NAMED_BY: &[(&str, &str)] = &[
    ("SSH_AUTH_SOCK", ""),
    ("GNUPGHOME", ""),
    ("XAUTHORITY", ""),
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
    ("DOCKER_CONFIG", "config.json"),
    ("CARGO_HOME", "credentials"),
    ("CARGO_HOME", "credentials.toml"),
];

pub(super) fn stores(home: Option<&Path>, variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let folder = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let configs = home.map(|home| home.join(".config")).into_iter().chain(folder("XDG_CONFIG_HOME"));
    let in_home = home.into_iter().flat_map(|home| IN_HOME.iter().map(|name| home.join(name)));
    let in_config = configs.flat_map(|config| IN_CONFIG.iter().map(move |name| config.join(name)));
    let named = NAMED_BY.iter().filter_map(|&(name, beneath)| Some(folder(name)?.join(beneath)));
    // Pointing such a variable at /dev/null is a common way to switch the feature off.
    in_home.chain(in_config).chain(named.filter(|path| !path.starts_with("/dev"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_variables_that_move_a_store() {
        let variables = [
            ("SSH_AUTH_SOCK", "/s/agent"),
            ("XDG_CONFIG_HOME", "/conf"),
            ("GNUPGHOME", ""),
            ("XAUTHORITY", "/dev/null"),
        ];
        let found = stores(Some(Path::new("/u")), |name| variables.iter().find(|v| v.0 == name).map(|v| v.1.into()));
        for path in ["/u/.ssh", "/u/.config/gh", "/conf/gh", "/s/agent"] {
            assert!(found.contains(&path.into()), "{path}");
        }
        assert!(found.iter().all(|path| path.is_absolute() && !path.starts_with("/dev")));
    }
}
