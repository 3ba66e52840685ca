//! The flags that every profile with an agent takes.

mod amounts;

use dsh_sdk::headless::types::{ForkPoint, Limits};
use dsh_sdk::host::hosts;
use dsh_sdk::{SandboxMode, files};
use lexopt::prelude::*;
use lexopt::{Error, Parser};
use std::ffi::OsStr;

#[derive(Debug, Default, PartialEq)]
pub struct AgentFlags {
    pub preset: Option<String>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub permission: Option<SandboxMode>,
    pub allow_net: bool,
    pub allow_hosts: Vec<String>,
    pub publish: Vec<u16>,
    pub add_dirs: Vec<String>,
}

impl AgentFlags {
    /// Applies one flag. Relative paths start at `start_dir`.
    pub fn set(&mut self, flag: &str, parser: &mut Parser, start_dir: &str) -> Result<(), Error> {
        match flag {
            "--preset" => self.preset = Some(value(flag, parser, name)?.to_lowercase()),
            "--model" => self.model = Some(value(flag, parser, name)?),
            "--provider" => self.provider = Some(value(flag, parser, name)?),
            "--effort" => self.effort = Some(value(flag, parser, name)?.to_lowercase()),
            "--base-url" => self.base_url = Some(value(flag, parser, name)?),
            "--api-key-env" => self.api_key_env = Some(value(flag, parser, name)?),
            "--permission" => self.permission = Some(value(flag, parser, mode)?),
            "--allow-net" => self.allow_net = true,
            "--allow-host" => self.allow_hosts.push(value(flag, parser, host)?),
            "--publish" => self.publish.push(value(flag, parser, port)?),
            "--add-dir" => self.add_dirs.push(match parser.value()?.string()? {
                folder if folder.is_empty() => folder,
                folder => files::absolute(start_dir, &folder),
            }),
            _ => return Err(Error::UnexpectedOption(flag.into())),
        }
        Ok(())
    }

    pub fn check(&self) -> Result<(), &'static str> {
        let is_http = |url: &str| ["http://", "https://"].iter().any(|scheme| url.to_lowercase().starts_with(scheme));
        Err(match self {
            Self { base_url: Some(url), .. } if !is_http(url) => "--base-url must start with http:// or https://",
            Self { base_url: Some(_), model: None, .. } => "--base-url needs --model, the name that the server knows",
            Self { base_url: Some(_), provider: Some(_), .. } => {
                "--base-url and --provider both choose a server; give one"
            }
            Self { base_url: None, api_key_env: Some(_), .. } => "--api-key-env is for the server of --base-url",
            _ => return Ok(()),
        })
    }
}

/// Applies one flag. Gives false if the flag sets no limit. `extra` is that of the record which holds the limits.
pub fn set_limit(
    limits: &mut Limits,
    extra: &mut Option<String>,
    flag: &str,
    parser: &mut Parser,
) -> Result<bool, Error> {
    match flag {
        "--max-steps" => limits.steps = Some(value(flag, parser, amounts::count)?),
        "--token-budget" => limits.tokens = Some(value(flag, parser, amounts::count)?),
        "--cost-budget" => dsh_sdk::extra::set(extra, "costBudgetUsd", value(flag, parser, amounts::dollars)?),
        "--timeout" => limits.milliseconds = Some(value(flag, parser, amounts::milliseconds)?),
        _ => return Ok(false),
    }
    Ok(true)
}

/// Parses the value of `flag` with `read`, whose error should say what a valid value looks like. Another flag in the
/// value's place means that the value is missing, as happens with a shell variable that is not set.
pub fn value<T>(flag: &str, parser: &mut Parser, read: fn(&str) -> Result<T, String>) -> Result<T, Error> {
    match parser.value()?.string()?.trim() {
        text if text.starts_with("--") => Err(Error::MissingValue { option: Some(flag.into()) }),
        text => read(text).map_err(|why| format!("{flag} can't be {text:?}: {why}").into()),
    }
}

/// Refuses an empty name, which most likely comes from a shell variable that is not set.
pub fn name(text: &str) -> Result<String, String> {
    if text.is_empty() { Err("it is empty".into()) } else { Ok(text.into()) }
}

/// Reads `ID` or `ID@TURN`.
pub fn fork_point(text: &str) -> Result<ForkPoint, String> {
    let Some((session, turn)) = text.rsplit_once('@') else {
        return Ok(ForkPoint { session: name(text)?, turn: None });
    };
    let turn = turn.parse().ok().filter(|turn| *turn > 0 && !session.is_empty());
    let turn = turn.ok_or("give an id, or an id, `@` and the number of a turn, counted from 1")?;
    Ok(ForkPoint { session: session.into(), turn: Some(turn) })
}

/// Takes the next argument if it is prose. A task such as "- fix this" must not be read as a cluster of short flags.
pub fn next_prose(parser: &mut Parser) -> Result<Option<String>, Error> {
    let is_prose = |word: &OsStr| {
        word.to_string_lossy().split('=').next().is_some_and(|start| start.contains(char::is_whitespace))
    };
    parser.try_raw_args().and_then(|mut words| words.next_if(is_prose)).map(ValueExt::string).transpose()
}

fn host(text: &str) -> Result<String, String> {
    hosts::normalize(text).map_err(|error| error.message)
}

fn port(text: &str) -> Result<u16, String> {
    text.parse().ok().filter(|port| *port > 0).ok_or("give a port from 1 to 65535".into())
}

fn mode(text: &str) -> Result<SandboxMode, String> {
    SandboxMode::from_name(&text.to_lowercase())
        .ok_or_else(|| format!("the modes are {}", SandboxMode::ALL.map(SandboxMode::name).join(", ")))
}
