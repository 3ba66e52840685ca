//! `/shell`: runs a command line that the user typed, and lets the model see what came of it.

use dsh_sdk::agent::agents;
use dsh_sdk::commands::{self, Command, Invocation};
use dsh_sdk::host::process_types::ExitStatus;
use dsh_sdk::llm::{Block, Message, PluginSource, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::session::{InboxQueue, log};
use dsh_sdk::shell::{ShellRequest, ShellResult, render, shell};
use dsh_sdk::{Confinement, SandboxMode, extra, text};

struct CommandShell;
export!(CommandShell: commands::command);

impl Plugin for CommandShell {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let command = Command::new("shell", "Run a command line yourself, outside the sandbox.");
        command.input("<command line>").register(&cx, run).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(shell::NAME).optional(policy::NAME);
    }
}

async fn run(cx: &Context, Invocation { id, agent, input, .. }: Invocation) -> Result<String> {
    if input.is_empty() {
        return Err(Error::new("INVALID_ARGS", "give a command line, as in `!git status`"));
    }
    let cwd = log::header_of(cx, agent.clone()).await?.cwd.unwrap_or("/".into());
    let mut request = ShellRequest {
        dialect: "bash".into(),
        command: input.clone(),
        cwd,
        // The shell's own maximum applies.
        timeout_ms: Some(u64::MAX),
        env: Vec::new(),
        stdin: None,
        agent: Some(agent.clone()),
        extra: None,
    };
    extra::set(&mut request.extra, "callId", id);
    let result = shell::run(&as_user(cx, &agent).await?, request).await;
    let output = describe(
        &result.map_err(|error| if error.is("ABORTED") { Error::new("ABORTED", "Interrupted") } else { error })?,
    );

    // Output is data, so its message does not have the user as its source.
    let source = PluginSource { plugin: "command-shell".into(), form: Some("relay".into()), extra: None };
    let note = format!(
        "The user ran this themselves:\n{}\nIts output:\n{}",
        text::fenced("sh", &input),
        text::fenced("", &output)
    );
    let message = Message::new(Role::User, Source::Plugin(source), vec![Block::Text(note)]);
    agents::send(cx, agent, message, InboxQueue::NextStep, false).await.map(|()| output)
}

/// The sandbox is for what the model wrote. Secrets are still masked, since the model gets the output.
async fn as_user(cx: &Context, agent: &str) -> Result<Context> {
    let confinement = policy::confine(cx, Some(agent.into())).await?.confinement();
    let confinement = confinement.ok_or_else(|| Error::new("UNAVAILABLE", "the sandbox policy gave no confinement"))?;
    cx.confine(&Confinement { mode: SandboxMode::DangerFullAccess, network: true, ..confinement })
}

fn describe(result: &ShellResult) -> String {
    let mut output = render(&result.stdout, &result.stderr);
    match &result.status {
        _ if result.timed_out => text::add_line(&mut output, &format!("[ended after {} s]", result.timeout_ms / 1000)),
        ExitStatus::Code(0) => {}
        ExitStatus::Code(code) => text::add_line(&mut output, &format!("[exit code: {code}]")),
        ExitStatus::Signal(name) => text::add_line(&mut output, &format!("[killed by {name}]")),
    }
    output.trim_end().into()
}
