//! `dsh completions` and `dsh man`. Apps are plugins and parse their own flags, so those are read from their help.

use crate::app::App;
use crate::arguments::Arguments;
use crate::commands::{self, is_plain_word};
use crate::{auth, declaration, help, launch, log, plugin};
use anyhow::Result;
use clap::{Arg, ArgAction, Command, CommandFactory, Parser, ValueHint};
use clap_complete::Shell;
use std::ffi::OsString;

#[derive(Parser)]
#[command(bin_name = "dsh")]
pub enum Request {
    /// Print the completions for a shell
    Completions { shell: Shell },
    /// Print the manual page
    Man,
}

/// A listed command and its app.
type Entry = (declaration::Command, App);

/// `words` start with `completions` or `man`.
pub fn print(words: Vec<OsString>) -> Result<()> {
    let request = Request::parse_from([OsString::from("dsh")].into_iter().chain(words));
    let commands = commands::all();
    // Clap takes only names that live for ever, and the process ends right after this.
    let entries = entries(&commands).leak();
    let (mut parser, mut text) = (full_parser(entries), Vec::new());
    match request {
        Request::Completions { shell } => clap_complete::generate(shell, &mut parser, "dsh", &mut text),
        Request::Man => write_manual(parser, help::parser(&commands), entries, &mut text)?,
    }
    launch::print(&String::from_utf8_lossy(&text))
}

/// A command whose app can't be read is still listed, with the launcher's flags alone.
fn entries(commands: &[declaration::Command]) -> Vec<Entry> {
    let entry = |command: &declaration::Command| {
        let app = App::of_command(command, &command.profile)
            .inspect_err(|error| log::show(&format!("warning: `{}`: {error:#}", command.invocation())));
        let app = app.ok().flatten().unwrap_or_default();
        (command.clone(), App { help: log::escape_controls(&app.help.replace("\r\n", "\n")), ..app })
    };
    commands::listed(commands).into_iter().map(entry).collect()
}

/// Writes one page, with a section for each command.
fn write_manual(parser: Command, mut launcher: Command, entries: &[Entry], page: &mut Vec<u8>) -> std::io::Result<()> {
    use clap_mangen::roff::{Roff, roman};
    let man = clap_mangen::Man::new(parser);
    man.render_title(page)?;
    man.render_name_section(page)?;
    let mut roff = Roff::new();
    let mut section = |title: &str, text: &str| {
        roff.control("SH", [title]).control("nf", []).text([roman(text.trim_end())]).control("fi", []);
    };
    section("DESCRIPTION", &launcher.render_long_help().to_string());
    for (command, app) in entries.iter().filter(|(_, app)| !app.help.is_empty()) {
        section(&command.invocation().to_uppercase(), &app.help);
    }
    section("DSH AUTH", &auth::help());
    section("DSH PLUGIN", &plugin::command().render_long_help().to_string());
    roff.to_writer(page)
}

/// A parser that knows every command and flag. It is only used to generate text.
fn full_parser(entries: &'static [Entry]) -> Command {
    let launcher: Vec<_> = Arguments::command().get_arguments().map(|flag| flag.clone().required(false)).collect();
    let root = Command::new("dsh")
        .about(Arguments::command().get_about().cloned().unwrap_or_default())
        .version(env!("CARGO_PKG_VERSION"))
        .args(&launcher);
    let add_entry =
        |root, (command, app): &'static Entry| add_app(root, &Vec::from_iter(command.words()), app, &launcher);
    entries
        .iter()
        .fold(root, add_entry)
        .subcommand(plugin::command().name("plugin"))
        .subcommand(
            Command::new("auth").about("Store API keys").subcommands(["set", "list", "remove"].map(Command::new)),
        )
        .subcommand(Command::new("doctor").about("Say what this machine enforces").args(&launcher))
        .subcommands(Request::command().get_subcommands().cloned())
}

/// Gives the app's flags and actions to the subcommand of `parent` that `words` lead to, which is made if need be.
fn add_app(mut parent: Command, words: &[&'static str], app: &'static App, launcher: &[Arg]) -> Command {
    if let [word, rest @ ..] = words {
        if parent.find_subcommand(word).is_none() {
            parent = parent.subcommand(Command::new(*word).args(launcher).disable_help_subcommand(true));
        }
        return parent.mut_subcommand(word, |command| add_app(command, rest, app, launcher));
    }
    for flag in app.help.lines().filter_map(parse_flag) {
        let is_known = |known: &Arg| known.get_id() == flag.get_id() || known.get_long() == flag.get_long();
        if !matches!(flag.get_long(), Some("help" | "version")) && !parent.get_arguments().any(is_known) {
            parent = parent.arg(flag);
        }
    }
    let operands = Arg::new("app_operands").num_args(0..);
    let operands = match Vec::from_iter(app.actions.iter().map(String::as_str).filter(|word| is_plain_word(word))) {
        actions if actions.is_empty() => operands.value_hint(ValueHint::FilePath),
        actions => operands.value_parser(actions),
    };
    let about = parent.get_about().cloned().unwrap_or(app.help.lines().next().unwrap_or_default().into());
    parent.about(about).arg(operands)
}

/// The flag that a line of help describes, such as `  -n, --limit <N>  At most so many`.
fn parse_flag(line: &'static str) -> Option<Arg> {
    let flags = line.strip_prefix(' ').map(str::trim_start).filter(|text| text.starts_with('-'))?;
    let (form, help) = flags.split_once("--")?.1.split_once("  ")?;
    let (name, value) = form.split_once(' ').unwrap_or((form, ""));
    // The name goes into a shell script, and the help may be a stranger's.
    let flag = Arg::new(Some(name).filter(|name| is_plain_word(name))?).long(name).help(help.trim());
    Some(match value {
        "" => flag.action(ArgAction::SetTrue),
        "<FILE>" => flag.value_hint(ValueHint::FilePath),
        "<DIR>" => flag.value_hint(ValueHint::DirPath),
        _ => flag.value_hint(ValueHint::Other),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_in_the_help_of_a_builtin_app_is_completed() {
        let entries = entries(&commands::builtin()).leak();
        let parser = full_parser(entries);
        for (command, app) in &*entries {
            let subcommand = command.words().fold(&parser, |parent, word| parent.find_subcommand(word).unwrap());
            let known: Vec<_> = subcommand.get_arguments().filter_map(|flag| flag.get_long()).collect();
            let described = app.help.lines().filter(|line| line.trim_start().starts_with('-'));
            assert!(!app.help.is_empty(), "{} has no help", command.name);
            for name in described.filter_map(|line| line.split("--").nth(1)?.split(' ').next()) {
                assert!(known.contains(&name) || name == "help", "{} --{name}", command.name);
            }
        }
        parser.debug_assert();
    }
}
