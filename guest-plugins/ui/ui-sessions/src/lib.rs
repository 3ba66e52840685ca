//! `dsh:ui/sessions`. The page keeps nothing of its own: all that it shows comes from here, mostly as log lines.

mod files;
mod follow;
mod fork;
mod input;
mod overview;
mod spending;
mod stop;
mod stored;

use dsh_agent_control::{AgentManager, ModelChoice, images};
use dsh_sdk::agent::{self, AgentInfo, agents};
use dsh_sdk::background::Target;
use dsh_sdk::commands::commands;
use dsh_sdk::host::{app, env};
use dsh_sdk::llm::{CallConfig, llm};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Header, archive};
use dsh_sdk::task::{self, Mutex, Revision};
use dsh_sdk::title::titles;
use dsh_sdk::ui::{Draft, ExportFormat, ImageUpload, LogPage, Overview, SearchHit, Spending, sessions};
use dsh_sdk::{ListenOptions, fs, sandbox, skill, warn};
use follow::Follower;
use overview::SessionList;
use spending::Ledger;
use stop::Stopper;

struct Sessions {
    manager: AgentManager,
    list: SessionList,
    follower: Follower,
    stopper: Stopper,
    ledger: Ledger,
    /// Held while a mode or a model changes, so that a message that was sent after the choice runs with it.
    choosing: Mutex<()>,
    /// A signal may come while a client closes its session, and neither may exit before the other is done.
    closing: Mutex<()>,
    /// The revision of the overview.
    revision: Revision,
}
impl State for Sessions {}
export!(Sessions: sessions, agent::request, agent::status, session::created, session::disposed, session::event);

impl Plugin for Sessions {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let (manager, list) = (AgentManager::new(&cx).await?, SessionList::load().await?);
        let (follower, stopper, ledger, choosing, closing, revision) = Default::default();
        let this = Self { manager, list, follower, stopper, ledger, choosing, closing, revision }.install();
        agent::status::listen(&cx, async |_, _| this.changed())?;
        session::created::listen(&cx, async |_, _| this.changed())?;
        session::disposed::listen(&cx, async |_, _| this.changed())?;
        session::event::listen_with(&cx, ListenOptions::topics(["session/title"]), async |_, _| this.changed())?;
        this.manager.apply_model_changes()?;
        task::spawn(async {
            app::stop_requested().await;
            let _lock = this.closing.lock().await;
            app::exit(if this.manager.close_all().await { 0 } else { 1 });
        });
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        AgentManager::describe(manifest).optional(commands::NAME).optional(titles::NAME).optional(fs::fs::NAME);
        dsh_session_removal::describe(manifest).optional(skill::skills::NAME);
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
        let manager = &Self::get().manager;
        let agent = match manager.get(id) {
            Some(agent) => agent,
            None => Self::resume_with(id, None).await?,
        };
        Ok((&manager.cx, agent))
    }

    async fn resume_with(id: &str, model_choice: Option<ModelChoice>) -> Result<AgentInfo> {
        let Self { manager, list, .. } = Self::get();
        let agent = manager.resume(id, model_choice).await?;
        list.change(|saved| saved.set_archived(id, false)).await.map(|()| agent)
    }
}

/// The real path of a folder as the user typed it.
async fn folder(typed: &str) -> Result<String> {
    let path = match (typed.trim().strip_prefix('~'), env::get("HOME")) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => home + rest,
        _ => typed.trim().into(),
    };
    dsh_agent_control::real_folder(&Sessions::get().manager.cx, &path).await
}

/// Fails unless the model can be asked with that effort.
async fn checked_model(provider: String, model: &str, effort: Option<String>) -> Result<(ModelChoice, CallConfig)> {
    let cx = &Sessions::get().manager.cx;
    if model.trim().is_empty() {
        return Err(Error::new(dsh_agent_control::USAGE, "name a model"));
    }
    let choice = ModelChoice { provider: Some(provider), model: Some(model.trim().into()), ..ModelChoice::default() };
    let config = CallConfig { reasoning_effort: effort, ..choice.clone().resolve_config(cx, None).await? };
    llm::describe(cx, config.clone()).await.map(|_| (choice, config))
}

impl sessions::Guest for Sessions {
    async fn watch(cx: &Context, seen: u64) -> Result<Overview> {
        Self::get().list.watch(cx, seen).await
    }

    async fn add_workspace(_: &Context, typed: String) -> Result<String> {
        let folder = folder(&typed).await?;
        Self::get().list.change(|saved| _ = saved.workspaces.insert(folder.clone())).await.map(|()| folder)
    }

    async fn remove_workspace(_: &Context, folder: String) -> Result<()> {
        Self::get().list.change(|saved| _ = saved.workspaces.remove(&folder)).await
    }

    async fn default_model(_: &Context) -> Result<CallConfig> {
        Self::get().manager.default_model().await
    }

    async fn create(_: &Context, cwd: String, preset: Option<String>) -> Result<String> {
        let agent = Self::get().manager.create(session::new_id(), &cwd, preset).await?;
        Self::get().changed().map(|()| agent.header.id)
    }

