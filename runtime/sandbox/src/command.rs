//! The description of a program to start.

use std::ffi::OsString;
use std::path::PathBuf;

/// A program to start. No shell is involved.
#[derive(Clone, Debug, Default)]
pub struct Command {
    /// The program and its arguments. A name without a slash is looked up on the `PATH` in `env`, inside the sandbox.
    pub argv: Vec<OsString>,
    /// An absolute path, either the host's or as commands see it.
    pub cwd: PathBuf,
    /// The whole environment. Of two entries with the same name, the later wins. The sandbox sets `TMPDIR` if
    /// there is a temp folder, and the variables of package managers.
    pub env: Vec<(OsString, OsString)>,
    pub stdin: Stdin,
}

/// Where a program's standard input comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stdin {
    #[default]
    Null,
    /// A pipe, whose other end is [`Child::stdin`](crate::Child::stdin).
    Pipe,
    /// A new pseudo-terminal, which is also its stdout, its stderr and its controlling terminal.
    Terminal { columns: u16, rows: u16 },
}

impl Command {
    pub(crate) fn validate(&self) -> Result<(), &'static str> {
        let texts = self.argv.iter().chain(self.env.iter().flat_map(|(name, value)| [name, value]));
        if self.argv.first().is_none_or(|program| program.is_empty()) {
            Err("it names no program")
        } else if !self.cwd.is_absolute() {
            Err("its working directory is not an absolute path")
        } else if self.env.iter().any(|(name, _)| name.is_empty() || name.as_encoded_bytes().contains(&b'=')) {
            Err("the name of an environment variable is empty or holds `=`")
        } else if texts.into_iter().any(|text| text.as_encoded_bytes().contains(&0)) {
            Err("an argument or environment variable holds a NUL byte")
        } else {
            Ok(())
        }
    }
}
