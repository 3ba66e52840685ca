//! The processes of the machine that the agent works on.

pub use crate::host::process_types::{Command, ExitStatus, Output, TerminalSize};
pub use crate::wit::subprocess::*;
use crate::{Blob, Callback, Context, Error, Result, text};

/// Turns off colours and pagers, since nobody is watching, and PowerShell's own network requests.
const UNATTENDED: [(&str, &str); 6] = [
    ("NO_COLOR", "1"),
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
    ("POWERSHELL_UPDATECHECK", "Off"),
];

impl Command {
    /// Runs `script` in a dialect of `dsh:shell`, with no start-up files and with masked output.
    pub fn script(dialect: &str, script: &str, cwd: impl Into<String>) -> Result<Self> {
        let start: &[&str] = match dialect {
            "bash" => &["bash", "-c", "--"],
            "pwsh" => &["pwsh", "-NoLogo", "-NoProfile", "-NonInteractive", "-Command"],
            _ => return Err(Error::new("INVALID", format!("there is no shell dialect {dialect:?}; use bash or pwsh"))),
        };
        Ok(Self::new(start.iter().copied().chain([script]), cwd).unattended().masked())
    }

    /// Has secrets masked in the output, before anyone can cut or store it.
    pub fn masked(mut self) -> Self {
        crate::extra::set(&mut self.extra, "masked", true);
        self
    }

    /// Adds the variables that tell programs that no person is watching.
    pub fn unattended(mut self) -> Self {
        self.env.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// A command with empty stdin, no terminal and no added variables.
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>, cwd: impl Into<String>) -> Self {
        let argv = argv.into_iter().map(Into::into).collect();
        Self { argv, cwd: cwd.into(), env: Vec::new(), pipe_stdin: false, terminal: None, extra: None }
    }
}

/// Starts `command` as the `sandbox` seam wraps it, and gives its `child` callback.
pub async fn spawn_confined(cx: &Context, command: Command) -> Result<Callback> {
    let wrapped = crate::sandbox::sandbox::wrap(cx, command).await?;
    subprocess::spawn(&wrapped.context, wrapped.command).await
}

/// The end of what a program wrote to stderr, for a message about its failure.
#[derive(Default)]
pub struct StderrTail(String);

impl StderrTail {
    const BYTES: usize = 1000;

    pub fn push(&mut self, stderr: &Blob) {
        self.0 += &String::from_utf8_lossy(&stderr.to_vec());
        self.0 = text::tail(&self.0, Self::BYTES).into();
    }

    pub fn text(&self) -> &str {
        self.0.trim()
    }
}

impl ExitStatus {
    /// A text such as `exit code 1` or `signal SIGKILL`.
    pub fn describe(&self) -> String {
        match self {
            Self::Code(code) => format!("exit code {code}"),
            Self::Signal(name) => format!("signal {name}"),
        }
    }
}