    async fn start(_: &Context, draft: Draft, text: String, uploads: Vec<ImageUpload>) -> Result<String> {
        input::require_content(&text, &uploads)?;
        let manager = &Self::get().manager;
        let config = match draft.model {
            Some(chosen) => checked_model(chosen.provider, &chosen.model, chosen.reasoning_effort).await?.1,
            None => manager.default_model().await?,
        };
        let header =
            Header { agent_preset: draft.preset, ..Header::new(session::new_id(), Some(folder(&draft.cwd).await?)) };
        let agent = manager.create_from(AgentInfo { header, config, extra: None }).await?;
        let (cx, id) = (&manager.cx, agent.header.id.clone());
        let sent = async {
            if let Some(mode) = draft.mode {
                input::set_mode(cx, &id, &mode).await?;
            }
            input::send(cx, &agent, text, uploads, false).await
        };
        if let Err(error) = sent.await {
            _ = Self::remove(cx, id).await.inspect_err(|error| warn!("an empty session was left behind: {error}"));
            return Err(error);
        }
        Self::get().changed().map(|()| id)
    }

    async fn resume(_: &Context, session: String) -> Result<()> {
        Self::ensure_live(&session).await.map(drop)
    }

    async fn close(_: &Context, session: String) -> Result<()> {
        let _lock = Self::get().closing.lock().await;
        Self::get().manager.close(&session).await
    }

    async fn fork(_: &Context, session: String, turn: Option<u32>) -> Result<String> {
        fork::fork(session, turn, None).await.inspect(|_| Self::get().revision.advance())
    }

    async fn fork_into(_: &Context, session: String, turn: Option<u32>, cwd: String) -> Result<String> {
        fork::fork(session, turn, Some(cwd)).await.inspect(|_| Self::get().revision.advance())
    }

    async fn rename(cx: &Context, session: String, title: String) -> Result<()> {
        let (Self { manager, list, .. }, saved) = (Self::get(), overview::load_saved().await?);
        let stored = archive::resolve(cx, session.clone()).await;
        let is_archived = stored.is_ok_and(|stored| saved.is_archived(&session, stored.modified_at));
        stored::rename(&manager.cx, &session, title).await?;
        // A new title writes to the log, but is no use of the session.
        list.change(|saved| saved.set_archived(&session, is_archived)).await
    }

    async fn remove(_: &Context, session: String) -> Result<()> {
        let Self { manager, list, .. } = Self::get();
        manager.close(&session).await?;
        let listing = archive::list_sessions(&manager.cx, None).await?;
        dsh_session_removal::remove(&manager.cx, &listing, vec![session.clone()], |_, removed| removed).await?;
        list.change(|saved| saved.set_archived(&session, false)).await
    }

    async fn set_archived(_: &Context, session: String, is_archived: bool) -> Result<()> {
        let Self { manager, list, .. } = Self::get();
        if is_archived {
            manager.close(&session).await?;
        }
        list.change(|saved| saved.set_archived(&session, is_archived)).await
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
        input::require_content(&text, &uploads)?;
        drop(Self::get().choosing.lock().await);
        let (cx, agent) = Self::ensure_live(&session).await?;
        input::send(cx, &agent, text, uploads, steers).await
    }

    async fn withdraw(_: &Context, session: String, message_id: String, steers: bool) -> Result<()> {
        let (cx, _) = Self::ensure_live(&session).await?;
        match agents::withdraw(cx, session.clone(), message_id).await? {
            Some(message) if steers => {
                Self::get().stopper.release(&session).await?;
                agents::send(cx, session, message, input::queue(true), true).await
            }
            Some(_) => Ok(()),
            None => Err(Error::new("NOT_PENDING", "the agent has taken that message already")),
        }
    }

    async fn cancel(_: &Context, session: String) -> Result<()> {
        Self::get().stopper.stop_all(session).await
    }

    async fn stop_one(_: &Context, session: String, id: String) -> Result<()> {
        dsh_agent_control::stop_work(&Self::get().manager.cx, session, Target::One(id)).await
    }

    async fn set_mode(_: &Context, session: String, mode: String) -> Result<()> {
        let _choosing = Self::get().choosing.lock().await;
        input::set_mode(Self::ensure_live(&session).await?.0, &session, &mode).await
    }

    async fn spent(cx: &Context, session: String) -> Result<Spending> {
        Self::get().ledger.total(cx, session).await
    }

    async fn set_model(
        _: &Context,
        session: String,
        provider: String,
        model: String,
        effort: Option<String>,
    ) -> Result<()> {
        let _choosing = Self::get().choosing.lock().await;
        let (choice, config) = checked_model(provider, &model, effort).await?;
        // The session's last provider may be gone.
        Self::get().manager.track(AgentInfo { config, ..Self::resume_with(&session, Some(choice)).await? });
        Self::get().changed()
    }

    async fn find_files(cx: &Context, cwd: String, text: String) -> Result<Vec<String>> {
        files::find(cx, cwd, &text).await
    }

    async fn image(cx: &Context, id: String) -> Result<String> {
        images::load(cx, id).await
    }
}
