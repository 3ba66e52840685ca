//! `dsh completions` and `dsh man`. Apps are plugins and parse their own flags, so those come from their help.

use crate::arguments::Arguments;
use crate::{launch, plugin};
use anyhow::Result;
use clap::{Arg, ArgAction, Command, CommandFactory, Parser, ValueHint};
use clap_complete::Shell;
use std::ffi::OsString;

macro_rules! help {
    ($($path:literal),+) => { concat!($(include_str!(concat!("../../../guest-plugins/", $path))),+) };
}

/// Each one's word, its help and its actions.
const APPS: [(&str, &str, &[&str]); 5] = [
    ("run", help!("headless/headless-startup/src/help.txt"), &[]),
    ("web", help!("surfaces/surface-startup/src/help/web.txt", "surfaces/surface-startup/src/help/agent.txt"), &[]),
    ("batch", help!("surfaces/surface-startup/src/help/batch.txt", "surfaces/surface-startup/src/help/agent.txt"), &[]),
    (
        "sessions",
        help!("archive/sessions-cli/src/help.txt"),
        &["list", "show", "search", "export", "verify", "replay", "rm"],
    ),
    ("mcp", help!("servers/mcp-cli/src/help.txt"), &["add", "import", "list", "remove"]),
];

#[derive(Parser)]
#[command(bin_name = "dsh")]
pub enum Request {
    /// Print the completions for a shell
    Completions { shell: Shell },
    /// Print the manual page
    Man,
}

/// `words` start with `completions` or `man`.
pub fn print(words: Vec<OsString>) -> Result<()> {
    let (mut command, mut text) = (whole_command(), Vec::new());
    match Request::parse_from([OsString::from("dsh")].into_iter().chain(words)) {
        Request::Completions { shell } => clap_complete::generate(shell, &mut command, "dsh", &mut text),
        Request::Man => manual(command, &mut text)?,
    }
    launch::print(&String::from_utf8_lossy(&text))
}

/// One page, with a section for each command.
fn manual(command: Command, page: &mut Vec<u8>) -> std::io::Result<()> {
    use clap_mangen::roff::{Roff, roman};
    let man = clap_mangen::Man::new(command.clone());
    man.render_title(page)?;
    man.render_name_section(page)?;
    let mut roff = Roff::new();
    let mut section = |title: &str, text: &str| {
        roff.control("SH", [title]).control("nf", []).text([roman(text.trim_end())]).control("fi", []);
    };
    section("DESCRIPTION", &Arguments::command().render_long_help().to_string());
    APPS.iter().for_each(|(word, help, _)| section(&format!("DSH {}", word.to_uppercase()), help));
    section("DSH AUTH", &crate::auth::help());
    section("DSH PLUGIN", &plugin::command().render_long_help().to_string());
    roff.to_writer(page)
}

fn whole_command() -> Command {
    let launcher: Vec<_> = Arguments::command().get_arguments().map(|flag| flag.clone().required(false)).collect();
    let app = |(word, help, actions): (&'static str, &'static str, &'static [&'static str])| {
        let is_new = |flag: &Arg| flag.get_id() != "help" && launcher.iter().all(|it| it.get_long() != flag.get_long());
        let operands = Arg::new("operands").num_args(0..);
        let operands = if actions.is_empty() {
            operands.value_hint(ValueHint::FilePath)
        } else {
            operands.value_parser(actions.to_vec())
        };
        let command = Command::new(word).about(help.lines().next().unwrap_or_default());
        command.args(&launcher).args(help.lines().filter_map(flag).filter(is_new)).arg(operands)
    };
    Command::new("dsh")
        .about(Arguments::command().get_about().cloned().unwrap_or_default())
        .version(env!("CARGO_PKG_VERSION"))
        .args(&launcher)
        .subcommands(APPS.map(app))
        .subcommand(plugin::command().name("plugin"))
        .subcommand(
            Command::new("auth").about("Store API keys").subcommands(["set", "list", "remove"].map(Command::new)),
        )
        .subcommand(Command::new("doctor").about("Say what this machine enforces").args(&launcher))
        .subcommands(Request::command().get_subcommands().cloned())
}

/// The flag that a line of help describes, such as `  -n, --limit <N>  At most so many`.
fn flag(line: &'static str) -> Option<Arg> {
    let (form, help) = line.strip_prefix("  ")?.get(4..)?.strip_prefix("--")?.split_once("  ")?;
    let (name, value) = form.split_once(' ').unwrap_or((form, ""));
    let flag = Arg::new(name).long(name).help(help.trim());
    Some(match value {
        "" => flag.action(ArgAction::SetTrue),
        "<FILE>" => flag.value_hint(ValueHint::FilePath),
        "<DIR>" => flag.value_hint(ValueHint::DirPath),
        _ => flag.value_hint(ValueHint::Other),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_flag_in_the_help_of_an_app_is_completed() {
        let whole = super::whole_command();
        for (word, help, _) in super::APPS {
            let known: Vec<_> =
                whole.find_subcommand(word).unwrap().get_arguments().filter_map(|it| it.get_long()).collect();
            let described = help.lines().filter(|line| line.trim_start().starts_with('-'));
            for name in described.filter_map(|line| line.split("--").nth(1)?.split(' ').next()) {
                assert!(known.contains(&name) || name == "help", "{word} --{name}");
            }
        }
        whole.debug_assert();
    }
}
