//! Asking the user for the least that lets one call do its work: a host, a path, or else a wider mode.

use crate::opening::{Opening, check_path};
use dsh_sdk::approval::{Answer, Permission, Policy, Question, approval};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::Escalation;
use dsh_sdk::{Confinement, SandboxMode, extra, warn};
use std::cell::RefCell;
use std::collections::BTreeSet;

const MAX_OPENINGS: usize = 8;
const MAX_WARNINGS: usize = 20;

/// One question for the user.
pub enum Need {
    Opening(Opening),
    /// A wider mode, and whether a yes may be remembered for the same command.
    Mode(SandboxMode, bool),
}

impl Need {
    /// What `request` needs beyond `current`. All of it is checked before the user is asked about any.
    pub async fn all(cx: &Context, request: &Escalation, current: &Confinement) -> Result<Vec<Self>> {
        let entries: Vec<String> = extra::get_as(&request.extra, "allow").unwrap_or_default();
        if entries.len() > MAX_OPENINGS {
            return Err(Error::new("INVALID_ARGS", format!("sandbox_allow may have {MAX_OPENINGS} entries")));
        }
        let mut needs = Vec::from_iter(Self::for_mode(cx, request, current).await);
        let mut wider = Confinement { mode: request.mode.max(current.mode), ..current.clone() };
        for entry in entries {
            let opening = Opening::parse(&cx.confine(current)?, &entry).await?;
            if opening.is_part_of(&wider) {
                continue;
            }
            if let Opening::Path(path) = &opening {
                require_openable(cx, &wider, path).await?;
            }
            opening.clone().add_to(&mut wider);
            needs.push(Self::Opening(opening));
        }
        Ok(needs)
    }

    async fn for_mode(cx: &Context, request: &Escalation, current: &Confinement) -> Option<Self> {
        if request.mode <= current.mode {
            return None;
        }
        // A session that the user has made read-only is never widened by an earlier answer.
        let can_remember = current.mode == SandboxMode::WorkspaceWrite;
        if let Some(file) = extra::get_as::<String>(&request.extra, "file").filter(|_| can_remember)
            && !Opening::Path(file.clone()).is_part_of(current)
            && check_path(cx, current, &file).await.is_ok()
        {
            return Some(Self::Opening(Opening::Path(file)));
        }
        Some(Self::Mode(request.mode, can_remember && extra::get(&request.extra, "isCommand") == true))
    }

    pub fn changes_files(&self) -> bool {
        !matches!(self, Self::Opening(Opening::Host(_)))
    }

    pub async fn add_to(self, cx: &Context, confinement: &mut Confinement) -> Result<()> {
        // A link may have taken a path's place while the question was open.
        if let Self::Opening(Opening::Path(path)) = &self {
            check_path(cx, confinement, path).await.map_err(|why| unopenable(path, &why))?;
        }
        match self {
            Self::Opening(opening) => opening.add_to(confinement),
            Self::Mode(mode, _) => confinement.mode = mode,
        }
        Ok(())
    }

    /// Returns `Ok` only if the user allows it, now or by an earlier answer.
    pub async fn approve(&self, cx: &Context, request: &Escalation) -> Result<()> {
        let Escalation { agent, tool_name, call_id, justification, detail, .. } = request.clone();
        let (action, permission) = match self {
            Self::Opening(opening @ Opening::Host(host)) => (format!("reach {host}"), Some(opening.permission())),
            Self::Opening(opening @ Opening::Path(path)) => (format!("change {path}"), Some(opening.permission())),
            Self::Mode(mode, false) => (format!("run once under {}", mode.name()), None),
            Self::Mode(mode, true) => {
                let permission = Permission { kind: "full-access".into(), subject: detail.clone() };
                (format!("run this command under {}", mode.name()), Some(permission))
            }
        };
        let (reason, call_id) = (Some(format!("{action}: {justification}")), Some(call_id));
        let mut question =
            Question { agent: agent.clone(), tool_name, call_id, reason, detail: Some(detail), extra: None };
        if let Some(arguments) = extra::get_as::<String>(&request.extra, "arguments") {
            extra::set(&mut question.extra, "arguments", arguments);
        }
        let (wanted, flag) = self.subject_and_flag();
        let remedy = format!("the user can allow it for a whole run with {flag}");
        Err(refusal(match question.ask(cx, permission).await? {
            Answer::AllowedOnce => return Ok(()),
            Answer::Cancelled => return Err(Error::aborted()),
            Answer::Rejected if approval::policy_of(cx, agent).await? == Policy::Never => {
                if let Self::Opening(_) = self {
                    warn_once(format!(
                        "the model asked for {wanted}, and its session never asks; allow it with {flag}"
                    ));
                }
                format!(
                    "this session's approval policy is `never`, so {wanted} was refused and the call did not run; \
                     {remedy}"
                )
            }
            Answer::Rejected => format!("the user rejected {wanted}, so the call did not run; don't work around it"),
            Answer::Unavailable => {
                let least = if let Self::Mode(..) = self { "--add-dir DIR, --allow-host HOST or " } else { "" };
                warn_once(format!(
                    "the model asked for {wanted}, and there is nobody to ask; run on a terminal to be asked, or allow \
                     it with {least}{flag}"
                ));
                format!("nobody can be asked to approve {wanted}, so the call did not run; {remedy}")
            }
        }))
    }

    /// What is wanted, and the flag that allows it for a whole run.
    fn subject_and_flag(&self) -> (String, String) {
        match self {
            Self::Opening(Opening::Host(host)) => (format!("access to {host}"), format!("--allow-host {host}")),
            Self::Opening(Opening::Path(path)) => (format!("access to {path}"), "--add-dir DIR".into()),
            Self::Mode(mode, _) => (mode.name().into(), format!("--permission {}", mode.name())),
        }
    }
}

async fn require_openable(cx: &Context, confinement: &Confinement, path: &str) -> Result<()> {
    let why = match check_path(cx, confinement, path).await {
        Err(why) => why,
        Ok(_) if confinement.mode == SandboxMode::ReadOnly => {
            "the mode is read-only; also pass sandbox_permissions workspace-write".into()
        }
        Ok(false) => "it does not exist; ask for the folder that it is to be made in".into(),
        Ok(true) => return Ok(()),
    };
    Err(unopenable(path, &why))
}

fn unopenable(path: &str, why: &str) -> Error {
    refusal(format!("{path} can't be opened, so the call did not run: {why}"))
}

pub fn refusal(why: String) -> Error {
    Error::new("ESCALATION_REFUSED", why)
}

fn warn_once(text: String) {
    thread_local!(static WARNED: RefCell<BTreeSet<String>> = RefCell::default());
    if WARNED.with_borrow_mut(|warned| warned.len() < MAX_WARNINGS && warned.insert(text.clone())) {
        warn!("{text}");
    }
}
