//! Asking the user to let one call run under a wider mode.

use crate::effective_mode::EffectiveMode;
use dsh_sdk::approval::{Answer, Policy, Question, approval};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::Escalation;
use dsh_sdk::{available, warn};
use std::sync::Once;

/// Returns `Ok` only if the user allows the call.
pub async fn approve(cx: &Context, request: Escalation) -> Result<()> {
    let Escalation { agent, tool_name, call_id, mode, justification, detail, .. } = request;
    let wanted = mode.name();
    let question = Question {
        agent: agent.clone(),
        tool_name,
        call_id: Some(call_id),
        reason: Some(format!("run once under {wanted}: {justification}")),
        detail: Some(detail),
        extra: None,
    };
    let answer = if available(approval::NAME) { approval::ask(cx, question).await? } else { Answer::Unavailable };
    let remedy = format!("the user can allow it for a whole run with --permission {wanted}");
    match answer {
        Answer::AllowedOnce => Ok(()),
        Answer::Cancelled => Err(Error::aborted()),
        Answer::Rejected if approval::policy_of(cx, agent).await? == Policy::Never => {
            refuse(format!("this session's approval policy is `never`, so the call did not run; {remedy}"))
        }
        Answer::Rejected => {
            refuse(format!("the user rejected {wanted}, so the call did not run; don't work around it"))
        }
        Answer::Unavailable => {
            static WARNED: Once = Once::new();
            WARNED.call_once(|| {
                warn!(
                    "the model asked for {wanted}, and there is nobody to ask; run on a terminal to be asked, or \
                     allow more with --add-dir DIR, --allow-net or --permission {wanted}"
                );
            });
            refuse(format!("nobody can be asked to approve {wanted}, so the call did not run; {remedy}"))
        }
    }
}

pub fn refuse_if_planning(effective_mode: EffectiveMode) -> Result<()> {
    if effective_mode.is_planning {
        return refuse("plan mode is on, so no call can leave read-only; put this change in the plan".into());
    }
    Ok(())
}

fn refuse(why: String) -> Result<()> {
    Err(Error::new("ESCALATION_REFUSED", why))
}
