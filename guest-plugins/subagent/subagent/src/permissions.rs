//! Sets up a child's permissions, which never exceed its parent's.

use crate::descriptor::Descriptor;
use crate::tree::ChildGroup;
use dsh_sdk::approval::Policy;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::session::{ApprovalPolicyEvent, Header, PlanModeEvent, PluginEvent, SandboxModeEvent, store};
use dsh_sdk::system_prompt::{Part, system_prompt};
use dsh_sdk::tools::{Filter, catalog, scoping};
use dsh_sdk::{Confinement, available};

/// The kernel lets scopes nest 64 deep. The difference leaves room for the scopes that a child and its plugins open.
const MAX_SCOPES: usize = 56;
const DELEGATION_PROMPT: &str = "You are a subagent. Your last message is what the agent that started you gets, so make it a \
                        whole answer. Nobody can approve anything for you: if the sandbox is in your way, say so there.";

/// Returns a context in the parent's scope, under the narrower of the parent's confinement and the caller's.
pub async fn inherit(cx: &Context, group: &ChildGroup) -> Result<Context> {
    let parent_cx = match available(policy::NAME) {
        true => policy::confine(&group.cx, Some(group.parent.clone())).await?,
        false => group.cx.clone(),
    };
    match cx.confinement() {
        Some(caller_confinement) => parent_cx
            .narrow(&Confinement { mode: caller_confinement.mode.min(parent_cx.sandbox_mode()), ..caller_confinement }),
        None => Ok(parent_cx),
    }
}

pub fn check_depth(group: &ChildGroup, parent: &Header, max_depth: Option<u32>) -> Result<()> {
    let depth = parent.delegation_depth.saturating_add(1);
    let why = match max_depth {
        Some(max_depth) if depth > max_depth => format!("exceeds maxDepth {max_depth}"),
        _ if group.cx.scopes().len() > MAX_SCOPES => "is deeper than agents can nest".into(),
        _ => return Ok(()),
    };
    Err(Error::new("DEPTH_EXCEEDED", format!("subagent depth {depth} {why}; do this task yourself")))
}

/// Adds a child's prompt parts and tool filter to the scope of `cx`. Its ancestors' filters apply there already.
pub async fn configure_scope(cx: &Context, descriptor: &Descriptor, filter: Option<Filter>) -> Result<()> {
    let delegation = Part { text: Some(DELEGATION_PROMPT.into()), ..Part::context("subagent:delegation", 120) };
    let persona = descriptor.persona.clone();
    let persona = persona.map(|text| Part { text: Some(text), ..Part::section("deployment:persona", 0) });
    for part in persona.into_iter().chain([delegation]) {
        system_prompt::shadow(cx, part, Callback::lifetime(cx)?).await?;
    }
    match filter {
        Some(filter) => scoping::restrict(cx, filter, Callback::lifetime(cx)?).await,
        None => Ok(()),
    }
}

/// A stored filter may name tools that have since been removed.
pub async fn without_unknown_tools(cx: &Context, mut filter: Filter) -> Result<Filter> {
    let known = catalog::definitions(cx).await?;
    for names in filter.allow.iter_mut().chain(&mut filter.deny) {
        names.retain(|name| known.iter().any(|tool| tool.name == *name));
    }
    Ok(filter)
}

/// Logs the child's policies, which override any that it inherited, and returns the seq of the first. `cx` is the
/// child's context.
pub async fn log_policies(cx: &Context, child: &str, is_new: bool) -> Result<u64> {
    let mut drafts = vec![ApprovalPolicyEvent::delegated(Policy::Never).draft()?];
    // A resumed child keeps its logged mode. Its parent's confinement narrows that mode only while the confinement
    // lasts.
    if is_new {
        drafts.insert(0, SandboxModeEvent::delegated(cx.sandbox_mode()).draft()?);
    }
    // A fork may have copied a plan mode that its parent has since left. The parent's own plan mode applies to the
    // child in any case.
    if PlanModeEvent::latest(cx, child).await?.is_some_and(|plan| plan.active) {
        drafts.push(PlanModeEvent { active: false }.draft()?);
    }
    store::append(cx, child.into(), drafts).await
}
