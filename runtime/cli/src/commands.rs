//! Collects the commands that profiles declare.

use crate::declaration::{Command, Declaration};
use crate::{index, log, workspace};
use dsh_config::Profile;

/// The launcher's own commands, and the one that clap adds to completions.
const RESERVED: [&str; 6] = ["auth", "completions", "doctor", "help", "man", "plugin"];

pub fn builtin() -> Vec<Command> {
    index::PROFILES.iter().flat_map(|(_, profile)| profile.commands.iter().cloned()).collect()
}

/// The built-in commands, and then those of the user's profiles. A faulty profile or command is skipped with a warning,
/// so that it can't take the others down.
pub fn all() -> Vec<Command> {
    let mut commands = builtin();
    for (profile, manifest) in workspace::home().map(|home| Profile::list(&home)).unwrap_or_default() {
        let declaration = Declaration::read(&profile, &manifest)
            .inspect_err(|error| log::show(&format!("warning: skipping the commands of {error:#}")));
        for command in declaration.unwrap_or_default().commands {
            match check_name(&command, &commands) {
                Ok(()) => commands.push(command),
                Err(why) => log::show(&format!(
                    "warning: {}: skipping the command {:?}: {why}",
                    manifest.display(),
                    command.name
                )),
            }
        }
    }
    commands
}

/// The commands that the help, the manual and the completions show. Those that run a whole profile come first.
pub fn listed(commands: &[Command]) -> Vec<&Command> {
    let (whole, layered): (Vec<_>, Vec<_>) =
        commands.iter().filter(|command| command.usage.is_some()).partition(|command| command.layer.is_none());
    [whole, layered].concat()
}

/// Whether the first word of a command line is taken by the launcher or by one of these commands.
pub fn is_taken(word: &str, commands: &[Command]) -> bool {
    RESERVED.contains(&word) || commands.iter().any(|command| command.words().next() == Some(word))
}

/// Whether a word can go into a completion script without quoting.
pub fn is_plain_word(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_alphanumeric())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        && !word.contains("--")
}

/// Commands may share their first word only if one file declares them all.
fn check_name(command: &Command, earlier: &[Command]) -> Result<(), String> {
    let Some(first) = command.words().next().filter(|_| command.words().all(is_plain_word)) else {
        return Err("use words of letters, digits and single hyphens".into());
    };
    let conflicts = |other: &&Command| match other.folder == command.folder {
        true => other.words().eq(command.words()),
        false => other.words().next() == Some(first),
    };
    match earlier.iter().find(conflicts) {
        Some(other) => Err(format!("the profile {} has `{}`; choose another name", other.profile, other.invocation())),
        None if RESERVED.contains(&first) => Err(format!("`dsh {first}` is built in; choose another name")),
        None => Ok(()),
    }
}
