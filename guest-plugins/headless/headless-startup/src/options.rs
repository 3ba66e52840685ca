use dsh_sdk::SandboxMode;
use lexopt::prelude::*;
use std::ffi::OsStr;

pub const HELP: &str = "\
Runs one task in this folder and prints the answer.

Usage: dsh run --profile headless [OPTIONS] [TASK]...

The task is read from stdin if it is `-` or absent.

Options:
      --model <NAME>        The model to use
      --provider <NAME>     A configured provider to use it through
      --base-url <URL>      Use an OpenAI-compatible server instead; needs --model
      --api-key-env <NAME>  The variable or stored credential with that server's key
      --permission <MODE>   read-only, workspace-write (the default) or danger-full-access
      --add-dir <DIR>       Another folder that the agent may change; repeatable
      --allow-net           Let commands reach the network
      --patch <FILE>        Change the profile's rows; repeatable
      --watch               Apply changes to patches and plugins while running
  -h, --help                Print this

Exit codes: 0 completed, 1 failed, 2 usage, 130 interrupted, 143 terminated.
";

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    pub task: Option<String>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub permission: Option<SandboxMode>,
    pub allow_net: bool,
    pub add_dirs: Vec<String>,
}

impl Options {
    /// Nothing if the user asked for help.
    pub fn parse(arguments: Vec<String>, cwd: &str) -> Result<Option<Self>, String> {
        let options = Self::read(lexopt::Parser::from_args(arguments), cwd).map_err(|error| match error {
            lexopt::Error::UnexpectedOption(_) => {
                format!("{error}; if it is part of the task, put `--` before the task")
            }
            _ => error.to_string(),
        })?;
        options.map(|options| options.check().map(|()| options)).transpose()
    }

    fn read(mut parser: lexopt::Parser, cwd: &str) -> Result<Option<Self>, lexopt::Error> {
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
            let Some(argument) = parser.next()? else { break };
            match argument {
                Long("model") => options.model = Some(parser.value()?.string()?),
                Long("provider") => options.provider = Some(parser.value()?.string()?),
                Long("base-url") => options.base_url = Some(parser.value()?.string()?),
                Long("api-key-env") => options.api_key_env = Some(parser.value()?.string()?),
                Long("permission") => options.permission = Some(parser.value()?.parse_with(mode)?),
                Long("allow-net") => options.allow_net = true,
                Long("add-dir") => options.add_dirs.push(match parser.value()?.string()? {
                    folder if folder.starts_with('/') => folder,
                    folder => format!("{cwd}/{folder}"),
                }),
                Short('h') | Long("help") => return Ok(None),
                Value(word) => words.push(word.string()?),
                _ => return Err(argument.unexpected()),
            }
        }
        options.task = (!words.is_empty()).then(|| words.join(" "));
        Ok(Some(options))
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
            Self { model: Some(model), .. } if model.trim().is_empty() => "--model needs a name",
            _ => return Ok(()),
        }
        .into())
    }
}

fn mode(name: &str) -> Result<SandboxMode, String> {
    SandboxMode::from_name(&name.to_lowercase())
        .ok_or_else(|| format!("the modes are {}", SandboxMode::ALL.map(SandboxMode::name).join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Option<Options>, String> {
        Options::parse(line.split(' ').map(String::from).collect(), "/ws")
    }

    #[test]
    fn flags_and_words_mix_until_a_double_dash() {
        let options = parse("fix --model=m the --add-dir ../lib --permission Read-Only -- -v test").unwrap().unwrap();
        let expected = Options {
            task: Some("fix the -v test".into()),
            model: Some("m".into()),
            permission: Some(SandboxMode::ReadOnly),
            add_dirs: vec!["/ws/../lib".into()],
            ..Options::default()
        };
        assert_eq!(options, expected);
        assert_eq!(parse("task -h"), Ok(None));
        let bulleted = Options::parse(vec!["- fix it".into(), "--add-dir=/my lib".into()], "/").unwrap().unwrap();
        assert_eq!((bulleted.task.as_deref(), &*bulleted.add_dirs[0]), (Some("- fix it"), "/my lib"));
    }

    #[test]
    fn mistakes_name_their_remedy() {
        for (line, remedy) in [
            ("run pytest -x", "put `--` before"),
            ("--permission all t", "the modes are read-only"),
            ("--base-url localhost:8080 --model m t", "must start with http"),
            ("--base-url http://localhost t", "needs --model"),
            ("t --model", "missing argument"),
        ] {
            assert!(parse(line).unwrap_err().contains(remedy), "{line}");
        }
    }
}
