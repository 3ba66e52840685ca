//! `dsh:ui/sessions`. The page keeps nothing of its own: all that it shows comes from here, mostly as log lines.

mod files;
mod follow;
mod overview;
mod stored;

use dsh_agent_control::{AgentManager, ModelChoice, images};
use dsh_sdk::agent::{self, AgentInfo, ForkPoint, agents, revival};
use dsh_sdk::commands::commands;
use dsh_sdk::host::app;
use dsh_sdk::llm::{Block, CallConfig, Message, Role, Source, llm};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, CancelCause, Header, InboxQueue};
use dsh_sdk::task::{self, Revision};
use dsh_sdk::title::titles;
use dsh_sdk::ui::{ExportFormat, ImageUpload, LogPage, Overview, SearchHit, sessions};
use dsh_sdk::{ListenOptions, available, fs, sandbox};
use follow::Follower;
use overview::SessionList;

struct Sessions {
    manager: AgentManager,
    list: SessionList,
    follower: Follower,
    /// The revision of the overview.
    revision: Revision,
}
impl State for Sessions {}
export!(Sessions: sessions, agent::request, agent::status, session::created, session::disposed, session::event);

impl Plugin for Sessions {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let (manager, list) = (AgentManager::new(&cx).await?, SessionList::load().await?);
        let this = Self { manager, list, follower: Follower::default(), revision: Revision::default() }.install();
        agent::status::listen(&cx, async |_, _| this.changed())?;
        session::created::listen(&cx, async |_, _| this.changed())?;
        session::disposed::listen(&cx, async |_, _| this.changed())?;
        session::event::listen_with(&cx, ListenOptions::topics(["session/title"]), async |_, _| this.changed())?;
        this.manager.apply_model_changes()?;
        task::spawn(async {
            app::stop_requested().await;
            app::exit(if this.manager.close_all().await { 0 } else { 1 });
        });
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        AgentManager::describe(manifest).optional(commands::NAME).optional(titles::NAME).optional(fs::fs::NAME);
        manifest.optional(sandbox::policy::NAME).remote(sessions::NAME);
    }
}

impl Sessions {
    fn changed(&self) -> Result<()> {
        self.revision.advance();
        Ok(())
    }

    /// Resumes the session unless it is live. No client can cancel the returned context, since closing a tab must not
    /// undo what its user asked for.
    async fn ensure_live(id: &str) -> Result<(&'static Context, AgentInfo)> {
        let Self { manager, revision, .. } = Self::get();
        let agent = match manager.get(id) {
            Some(agent) => agent,
            None => manager.resume(id, None).await.inspect(|_| revision.advance())?,
        };
        Ok((&manager.cx, agent))
    }
}

fn queue(steers: bool) -> InboxQueue {
    if steers { InboxQueue::NextStep } else { InboxQueue::NextTurn }
}

impl sessions::Guest for Sessions {
    async fn watch(cx: &Context, seen: u64) -> Result<Overview> {
        Self::get().list.watch(cx, seen).await
    }

    async fn add_workspace(_: &Context, folder: String) -> Result<String> {
        let Self { manager, list, .. } = Self::get();
        let folder = dsh_agent_control::real_folder(&manager.cx, folder.trim()).await?;
        list.change(|saved| _ = saved.workspaces.insert(folder.clone())).await.map(|()| folder)
    }

    async fn remove_workspace(_: &Context, folder: String) -> Result<()> {
        Self::get().list.change(|saved| _ = saved.workspaces.remove(&folder)).await
    }

    async fn default_model(_: &Context) -> Result<CallConfig> {
        Self::get().manager.default_model().await
    }

    async fn create(_: &Context, cwd: String, preset: Option<String>) -> Result<String> {
        let agent = Self::get().manager.create(dsh_sdk::session::new_id(), &cwd, preset).await?;
        Self::get().changed().map(|()| agent.header.id)
    }

    async fn resume(_: &Context, session: String) -> Result<()> {
        Self::ensure_live(&session).await.map(drop)
    }

