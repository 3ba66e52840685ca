//! The launcher's flags. The rest of the command line belongs to the profile's app.

use crate::auth;
use crate::bundled::{APPS, App, DEFAULT_PROFILE, SHORT_PROFILES};
use clap::error::ErrorKind;
use clap::{ArgAction, CommandFactory, Parser};
use std::ffi::OsString;
use std::path::PathBuf;

const USAGE: &str = "dsh run --profile <NAME> [OPTIONS] [APP ARGUMENTS]...
       dsh web [OPTIONS]
       dsh batch <TASKS> --out <DIR> [OPTIONS]
       dsh sessions list|show|search|export|verify|replay|rm ...
       dsh plugin new|build|test|call|dev|inspect|add|list|update|remove|sync|push|graph ...
       dsh mcp add|import|list|remove ...
       dsh auth [NAME | list | remove NAME]
       dsh doctor [--profile <NAME>] [--patch <FILE>]...
       dsh completions <SHELL> | man";

const AFTER_HELP: &str = "\
Other arguments go to the profile's app: see `dsh run --profile headless --help`.

Examples:
  dsh run --profile headless \"fix the failing test\"
  dsh run --profile headless --base-url http://127.0.0.1:8080/v1 --model local \"explain main.rs\"
  dsh web --port 8000
  dsh batch tasks.jsonl --jobs 20 --out results
  dsh --profile headless --patch mine.yml --dump-config";

/// An agent harness in which every part is a sandboxed WebAssembly component.
#[derive(Debug, Parser)]
#[command(name = "dsh", version, override_usage = USAGE, after_help = AFTER_HELP)]
pub struct Arguments {
    /// The profile to run, such as `headless`, `web`, `acp` or `sdk`
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub profile: String,

    /// A file of changes to the profile's rows; repeatable
    #[arg(long, value_name = "FILE")]
    pub patch: Vec<PathBuf>,

    /// Work in this folder. Other relative paths still start where dsh was started
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,

    /// Print the rows after every layer, and run nothing
    #[arg(long)]
    pub dump_config: bool,

    /// Print the rows of the profile's bundles alone
    #[arg(long, conflicts_with_all = ["dump_config", "patch"])]
    pub dump_default_config: bool,

    /// Write each use and each denial of a grant to a file, as JSON lines
    #[arg(long, value_name = "FILE")]
    pub audit: Option<PathBuf>,

    /// Write every call into a plugin to a file, as a trace for Perfetto
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,

    /// Apply changes to patch files and .wasm plugins while running
    #[arg(long)]
    pub watch: bool,

    /// Log what each row does; twice for more. DSH_LOG=row=debug picks rows
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,

    #[arg(skip)]
    pub doctor: bool,

    #[arg(skip)]
    pub auth: Option<auth::Request>,

    #[arg(skip)]
    pub bundled_app: Option<&'static App>,

    #[arg(skip)]
    pub app: Vec<String>,
}

impl Arguments {
    pub fn read(words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let mut words = words.into_iter().peekable();
        let is_app = |first: &OsString| APPS.iter().any(|app| first == app.words[0]);
        let command = words.next_if(|first| {
            ["run", "doctor", "auth"].iter().chain(&SHORT_PROFILES).any(|word| first == word) || is_app(first)
        });
        let command = command.unwrap_or("run".into());
        let doctor = command == "doctor";
        let (mut own, app) = split(words);
        if !names_profile(&own) {
            if doctor || command == "run" {
                own.extend(app.iter().find(|word| *word == "-h" || *word == "--help").cloned());
            }
            let profile = SHORT_PROFILES.into_iter().find(|name| command == *name).unwrap_or(DEFAULT_PROFILE);
            own.extend((command != "run").then(|| format!("--profile={profile}").into()));
        }
        let usage = |kind, message: &str| Self::command().error(kind, message);
        let mut arguments = Self::try_parse_from([OsString::from("dsh")].into_iter().chain(own)).map_err(|error| {
            match error.kind() {
                ErrorKind::MissingRequiredArgument => usage(error.kind(), "name a profile, as in `--profile headless`"),
                _ => error,
            }
        })?;
        let app: Result<_, _> = app.into_iter().map(OsString::into_string).collect();
        arguments.app = app.map_err(|word| usage(ErrorKind::InvalidUtf8, &format!("{word:?} is not UTF-8")))?;
        arguments.doctor = doctor;
        if command == "auth" {
            arguments.auth =
                Some(auth::Request::read(&arguments.app).map_err(|why| usage(ErrorKind::InvalidValue, why))?);
        }
        let is_named =
            |app: &&App| command == app.words[0] && arguments.app.iter().take(app.words.len() - 1).eq(&app.words[1..]);
        arguments.bundled_app = APPS.iter().find(is_named);
        arguments.app.drain(..arguments.bundled_app.map_or(0, |app| app.words.len() - 1));
        if doctor && (!arguments.app.is_empty() || arguments.dump_config || arguments.dump_default_config) {
            return Err(usage(ErrorKind::ArgumentConflict, "doctor takes only --profile and --patch"));
        }
        if (arguments.dump_config || arguments.dump_default_config) && !arguments.app.is_empty() {
            return Err(usage(ErrorKind::ArgumentConflict, "a dump runs nothing, so it takes no app arguments"));
        }
        Ok(arguments)
    }
}

