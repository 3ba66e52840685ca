use crate::batch;
use crate::conversation::Conversation;
use dsh_agent_flags::{AgentFlags, name, next_prose, value};
use dsh_sdk::prelude::{Deserialize, JsonSchema};
use dsh_sdk::surface::Batch;
use lexopt::prelude::*;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

const DEFAULT_PORT: u16 = 3080;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    Tui,
    Web,
    Acp,
    Sdk,
    Batch,
}

impl Profile {
    pub fn command(self) -> &'static str {
        match self {
            Self::Tui => "dsh --profile tui",
            Self::Web => "dsh web",
            Self::Acp => "dsh --profile acp",
            Self::Sdk => "dsh --profile sdk",
            Self::Batch => "dsh batch",
        }
    }

    pub fn help(self) -> String {
        let own = match self {
            Self::Tui => include_str!("help/tui.txt"),
            Self::Web => include_str!("help/web.txt"),
            Self::Acp => include_str!("help/acp.txt"),
            Self::Sdk => include_str!("help/sdk.txt"),
            Self::Batch => include_str!("help/batch.txt"),
        };
        format!("{own}\n{}", include_str!("help/agent.txt"))
    }
}

#[derive(Debug)]
pub struct Options {
    pub agent: AgentFlags,
    pub address: SocketAddr,
    pub trusted_hosts: Vec<String>,
    pub opens_browser: bool,
    pub batch: Option<Batch>,
    pub conversation: Option<Conversation>,
}

impl Options {
    /// Gives `None` if the user asked for help.
    pub fn parse(profile: Profile, arguments: Vec<String>, start_dir: &str) -> Result<Option<Self>, String> {
        Self::read(profile, lexopt::Parser::from_args(arguments), start_dir).map_err(|error| error.to_string())
    }

    fn read(profile: Profile, mut parser: lexopt::Parser, start_dir: &str) -> Result<Option<Self>, lexopt::Error> {
        let address = (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into();
        let mut options = Self {
            agent: AgentFlags::default(),
            address,
            trusted_hosts: Vec::new(),
            opens_browser: true,
            batch: (profile == Profile::Batch).then(batch::defaults),
            conversation: (profile == Profile::Tui).then(Conversation::default),
        };
        loop {
            while let Some(conversation) = &mut options.conversation
                && let Some(prose) = next_prose(&mut parser)?
            {
                conversation.words.push(prose);
            }
            let Some(argument) = parser.next()? else { break };
            let flag = match argument {
                Short('h') | Long("help") => return Ok(None),
                Long(flag) => format!("--{flag}"),
                Value(file) if let Some(batch) = options.batch.as_mut().filter(|batch| batch.tasks.is_empty()) => {
                    batch.tasks = dsh_sdk::files::absolute(start_dir, &file.string()?);
                    continue;
                }
                Value(word) if let Some(conversation) = &mut options.conversation => {
                    conversation.words.push(word.string()?);
                    continue;
                }
                other => return Err(other.unexpected()),
            };
            match (profile, flag.as_str()) {
                (Profile::Web, "--host") => options.address.set_ip(value(&flag, &mut parser, host)?),
                (Profile::Web, "--port") => options.address.set_port(value(&flag, &mut parser, port)?),
                (Profile::Web, "--trusted-host") => options.trusted_hosts.push(value(&flag, &mut parser, name)?),
                (Profile::Web, "--no-open") => options.opens_browser = false,
                _ if let Some(batch) = &mut options.batch
                    && batch::set(batch, &flag, &mut parser, start_dir)? => {}
                _ if let Some(conversation) = &mut options.conversation
                    && conversation.set(&flag, &mut parser)? => {}
                _ => options.agent.set(&flag, &mut parser, start_dir)?,
            }
        }
        options.agent.check()?;
        options.batch.as_ref().map(batch::check).transpose()?;
        Ok(Some(options))
    }
}

fn host(text: &str) -> Result<IpAddr, String> {
    let spelled = if text.eq_ignore_ascii_case("localhost") { "127.0.0.1" } else { text.trim_matches(['[', ']']) };
    match spelled.parse::<IpAddr>() {
        Ok(address) if address.to_canonical().is_unspecified() => {
            Err("that would offer the agent to every network, without TLS; name one address, or use an SSH tunnel"
                .into())
        }
        parsed => parsed.map_err(|_| "give an IP address of this machine".into()),
    }
}

fn port(text: &str) -> Result<u16, String> {
    text.parse().map_err(|_| "give a number up to 65535".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(profile: Profile, line: &str) -> Result<Option<Options>, String> {
        Options::parse(profile, line.split_whitespace().map(String::from).collect(), "/")
    }

    #[test]
    fn a_conversation_has_a_task_and_may_leave_out_the_id_to_resume() {
        let extra =
            |line| parse(Profile::Tui, line).map(|options| options.unwrap().conversation.unwrap().extra().unwrap());
        assert_eq!(
            extra("fix --resume --plan it").unwrap(),
            r#"{"resume":"","plan":true,"task":"fix it","images":[]}"#
        );
        assert_eq!(extra("--resume=3f").unwrap(), extra("--resume 3f").unwrap());
        assert!(extra("--continue --resume").unwrap_err().contains("only one of"));
        assert!(extra("--json task").unwrap_err().contains("dsh run"));
    }

    #[test]
    fn the_address_is_one_of_this_machine() {
        for (line, address) in
            [("", "127.0.0.1:3080"), ("--host LocalHost --port 0", "127.0.0.1:0"), ("--host [::1]", "[::1]:3080")]
        {
            assert_eq!(parse(Profile::Web, line).unwrap().unwrap().address.to_string(), address);
        }
        for host in ["0.0.0.0", "::", "::ffff:0.0.0.0"] {
            assert!(parse(Profile::Web, &format!("--host {host}")).unwrap_err().contains("every network"));
        }
        assert!(parse(Profile::Acp, "--port 1").unwrap_err().contains("--port"));
    }
}