    async fn fork(_: &Context, session: String, turn: Option<u32>) -> Result<String> {
        let manager = &Self::get().manager;
        let (source, lines) = stored::read(&manager.cx, &session).await?;
        let model_choice = manager.model_choice.borrow().clone();
        let config = match manager.get(&session) {
            Some(live) => live.config,
            None => model_choice.resolve_config(&manager.cx, dsh_sdk::session::RequestHeader::last_in(&lines)).await?,
        };
        let header =
            Header { agent_preset: source.agent_preset, ..Header::new(dsh_sdk::session::new_id(), source.cwd) };
        let (child, upto) =
            (AgentInfo { header, config, extra: None }, turn.map_or(ForkPoint::LastEndedTurn, ForkPoint::Turn));
        let copy = revival::fork(&manager.cx, session, upto, child, Callback::lifetime(&manager.cx)?).await?;
        let id = manager.track(copy.agent).header.id;
        Self::get().changed().map(|()| id)
    }

    async fn rename(_: &Context, session: String, title: String) -> Result<()> {
        titles::rename(Self::ensure_live(&session).await?.0, session, title).await.map(drop)
    }

    async fn set_archived(_: &Context, session: String, is_archived: bool) -> Result<()> {
        let Self { manager, list, .. } = Self::get();
        if is_archived {
            manager.close(&session).await?;
            list.change(|saved| _ = saved.archived.insert(session)).await
        } else {
            list.change(|saved| _ = saved.archived.remove(&session)).await
        }
    }

    async fn search(cx: &Context, text: String) -> Result<Vec<SearchHit>> {
        stored::search(cx, &text).await
    }

    async fn write_out(cx: &Context, session: String, format: ExportFormat) -> Result<String> {
        stored::write_out(cx, &session, format).await
    }

    async fn follow(cx: &Context, session: String, start: Option<u64>) -> Result<LogPage> {
        Self::get().follower.page(cx, &session, start).await
    }

    async fn send(_: &Context, session: String, text: String, uploads: Vec<ImageUpload>, steers: bool) -> Result<()> {
        if text.trim().is_empty() && uploads.is_empty() {
            return Err(Error::new(dsh_agent_control::USAGE, "the message is empty"));
        }
        let (cx, agent) = Self::ensure_live(&session).await?;
        let may_be_command = uploads.is_empty() && available(commands::NAME);
        if may_be_command && commands::execute(cx, session.clone(), text.clone()).await?.is_some() {
            return Ok(());
        }
        let mut content = Vec::from_iter((!text.trim().is_empty()).then_some(Block::Text(text)));
        for ImageUpload { name, base64 } in uploads {
            let stored = images::store(cx, &agent.config, Some(name.clone()), &base64).await;
            content.push(stored.map_err(|error| Error::new(&error.code, format!("{name}: {error}")))?);
        }
        agents::send(cx, session, Message::new(Role::User, Source::User, content), queue(steers), true).await
    }

    async fn withdraw(_: &Context, session: String, message_id: String, steers: bool) -> Result<()> {
        let (cx, _) = Self::ensure_live(&session).await?;
        match agents::withdraw(cx, session.clone(), message_id).await? {
            Some(message) if steers => agents::send(cx, session, message, queue(true), true).await,
            Some(_) => Ok(()),
            None => Err(Error::new("NOT_PENDING", "the agent has taken that message already")),
        }
    }

    async fn cancel(cx: &Context, session: String) -> Result<()> {
        agents::cancel(cx, session, CancelCause::User, true).await
    }

    async fn set_model(
        _: &Context,
        session: String,
        provider: String,
        model: String,
        effort: Option<String>,
    ) -> Result<()> {
        let manager = &Self::get().manager;
        if model.trim().is_empty() {
            return Err(Error::new(dsh_agent_control::USAGE, "name a model"));
        }
        let model_choice =
            ModelChoice { provider: Some(provider), model: Some(model.trim().into()), ..ModelChoice::default() };
        let config =
            CallConfig { reasoning_effort: effort, ..model_choice.clone().resolve_config(&manager.cx, None).await? };
        llm::describe(&manager.cx, config.clone()).await?;
        // The session's last provider may be gone.
        manager.track(AgentInfo { config, ..manager.resume(&session, Some(model_choice)).await? });
        Self::get().changed()
    }

    async fn find_files(cx: &Context, cwd: String, text: String) -> Result<Vec<String>> {
        files::find(cx, cwd, &text).await
    }

    async fn image(cx: &Context, id: String) -> Result<String> {
        images::load(cx, id).await
    }
}
