//! The parts of `dsh --help` that come from the profiles.

use crate::arguments::Arguments;
use crate::commands;
use crate::declaration::Command;
use crate::index::{INDEX, PROFILES};
use clap::CommandFactory;

const LAUNCHER_USAGE: [&str; 4] = [
    "dsh plugin new|build|test|call|dev|inspect|add|list|update|remove|sync|push|graph ...",
    "dsh auth [NAME | list | remove NAME]",
    "dsh doctor [--profile <NAME>] [--patch <FILE>]...",
    "dsh completions <SHELL> | man",
];

/// The parser of the launcher's flags, with the usage and examples of these commands.
pub fn parser(commands: &[Command]) -> clap::Command {
    let (mut usage, mut examples) = (Vec::new(), String::new());
    for command in commands::listed(commands) {
        let line = |rest: &String| format!("{} {rest}", command.invocation());
        usage.extend(command.usage.iter().map(line));
        examples.extend(command.examples.iter().map(|example| format!("  {}\n", line(example))));
    }
    usage.extend(LAUNCHER_USAGE.map(String::from));
    let default = &INDEX.default_profile;
    let after_help = format!(
        "Other arguments go to the profile's app: see `dsh run --help`, or `dsh --profile NAME --help`.\n\n\
         Examples:\n{examples}  dsh --profile {default} --patch mine.yml --dump-config"
    );
    let profiles = Vec::from_iter(PROFILES.iter().map(|(name, _)| *name)).join(", ");
    Arguments::command().override_usage(usage.join("\n       ")).after_help(after_help).mut_args(|flag| {
        match flag.get_id() == "profile" {
            true => flag.help(format!("The profile to run: {profiles} or one of your own")),
            false => flag,
        }
    })
}
