//! Parses the command line.

use crate::login;
use crate::server::Server;
use lexopt::prelude::*;

pub const HELP: &str = include_str!("help.txt");

pub enum Request {
    Help,
    List,
    Add { name: String, server: Box<Server>, network: bool },
    Import { file: String, network: bool },
    Login(String, login::Options),
    Logout(String),
    Remove(String),
}

impl Request {
    pub fn parse(arguments: Vec<String>) -> Result<Self, lexopt::Error> {
        let (mut parser, mut server) = (lexopt::Parser::from_args(arguments), Box::<Server>::default());
        let (mut words, mut secrets, mut network) = (Vec::new(), Vec::new(), false);
        let mut login = login::Options::default();
        while let Some(argument) = parser.next()? {
            match argument {
                Short('h') | Long("help") => return Ok(Self::Help),
                Long("allow-net") => network = true,
                Long("url") => server.url = Some(parser.value()?.string()?),
                Long("secret") => secrets.push(parser.value()?.string()?),
                Long("env") => server.env.extend([pair(&parser.value()?.string()?, '=')?]),
                Long("header") => server.headers.extend([pair(&parser.value()?.string()?, ':')?]),
                Long("scope") => login.scopes.extend(parser.value()?.string()?.split_whitespace().map(String::from)),
                Long("client-id") => login.client_id = Some(parser.value()?.string()?),
                Long("port") => login.port = parser.value()?.parse()?,
                Value(word) => words.push(word.string()?),
                _ => return Err(argument.unexpected()),
            }
        }
        for name in secrets {
            match server.url {
                Some(_) => server.headers.insert("authorization".into(), format!("Bearer ${{{name}}}")),
                None => server.env.insert(name.clone(), format!("${{{name}}}")),
            };
        }
        let has_login_options = !login.scopes.is_empty() || login.client_id.is_some() || login.port != 0;
        Ok(match &Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["login", name] => Self::Login(name.to_string(), login),
            _ if has_login_options => return Err("--scope, --client-id and --port go with login NAME".into()),
            ["logout", name] => Self::Logout(name.to_string()),
            [] | ["list" | "ls"] => Self::List,
            ["remove" | "rm", name] => Self::Remove(name.to_string()),
            ["import", file] => Self::Import { file: file.to_string(), network },
            ["add", name, ..] => {
                (server.command, server.args) = (words.get(2).cloned(), words.iter().skip(3).cloned().collect());
                Self::Add { name: name.to_string(), server, network }
            }
            _ => return Err("give one of add NAME, import FILE, list, login NAME, logout NAME and remove NAME".into()),
        })
    }
}

/// Splits a name from its value. The error does not repeat the text, which may hold a secret.
fn pair(text: &str, separator: char) -> Result<(String, String), String> {
    let (name, value) = text.split_once(separator).ok_or(format!("write a name, `{separator}` and its value"))?;
    Ok((name.trim().into(), value.trim().into()))
}
