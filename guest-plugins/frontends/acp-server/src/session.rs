//! A session that the editor has open.

use crate::updates::Translator;
use crate::{Acp, mcp, modes, options};
use dsh_jsonrpc::message::invalid_params;
use dsh_sdk::Canceller;
use dsh_sdk::agent::{AgentInfo, agents};
use dsh_sdk::commands::commands;
use dsh_sdk::llm::CallConfig;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, CancelCause, Event, log};
use dsh_sdk::task::{self, Signal};
use dsh_sdk::tools::{ToolKind, catalog};
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenParams {
    session_id: Option<String>,
    cwd: String,
    #[serde(default)]
    mcp_servers: Vec<mcp::Server>,
    #[serde(default)]
    additional_directories: Vec<String>,
}

pub struct Session {
    pub id: String,
    /// The agent as it was opened.
    pub agent: AgentInfo,
    /// A context in the agent's scope.
    pub cx: Context,
    /// Cancels the running prompt. It is `None` between prompts.
    pub prompt: RefCell<Option<Canceller>>,
    translator: RefCell<Translator>,
    /// The editor has been told of the events before this seq.
    sent_seq: Cell<u64>,
    sent: Signal,
}

impl OpenParams {
    async fn folder(&self) -> Result<String> {
        if !self.additional_directories.is_empty() {
            return Err(invalid_params("`additionalDirectories` is not supported; start dsh with --add-dir"));
        }
        dsh_agent_control::real_folder(&Acp::get().manager.cx, &self.cwd).await.map_err(invalid_params)
    }
}

pub async fn create(params: OpenParams) -> Result<Value> {
    let agent = Acp::get().manager.create(dsh_sdk::session::new_id(), &params.folder().await?, None).await?;
    let session = Session::open(agent, params.mcp_servers).await?;
    let mut response = session.announce().await?;
    response["sessionId"] = json!(session.id);
    Ok(response)
}

pub async fn load(params: OpenParams, replays: bool) -> Result<Value> {
    let (acp, folder) = (Acp::get(), params.folder().await?);
    let id = params.session_id.ok_or_else(|| invalid_params("`sessionId` is missing"))?;
    let agent = acp.manager.resume(&id, None).await?;
    let session = match (acp.session(&id), agent.header.cwd.clone()) {
        (Ok(open), _) => open,
        (_, Some(cwd)) if cwd != folder => {
            acp.manager.close(&id).await?;
            return Err(invalid_params(format!("the session works in {cwd}; open that folder to go on with it")));
        }
        _ => Session::open(agent, params.mcp_servers).await?,
    };
    if replays {
        let (log, mut translator) = (session::read_all_lines(&session.cx, &id, 0).await?, session.translator(true));
        translator.tool_kinds = session.tool_kinds().await;
        dsh_transcript::events(&log.lines).flat_map(|event| translator.of(&event)).for_each(|it| session.update(it));
    }
    session.announce().await
}

impl Session {
    async fn open(agent: AgentInfo, servers: Vec<mcp::Server>) -> Result<Rc<Self>> {
        let (acp, id) = (Acp::get(), agent.header.id.clone());
        let cx = agents::context_of(&acp.manager.cx, id.clone()).await?;
        let (prompt, translator, sent_seq, sent) = Default::default();
        let session = Rc::new(Self { id, agent, cx, prompt, translator, sent_seq, sent });
        session.translator.replace(session.translator(false));
        if let Some(context) = log::latest(&session.cx, session.id.clone(), "request/context".into()).await? {
            session.translator.borrow_mut().of(&context);
        }
        for server in servers {
            server.start(&session).await;
        }
        acp.sessions.borrow_mut().insert(session.id.clone(), session.clone());
        Ok(session)
    }

    pub fn model(&self) -> CallConfig {
        Acp::get().manager.get(&self.id).map_or_else(|| self.agent.config.clone(), |agent| agent.config)
    }

    fn translator(&self, is_replay: bool) -> Translator {
        Translator::new(self.agent.header.cwd.clone().unwrap_or_default(), is_replay)
    }

    /// Without a tool registry there are no tools, and so no kinds.
    async fn tool_kinds(&self) -> BTreeMap<String, ToolKind> {
        let tools = catalog::definitions(&self.cx).await.unwrap_or_default().into_iter();
        tools.filter_map(|tool| Some((tool.name, tool.traits.kind()?))).collect()
    }

    /// Reads the tools' kinds before a prompt, since tools come and go. Doing so while events are being translated
    /// would put the updates out of order.
    pub async fn refresh_tool_kinds(&self) {
        let kinds = self.tool_kinds().await;
        self.translator.borrow_mut().tool_kinds = kinds;
    }

    /// Returns the session's modes and options, and sends its commands just after the response, since the editor learns
    /// of the session only from that response.
    async fn announce(self: &Rc<Self>) -> Result<Value> {
        let commands = commands::all(&self.cx, self.id.clone()).await.unwrap_or_default().into_iter().map(|command| {
            let input = command.input_hint.map(|hint| json!({"hint": hint}));
            json!({"name": command.name, "description": command.description, "input": input})
        });
        let update =
            json!({"sessionUpdate": "available_commands_update", "availableCommands": Value::from_iter(commands)});
        let response = json!({"modes": modes::state(self).await?, "configOptions": options::all(self).await?});
        let this = self.clone();
        task::spawn(async move {
            task::sleep(Duration::ZERO).await;
            this.update(update);
        });
        Ok(response)
    }

    pub fn update(&self, update: Value) {
        Acp::get().server.notify("session/update", json!({"sessionId": self.id, "update": update}));
    }

    pub fn send_event(&self, event: &Event) {
        self.translator.borrow_mut().of(event).into_iter().for_each(|update| self.update(update));
        self.sent_seq.set(event.seq + 1);
        self.sent.notify();
    }

    /// Returns once the editor has been told of the last event of this type, if that is not before seq `start`.
    pub async fn catch_up(&self, event_type: &str, start: u64) -> Result<()> {
        let Some(event) = log::latest(&self.cx, self.id.clone(), event_type.into()).await? else { return Ok(()) };
        self.cx.until_cancelled(self.sent.until(|| event.seq < start || self.sent_seq.get() > event.seq)).await
    }

    pub async fn cancel(&self) -> Result<()> {
        let Some(()) = self.prompt.borrow().as_ref().map(Canceller::cancel) else { return Ok(()) };
        agents::cancel(&self.cx, self.id.clone(), CancelCause::User, false).await
    }
}
