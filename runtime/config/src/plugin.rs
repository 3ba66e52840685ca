//! What a row's `name` refers to.

use std::path::{Path, PathBuf};

use crate::files;

const BUNDLED_PREFIX: &str = "@deepseek-ai/dsh-";
const SCRIPT_EXTENSIONS: [&str; 6] = ["js", "mjs", "cjs", "ts", "mts", "cts"];

/// The component that a row mounts. Whether it exists is for the caller to find out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Plugin {
    /// `x` for both `@deepseek-ai/dsh-x` and `x`, with any subpath. Any other package name is kept whole.
    Bundled(String),
    /// The absolute path of a `.wasm` file.
    File(PathBuf),
}

/// The JavaScript that a row runs. Such a row mounts the bundled plugin [`Script::RUNNER`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Script {
    /// The file that the row names, or the folder of the package that it names.
    pub path: PathBuf,
    /// What to import from the package.
    pub specifier: Option<String>,
    /// The files and folders of its code. Like the other fields below, the launcher fills this in.
    pub code: Vec<PathBuf>,
    /// Differs after a change to the code.
    pub revision: String,
    /// The services that the profile's scripts may provide.
    pub offered: Vec<String>,
}

impl Script {
    pub const RUNNER: &str = "npm-runner";
    /// Starts a name that means an installed package, even if a bundled plugin has that name too.
    pub const PREFIX: &str = "npm:";
}

impl Plugin {
    /// The component that `name` would mount in a row of a file in `dir`, unless it names something else.
    pub fn parse(name: &str, dir: &Path) -> Option<Self> {
        if let Kind::Plugin(plugin) = Kind::of(name, dir) { Some(plugin) } else { None }
    }
}

/// What a row's name resolves to. Two names mean the same if their kinds are equal.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Plugin(Plugin),
    Group,
    Include,
    /// A file that is not a component. Unless it is a script, it is an error in a row that has to run.
    OtherFile(PathBuf),
}

impl Kind {
    /// `dir` is the folder of the file that holds the name.
    pub fn of(name: &str, dir: &Path) -> Self {
        match name {
            "cordis:group" | "@deepseek-ai/cordis-plugin-group" => Self::Group,
            "cordis:include" | "@deepseek-ai/cordis-plugin-include" => Self::Include,
            _ if name.starts_with(Script::PREFIX) => Self::Plugin(Plugin::Bundled(name.to_owned())),
            _ if name.ends_with(".wasm") => Self::Plugin(Plugin::File(files::resolve(dir, name))),
            _ if name.starts_with(['.', '/']) || is_script(name) => Self::OtherFile(files::resolve(dir, name)),
            _ => Self::Plugin(Plugin::Bundled(name.strip_prefix(BUNDLED_PREFIX).unwrap_or(name).to_owned())),
        }
    }
}

pub(crate) fn is_script(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| SCRIPT_EXTENSIONS.contains(&extension))
}

/// Why a [`Kind::OtherFile`] can't be mounted.
pub(crate) fn refusal(name: &str) -> String {
    format!("{name} is neither a .wasm file nor a .js, .mjs, .cjs or .ts file; name one or set \"disabled: true\"")
}