/// The launcher's long flags count anywhere before `--`, and its short ones before the app's first argument.
fn split(words: impl IntoIterator<Item = OsString>) -> (Vec<OsString>, Vec<OsString>) {
    let command = Arguments::command();
    let (mut own, mut app) = (Vec::new(), Vec::new());
    let mut words = words.into_iter().peekable();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        let name = text.strip_prefix("--").map(|flag| flag.split('=').next().unwrap_or(flag));
        match command.get_arguments().find(|flag| name.is_some() && flag.get_long() == name) {
            Some(flag) => {
                own.push(word);
                own.extend(words.next_if(|_| flag.get_action().takes_values() && !text.contains('=')));
            }
            None if app.is_empty() && ["-v", "-vv", "-V", "--version"].contains(&&*text) => own.push(word),
            None if text == "--" => app.extend([word].into_iter().chain(&mut words)),
            None => app.push(word),
        }
    }
    (own, app)
}

fn names_profile(own: &[OsString]) -> bool {
    own.iter().any(|word| word.to_string_lossy().starts_with("--profile"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<Arguments, ErrorKind> {
        Arguments::read(line.split_whitespace().map(OsString::from)).map_err(|error| error.kind())
    }

    #[test]
    fn the_app_gets_what_is_not_the_launchers() {
        let arguments = read("run -v --profile=p --model m --patch a.yml run -v -h -- --patch b.yml").unwrap();
        assert_eq!((&*arguments.profile, arguments.verbose, arguments.patch), ("p", 1, vec![PathBuf::from("a.yml")]));
        assert_eq!(arguments.app.join(" "), "--model m run -v -h -- --patch b.yml");
    }

    #[test]
    fn a_bundled_app_gets_what_follows_its_words() {
        for (line, words, app) in [
            ("sessions", "sessions", ""),
            ("sessions search replay --help", "sessions", "search replay --help"),
            ("sessions --patch a.yml replay 1f", "sessions replay", "1f"),
            ("--profile p sessions", "", "sessions"),
        ] {
            let arguments = read(line).unwrap();
            assert_eq!(arguments.bundled_app.map(|app| app.words.join(" ")).unwrap_or_default(), words);
            assert_eq!(arguments.app.join(" "), app);
        }
    }

    #[test]
    fn misuse_is_refused() {
        for (line, kind) in [
            ("run task", ErrorKind::MissingRequiredArgument),
            ("--profile=", ErrorKind::InvalidValue),
            ("--profile p --patch=", ErrorKind::InvalidValue),
            ("--profile p --dump-config --dump-default-config", ErrorKind::ArgumentConflict),
            ("--profile p --dump-default-config --patch a.yml", ErrorKind::ArgumentConflict),
            ("--profile p --dump-config task", ErrorKind::ArgumentConflict),
            ("run --help", ErrorKind::DisplayHelp),
            ("-V", ErrorKind::DisplayVersion),
        ] {
            assert_eq!(read(line).unwrap_err(), kind, "{line}");
        }
    }
}
