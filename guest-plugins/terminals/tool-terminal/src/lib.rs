//! The six `terminal_*` tools, over the `terminals` seam.

mod output;

use dsh_sdk::jobs::{self, EndKind, Ending, JobSpec, launcher};
use dsh_sdk::prelude::*;
use dsh_sdk::terminals::{Opening, terminals};
use dsh_sdk::tools::{self, Call, CommandArgument, Output, Tool};
use output::{ReadOutput, SendOutput, SignalOutput, TerminalInfo, TerminalList};

const OPEN: &str = "Open a terminal, for a program that asks for input, such as a REPL or a debugger. It is in the \
    same sandbox as other commands. Output is kept as lines, so full-screen programs are hard to read. Only so many \
    can be open, so close those that you are done with.";
const SEND: &str = "Type into a terminal and wait for its output. Only stdin_read and session_exit mean that the \
    command has finished. After inferred_idle or timeout it still runs or wants input: answer it, read later, or \
    signal it. Input is refused once the sandbox has become narrower; open a new terminal then.";
const READ: &str = "Read what a terminal has shown, without typing: to follow a program that still runs, or to page \
    back with offset. The oldest lines of very long output are gone.";
const SIGNAL: &str = "Signal a terminal's foreground program, when it hangs or will not end. Try SIGINT first, which \
    is Ctrl-C. To end the shell itself, use terminal_close.";
const CLOSE: &str = "Close a terminal that you are done with, and end all that runs in it. Its output goes too, so \
    read that first.";
const LIST: &str = "List your terminals with their ids, to use one again instead of opening another. Those of other \
    agents and earlier runs are not there.";

struct ToolTerminal;
export!(ToolTerminal: tools::tool, jobs::work);

impl Plugin for ToolTerminal {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Tool::new("terminal_open", OPEN).register(&cx, open).await?;
        let typed = CommandArgument { submit: Some("submit".into()), ..CommandArgument::new("text", "bash") };
        Tool::new("terminal_send", SEND).runs_command(typed).register(&cx, send).await?;
        Tool::new("terminal_read", READ).read_only().register(&cx, read).await?;
        Tool::new("terminal_signal", SIGNAL).register(&cx, signal).await?;
        Tool::new("terminal_close", CLOSE).register(&cx, close).await?;
        Tool::new("terminal_list", LIST).read_only().register(&cx, list).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(launcher::NAME);
    }
}

#[derive(Deserialize, JsonSchema)]
struct OpenArguments {
    /// `shell` is bash.
    r#type: String,
    name: Option<String>,
    cwd: Option<String>,
}

async fn open(
    cx: &Context,
    call: &Call,
    OpenArguments { r#type: kind, name, cwd }: OpenArguments,
) -> Result<TerminalInfo> {
    let (agent, cwd) = (call.agent()?.into(), call.absolute(cwd.as_deref().unwrap_or("."))?);
    let name = name.filter(|name| !name.trim().is_empty());
    let viewport = terminals::open(cx, Opening { agent, kind, name, cwd, extra: None }).await?;
    let mut opened = TerminalInfo::from(viewport.terminal);
    opened.motd = Some(viewport.text);
    Ok(opened)
}

#[derive(Deserialize, JsonSchema)]
struct SendArguments {
    #[serde(rename = "sessionId")]
    id: String,
    text: String,
    /// Press Enter after it; true by default.
    submit: Option<bool>,
    /// Returns a job id at once. The job ends at the next prompt.
    run_in_background: Option<bool>,
}

async fn send(
    cx: &Context,
    call: &Call,
    SendArguments { id, mut text, submit, run_in_background }: SendArguments,
) -> Result<SendOutput> {
    let (agent, label) = (call.agent()?.to_string(), text.clone());
    text.extend((submit != Some(false)).then_some('\n'));
    if run_in_background != Some(true) {
        return terminals::send(cx, agent, id, text, false).await.map(SendOutput::from);
    }
    let spec = JobSpec { agent: agent.clone(), kind: "pty-send".into(), label, awaited: false, extra: None };
    let work = async move |cx: &Context| {
        let output = Some(SendOutput::from(terminals::send(cx, agent, id, text, true).await?).render());
        Ok(Ending { output, ..Ending::new(EndKind::Completed) })
    };
    Ok(SendOutput::Background { job_id: jobs::start(cx, spec, work).await? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ReadArguments {
    session_id: String,
    /// How many of the newest lines to skip.
    offset: Option<u32>,
    /// 500 by default.
    count: Option<u32>,
}

async fn read(
    cx: &Context,
    call: &Call,
    ReadArguments { session_id, offset, count }: ReadArguments,
) -> Result<ReadOutput> {
    terminals::read(cx, call.agent()?.into(), session_id, offset.unwrap_or(0), count.unwrap_or(500))
        .await
        .map(ReadOutput::from)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct SignalArguments {
    session_id: String,
    #[schemars(extend("enum" = ["SIGINT", "SIGTERM", "SIGKILL", "SIGTSTP", "SIGHUP"]))]
    signal: String,
}

async fn signal(
    cx: &Context,
    call: &Call,
    SignalArguments { session_id, signal }: SignalArguments,
) -> Result<SignalOutput> {
    Ok(SignalOutput {
        delivered: true,
        target_pgid: terminals::signal(cx, call.agent()?.into(), session_id, signal).await?,
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CloseArguments {
    session_id: String,
}

async fn close(cx: &Context, call: &Call, CloseArguments { session_id }: CloseArguments) -> Result<String> {
    terminals::close(cx, call.agent()?.into(), session_id.clone()).await.map(|()| format!("Closed {session_id}."))
}

#[derive(Deserialize, JsonSchema)]
struct ListArguments {}

async fn list(cx: &Context, call: &Call, _: ListArguments) -> Result<TerminalList> {
    Ok(TerminalList(terminals::all(cx, call.agent()?.into()).await?.into_iter().map(TerminalInfo::from).collect()))
}
