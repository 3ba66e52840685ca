//! Opens, waits for and closes the sessions that a client works in.

pub mod halt;
pub mod images;
pub mod meter;
mod model;
mod wait;

pub use model::ModelChoice;
pub use wait::{last_answer, last_turn_end, wait_until_done};

use dsh_sdk::agent::{self, AgentInfo, RequestProposal, agents, default_model};
use dsh_sdk::attachments::attachments;
use dsh_sdk::background::{StopRequest, Target};
use dsh_sdk::host::file_types::FileKind;
use dsh_sdk::host::files;
use dsh_sdk::llm::{CallConfig, llm};
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::{LoadedLog, LogNotice};
use dsh_sdk::session::{CancelCause, Header, archive, custody};
use dsh_sdk::surface::startup;
use dsh_sdk::task::Signal;
use dsh_sdk::{ListenOptions, background, warn};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

/// The code of an error that the user can fix by changing the request.
pub const USAGE: &str = "USAGE";

/// Refuses a subagent's session, because a subagent resumed on its own would lack the limits that its parent set.
pub fn refuse_subagent(header: &Header, remedy: &str) -> Result<()> {
    let Some(parent) = header.parent_agent() else { return Ok(()) };
    Err(Error::new(USAGE, format!("{} is a subagent's session; resume its parent {parent}, or {remedy}", header.id)))
}

/// Creates an agent from a stored session. Unlike `revival.resume`, this reads the log before it chooses the model.
pub async fn resume_agent(
    cx: &Context,
    header: Header,
    model_choice: ModelChoice,
    report_notices: fn(&[LogNotice]),
) -> Result<AgentInfo> {
    let claim = Callback::lifetime(cx)?;
    let resumed = async {
        let LoadedLog { session, seed, last_request, notices, .. } =
            custody::load(cx, header.id, claim.clone()).await?;
        report_notices(&notices);
        let config = model_choice.resolve_config(cx, last_request).await?;
        // The header of an imported log is complete only once the log is loaded.
        let agent = AgentInfo { header: session.header, config, extra: None };
        agents::create(cx, agent.clone(), Some(seed), Callback::lifetime(cx)?).await.map(|()| agent)
    };
    let resumed = resumed.await;
    claim.effect().dispose();
    resumed
}

/// Creates an agent with a new session. On failure the log is removed, so that `--continue` does not pick it up.
pub async fn create_agent(cx: &Context, agent: &AgentInfo) -> Result<()> {
    let created = agents::create(cx, agent.clone(), None, Callback::lifetime(cx)?).await;
    if created.as_ref().is_err_and(|error| !error.is("SESSION_ALREADY_EXISTS")) {
        _ = custody::remove(cx, agent.header.id.clone()).await;
    }
    created
}

/// Aborts the agent's turn and ends the work under it. Nothing wakes the agent until the caller lifts that hold with
/// `agents::set_held`. The row needs to dispatch `background/stopping`.
pub async fn stop(cx: &Context, agent: String, keep_inbox: bool) -> Result<()> {
    // The hold comes first, since work that ends would wake the agent.
    agents::set_held(cx, agent.clone(), true).await?;
    agents::cancel(cx, agent.clone(), CancelCause::User, keep_inbox).await?;
    stop_work(cx, agent, Target::Everything).await
}

pub async fn stop_work(cx: &Context, agent: String, target: Target) -> Result<()> {
    let scope = agents::context_of(cx, agent.clone()).await?;
    background::stopping::dispatch(&scope, None, || StopRequest { agent, target, extra: None }).await
}

/// Returns the real path of a folder, or a usage error if `path` is not the absolute path of one.
pub async fn real_folder(cx: &Context, path: &str) -> Result<String> {
    let found = if path.starts_with('/') { files::stat(cx, path.into(), true).await? } else { None };
    let folder = found.filter(|found| found.kind == FileKind::Directory).map(|found| found.path);
    folder.ok_or_else(|| Error::new(USAGE, format!("there is no folder {path:?}; give the absolute path of one")))
}

/// Tracks the live top-level agents that one plugin has created or resumed.
pub struct AgentManager {
    /// The plugin's own context.
    pub cx: Context,
    pub model_choice: RefCell<ModelChoice>,
    preset: Option<String>,
    live: RefCell<BTreeMap<String, AgentInfo>>,
    /// The sessions that are opening or closing. Locking them keeps two requests for a session from making two agents.
    locked: RefCell<BTreeSet<String>>,
    unlocked: Signal,
}

struct SessionLock<'a>(&'a AgentManager, &'a str);

impl Drop for SessionLock<'_> {
    fn drop(&mut self) {
        self.0.locked.borrow_mut().remove(self.1);
        self.0.unlocked.notify();
    }
}

