//! What a row's `name` refers to.

use std::path::{Path, PathBuf};

use crate::files;

const BUNDLED_PREFIX: &str = "@deepseek-ai/dsh-";
const SCRIPT_EXTENSIONS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];

/// The component that a row mounts. Whether it exists is for the caller to find out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Plugin {
    /// `x` for both `@deepseek-ai/dsh-x` and `x`, with any subpath. Any other package name is kept whole.
    Bundled(String),
    /// The absolute path of a `.wasm` file.
    File(PathBuf),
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
    /// A file that is not a component. It is an error only in a row that has to run.
    OtherFile(PathBuf),
}

impl Kind {
    /// `dir` is the folder of the file that holds the name.
    pub fn of(name: &str, dir: &Path) -> Self {
        match name {
            "cordis:group" | "@deepseek-ai/cordis-plugin-group" => Self::Group,
            "cordis:include" | "@deepseek-ai/cordis-plugin-include" => Self::Include,
            _ if name.ends_with(".wasm") => Self::Plugin(Plugin::File(files::resolve(dir, name))),
            _ if name.starts_with(['.', '/']) || is_script(name) => Self::OtherFile(files::resolve(dir, name)),
            _ => Self::Plugin(Plugin::Bundled(name.strip_prefix(BUNDLED_PREFIX).unwrap_or(name).to_owned())),
        }
    }
}

fn is_script(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| SCRIPT_EXTENSIONS.contains(&extension))
}

/// Why a [`Kind::OtherFile`] can't be mounted.
pub(crate) fn refusal(name: &str) -> String {
    let cause = if is_script(name) { "is a JavaScript plugin" } else { "is not a .wasm file" };
    format!("{name} {cause}, and dsh runs only WebAssembly components; name a .wasm file or set \"disabled: true\"")
}
