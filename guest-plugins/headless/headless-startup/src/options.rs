use crate::values;
use dsh_sdk::SandboxMode;
use dsh_sdk::headless::types::Opening;
use lexopt::Parser;
use lexopt::prelude::*;
use std::ffi::OsStr;

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    pub task: Option<String>,
    /// It is the task, or goes with it if there is one.
    pub stdin: bool,
    pub images: Vec<String>,
    pub opening: Option<Opening>,
    pub preset: Option<String>,
    pub plan: bool,
    pub json: bool,
    pub output_schema: Option<String>,
    pub max_steps: Option<u64>,
    pub token_budget: Option<u64>,
    pub timeout_ms: Option<u64>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub permission: Option<SandboxMode>,
    pub allow_net: bool,
    pub add_dirs: Vec<String>,
}

impl Options {
    /// Nothing if the user asked for help. Relative paths start at `start_dir`.
    pub fn parse(arguments: Vec<String>, start_dir: &str) -> Result<Option<Self>, String> {
        let options = Self::read(Parser::from_args(arguments), start_dir).map_err(|error| match error {
            lexopt::Error::UnexpectedOption(_) => {
                format!("{error}; if it is part of the task, put `--` before the task")
            }
            _ => error.to_string(),
        })?;
        options.map(|options| options.check().map(|()| options)).transpose()
    }

    fn read(mut parser: Parser, start_dir: &str) -> Result<Option<Self>, lexopt::Error> {
        let (mut options, mut words) = (Self::default(), Vec::new());
        loop {
            // A task such as "- fix this" is no cluster of flags.
            let is_prose = |word: &OsStr| {
                word.to_string_lossy().split('=').next().is_some_and(|start| start.contains(char::is_whitespace))
            };
            if let Some(prose) = parser.try_raw_args().and_then(|mut words| words.next_if(is_prose)) {
                words.push(prose.string()?);
                continue;
            }
            match parser.next()? {
                None => break,
                Some(Short('h') | Long("help")) => return Ok(None),
                Some(Value(word)) => words.push(word.string()?),
                Some(Long(flag)) => options.set(&format!("--{flag}"), &mut parser, start_dir)?,
                Some(other) => return Err(other.unexpected()),
            }
        }
        options.stdin |= words.pop_if(|word| word == "-").is_some();
        options.task = (!words.is_empty()).then(|| words.join(" "));
        Ok(Some(options))
    }

    fn set(&mut self, flag: &str, parser: &mut Parser, start_dir: &str) -> Result<(), lexopt::Error> {
        match flag {
            "--resume" => self.open(Opening::Resume(value(flag, parser, values::name)?))?,
            "--continue" => self.open(Opening::Latest)?,
            "--fork" => self.open(Opening::Fork(value(flag, parser, values::fork_point)?))?,
            "--preset" => self.preset = Some(value(flag, parser, values::name)?.to_lowercase()),
            "--plan" => self.plan = true,
            "--stdin" => self.stdin = true,
            "--image" => self.images.push(parser.value()?.string()?),
            "--json" => self.json = true,
            "--output-schema" => self.output_schema = Some(parser.value()?.string()?),
            "--max-steps" => self.max_steps = Some(value(flag, parser, values::count)?),
            "--token-budget" => self.token_budget = Some(value(flag, parser, values::count)?),
            "--timeout" => self.timeout_ms = Some(value(flag, parser, values::milliseconds)?),
            "--model" => self.model = Some(value(flag, parser, values::name)?),
            "--provider" => self.provider = Some(value(flag, parser, values::name)?),
            "--effort" => self.effort = Some(value(flag, parser, values::name)?.to_lowercase()),
            "--base-url" => self.base_url = Some(value(flag, parser, values::name)?),
            "--api-key-env" => self.api_key_env = Some(value(flag, parser, values::name)?),
            "--permission" => self.permission = Some(value(flag, parser, values::mode)?),
            "--allow-net" => self.allow_net = true,
            "--add-dir" => self.add_dirs.push(match parser.value()?.string()? {
                folder if folder.starts_with('/') || folder.is_empty() => folder,
                folder => format!("{start_dir}/{folder}"),
            }),
            _ => return Err(lexopt::Error::UnexpectedOption(flag.into())),
        }
        Ok(())
    }

