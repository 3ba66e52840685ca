//! The reference's JSON-RPC protocol, with cancel, close and approvals.

mod notifications;

use dsh_agent_control::{AgentManager, ModelChoice, images};
use dsh_jsonrpc::message::{self, INVALID_REQUEST, params};
use dsh_jsonrpc::server::{Methods, Server};
use dsh_sdk::agent::{self, AgentInfo, agents};
use dsh_sdk::approval::{self, Answer, Question};
use dsh_sdk::llm::{Block, Message, Role, Source, llm};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, CancelCause, InboxQueue};
use dsh_sdk::task::Mutex;
use dsh_sdk::{Next, subagent};
use serde_json::{Value, json};
use std::cell::OnceCell;

/// The reference's server name, which its clients may look for.
const SERVER_NAME: &str = "deepseek-harness-sdk-runtime";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialize {
    cwd: String,
    provider: Option<String>,
    model: Option<String>,
    max_tokens: Option<std::num::NonZeroU64>,
    /// Whether the client answers `session/approve`.
    #[serde(default)]
    approvals: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Prompt {
    session_id: String,
    content_blocks: Vec<Part>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Part {
    Text { text: String },
    Image { data: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SessionId {
    session_id: String,
}

struct SdkServer {
    server: Server,
    manager: AgentManager,
    client: OnceCell<Initialize>,
    /// This lock keeps requests in order, since a client may send its next one without waiting for an answer.
    request_lock: Mutex<()>,
}
impl State for SdkServer {}
export!(SdkServer: session::event, agent::status, approval::request, subagent::start, subagent::end);

impl Plugin for SdkServer {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let manager = AgentManager::new(&cx).await?;
        let this = Self { server: Server::default(), manager, client: OnceCell::new(), request_lock: Mutex::new(()) }
            .install();
        notifications::forward(&cx, &this.server)?;
        approval::request::listen(&cx, async |cx, question, next| this.approve(cx, question, next).await)?;
        this.server.start(cx, this);
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        AgentManager::describe(manifest.if_granted(approval::replies::NAME));
    }
}

impl Methods for SdkServer {
    async fn call(&'static self, method: &str, given: Value) -> Result<Value> {
        let _lock = self.request_lock.lock().await;
        match method {
            "initialize" => return self.initialize(params(given)?).await,
            "session/prompt" => return self.prompt(params(given)?).await,
            "session/cancel" => {
                agents::cancel(&self.manager.cx, params::<SessionId>(given)?.session_id, CancelCause::User, false)
                    .await?
            }
            "session/close" => self.manager.close(&params::<SessionId>(given)?.session_id).await?,
            "shutdown" => self.server.end(),
            _ => return Err(message::unknown_method(method)),
        }
        Ok(json!({}))
    }

    async fn shut_down(&'static self) -> bool {
        let _lock = self.request_lock.lock().await;
        self.manager.close_all().await
    }
}

impl SdkServer {
    async fn initialize(&self, client: Initialize) -> Result<Value> {
        if self.client.get().is_some() {
            return Err(Error::new(INVALID_REQUEST, "initialize comes only once"));
        }
        let (cx, flags) = (&self.manager.cx, self.manager.model_choice.borrow().clone());
        dsh_agent_control::real_folder(cx, &client.cwd).await.map_err(message::invalid_params)?;
        // Flags win, since the reference's clients always name a provider and a model.
        let model_choice = ModelChoice {
            provider: flags.provider.or(client.provider.clone()),
            model: flags.model.or(client.model.clone()),
            max_tokens: client.max_tokens.map(u64::from),
            ..flags
        };
        llm::describe(cx, model_choice.clone().resolve_config(cx, None).await?).await?;
        self.manager.model_choice.replace(model_choice);
        _ = self.client.set(client);
        Ok(json!({"serverInfo": {"name": SERVER_NAME, "version": env!("CARGO_PKG_VERSION")}}))
    }

    async fn open(&self, id: String) -> Result<AgentInfo> {
        let client = self.client.get().ok_or_else(|| Error::new(INVALID_REQUEST, "send initialize first"))?;
        match self.manager.resume(&id, None).await {
            Err(error) if error.is("SESSION_NOT_FOUND") => self.manager.create(id, &client.cwd, None).await,
            resumed => resumed,
        }
    }

    async fn prompt(&self, Prompt { session_id, content_blocks }: Prompt) -> Result<Value> {
        if session_id.is_empty() || content_blocks.is_empty() {
            return Err(message::invalid_params("neither `sessionId` nor `contentBlocks` may be empty"));
        }
        let (cx, agent, mut content) = (&self.manager.cx, self.open(session_id).await?, Vec::new());
        for part in content_blocks {
            content.push(match part {
                Part::Text { text } => Block::Text(text),
                Part::Image { data } => images::store(cx, &agent.config, None, &data).await?,
            });
        }
        let message = Message::new(Role::User, Source::User, content);
        let receipt = json!({"messageId": message.id});
        agents::send(cx, agent.header.id, message, InboxQueue::NextTurn, true).await.map(|()| receipt)
    }

    async fn approve(&self, cx: &Context, question: Question, next: Next<'_, Question, Answer>) -> Result<Answer> {
        if !self.client.get().is_some_and(|client| client.approvals) {
            return next.run(cx, question).await;
        }
        let Question { agent, tool_name, call_id, reason, detail, .. } = &question;
        let mut asked =
            json!({"sessionId": agent, "toolName": tool_name, "callId": call_id, "reason": reason, "detail": detail});
        if question.can_be_remembered() {
            asked["durations"] = json!(approval::Duration::ALL);
        }
        Ok(match self.server.request(cx, "session/approve", asked).await {
            Ok(answer) if answer["allow"] == true => {
                question.allow(cx, Deserialize::deserialize(&answer["duration"]).ok()).await?
            }
            Err(error) if error.is("ABORTED") => Answer::Cancelled,
            _ => Answer::Rejected,
        })
    }
}
