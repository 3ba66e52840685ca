//! The `commands` seam: finds the command that a line names, runs it in its agent's scope, and logs its start and its
//! end.

use dsh_sdk::agent::{Activity, agents};
use dsh_sdk::commands::{self as api, Definition, Invocation, Reply, commands, registry};
use dsh_sdk::extra;
use dsh_sdk::llm::{Block, Message, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData, InboxQueue};
use dsh_sdk::{Canceller, Entry, Registry, debug, task, text, uuid};

const MAX_HELP_BYTES: usize = 512;
const MAX_LOGGED_REPLY_BYTES: usize = 64 << 10;

struct Commands {
    cx: Context,
    registry: Registry<Definition>,
}
impl State for Commands {}
export!(Commands: api::commands, api::registry);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CommandRun<'a> {
    command_id: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<&'a str>,
    source: CommandSource,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum CommandSource {
    User,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CommandDone<'a> {
    command_id: &'a str,
    kind: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_event_seq: Option<u64>,
}

impl Plugin for Commands {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Self { cx, registry: Registry::default() }.install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.open(registry::NAME).name(commands::NAME, "commands").remote(commands::NAME);
    }
}

impl Commands {
    fn visible(&self, scopes: &[u64]) -> Vec<Definition> {
        self.registry.visible(scopes).iter().map(|entry| entry.value.clone()).collect()
    }

    async fn announce(&self, name: String) {
        if let Err(error) = api::change::dispatch(&self.cx, None, || name).await {
            debug!("could not announce a change of commands: {error}");
        }
    }
}

impl registry::Guest for Commands {
    async fn register(cx: &Context, definition: Definition, command: Callback) -> Result<()> {
        let (this, name) = (Self::get(), definition.name.clone());
        check(&definition).map_err(|why| Error::new("INVALID_COMMAND", format!("the command {name:?} {why}")))?;
        let taken = |holder: &Entry<Definition>| {
            let owner = holder.handle.owner();
            Error::new("DUPLICATE_COMMAND", format!("the row {owner} has the command /{name}; pick another name"))
        };
        if let Some(holder) = this.registry.get(&cx.scopes(), &name).filter(|_| !command.is_required()) {
            return Err(taken(&holder));
        }
        this.registry.insert(&name, command, definition, this.announce(name.clone())).map_err(|by| taken(&by))?;
        this.announce(name).await;
        Ok(())
    }
}

fn check(Definition { name, description, input_hint, .. }: &Definition) -> Result<(), String> {
    if !api::is_name(name) {
        return Err("needs a name of a letter from a-z, then up to 63 of a-z, 0-9, _ and -".into());
    }
    let is_line = |text: &String| !text.trim().is_empty() && text.len() <= MAX_HELP_BYTES && !text.contains('\n');
    if !is_line(description) || !input_hint.iter().all(is_line) {
        return Err(format!("needs a description, and any hint, of one line of up to {MAX_HELP_BYTES} bytes"));
    }
    Ok(())
}

impl commands::Guest for Commands {
    async fn common(_: &Context) -> Result<Vec<Definition>> {
        Ok(Self::get().visible(&[]))
    }

    async fn all(cx: &Context, agent: String) -> Result<Vec<Definition>> {
        Ok(Self::get().visible(&agents::context_of(cx, agent).await?.scopes()))
    }

    async fn execute(cx: &Context, agent: String, line: String) -> Result<Option<Reply>> {
        Self::execute_with(cx, agent, line, Vec::new()).await
    }

    async fn execute_with(cx: &Context, agent: String, line: String, attachments: Vec<Block>) -> Result<Option<Reply>> {
        let Some((name, input)) = api::parse(&line) else { return Ok(None) };
        let scope = agents::context_of(cx, agent.clone()).await?;
        let Some(command) = Self::get().registry.get(&scope.scopes(), &name) else { return Ok(None) };
        cx.check()?;

        let command_id = &format!("cmd-{}", uuid());
        let args = Some(input).filter(|_| !command.value.hides_input);
        let started = CommandRun { command_id, name: &name, args, source: CommandSource::User };
        session::append(cx, &agent, EventData::other("command/run", &started)?).await?;

        let invocation = Invocation { id: command_id.clone(), agent: agent.clone(), input: input.into(), extra: None };
        let reply = run(cx, &scope, &command, invocation).await;

        let (kind, text, source_event_seq) = match &reply {
            Ok(reply) => ("success", &reply.text, reply.source_seq),
            Err(error) => ("error", &error.message, None),
        };
        let done = CommandDone { command_id, kind, text: text::head(text, MAX_LOGGED_REPLY_BYTES), source_event_seq };
        session::append(cx, &agent, EventData::other("command/done", &done)?).await?;
        let reply = reply?;
        let message = match extra::get_as::<String>(&reply.extra, "prompt") {
            Some(prompt) => Some(Message::notice(&command.handle.owner(), &format!("/{name}"), prompt)),
            None => (extra::get(&reply.extra, "sendsInput") == true && !input.is_empty()).then(|| Message::user(input)),
        };
        deliver(cx, agent, message, attachments).await.map(|()| Some(reply))
    }
}

/// Sends the command's message with the attachments. Without a message, they wait for the agent's next step.
async fn deliver(cx: &Context, agent: String, message: Option<Message>, attachments: Vec<Block>) -> Result<()> {
    match message {
        Some(mut message) => {
            message.content.extend(attachments);
            let steers =
                message.source == Source::User && agents::status(cx, agent.clone()).await? == Activity::Running;
            agents::send(cx, agent, message, if steers { InboxQueue::NextStep } else { InboxQueue::NextTurn }, true)
                .await
        }
        None if attachments.is_empty() => Ok(()),
        None => {
            agents::send(cx, agent, Message::new(Role::User, Source::User, attachments), InboxQueue::NextStep, false)
                .await
        }
    }
}

/// Runs the body in the agent's `scope`, cancelled when `caller` is.
async fn run(caller: &Context, scope: &Context, command: &Entry<Definition>, invocation: Invocation) -> Result<Reply> {
    if command.value.input_hint.is_none() && !invocation.input.is_empty() {
        return Err(Error::new("INVALID_ARGS", format!("/{} takes nothing after its name", command.name)));
    }
    let canceller = Canceller::new(scope);
    let relay_cancellation = async {
        caller.cancelled().await;
        canceller.cancel();
        std::future::pending().await
    };
    task::race(api::command::run(&command.handle, &canceller.context(), invocation), relay_cancellation).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_needs_a_plain_name_and_one_line_of_help() {
        let checked = |name: &str, description: &str| {
            let (name, description) = (name.into(), description.into());
            check(&Definition { name, description, input_hint: None, hides_input: false, extra: None })
        };
        assert_eq!(checked("plan-2", "Plans."), Ok(()));
        assert!(checked("/plan", "Plans.").unwrap_err().contains("name"));
        assert!(checked("plan", " ").unwrap_err().contains("description"));
        assert!(checked("plan", "a\nb").unwrap_err().contains("one line"));
    }
}
