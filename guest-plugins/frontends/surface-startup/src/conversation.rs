//! The flags and the task of `dsh` on a terminal.

use dsh_agent_flags::{fork_point, name, value};
use dsh_sdk::extra;
use lexopt::{Error, Parser, ValueExt};

#[derive(Debug, Default)]
pub struct Conversation {
    pub words: Vec<String>,
    images: Vec<String>,
    has_opening: bool,
    extra: Option<String>,
}

impl Conversation {
    /// Applies one flag. Gives false if it is not one of these.
    pub fn set(&mut self, flag: &str, parser: &mut Parser) -> Result<bool, Error> {
        if matches!(flag, "--resume" | "--continue" | "--fork") && std::mem::replace(&mut self.has_opening, true) {
            return Err("give only one of --resume, --continue and --fork".into());
        }
        match flag {
            "--resume" => {
                let is_id =
                    |word: &std::ffi::OsStr| word.to_str().is_some_and(|it| !it.starts_with('-') && !it.contains(' '));
                let has_id = parser.try_raw_args().is_none_or(|words| words.peek().is_some_and(is_id));
                let id = if has_id { value(flag, parser, name)? } else { String::new() };
                extra::set(&mut self.extra, "resume", id);
            }
            "--continue" | "--plan" => extra::set(&mut self.extra, &flag[2..], true),
            "--fork" => {
                let point = value(flag, parser, fork_point)?;
                extra::set(&mut self.extra, "fork", point.session);
                extra::set(&mut self.extra, "forkTurn", point.turn);
            }
            "--image" => self.images.push(parser.value()?.string()?),
            "--json" | "--stdin" | "--output-schema" | "--max-steps" | "--token-budget" | "--cost-budget"
            | "--timeout" => {
                return Err(format!("{flag} is for `dsh run`, which does one task without a terminal").into());
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The `extra` of the command line.
    pub fn extra(&self) -> Option<String> {
        let (mut fields, task) = (self.extra.clone(), self.words.join(" "));
        extra::set(&mut fields, "task", Some(task).filter(|task| !task.trim().is_empty()));
        extra::set(&mut fields, "images", self.images.clone());
        fields
    }
}
