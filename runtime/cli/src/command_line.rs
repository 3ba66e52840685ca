//! Divides a command line into its command, the launcher's flags and the app's arguments.

use crate::app::App;
use crate::arguments::Arguments;
use crate::declaration::Command;
use crate::index::INDEX;
use crate::{auth, commands, help};
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches};
use serde_json::{Map, Value};
use std::ffi::OsString;

/// Making one never fails, so that even a command line that does not parse can end with a report.
pub struct CommandLine {
    words: Vec<OsString>,
    known_commands: Vec<Command>,
    /// The first word, if a command starts with it.
    command_word: Option<String>,
    /// Absent for the launcher's own commands.
    command: Option<Command>,
    launcher_flags: Vec<OsString>,
    app_arguments: Vec<OsString>,
}

impl CommandLine {
    /// The user's profiles are searched for commands only if nothing else says what to run. A command of theirs can
    /// therefore never capture the first word of a task, as in `dsh review --profile NAME`.
    pub fn new(mut words: Vec<OsString>) -> Self {
        // A lone `help` is no task.
        if words == ["help"] {
            words = vec!["--help".into()];
        }
        let builtin = commands::builtin();
        let is_builtin = words.first().is_some_and(|first| commands::is_taken(&first.to_string_lossy(), &builtin));
        let commands = if is_builtin || profile_flag(&words).is_some() { builtin } else { commands::all() };
        Self::with_commands(words, commands)
    }

    fn with_commands(words: Vec<OsString>, known_commands: Vec<Command>) -> Self {
        let starting_with =
            |word| known_commands.iter().filter(move |command: &&Command| command.words().next() == word);
        let first = words.first().and_then(|first| first.to_str());
        let first = first.filter(|word| matches!(*word, "doctor" | "auth") || starting_with(first).next().is_some());
        let (launcher_flags, mut app_arguments) = split(&words[usize::from(first.is_some())..]);
        let later_words = |command: &Command| command.words().skip(1).count();
        let command = starting_with(first)
            .filter(|command| app_arguments.iter().take(later_words(command)).eq(command.words().skip(1)))
            .max_by_key(|command| later_words(command))
            .cloned();
        app_arguments.drain(..command.as_ref().map_or(0, later_words));
        Self { command_word: first.map(String::from), command, launcher_flags, app_arguments, known_commands, words }
    }

    pub fn parse(&self) -> Result<Arguments, clap::Error> {
        let usage_error = |kind, message: &str| help::parser(&self.known_commands).error(kind, message);
        let word = self.command_word.as_deref();
        let (is_doctor, is_auth) = (word == Some("doctor"), word == Some("auth"));
        if let Some(word) = word.filter(|_| self.command.is_none() && !is_doctor && !is_auth) {
            return Err(usage_error(ErrorKind::InvalidSubcommand, &format!("`dsh {word}` needs one of its actions")));
        }
        let mut flags = [&["dsh".into()], &self.launcher_flags[..]].concat();
        if !flags.iter().any(|flag| flag.to_string_lossy().starts_with("--profile")) {
            let profile = if is_doctor || is_auth { Some(&*INDEX.default_profile) } else { self.implied_profile() };
            // `--help` is for the app only once the user has chosen one.
            if is_doctor || word.is_none() {
                flags.extend(self.app_arguments.iter().find(|word| *word == "-h" || *word == "--help").cloned());
            }
            flags.extend(profile.map(|profile| format!("--profile={profile}").into()));
        }
        // The help is put together only if a first try shows that it will be printed.
        let matches = Arguments::command()
            .try_get_matches_from(&flags)
            .or_else(|_| help::parser(&self.known_commands).try_get_matches_from(&flags))?;
        let mut arguments = Arguments::from_arg_matches(&matches)?;
        let app: Result<_, _> = self.app_arguments.iter().cloned().map(OsString::into_string).collect();
        arguments.app = app.map_err(|word| usage_error(ErrorKind::InvalidUtf8, &format!("{word:?} is not UTF-8")))?;
        (arguments.doctor, arguments.command) = (is_doctor, self.command.clone());
        if is_auth {
            let request = auth::Request::parse(&arguments.app);
            arguments.auth = Some(request.map_err(|why| usage_error(ErrorKind::InvalidValue, why))?);
        }
        let is_dump = arguments.dump_config || arguments.dump_default_config;
        if is_doctor && (is_dump || !arguments.app.is_empty()) {
            return Err(usage_error(ErrorKind::ArgumentConflict, "doctor takes only --profile and --patch"));
        }
        if is_dump && !arguments.app.is_empty() {
            return Err(usage_error(ErrorKind::ArgumentConflict, "a dump runs nothing, so it takes no app arguments"));
        }
        Ok(arguments)
    }

    /// What stands in for the app's report, if the command line asks for one.
    pub fn blank_report(&self) -> Option<Map<String, Value>> {
        let profile = profile_flag(&self.words).or(self.implied_profile())?;
        let app = match (&self.command, &self.command_word) {
            (Some(command), _) => App::of_command(command, profile),
            (None, None) => App::of_profile(profile),
            (None, Some(_)) => return None,
        };
        // The run may have failed because of the very files that were just read, and has then said so already.
        let report = app.or_else(|_| App::of_builtin_profile(profile)).ok()??.report?;
        before_double_dash(&self.words).iter().any(|word| *word == *report.flag).then_some(report.blank)
    }

