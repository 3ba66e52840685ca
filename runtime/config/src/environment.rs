//! The home folder and the layered variables of one launch.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

use crate::{Error, Result, dotenv, files};

/// Variables that decide which code runs or where requests go. dsh takes them from no `.env`.
const REFUSED_NAMES: &[&[&str]] = &[
    &["PATH", "HOME", "USERPROFILE", "SHELL", "EDITOR", "VISUAL", "PAGER", "BROWSER"],
    &["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"],
    &["SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"],
    &["LD_AUDIT", "LD_LIBRARY_PATH", "LD_PRELOAD", "ENV", "BASH_ENV", "BASHOPTS", "SHELLOPTS"],
    &["NODE_EXTRA_CA_CERTS", "NODE_OPTIONS", "NODE_PATH", "NODE_TLS_REJECT_UNAUTHORIZED"],
    &["PERL5LIB", "PERL5OPT", "PYTHONHOME", "PYTHONPATH", "PYTHONSTARTUP", "RUBYLIB", "RUBYOPT"],
    &["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"],
    &["GIT_ASKPASS", "GIT_EDITOR", "GIT_EXTERNAL_DIFF", "GIT_PAGER", "GIT_SSH", "GIT_SSH_COMMAND", "SSH_ASKPASS"],
    &["GIT_CONFIG_COUNT", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"],
];
const REFUSED_PREFIXES: [&str; 3] = ["XDG_", "DYLD_", "BASH_FUNC_"];
/// These are refused too, as is any name that starts with `DSH_`. Whoever wrote one meant it for dsh.
const OWN_NAMES: [&str; 2] = ["DEEPSEEK_BASE_URL", "DEEPSEEK_SEARCH_BASE_URL"];

/// The folders and variables of one launch. They do not change once they are loaded.
#[derive(Clone, Debug)]
pub struct Environment {
    cwd: PathBuf,
    executable: PathBuf,
    home: PathBuf,
    user_home: Option<PathBuf>,
    pub(crate) process: Variables,
    pub(crate) workspace_file: Variables,
    pub(crate) home_file: Variables,
    all: Variables,
    trusted: Variables,
    warnings: Vec<String>,
}

impl Environment {
    /// Takes the process's variables, its absolute working directory and its executable (for `process.execPath`),
    /// and reads `<cwd>/.env` and `<home>/.env`.
    ///
    /// Fails if there is no home, or if the home's file sets a refused name. A file that can't be read only warns.
    pub fn load(
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
        cwd: impl Into<PathBuf>,
        executable: impl Into<PathBuf>,
    ) -> Result<Self> {
        let process = Variables::from_pairs(variables);
        let cwd = cwd.into();
        let (user_home, home) = (user_home(&process, &cwd), harness_home(&process, &cwd)?);

        let mut warnings = Vec::new();
        let workspace_file = read_workspace_file(&cwd, &mut warnings);
        // When the home is the workspace, its `.env` earns no more trust than any other workspace's.
        let is_workspace = files::canonical(&home) == files::canonical(&cwd);
        let home_file = if is_workspace { Variables::default() } else { read_home_file(&home, &mut warnings)? };

        let all = Variables::stack(&[&home_file, &workspace_file, &process]);
        let trusted = Variables::stack(&[&home_file, &process]);
        let executable = executable.into();
        Ok(Self { cwd, executable, home, user_home, process, workspace_file, home_file, all, trusted, warnings })
    }

    /// The same launch, with the `.env` files as they are now.
    pub fn reloaded(&self) -> Result<Self> {
        Self::load(self.process.iter(), &self.cwd, &self.executable)
    }

    /// The harness home that [`Environment::load`] would use. This reads no file.
    pub fn find_home(variables: impl IntoIterator<Item = (OsString, OsString)>, cwd: &Path) -> Result<PathBuf> {
        harness_home(&Variables::from_pairs(variables), cwd)
    }

    /// The working directory.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// The harness home, as an absolute path. It need not exist.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The user's own home folder, if the process names one.
    pub fn user_home(&self) -> Option<&Path> {
        self.user_home.as_deref()
    }

    /// Resolves a path that the user wrote against the working directory. A leading `~` or `$DSH_HOME` expands.
    ///
    /// An empty path stays empty so that the caller can refuse it: it more likely comes from an unset variable than
    /// means the workspace.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        if let Ok(rest) = path.strip_prefix("$DSH_HOME") {
            return files::resolve(&self.home, rest);
        }
        match (path.strip_prefix("~"), &self.user_home) {
            _ if path.is_absolute() || path.as_os_str().is_empty() => path.to_owned(),
            (Ok(rest), Some(user_home)) => files::resolve(user_home, rest),
            (Ok(_), None) => path.to_owned(),
            (Err(_), _) => files::resolve(&self.cwd, path),
        }
    }

    pub(crate) fn executable(&self) -> &Path {
        &self.executable
    }

    /// Every variable: the process's, then the workspace's `.env`, then the home's.
    pub fn all(&self) -> &Variables {
        &self.all
    }

    /// The variables without the workspace's `.env`, for anything that decides what a plugin may do.
    pub fn trusted(&self) -> &Variables {
        &self.trusted
    }

    /// A line for each `.env` file that was skipped, and for settings in one that have no effect.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

