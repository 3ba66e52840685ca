//! `dsh auth`: keeps keys in the credentials file. It is the launcher's job, since no plugin may see a secret.

use crate::bundled::DEFAULT_KEY;
use anyhow::{Context, Result, bail, ensure};
use dsh_config::{CredentialSource, Credentials, Environment};
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};
use std::fs::{DirBuilder, File};
use std::io::{self, IsTerminal, Read, Write, stdin};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

const MAX_KEY_BYTES: usize = 16 << 10;
const INTERRUPTED: u8 = 130;

#[derive(Debug, PartialEq)]
pub enum Request {
    Help,
    Set(String),
    List,
    Remove(String),
}

impl Request {
    /// No message repeats a word, which may be a key in the wrong place.
    pub fn read(words: &[String]) -> Result<Self, &'static str> {
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        match words[..] {
            _ if words.contains(&"--help") || words.contains(&"-h") => Ok(Self::Help),
            [] | ["set"] => Ok(Self::Set(DEFAULT_KEY.into())),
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
            let typed = if stdin().is_terminal() { ask(&name) } else { read_piped().map(Some) };
            let Some(typed) = typed.context("can't read the key")? else { return Ok((String::new(), INTERRUPTED)) };
            change(environment, &name, Some(key_in(&typed)?))?;
            if Credentials::load(environment)?.get(&name).is_some_and(|key| key.source() == CredentialSource::Process) {
                tracing::warn!("{name} is also set in the environment, which wins; unset it to use the stored key");
            }
            format!("Stored {name} in {}\n", path.display())
        }
    };
    Ok((text, 0))
}

fn help() -> String {
    format!(
        "Keeps API keys in the home's .credentials.yaml, which only you can read.

Usage: dsh auth [set] [NAME]    Store a key, typed at a hidden prompt or piped in. NAME defaults to {DEFAULT_KEY}
       dsh auth list            Print the names of the stored keys
       dsh auth remove NAME     Remove one
"
    )
}

fn read_piped() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stdin().take(MAX_KEY_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// Nothing after Ctrl-C, which ends the line instead of the process so that the echo is always put back.
fn ask(name: &str) -> io::Result<Option<Vec<u8>>> {
    let usual = tcgetattr(stdin())?;
    let (mut hidden, interrupt) = (usual.clone(), usual.special_codes[SpecialCodeIndex::VINTR]);
    hidden.local_modes -= LocalModes::ECHO | LocalModes::ECHONL | LocalModes::ISIG;
    hidden.special_codes[SpecialCodeIndex::VEOL] = interrupt;
    tcsetattr(stdin(), OptionalActions::Now, &hidden)?;
    eprint!("{name} (hidden): ");
    // A terminal hands over one line a read.
    let mut line = vec![0; MAX_KEY_BYTES];
    let read = stdin().read(&mut line);
    // The rest of a paste of several lines must not reach the shell.
    tcsetattr(stdin(), OptionalActions::Flush, &usual)?;
    eprintln!();
    line.truncate(read?);
    Ok((line.last() != Some(&interrupt)).then_some(line))
}

fn key_in(typed: &[u8]) -> Result<&str> {
    ensure!(typed.len() <= MAX_KEY_BYTES, "that is over 16 KiB, too long for a key; nothing was stored");
    match str::from_utf8(typed).map(|text| text.trim_start_matches('\u{feff}').trim()) {
        Ok("") => bail!("no key was given; type it at the prompt, or pipe it in"),
        Ok(key) if key.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(key),
        _ => bail!("a key is one line of ASCII without spaces, and that is not; nothing was stored"),
    }
}

/// False if there was nothing to remove.
fn change(environment: &Environment, name: &str, key: Option<&str>) -> Result<bool> {
    let (home, path) = (environment.home(), Credentials::path(environment));
    let failed = || format!("can't write {}", path.display());
    DirBuilder::new().recursive(true).mode(0o700).create(home).with_context(failed)?;
    // So that two changes at once both count.
    let _lock = File::open(home).and_then(|home| home.lock().map(|()| home)).with_context(failed)?;
    let Some(text) = Credentials::edited(environment, name, key)? else { return Ok(false) };
    // A link, as into a folder of dotfiles, stays a link.
    replace(&path.canonicalize().unwrap_or(path.clone()), &text).with_context(failed).map(|()| true)
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    // It has the mode 0600 from the start.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}