    /// The profile that runs if there is no `--profile`.
    fn implied_profile(&self) -> Option<&str> {
        self.command.as_ref().map(|command| &*command.profile)
    }
}

/// Gives the launcher's flags and the app's arguments. The launcher's long flags count anywhere before `--`, and its
/// short ones before the app's first argument.
fn split(words: &[OsString]) -> (Vec<OsString>, Vec<OsString>) {
    let parser = Arguments::command();
    let (mut launcher, mut app) = (Vec::new(), Vec::new());
    let mut words = words.iter().cloned().peekable();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        let name = text.strip_prefix("--").map(|flag| flag.split('=').next().unwrap_or(flag));
        match parser.get_arguments().find(|flag| name.is_some() && flag.get_long() == name) {
            Some(flag) => {
                launcher.push(word);
                launcher.extend(words.next_if(|_| flag.get_action().takes_values() && !text.contains('=')));
            }
            None if app.is_empty() && ["-v", "-vv", "-V", "--version"].contains(&&*text) => launcher.push(word),
            None if text == "--" => app.extend([word].into_iter().chain(&mut words)),
            None => app.push(word),
        }
    }
    (launcher, app)
}

/// Finds the value of `--profile` even among flags that do not parse.
fn profile_flag(words: &[OsString]) -> Option<&str> {
    let words = before_double_dash(words);
    words.iter().enumerate().find_map(|(at, word)| match word.to_str()? {
        "--profile" => words.get(at + 1)?.to_str(),
        word => word.strip_prefix("--profile="),
    })
}

fn before_double_dash(words: &[OsString]) -> &[OsString] {
    words.split(|word| word == "--").next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::declaration::Declaration;
    use serde_json::json;
    use std::path::PathBuf;

    fn parse_with(commands: Vec<Command>, line: &str) -> Result<Arguments, ErrorKind> {
        let words = line.split_whitespace().map(OsString::from).collect();
        CommandLine::with_commands(words, commands).parse().map_err(|error| error.kind())
    }

    fn parse(line: &str) -> Result<Arguments, ErrorKind> {
        parse_with(commands::builtin(), line)
    }

    #[test]
    fn the_app_gets_what_is_not_the_launchers() {
        let arguments = parse("run -v --profile=p --model m --patch a.yml run -v -h -- --patch b.yml").unwrap();
        assert_eq!((&*arguments.profile, arguments.verbose, arguments.patch), ("p", 1, vec![PathBuf::from("a.yml")]));
        assert_eq!(arguments.app.join(" "), "--model m run -v -h -- --patch b.yml");
    }

    #[test]
    fn the_longest_command_matches_and_its_app_gets_the_rest() {
        for (line, name, profile, app) in [
            ("sessions", "sessions", "headless", ""),
            ("sessions search replay --help", "sessions", "headless", "search replay --help"),
            ("sessions --patch a.yml replay 1f", "sessions replay", "headless", "1f"),
            ("web -v --help", "web", "web", "--help"),
            ("web --profile p", "web", "p", ""),
            ("--profile p sessions", "", "p", "sessions"),
            ("run task --help", "run", "headless", "task --help"),
        ] {
            let arguments = parse(line).unwrap();
            assert_eq!(arguments.command.map(|command| command.name).unwrap_or_default(), name);
            assert_eq!((&*arguments.profile, &*arguments.app.join(" ")), (profile, app));
        }
    }

    #[test]
    fn a_command_with_no_name_runs_when_none_is_typed() {
        let declared = json!({"commands": [{"name": "notes add"}]});
        let commands = [commands::builtin(), Declaration::parse("chat", &declared, None).unwrap().commands].concat();
        let parse = |line| parse_with(commands.clone(), line).map(|it| format!("{}: {}", it.profile, it.app.join(" ")));
        assert_eq!(parse("").unwrap(), "tui: ");
        assert_eq!(parse("fix it --model m").unwrap(), "tui: fix it --model m");
        assert_eq!(parse("web --port 1").unwrap(), "web: --port 1");
        assert_eq!(parse("--help"), Err(ErrorKind::DisplayHelp));
        assert_eq!(parse("notes"), Err(ErrorKind::InvalidSubcommand));
    }

    #[test]
    fn misuse_is_refused() {
        for (line, kind) in [
            ("--profile=", ErrorKind::InvalidValue),
            ("--profile p --patch=", ErrorKind::InvalidValue),
            ("--profile p --dump-config --dump-default-config", ErrorKind::ArgumentConflict),
            ("--profile p --dump-default-config --patch a.yml", ErrorKind::ArgumentConflict),
            ("--profile p --dump-config task", ErrorKind::ArgumentConflict),
            ("--help", ErrorKind::DisplayHelp),
            ("-V", ErrorKind::DisplayVersion),
        ] {
            assert_eq!(parse(line).unwrap_err(), kind, "{line}");
        }
    }
}
