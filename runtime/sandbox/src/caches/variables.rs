//! The variables that point each tool at its private cache.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::seed::{Seed, WHOLE};
use super::{Env, set};
use crate::Rules;

/// Each of these is set, since its default is not in `XDG_CACHE_HOME` everywhere, or a settings file may name another.
const CACHES: [(&str, &str); 8] = [
    ("npm_config_cache", "npm"),
    ("YARN_GLOBAL_FOLDER", "yarn-global"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOCACHE", "go-build"),
    ("CCACHE_DIR", "ccache"),
    ("CLANG_MODULE_CACHE_PATH", "clang"),
];
/// These are replaced only if the user has set them. Their defaults follow a variable that does move.
const OPTIONAL_CACHES: [(&str, &str); 4] = [
    ("YARN_CACHE_FOLDER", "yarn"),
    ("POETRY_CACHE_DIR", "pypoetry"),
    ("PRE_COMMIT_HOME", "pre-commit"),
    ("GOMODCACHE", "go/pkg/mod"),
];
/// npm warns of the first, so they are set only where pnpm is used.
const PNPM_STORE: [&str; 2] = ["npm_config_store_dir", "pnpm_config_store_dir"];

/// A tool's folder in the user's home, which has more in it than a cache that can start empty.
struct Home {
    variable: &'static str,
    default: &'static str,
    private: &'static str,
    settings: &'static [&'static str],
    trees: &'static [(&'static str, usize)],
    manifests: &'static [&'static str],
}

const XDG: Home = Home {
    variable: "XDG_CACHE_HOME",
    default: ".cache",
    private: "",
    settings: &[],
    // These tools install things here, which a project expects to find.
    trees: &[
        ("pre-commit", 1),
        ("ms-playwright", 1),
        ("puppeteer", 2),
        ("Cypress", 1),
        ("electron", 1),
        ("node-gyp", 1),
        ("node/corepack", 3),
        ("deno", 3),
        ("pypoetry/virtualenvs", 1),
        ("huggingface/hub", 1),
        ("torch/hub", 2),
    ],
    manifests: &[],
};
const CARGO: Home = Home {
    variable: "CARGO_HOME",
    default: ".cargo",
    private: "cargo",
    settings: &["config", "config.toml"],
    // Unpacked sources are left out, since cargo unpacks what it needs.
    trees: &[("registry/index", WHOLE), ("registry/cache", WHOLE), ("git/db", WHOLE)],
    manifests: &["Cargo.toml"],
};
const GO: Home = Home {
    variable: "GOPATH",
    default: "go",
    private: "go",
    settings: &[],
    trees: &[("pkg/mod/cache/download", WHOLE)],
    manifests: &["go.mod", "go.work"],
};
const GRADLE: Home = Home {
    variable: "GRADLE_USER_HOME",
    default: ".gradle",
    private: "gradle",
    settings: &["gradle.properties", "init.gradle"],
    trees: &[("wrapper/dists", 3), ("init.d", 1), ("jdks", 1)],
    manifests: &["gradlew", "settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"],
};
const MAVEN: Home = Home {
    variable: "MAVEN_USER_HOME",
    default: ".m2",
    private: "maven/.m2",
    settings: &["settings.xml", "toolchains.xml"],
    trees: &[("repository", WHOLE), ("wrapper/dists", 3)],
    manifests: &["pom.xml"],
};

/// Where one command's caches go.
pub(super) struct Redirection<'a> {
    pub rules: &'a Rules,
    /// The host path of the folder that commands can write, and the caches' path inside it.
    pub writable: &'a Path,
    pub inside: &'a Path,
    pub can_download: bool,
    pub uses_pnpm: bool,
    /// The real paths of settings files that commands can't read.
    pub unreadable: &'a [PathBuf],
}

