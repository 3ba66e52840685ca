//! `dsh auth`: keeps keys in the credentials file. The launcher does this itself, since no plugin may read a secret.

use crate::index::INDEX;
use anyhow::{Context, Result, ensure};
use dsh_config::{CredentialSource, Credentials, Environment};
use dsh_host::keys::{MAX_KEY_BYTES, change, parse_key};
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};
use std::io::{self, IsTerminal, Read, stdin};

const INTERRUPTED: u8 = 130;

#[derive(Debug, PartialEq)]
pub enum Request {
    Help,
    Set(String),
    List,
    Remove(String),
}

impl Request {
    /// No error repeats an argument, since that may be a key that was typed in the wrong place.
    pub fn parse(words: &[String]) -> Result<Self, &'static str> {
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        match words[..] {
            _ if words.contains(&"--help") || words.contains(&"-h") => Ok(Self::Help),
            [] | ["set"] => Ok(Self::Set(INDEX.default_key.clone())),
            ["list" | "ls"] => Ok(Self::List),
            ["set", name] if Credentials::is_name(name) => Ok(Self::Set(name.into())),
            ["remove" | "rm", name] if Credentials::is_name(name) => Ok(Self::Remove(name.into())),
            ["remove" | "rm", ..] => Err("name the key to remove; `dsh auth list` shows the names"),
            [name] if Credentials::is_name(name) && name == name.to_uppercase() => Ok(Self::Set(name.into())),
            _ => Err("give only a key's name, as in `dsh auth OPENAI_API_KEY`; the key itself is typed at the prompt \
                      or piped in. See `dsh auth --help`"),
        }
    }
}

/// Gives what to print, and the exit code.
pub fn run(request: Request, environment: &Environment) -> Result<(String, u8)> {
    let path = Credentials::path(environment);
    let text = match request {
        Request::Help => help(),
        Request::List => {
            Credentials::load(environment)?.stored_names().iter().map(|name| format!("{name}\n")).collect()
        }
        Request::Remove(name) => {
            ensure!(change(environment, &name, None)?, "no key of that name is stored; see `dsh auth list`");
            format!("Removed {name} from {}\n", path.display())
        }
        Request::Set(name) => {
            let typed = if stdin().is_terminal() { prompt(&name) } else { read_piped().map(Some) };
            let Some(typed) = typed.context("can't read the key")? else { return Ok((String::new(), INTERRUPTED)) };
            change(environment, &name, Some(parse_key(&typed)?))?;
            if Credentials::load(environment)?.get(&name).is_some_and(|key| key.source() == CredentialSource::Process) {
                tracing::warn!("{name} is also set in the environment, which wins; unset it to use the stored key");
            }
            format!("Stored {name} in {}\n", path.display())
        }
    };
    Ok((text, 0))
}

pub(crate) fn help() -> String {
    format!(
        "Keeps API keys in the home's .credentials.yaml, which only you can read.

Usage: dsh auth [set] [NAME]    Store a key, typed at a hidden prompt or piped in. NAME defaults to {}
       dsh auth list            Print the names of the stored keys
       dsh auth remove NAME     Remove one
",
        INDEX.default_key
    )
}

fn read_piped() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stdin().take(MAX_KEY_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// Gives `None` after Ctrl-C. That key ends the line instead of the process, so that echo is always turned back on.
fn prompt(name: &str) -> io::Result<Option<Vec<u8>>> {
    let original = tcgetattr(stdin())?;
    let (mut hidden, interrupt) = (original.clone(), original.special_codes[SpecialCodeIndex::VINTR]);
    hidden.local_modes -= LocalModes::ECHO | LocalModes::ECHONL | LocalModes::ISIG;
    hidden.special_codes[SpecialCodeIndex::VEOL] = interrupt;
    tcsetattr(stdin(), OptionalActions::Now, &hidden)?;
    eprint!("{name} (hidden): ");
    // Each read from a terminal gives one line.
    let mut line = vec![0; MAX_KEY_BYTES];
    let read = stdin().read(&mut line);
    // The rest of a paste of several lines must not reach the shell.
    tcsetattr(stdin(), OptionalActions::Flush, &original)?;
    eprintln!();
    line.truncate(read?);
    Ok((line.last() != Some(&interrupt)).then_some(line))
}
