//! What a child may do, which is never more than its parent may.

use crate::descriptor::Descriptor;
use crate::tree::Family;
use dsh_sdk::approval::Policy;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::session::{self, EventData, Header, store};
use dsh_sdk::system_prompt::{Part, system_prompt};
use dsh_sdk::tools::{Filter, catalog, scoping};
use dsh_sdk::{Confinement, available};
use serde_json::{Value, json};

/// The kernel lets scopes nest 64 deep. The rest is room for those that a child and its plugins open.
const MAX_SCOPES: usize = 56;
const BRIEFING: &str = "You are a subagent. Your last message is what the agent that started you gets, so make it a \
                        whole answer. Nobody can approve anything for you: if the sandbox is in your way, say so there.";

/// A context in the parent's scope, under the narrower of the parent's confinement and the caller's.
pub async fn inherit(cx: &Context, family: &Family) -> Result<Context> {
    let parents = match available(policy::NAME) {
        true => policy::confine(&family.cx, Some(family.parent.clone())).await?,
        false => family.cx.clone(),
    };
    match cx.confinement() {
        Some(callers) => parents.narrow(&Confinement { mode: callers.mode.min(parents.sandbox_mode()), ..callers }),
        None => Ok(parents),
    }
}

pub fn check_depth(family: &Family, parent: &Header, max_depth: Option<u32>) -> Result<()> {
    let depth = parent.delegation_depth.saturating_add(1);
    let why = match max_depth {
        Some(max_depth) if depth > max_depth => format!("exceeds maxDepth {max_depth}"),
        _ if family.cx.scopes().len() > MAX_SCOPES => "is deeper than agents can nest".into(),
        _ => return Ok(()),
    };
    Err(Error::new("DEPTH_EXCEEDED", format!("subagent depth {depth} {why}; do this task yourself")))
}

/// Sets up the scope of `cx` for a child. The filters of its ancestors hold there already.
pub async fn furnish(cx: &Context, descriptor: &Descriptor, filter: Option<Filter>) -> Result<()> {
    let briefing = Part { text: Some(BRIEFING.into()), ..Part::context("subagent:delegation", 120) };
    let persona = descriptor.persona.clone();
    let persona = persona.map(|text| Part { text: Some(text), ..Part::section("deployment:persona", 0) });
    for part in persona.into_iter().chain([briefing]) {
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

/// Logs the child's policies over any that it inherited, and returns the seq of the first. `cx` is the child's.
pub async fn pin(cx: &Context, child: &str, is_new: bool) -> Result<u64> {
    let mut events = vec![("approval/policy", json!({"policy": Policy::Never, "source": "delegation"}))];
    // One that is loaded again keeps its mode, which its parent's confinement narrows only for as long as it lasts.
    if is_new {
        events.insert(0, ("sandbox/mode", json!({"mode": cx.sandbox_mode(), "source": "delegation"})));
    }
    // A fork may have copied a plan mode that its parent has since left. The parent's own binds it in any case.
    if session::latest_data::<Value>(cx, child, "plan/mode").await?.is_some_and(|plan| plan["active"] == true) {
        events.push(("plan/mode", json!({"active": false})));
    }
    let drafts = events.iter().map(|(event_type, data)| Ok(EventData::other(event_type, data)?.into()));
    store::append(cx, child.into(), drafts.collect::<Result<_>>()?).await
}
