//! Opens the run's agent in a new session, an earlier session, or a fork of one.

use crate::outcome::{USAGE, print_error};
use dsh_agent_control::ModelChoice;
use dsh_sdk::agent::AgentInfo;
use dsh_sdk::agent::revival::{self, ForkPoint};
use dsh_sdk::headless::startup;
use dsh_sdk::headless::types::{self, Opening};
use dsh_sdk::host::file_types::FileKind;
use dsh_sdk::host::{app, files, launch};
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::{LogNotice, StoredLog};
use dsh_sdk::session::{Header, RequestHeader, archive};

/// Returns the agent's id.
pub async fn open(cx: &Context, opening: &Opening) -> Result<String> {
    match opening {
        Opening::Fresh => {
            let agent = new_agent(cx, None, None).await?;
            dsh_agent_control::create_agent(cx, &agent).await.map(|()| agent.header.id)
        }
        Opening::Resume(id) => resume(cx, archive::resolve(cx, id.clone()).await?.header).await,
        Opening::Latest => resume(cx, latest(cx).await?).await,
        Opening::Fork(point) => fork(cx, point).await,
    }
}

async fn new_agent(cx: &Context, last: Option<RequestHeader>, inherited_preset: Option<String>) -> Result<AgentInfo> {
    let mut header = Header::new(dsh_sdk::session::new_id(), Some(app::cwd()));
    header.agent_preset = startup::preset(cx).await?.or(inherited_preset);
    Ok(AgentInfo { header, config: model_choice(cx).await?.resolve_config(cx, last).await?, extra: None })
}

async fn model_choice(cx: &Context) -> Result<ModelChoice> {
    let (base_url, provider) = (startup::base_url(cx).await?, startup::provider(cx).await?);
    Ok(ModelChoice::from_flags([base_url, provider, startup::model(cx).await?, startup::effort(cx).await?]))
}

async fn latest(cx: &Context) -> Result<Header> {
    let listing = archive::list_sessions(cx, Some(app::cwd())).await?;
    listing.unreadable.iter().for_each(|log| print_error(&format!("passing over a session: {}", log.error)));
    let latest = listing.sessions.into_iter().map(|stored| stored.header).find(|header| !header.is_subagent());
    latest.ok_or_else(|| {
        let why =
            format!("there is no session to continue in {}; leave out --continue, or use --resume ID", app::cwd());
        Error::new("SESSION_NOT_FOUND", why)
    })
}

async fn resume(cx: &Context, header: Header) -> Result<String> {
    dsh_agent_control::refuse_subagent(&header, "copy it with --fork")?;
    if let Some(folder) = header.cwd.as_ref().filter(|folder| **folder != app::cwd()) {
        check_folder(cx, &header.id, folder).await?;
    }
    Ok(dsh_agent_control::resume_agent(cx, header, model_choice(cx).await?, print_notices).await?.header.id)
}

/// A session works in the folder where it began, wherever it is resumed from.
async fn check_folder(cx: &Context, id: &str, folder: &str) -> Result<()> {
    let (cwd, found) = (app::cwd(), files::stat(cx, folder.into(), true).await?);
    let problem = match found.filter(|found| found.kind == FileKind::Directory) {
        Some(found) if found.path == cwd => return Ok(()),
        Some(_) if launch::start_dir().is_none() => {
            print_error(&format!("the session works in {folder}, where it began"));
            return Ok(());
        }
        Some(_) => "not in the folder of --cwd",
        None => "which is gone",
    };
    Err(Error::new(USAGE, format!("the session works in {folder}, {problem}; to go on in {cwd}, use --fork {id}")))
}

/// The fork works in this run's folder.
async fn fork(cx: &Context, point: &types::ForkPoint) -> Result<String> {
    let source = archive::resolve(cx, point.session.clone()).await?.header;
    let StoredLog { lines, notices, .. } = archive::inspect(cx, source.id.clone()).await?;
    let upto = match point.turn {
        Some(turn) => ForkPoint::Turn(turn),
        None if notices.iter().any(|notice| notice.code == "IN_USE") => ForkPoint::LastEndedTurn,
        None => ForkPoint::End,
    };
    let child = new_agent(cx, RequestHeader::last_in(&lines), source.agent_preset).await?;
    let revived = revival::fork(cx, source.id, upto, child, Callback::lifetime(cx)?).await?;
    print_notices(&revived.notices);
    Ok(revived.agent.header.id)
}

fn print_notices(notices: &[LogNotice]) {
    notices.iter().for_each(|notice| print_error(&notice.message));
}
