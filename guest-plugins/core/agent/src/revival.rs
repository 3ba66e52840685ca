//! Resuming and forking: agents that continue an earlier session.

use crate::{Agents, fork};
use dsh_sdk::Blob;
use dsh_sdk::agent::{AgentInfo, ForkPoint, Revived, agents, revival};
use dsh_sdk::llm::CallConfig;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::{LoadedLog, LogNotice, StoredLog};
use dsh_sdk::session::{Header, archive, custody, log, read_all_lines};

impl revival::Guest for Agents {
    async fn resume(cx: &Context, session: String, config: CallConfig, owner: Callback) -> Result<Revived> {
        if log::header_of(cx, session.clone()).await.is_ok() {
            return Err(Error::new("SESSION_ALREADY_EXISTS", format!("the session {session} is open already")));
        }
        require_storage(custody::NAME)?;
        let claim = Callback::lifetime(cx)?;
        let resumed = async {
            let LoadedLog { session, seed, notices, .. } = custody::load(cx, session, claim.clone()).await?;
            let agent = AgentInfo { header: session.header, config, extra: None };
            <Self as agents::Guest>::create(cx, agent.clone(), Some(seed), owner).await?;
            Ok(Revived { agent, notices, extra: None })
        };
        let resumed = resumed.await;
        claim.effect().dispose();
        resumed
    }

    async fn fork(
        cx: &Context,
        source: String,
        upto: ForkPoint,
        mut child: AgentInfo,
        owner: Callback,
    ) -> Result<Revived> {
        let (parent, mut lines, notices) = match log::header_of(cx, source.clone()).await {
            Ok(header) => (header, read_all_lines(cx, &source, 0).await?.lines, Vec::new()),
            Err(_) => stored_lines(cx, &source, upto).await?,
        };
        child.header.seed_length = Some(fork::cut(&source, &mut lines, upto)?);
        child.header.parent_session = Some(source);
        child.header.cwd = child.header.cwd.or(parent.cwd);
        <Self as agents::Guest>::create(cx, child.clone(), Some(Blob::new(lines.as_bytes())), owner).await?;
        Ok(Revived { agent: child, notices, extra: None })
    }
}

fn require_storage(service: &str) -> Result<()> {
    let message = "no row stores sessions; enable the row session-persistence-jsonl";
    if dsh_sdk::available(service) { Ok(()) } else { Err(Error::new("UNAVAILABLE", message)) }
}

/// A damaged log can be copied only up to a turn that is asked for by number and ends before the damage.
async fn stored_lines(cx: &Context, id: &str, upto: ForkPoint) -> Result<(Header, String, Vec<LogNotice>)> {
    require_storage(archive::NAME)?;
    let StoredLog { session, mut lines, closers, mut notices } = archive::inspect(cx, id.into()).await?;
    match notices.iter().find(|notice| notice.code == "DAMAGED") {
        None => lines += &closers,
        Some(_) if matches!(upto, ForkPoint::Turn(_)) && fork::cut(id, &mut lines, upto).is_ok() => notices.clear(),
        Some(damage) => return Err(Error::new("CORRUPT_LOG", damage.message.clone())),
    }
    Ok((session.header, lines, notices))
}