impl Redirection<'_> {
    /// Moves each cache that is not in a writable place already, and returns what the new places should start with.
    pub fn apply(&self, env: &mut Env) -> Vec<Seed> {
        let optional = OPTIONAL_CACHES.into_iter().filter(|(name, _)| env.contains_key(OsStr::new(name)));
        let pnpm = PNPM_STORE.into_iter().filter(|_| self.uses_pnpm).map(|name| (name, "pnpm-store"));
        for (name, folder) in Vec::from_iter(CACHES.into_iter().chain(optional).chain(pnpm)) {
            if !env.get(OsStr::new(name)).and_then(|path| self.real(path)).is_some_and(|path| self.is_writable(&path)) {
                set(env, name, self.visible(folder));
            }
        }
        [XDG, CARGO, GO, GRADLE, MAVEN].iter().filter_map(|home| self.move_home(home, env)).collect()
    }

    fn move_home(&self, home: &Home, env: &mut Env) -> Option<Seed> {
        let default = || env.get(OsStr::new("HOME")).map(|user| Path::new(user).join(home.default).into_os_string());
        let own = env.get(OsStr::new(home.variable)).cloned().or_else(default).and_then(|path| self.real(&path));
        if own.as_ref().is_some_and(|own| self.is_writable(own)) {
            return None;
        }
        let own = own.filter(|own| self.rules.check_read(own).is_ok() && own.is_dir());
        if home.variable == CARGO.variable && own.as_ref().is_some_and(|own| self.cargo_can_stay(own)) {
            return None;
        }
        set(env, home.variable, self.visible(home.private));
        if let Some(own) =
            own.as_ref().filter(|own| home.variable == GRADLE.variable && own.join("caches/modules-2").is_dir())
        {
            env.entry("GRADLE_RO_DEP_CACHE".into()).or_insert_with(|| own.join("caches").into());
        }
        // Maven has no variable for its folder, and splits its options at white space.
        let user_home = (home.variable == MAVEN.variable).then(|| self.visible("maven"));
        if let Some(user_home) = user_home.filter(|path| !path.as_encoded_bytes().iter().any(u8::is_ascii_whitespace)) {
            let options = env.entry("MAVEN_OPTS".into()).or_default();
            options.extend([OsStr::new(" -Duser.home="), &user_home]);
        }
        let Home { settings, trees, manifests, .. } = *home;
        own.map(|from| Seed { from, to: self.inside.join(home.private), settings, trees, manifests })
    }

    /// Cargo can build from a read-only home, and rebuilds every dependency if the home's path changes. So it moves
    /// only when it could download. Once it has run there it stays, so that later calls find the downloads.
    fn cargo_can_stay(&self, own: &Path) -> bool {
        let has_run =
            self.writable.join(self.inside).join(CARGO.private).join(".package-cache").symlink_metadata().is_ok();
        let is_unreadable =
            |name: &&str| self.real(own.join(name).as_os_str()).is_some_and(|real| self.unreadable.contains(&real));
        !self.can_download && !has_run && (self.unreadable.is_empty() || !CARGO.settings.iter().any(is_unreadable))
    }

    fn real(&self, path: &OsStr) -> Option<PathBuf> {
        self.rules.resolve(Path::new(path)).ok()
    }

    fn is_writable(&self, real: &Path) -> bool {
        self.rules.check_write(real).is_ok()
    }

    fn visible(&self, folder: &str) -> OsString {
        PathBuf::from_iter(self.rules.to_visible(self.writable).iter().chain(self.inside).chain(Path::new(folder)))
            .into()
    }
}

/// PowerShell won't start unless its data folder exists or can be made. Only PowerShell gets this, as other programs
/// would lose sight of the user's data.
pub(crate) fn redirect_powershell(env: &mut Env, visible_temp: &Path) {
    const USUAL: &str = ".local/share";
    let in_home = || env.get(OsStr::new("HOME")).map(|home| Path::new(home).join(USUAL));
    let base = env.get(OsStr::new("XDG_DATA_HOME")).map(PathBuf::from).or_else(in_home);
    if !base.is_some_and(|base| base.join("powershell").is_dir()) {
        set(env, "XDG_DATA_HOME", visible_temp.join(USUAL));
    }
}
