//! The Agent Client Protocol, version 1.

mod mcp;
mod modes;
mod options;
mod permissions;
mod prompt;
mod session;
mod updates;

use dsh_agent_control::AgentManager;
use dsh_jsonrpc::message::{self, params};
use dsh_jsonrpc::server::{Methods, Server};
use dsh_sdk::commands::commands;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{LoggedEvent, archive, event};
use dsh_sdk::{agent, approval, plan, questions, sandbox, tools};
use dsh_transcript::titles::Titles;
use serde_json::{Value, json};
use session::Session;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, UNIX_EPOCH};

const LIST_PAGE: usize = 100;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(extend("x-dsh-trusted" = true))]
struct Config {
    /// Where the editor's MCP servers over HTTP may be. `*` is any public address, and `loopback` any port of this
    /// machine.
    mcp_origins: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self { mcp_origins: vec!["*".into(), mcp::LOOPBACK.into()] }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SessionId {
    session_id: String,
}

#[derive(Deserialize)]
struct ListParams {
    cwd: Option<String>,
    cursor: Option<String>,
}

struct Acp {
    config: Config,
    server: Server,
    manager: AgentManager,
    sessions: RefCell<BTreeMap<String, Rc<Session>>>,
}
impl State for Acp {}
export!(Acp: event, agent::request, approval::request, questions::request);

impl Plugin for Acp {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let manager = AgentManager::new(&cx).await?;
        let this = Self { config, server: Server::default(), manager, sessions: RefCell::default() }.install();
        event::listen(&cx, async |_, LoggedEvent { session, event }| {
            this.session(&session).ok().inspect(|session| session.send_event(&event));
            Ok(())
        })?;
        this.manager.apply_model_changes()?;
        approval::request::listen(&cx, permissions::approve)?;
        questions::request::listen(&cx, permissions::fill)?;
        this.server.start(cx, this);
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        AgentManager::describe(manifest)
            .optional(commands::NAME)
            .optional(tools::catalog::NAME)
            .optional(plan::mode::NAME)
            .if_granted(approval::replies::NAME)
            .optional(sandbox::policy::NAME);
    }
}

impl Methods for Acp {
    async fn call(&'static self, method: &str, given: Value) -> Result<Value> {
        let session_of_request =
            || self.session(&params::<SessionId>(json!({"sessionId": given["sessionId"]}))?.session_id);
        match method {
            "initialize" => return Ok(initialize_result()),
            "authenticate" => {}
            "session/new" => return session::create(params(given)?).await,
            "session/load" => return session::load(params(given)?, true).await,
            "session/resume" => return session::load(params(given)?, false).await,
            "session/list" => return self.list(params(if given.is_null() { json!({}) } else { given })?).await,
            "session/prompt" => return prompt::run(&*session_of_request()?, params(given)?).await,
            "session/cancel" => session_of_request()?.cancel().await?,
            "session/set_mode" => {
                modes::set(&*session_of_request()?, given["modeId"].as_str().unwrap_or_default()).await?
            }
            "session/set_config_option" => return options::set(&*session_of_request()?, params(given)?).await,
            "session/close" => self.close(&*session_of_request()?).await?,
            _ => return Err(message::unknown_method(method)),
        }
        Ok(json!({}))
    }

    async fn shut_down(&'static self) -> bool {
        self.manager.close_all().await
    }
}

fn initialize_result() -> Value {
    json!({
        "protocolVersion": 1,
        "agentInfo": {"name": "dsh", "version": env!("CARGO_PKG_VERSION")},
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": {"image": true, "embeddedContext": true},
            "mcpCapabilities": {"http": true},
            "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
        },
        "authMethods": [],
    })
}

impl Acp {
    fn session(&self, id: &str) -> Result<Rc<Session>> {
        let unknown = || message::invalid_params(format!("no session {id} is open; load it first"));
        self.sessions.borrow().get(id).cloned().ok_or_else(unknown)
    }

    async fn close(&self, session: &Session) -> Result<()> {
        session.cancel().await?;
        let closed = self.manager.close(&session.id).await;
        self.sessions.borrow_mut().remove(&session.id);
        closed
    }

    async fn list(&self, ListParams { cwd, cursor }: ListParams) -> Result<Value> {
        let cx = &self.manager.cx;
        let start: usize = cursor.map_or(Ok(0), |cursor| cursor.parse()).map_err(message::invalid_params)?;
        let cwd = match cwd {
            Some(cwd) => Some(dsh_agent_control::real_folder(cx, &cwd).await.unwrap_or(cwd)),
            None => None,
        };
        let mut stored = archive::list_sessions(cx, cwd).await?.sessions;
        stored.retain(|stored| !stored.header.is_subagent() && stored.header.cwd.is_some());
        let page = stored.get(start..stored.len().min(start.saturating_add(LIST_PAGE))).unwrap_or_default();
        let mut titles = Titles::load().await;
        titles.refresh(cx, page, true).await;
        titles.save().await;
        let sessions = page.iter().map(|stored| {
            let (id, time) = (&stored.header.id, UNIX_EPOCH + Duration::from_millis(stored.modified_at));
            let time = humantime::format_rfc3339_seconds(time).to_string();
            json!({"sessionId": id, "cwd": stored.header.cwd, "title": titles.get(id), "updatedAt": time})
        });
        let next = Some(start.saturating_add(LIST_PAGE)).filter(|next| *next < stored.len());
        Ok(json!({"sessions": Value::from_iter(sessions), "nextCursor": next.map(|next| next.to_string())}))
    }
}