fn user_home(process: &Variables, cwd: &Path) -> Option<PathBuf> {
    process.path("HOME").or(process.path("USERPROFILE")).map(|path| files::resolve(cwd, path))
}

fn harness_home(process: &Variables, cwd: &Path) -> Result<PathBuf> {
    let home = process.path("DSH_HOME").unwrap_or(Path::new("~/.dsh"));
    match (home.strip_prefix("~"), user_home(process, cwd)) {
        (Ok(rest), Some(user_home)) => Ok(files::resolve(&user_home, rest)),
        (Ok(_), None) => Err(Error::new("HOME is not set; set it, or set DSH_HOME to an absolute path")),
        (Err(_), _) => Ok(files::resolve(cwd, home)),
    }
}

/// The file belongs to the project, so what dsh can't take from it is no error.
fn read_workspace_file(workspace: &Path, warnings: &mut Vec<String>) -> Variables {
    let path = workspace.join(".env");
    // Python's virtual environments often have this name.
    let assignments = if path.is_dir() { Vec::new() } else { read_dotenv(&path, warnings) };
    let own = Vec::from_iter(assignments.iter().map(|(name, _)| name.as_str()).filter(|name| is_own(name)));
    if !own.is_empty() {
        let why = "a project's file may not change how dsh runs; export it in your shell instead";
        warnings.push(format!("{}: ignoring {}, since {why}", path.display(), own.join(", ")));
    }
    Variables::from_pairs(assignments.into_iter().filter(|(name, _)| !is_refused(name)))
}

fn read_home_file(home: &Path, warnings: &mut Vec<String>) -> Result<Variables> {
    let path = home.join(".env");
    let assignments = read_dotenv(&path, warnings);
    if let Some((name, _)) = assignments.iter().find(|(name, _)| is_refused(name)) {
        let cause = format!("a .env file may not set {name}, which decides what runs or where requests go");
        return Err(files::error(&path, format!("{cause}; remove it there and export it in your shell")));
    }
    Ok(Variables::from_pairs(assignments))
}

fn read_dotenv(path: &Path, warnings: &mut Vec<String>) -> Vec<(String, String)> {
    let text = files::read_text_lossy(path).unwrap_or_else(|error| {
        warnings.push(format!("{}; skipped", error.into_warning()));
        None
    });
    dotenv::parse(&text.unwrap_or_default())
}

fn is_own(name: &str) -> bool {
    let name = name.to_uppercase();
    name.starts_with("DSH_") || OWN_NAMES.contains(&name.as_str())
}

fn is_refused(name: &str) -> bool {
    let name = name.to_uppercase();
    is_own(&name)
        || REFUSED_NAMES.iter().any(|names| names.contains(&name.as_str()))
        || REFUSED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// A set of variables. `Debug` shows their names alone.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<OsString, OsString>);

impl Variables {
    fn from_pairs(pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// Merges the layers. A later layer overrides an earlier one.
    fn stack(layers: &[&Self]) -> Self {
        Self::from_pairs(layers.iter().flat_map(|layer| layer.iter()))
    }

    /// Reads a variable as a path. A blank value counts as unset.
    fn path(&self, name: &str) -> Option<&Path> {
        self.0.get(OsStr::new(name)).filter(|value| !value.to_string_lossy().trim().is_empty()).map(Path::new)
    }

    /// The value of a variable, if it is set and is valid Unicode.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(OsStr::new(name))?.to_str()
    }

    /// Every variable, sorted by name, in the form that `Command::envs` takes.
    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
