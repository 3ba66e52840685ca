//! The sessions that a client works in: opening them, waiting for them and closing them.

pub mod halt;
pub mod images;
pub mod meter;
mod model;
mod settle;

pub use model::Wish;
pub use settle::{last_answer, last_end, settle};

use dsh_sdk::agent::{AgentInfo, agents, default_model};
use dsh_sdk::attachments::attachments;
use dsh_sdk::host::file_types::FileKind;
use dsh_sdk::host::files;
use dsh_sdk::llm::{CallConfig, llm};
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::{LoadedLog, LogNotice};
use dsh_sdk::session::{CancelCause, Header, archive, custody};
use dsh_sdk::surface::startup;
use dsh_sdk::task::Signal;
use dsh_sdk::{background, warn};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

/// The code of an error that the user can mend by asking for something else.
pub const USAGE: &str = "USAGE";

/// By itself a subagent would lack the bounds that its parent set.
pub fn refuse_subagent(header: &Header, remedy: &str) -> Result<()> {
    let Some(parent) = header.parent_session.as_ref().filter(|_| header.is_subagent()) else { return Ok(()) };
    Err(Error::new(USAGE, format!("{} is a subagent's session; resume its parent {parent}, or {remedy}", header.id)))
}

/// Makes an agent of a stored session. Unlike `revival.resume`, it reads the log before it chooses the model.
pub async fn revive(cx: &Context, header: Header, wish: Wish, tell: fn(&[LogNotice])) -> Result<AgentInfo> {
    let claim = Callback::lifetime(cx)?;
    let revived = async {
        let LoadedLog { seed, last_request, notices, .. } = custody::load(cx, header.id.clone(), claim.clone()).await?;
        tell(&notices);
        let agent = AgentInfo { header, config: wish.choose(cx, last_request).await?, extra: None };
        agents::create(cx, agent.clone(), Some(seed), Callback::lifetime(cx)?).await.map(|()| agent)
    };
    let revived = revived.await;
    claim.effect().dispose();
    revived
}

/// Makes an agent with a new session. A failure leaves no log that `--continue` would go on with.
pub async fn begin(cx: &Context, agent: &AgentInfo) -> Result<()> {
    let created = agents::create(cx, agent.clone(), None, Callback::lifetime(cx)?).await;
    if created.as_ref().is_err_and(|error| !error.is("SESSION_ALREADY_EXISTS")) {
        _ = custody::remove(cx, agent.header.id.clone()).await;
    }
    created
}

/// The real path of a folder that is there.
pub async fn real_folder(cx: &Context, path: &str) -> Result<String> {
    let found = if path.starts_with('/') { files::stat(cx, path.into(), true).await? } else { None };
    let folder = found.filter(|found| found.kind == FileKind::Directory).map(|found| found.path);
    folder.ok_or_else(|| Error::new(USAGE, format!("there is no folder {path:?}; give the absolute path of one")))
}

/// The top-level agents that one plugin has made.
pub struct Desk {
    /// The plugin's own.
    pub cx: Context,
    pub wish: RefCell<Wish>,
    preset: Option<String>,
    live: RefCell<BTreeMap<String, AgentInfo>>,
    /// The sessions that are opening or closing, so that two requests for one make one agent.
    in_transit: RefCell<BTreeSet<String>>,
    has_arrived: Signal,
}

struct Held<'a>(&'a Desk, &'a str);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.in_transit.borrow_mut().remove(self.1);
        self.0.has_arrived.notify();
    }
}

impl Desk {
    pub async fn new(cx: &Context) -> Result<Self> {
        let given = startup::given(cx).await?;
        let wish = Wish::of_flags([given.base_url, given.provider, given.model, given.effort]).into();
        let (live, in_transit, has_arrived) = Default::default();
        Ok(Self { cx: cx.clone(), wish, preset: given.preset, live, in_transit, has_arrived })
    }

    /// The services that may be reloaded under a plugin that holds agents.
    pub fn describe(manifest: &mut Manifest) -> &mut Manifest {
        manifest.optional(default_model::NAME).optional(llm::NAME).optional(attachments::NAME)
    }

    async fn hold<'a>(&'a self, id: &'a str) -> Held<'a> {
        self.has_arrived.until(|| self.in_transit.borrow_mut().insert(id.into())).await;
        Held(self, id)
    }

    pub fn get(&self, id: &str) -> Option<AgentInfo> {
        self.live.borrow().get(id).cloned()
    }

    pub async fn default_model(&self) -> Result<CallConfig> {
        let wish = self.wish.borrow().clone();
        wish.choose(&self.cx, None).await
    }

    /// For an agent that the plugin made in another way, or whose model has changed.
    pub fn keep(&self, agent: AgentInfo) -> AgentInfo {
        self.live.borrow_mut().insert(agent.header.id.clone(), agent.clone());
        agent
    }

    pub async fn create(&self, id: String, cwd: &str, preset: Option<String>) -> Result<AgentInfo> {
        let header = Header { agent_preset: preset, ..Header::new(id, Some(real_folder(&self.cx, cwd).await?)) };
        self.begin(AgentInfo { header, config: self.default_model().await?, extra: None }).await
    }

    pub async fn begin(&self, mut agent: AgentInfo) -> Result<AgentInfo> {
        agent.header.agent_preset = agent.header.agent_preset.or_else(|| self.preset.clone());
        begin(&self.cx, &agent).await.map(|()| self.keep(agent))
    }

    /// Does nothing to one that is live. `id` must be whole.
    pub async fn resume(&self, id: &str, wish: Option<Wish>) -> Result<AgentInfo> {
        let _alone = self.hold(id).await;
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
            let gone = |_| Error::new(USAGE, format!("the session works in {folder}, which is gone; put it back"));
            real_folder(&self.cx, folder).await.map_err(gone)?;
        }
        let tell = |notices: &[LogNotice]| notices.iter().for_each(|notice| warn!("{}", notice.message));
        let wish = wish.unwrap_or_else(|| self.wish.borrow().clone());
        Ok(self.keep(revive(&self.cx, header, wish, tell).await?))
    }

    /// Ends its turn and its background work. What is queued stays in its log. One that is not live is no error.
    pub async fn close(&self, id: &str) -> Result<()> {
        let _alone = self.hold(id).await;
        let Some(_) = self.live.borrow_mut().remove(id) else { return Ok(()) };
        let cx = agents::context_of(&self.cx, id.into()).await?;
        agents::cancel(&cx, id.into(), CancelCause::Disposed, true).await?;
        let ended = background::ending::dispatch(&cx, None, || id.into()).await;
        agents::dispose(&self.cx, id.into()).await.and(ended)
    }

    /// False if some session could not be stored.
    pub async fn close_all(&self) -> bool {
        let (ids, mut went_well) = (Vec::from_iter(self.live.borrow().keys().cloned()), true);
        for id in ids {
            went_well &= self.close(&id).await.inspect_err(|error| warn!("closing {id}: {error}")).is_ok();
        }
        went_well
    }
}