    fn open(&mut self, opening: Opening) -> Result<(), &'static str> {
        self.opening.replace(opening).map_or(Ok(()), |_| Err("give only one of --resume, --continue and --fork"))
    }

    fn check(&self) -> Result<(), String> {
        let is_http = |url: &str| ["http://", "https://"].iter().any(|scheme| url.to_lowercase().starts_with(scheme));
        Err(match self {
            Self { base_url: Some(url), .. } if !is_http(url) => "--base-url must start with http:// or https://",
            Self { base_url: Some(_), model: None, .. } => "--base-url needs --model, the name that the server knows",
            Self { base_url: Some(_), provider: Some(_), .. } => {
                "--base-url and --provider both choose a server; give one"
            }
            Self { base_url: None, api_key_env: Some(_), .. } => "--api-key-env is for the server of --base-url",
            Self { output_schema: Some(file), .. } if file.is_empty() => "--output-schema needs a file",
            _ => return Ok(()),
        }
        .into())
    }
}

/// A flag in its place means that the value was left out, as by a variable that is not set.
fn value<T>(flag: &str, parser: &mut Parser, read: fn(&str) -> Result<T, String>) -> Result<T, lexopt::Error> {
    match parser.value()?.string()?.trim() {
        text if text.starts_with("--") => Err(lexopt::Error::MissingValue { option: Some(flag.into()) }),
        text => read(text).map_err(|why| format!("{flag} can't be {text:?}: {why}").into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::headless::types::ForkPoint;

    fn parse(line: &str) -> Result<Option<Options>, String> {
        Options::parse(line.split(' ').map(String::from).collect(), "/ws")
    }

    #[test]
    fn flags_and_words_mix_until_a_double_dash() {
        let options = parse("fix --model=m the --add-dir ../lib --permission Read-Only --fork 3f@2 -- -v test");
        let expected = Options {
            task: Some("fix the -v test".into()),
            model: Some("m".into()),
            permission: Some(SandboxMode::ReadOnly),
            add_dirs: vec!["/ws/../lib".into()],
            opening: Some(Opening::Fork(ForkPoint { session: "3f".into(), turn: Some(2) })),
            ..Options::default()
        };
        assert_eq!(options, Ok(Some(expected)));
        assert_eq!(parse("task -h"), Ok(None));
        let bulleted = Options::parse(vec!["- fix it".into(), "--add-dir=/my lib".into()], "/").unwrap().unwrap();
        assert_eq!((bulleted.task.as_deref(), &*bulleted.add_dirs[0]), (Some("- fix it"), "/my lib"));
    }

    #[test]
    fn only_a_last_dash_asks_for_stdin() {
        for (line, task, stdin) in
            [("-", None, true), ("review -", Some("review"), true), ("a - b", Some("a - b"), false)]
        {
            let options = parse(line).unwrap().unwrap();
            assert_eq!((options.task.as_deref(), options.stdin), (task, stdin));
        }
    }

    #[test]
    fn mistakes_name_their_remedy() {
        for (line, remedy) in [
            ("run pytest -x", "put `--` before"),
            ("--permission all t", "the modes are read-only"),
            ("--base-url localhost:8080 --model m t", "must start with http"),
            ("--base-url http://localhost t", "needs --model"),
            ("t --model", "missing argument"),
            ("--resume --json t", "missing argument for option '--resume'"),
            ("--resume= t", "it is empty"),
            ("--continue --resume a t", "only one of"),
            ("--fork a@0 t", "counted from 1"),
            ("--max-steps 0 t", "--max-steps can't be \"0\""),
            ("--timeout soon t", "such as 90s"),
        ] {
            assert!(parse(line).unwrap_err().contains(remedy), "{line}");
        }
    }
}