impl AgentManager {
    pub async fn new(cx: &Context) -> Result<Self> {
        let given = startup::given(cx).await?;
        let model_choice = ModelChoice::from_flags([given.base_url, given.provider, given.model, given.effort]).into();
        let (live, locked, unlocked) = Default::default();
        Ok(Self { cx: cx.clone(), model_choice, preset: given.preset, live, locked, unlocked })
    }

    /// Marks as optional the services that may be reloaded, so that a reload does not restart a plugin that holds
    /// agents.
    pub fn describe(manifest: &mut Manifest) -> &mut Manifest {
        manifest.optional(default_model::NAME).optional(llm::NAME).optional(attachments::NAME)
    }

    async fn lock_session<'a>(&'a self, id: &'a str) -> SessionLock<'a> {
        self.unlocked.until(|| self.locked.borrow_mut().insert(id.into())).await;
        SessionLock(self, id)
    }

    pub fn get(&self, id: &str) -> Option<AgentInfo> {
        self.live.borrow().get(id).cloned()
    }

    pub async fn default_model(&self) -> Result<CallConfig> {
        let model_choice = self.model_choice.borrow().clone();
        model_choice.resolve_config(&self.cx, None).await
    }

    /// Records an agent that the plugin created in another way, or whose model has changed.
    pub fn track(&self, agent: AgentInfo) -> AgentInfo {
        self.live.borrow_mut().insert(agent.header.id.clone(), agent.clone());
        agent
    }

    /// Has each request use the model that its agent is tracked with. The plugin must export `agent::request`.
    pub fn apply_model_changes(&'static self) -> Result<()> {
        // This listener runs first, so that other listeners can override its model, as they can override a flag.
        let options = ListenOptions { prepend: true, ..ListenOptions::default() };
        let listener = agent::request::listen_with(&self.cx, options, async |cx, proposal: RequestProposal, next| {
            let config = self.get(&proposal.agent).map_or(proposal.config, |agent| agent.config);
            next.run(cx, RequestProposal { config, ..proposal }).await
        });
        listener.map(drop)
    }

    pub async fn create(&self, id: String, cwd: &str, preset: Option<String>) -> Result<AgentInfo> {
        let header = Header { agent_preset: preset, ..Header::new(id, Some(real_folder(&self.cx, cwd).await?)) };
        self.create_from(AgentInfo { header, config: self.default_model().await?, extra: None }).await
    }

    pub async fn create_from(&self, mut agent: AgentInfo) -> Result<AgentInfo> {
        agent.header.agent_preset = agent.header.agent_preset.or_else(|| self.preset.clone());
        create_agent(&self.cx, &agent).await.map(|()| self.track(agent))
    }

    /// Resumes a stored session, or returns its agent if it is live already. `id` must be a full id, not a prefix.
    pub async fn resume(&self, id: &str, model_choice: Option<ModelChoice>) -> Result<AgentInfo> {
        let _lock = self.lock_session(id).await;
        if let Some(agent) = self.get(id) {
            return Ok(agent);
        }
        let header = match archive::resolve(&self.cx, id.into()).await {
            Ok(stored) if stored.header.id == id => stored.header,
            Err(error) if !error.is("AMBIGUOUS_SESSION") => return Err(error),
            _ => return Err(Error::new("SESSION_NOT_FOUND", format!("there is no session {id:?}; give a whole id"))),
        };
        refuse_subagent(&header, "fork it")?;
        if let Some(folder) = &header.cwd {
            let remedy = "put it back, or fork the session into another folder";
            let gone = |_| Error::new(USAGE, format!("the session works in {folder}, which is gone; {remedy}"));
            real_folder(&self.cx, folder).await.map_err(gone)?;
        }
        let report_notices = |notices: &[LogNotice]| notices.iter().for_each(|notice| warn!("{}", notice.message));
        let model_choice = model_choice.unwrap_or_else(|| self.model_choice.borrow().clone());
        Ok(self.track(resume_agent(&self.cx, header, model_choice, report_notices).await?))
    }

    /// Ends the agent's turn and background work, and disposes of it. Queued messages stay in its log. Closing a
    /// session that is not live does nothing.
    pub async fn close(&self, id: &str) -> Result<()> {
        let _lock = self.lock_session(id).await;
        let Some(_) = self.live.borrow_mut().remove(id) else { return Ok(()) };
        let cx = agents::context_of(&self.cx, id.into()).await?;
        agents::cancel(&cx, id.into(), CancelCause::Disposed, true).await?;
        let ended = background::ending::dispatch(&cx, None, || id.into()).await;
        agents::dispose(&self.cx, id.into()).await.and(ended)
    }

    /// Closes every session. Returns false if any of them could not be stored.
    pub async fn close_all(&self) -> bool {
        let (ids, mut all_closed) = (Vec::from_iter(self.live.borrow().keys().cloned()), true);
        for id in ids {
            all_closed &= self.close(&id).await.inspect_err(|error| warn!("closing {id}: {error}")).is_ok();
        }
        all_closed
    }
}
