//! The folders of one agent, which stay the same for as long as it lives.

use crate::config::Config;
use crate::narrowing::ModesUsed;
use crate::opening::Opening;
use dsh_sdk::host::temp::Folder;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{log, persistence};
use dsh_sdk::skill;
use dsh_sdk::spill::spill;
use dsh_sdk::{Confinement, SandboxMode, available};
use std::cell::{OnceCell, RefCell};

pub struct AgentFolders {
    pub is_subagent: bool,
    pub modes_used: ModesUsed,
    /// What the user's permissions last added to the agent's confinement.
    pub openings: RefCell<Vec<Opening>>,
    roots: Vec<String>,
    readable: Vec<String>,
    extra: Option<String>,
    /// A subagent's spill folder, which the confinement that it inherits can't have named.
    own_spill: Option<String>,
    /// The id of a session that is stored, and so has a temp folder that outlasts the run.
    stored_as: Option<String>,
    /// The temp folder and its path. Dropping the folder ends what the agent's commands left running.
    temp: OnceCell<(Folder, String)>,
}

impl AgentFolders {
    pub async fn resolve(cx: &Context, config: &Config, agent: Option<&str>) -> Result<Self> {
        let mut workspace = config.workspace_root.clone();
        let (mut readable, mut own_spill, mut stored_as, mut is_subagent) = (Vec::new(), None, None, false);
        if let Some(agent) = agent {
            let header = log::header_of(cx, agent.into()).await?;
            is_subagent = header.is_subagent();
            workspace = header.cwd.clone().or(workspace);
            if available(persistence::NAME) {
                let file = persistence::locate(cx, header).await?;
                stored_as = Some(agent.into());
                readable.extend(file.map(|file| readable_log_path(&file, agent).into()));
            }
            if available(spill::NAME) {
                let folder = spill::folder(cx, agent.into()).await?;
                own_spill = is_subagent.then(|| folder.clone());
                readable.push(folder);
            }
        }
        if available(skill::folders::NAME) {
            readable.extend(skill::folders::readable(cx).await?);
        }
        let roots = workspace.into_iter().chain(config.additional_roots.iter().cloned()).collect();
        let (modes_used, openings, temp) = Default::default();
        Ok(Self {
            is_subagent,
            modes_used,
            openings,
            roots,
            readable,
            extra: config.extra(),
            own_spill,
            stored_as,
            temp,
        })
    }

    pub fn temp(&self) -> Option<&Folder> {
        self.temp.get().map(|(folder, _)| folder)
    }

    pub fn make_temp(&self) -> Result<()> {
        if self.temp.get().is_none() {
            let folder = self.stored_as.as_deref().map_or_else(Folder::create, Folder::open)?;
            let path = folder.path();
            self.temp.get_or_init(|| (folder, path));
        }
        Ok(())
    }

    /// Narrows an inherited confinement to `mode`, and makes a subagent's spill folder readable. If the caller removed
    /// every readable path, none is added.
    pub fn inherit(&self, mode: SandboxMode, mut inherited: Confinement) -> Confinement {
        let is_missing = |folder: &String| !inherited.readable.is_empty() && !inherited.readable.contains(folder);
        let own = self.own_spill.clone().filter(is_missing);
        inherited.readable.extend(own);
        Confinement { mode: mode.min(inherited.mode), ..inherited }
    }

    pub fn confinement(&self, mode: SandboxMode, network: bool) -> Confinement {
        let temp = self.temp.get().map(|(_, path)| path.clone());
        Confinement {
            mode,
            roots: self.roots.clone(),
            temp,
            network,
            readable: self.readable.clone(),
            extra: self.extra.clone(),
        }
    }
}

/// The log's folder if it is the session's own; a backend may keep all logs side by side.
fn readable_log_path<'a>(log_file: &'a str, session: &str) -> &'a str {
    let folder = log_file.rsplit_once('/').map(|(folder, _)| folder);
    folder.filter(|folder| folder.rsplit('/').next() == Some(session)).unwrap_or(log_file)
}

#[cfg(test)]
mod tests {
    #[test]
    fn other_sessions_logs_stay_hidden() {
        assert_eq!(super::readable_log_path("/logs/ws/s1/session.jsonl", "s1"), "/logs/ws/s1");
        assert_eq!(super::readable_log_path("/logs/s1.jsonl", "s1"), "/logs/s1.jsonl");
    }
}
