//! The user's settings for package managers. A file that holds a secret is hidden, and a copy without it stands in.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::scrub;
use crate::Stamp;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The files are checked at most this often, so that a step does not pay for a `stat` of each.
const CHECK_EVERY: Duration = Duration::from_millis(100);

/// Each file, with the variable that points its tool at another. A file starts at `~` or at the value of a variable.
/// Of one tool's files, the last outranks the others.
const FILES: &[(&str, Option<&str>)] = &[
    ("~/.npmrc", Some("npm_config_userconfig")),
    ("NPM_CONFIG_USERCONFIG", Some("npm_config_userconfig")),
    ("npm_config_userconfig", Some("npm_config_userconfig")),
    ("~/.config/pnpm/rc", None),
    ("~/.config/pnpm/auth.ini", None),
    ("~/.yarnrc", None),
    ("~/.yarnrc.yml", None),
    ("~/.bunfig.toml", None),
    ("/etc/pip.conf", Some(PIP)),
    ("~/.pip/pip.conf", Some(PIP)),
    ("~/.config/pip/pip.conf", Some(PIP)),
    ("XDG_CONFIG_HOME/pip/pip.conf", Some(PIP)),
    ("PIP_CONFIG_FILE", Some(PIP)),
    ("~/.config/uv/uv.toml", Some("UV_CONFIG_FILE")),
    ("XDG_CONFIG_HOME/uv/uv.toml", Some("UV_CONFIG_FILE")),
    ("UV_CONFIG_FILE", Some("UV_CONFIG_FILE")),
    ("~/.config/go/env", Some("GOENV")),
    ("XDG_CONFIG_HOME/go/env", Some("GOENV")),
    ("~/.cargo/config", None),
    ("~/.cargo/config.toml", None),
    ("CARGO_HOME/config", None),
    ("CARGO_HOME/config.toml", None),
    ("~/.gradle/gradle.properties", None),
    ("GRADLE_USER_HOME/gradle.properties", None),
    ("~/.m2/settings.xml", None),
];
pub(super) const PIP: &str = "PIP_CONFIG_FILE";

pub(crate) struct SettingsFiles(Mutex<(Vec<Watched>, Option<Instant>)>);

struct Watched {
    path: PathBuf,
    variable: Option<&'static str>,
    last_read: Option<(Stamp, Option<Arc<SettingsFile>>)>,
}

pub(crate) struct SettingsFile {
    pub path: PathBuf,
    pub variable: Option<&'static str>,
    /// The text without its secrets, if it has any.
    pub scrubbed: Option<String>,
    pub names_proxy: bool,
}

impl SettingsFiles {
    pub fn new(home: Option<&Path>, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let locate = |file: &str| {
            let (start, rest) = file.split_once('/').unwrap_or((file, ""));
            let start = match start {
                "" => "/".into(),
                "~" => home?.to_owned(),
                name => variable(name).map(PathBuf::from).filter(|path| path.is_absolute())?,
            };
            Some(start.iter().chain(Path::new(rest)).collect())
        };
        let files = FILES
            .iter()
            .filter_map(|&(file, variable)| Some(Watched { path: locate(file)?, variable, last_read: None }));
        Self(Mutex::new((files.collect(), None)))
    }

    /// The files that exist now.
    pub fn current(&self) -> Vec<Arc<SettingsFile>> {
        let (files, checked) = &mut *self.0.lock();
        if checked.is_none_or(|time| time.elapsed() > CHECK_EVERY) {
            *checked = Some(Instant::now());
            for Watched { path, variable, last_read } in files.iter_mut() {
                let stamp = Stamp::of(path);
                last_read.take_if(|(old, _)| !old.holds_at(&stamp));
                last_read.get_or_insert_with(|| (stamp, SettingsFile::read(path, *variable).map(Arc::new)));
            }
        }
        files.iter().filter_map(|file| file.last_read.as_ref()?.1.clone()).collect()
    }
}

impl SettingsFile {
    fn read(path: &Path, variable: Option<&'static str>) -> Option<Self> {
        let text = read_text(path)?;
        // What could not be read whole may hold anything.
        let is_whole = fs::metadata(path).is_ok_and(|file| file.len() == text.len() as u64);
        let scrubbed = Some(without_secrets(path, &text)).filter(|scrubbed| *scrubbed != text || !is_whole);
        Some(Self { path: path.into(), variable, scrubbed, names_proxy: text.to_ascii_lowercase().contains("proxy") })
    }
}

/// Returns `None` if there is no regular file. One that can't be read counts as empty.
pub(super) fn read_text(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    path.is_file().then(|| File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)).ok())?;
    Some(String::from_utf8_lossy(&bytes).into())
}

pub(super) fn without_secrets(path: &Path, text: &str) -> String {
    if path.extension().is_some_and(|ending| ending == "xml") { scrub::xml(text) } else { scrub::settings(text) }
}
