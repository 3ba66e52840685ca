use dsh_agent_flags::{AgentFlags, fork_point, name, next_prose, set_limit, value};
use dsh_sdk::headless::types::{Limits, Opening};
use lexopt::Parser;
use lexopt::prelude::*;

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    pub task: Option<String>,
    /// Whether to read stdin. Its text is the task, or an attachment if there is a task already.
    pub stdin: bool,
    pub images: Vec<String>,
    pub opening: Option<Opening>,
    pub plan: bool,
    pub json: bool,
    pub output_schema: Option<String>,
    pub limits: Limits,
    pub extra: Option<String>,
    pub agent: AgentFlags,
}

impl Options {
    /// Gives `None` if the user asked for help. Relative paths start at `start_dir`.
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
            if let Some(prose) = next_prose(&mut parser)? {
                words.push(prose);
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
            "--resume" => self.set_opening(Opening::Resume(value(flag, parser, name)?))?,
            "--continue" => self.set_opening(Opening::Latest)?,
            "--fork" => self.set_opening(Opening::Fork(value(flag, parser, fork_point)?))?,
            "--plan" => self.plan = true,
            "--stdin" => self.stdin = true,
            "--image" => self.images.push(parser.value()?.string()?),
            "--json" => self.json = true,
            "--output-schema" => self.output_schema = Some(parser.value()?.string()?),
            _ if set_limit(&mut self.limits, &mut self.extra, flag, parser)? => {}
            _ => self.agent.set(flag, parser, start_dir)?,
        }
        Ok(())
    }

    fn set_opening(&mut self, opening: Opening) -> Result<(), &'static str> {
        self.opening.replace(opening).map_or(Ok(()), |_| Err("give only one of --resume, --continue and --fork"))
    }

    fn check(&self) -> Result<(), String> {
        if self.output_schema.as_deref() == Some("") {
            return Err("--output-schema needs a file".into());
        }
        Ok(self.agent.check()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::SandboxMode;
    use dsh_sdk::headless::types::ForkPoint;

    fn parse(line: &str) -> Result<Option<Options>, String> {
        Options::parse(line.split(' ').map(String::from).collect(), "/ws")
    }

    #[test]
    fn flags_and_words_mix_until_a_double_dash() {
        let options = parse("fix --model=m the --add-dir ../lib --permission Read-Only --fork 3f@2 -- -v test");
        let expected = Options {
            task: Some("fix the -v test".into()),
            agent: AgentFlags {
                model: Some("m".into()),
                permission: Some(SandboxMode::ReadOnly),
                add_dirs: vec!["/ws/../lib".into()],
                ..AgentFlags::default()
            },
            opening: Some(Opening::Fork(ForkPoint { session: "3f".into(), turn: Some(2) })),
            ..Options::default()
        };
        assert_eq!(options, Ok(Some(expected)));
        assert_eq!(parse("task -h"), Ok(None));
        let bulleted = Options::parse(vec!["- fix it".into(), "--add-dir=/my lib".into()], "/").unwrap().unwrap();
        assert_eq!((bulleted.task.as_deref(), &*bulleted.agent.add_dirs[0]), (Some("- fix it"), "/my lib"));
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
