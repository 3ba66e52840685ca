//! The subagents seam. A child in this process is an agent in a scope beneath its parent's, under its parent's
//! confinement. Whether it is working, waiting or done is never stored, but derived from its inbox and its own
//! children.

mod child;
mod continuable;
mod descriptor;
mod listing;
mod notice;
mod one_shot;
mod outcome;
mod permissions;
mod providers;
mod recovery;
mod run_log;
mod stored;
mod tree;

use dsh_sdk::agent::{self, AgentInfo};
use dsh_sdk::background::{StopRequest, Target};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::session::archive;
use dsh_sdk::structured_output::structured_output;
use dsh_sdk::subagent::{self as api, subagents};
use dsh_sdk::{ListenOptions, background, warn};
use providers::Providers;
use tree::Tree;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// How many subagents may be live at once, in all.
    max_live: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_live: 512 }
    }
}

struct Subagents;
export!(Subagents: subagents, api::continuable, api::registry, api::run, agent::created, background::pending, background::ending, background::stopping);

impl Plugin for Subagents {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        Providers::new(cx.clone()).install();
        let tree = Tree::new(config.max_live).install();
        let once_used = || ListenOptions::default().once_used();
        background::pending::listen_with(&cx, once_used(), async move |cx, agent: String| {
            match tree.find_group(&agent) {
                Some(group) if !group.is_empty() => {
                    _ = cx.until_cancelled(group.wait_for_change()).await;
                    Ok(Some("subagents".into()))
                }
                _ => Ok(None),
            }
        })?;
        background::ending::listen_with(&cx, once_used(), async move |cx, agent: String| {
            if let Ok(group) = tree.group(cx, &agent).await {
                group.close().await;
            }
            Ok(())
        })?;
        background::stopping::listen(&cx, async move |_, StopRequest { agent, target, .. }| {
            match target {
                Target::Everything => tree.stop_for_user(|child| child.group.parent == agent).await,
                Target::One(id) => tree.stop_for_user(|child| child.id == id && child.descends_from(&agent)).await,
                // The sandbox policy holds a child to its parent's mode at every call.
                Target::Beyond(_) | Target::Other(_) => {}
            }
            Ok(())
        })?;
        let recover = async |cx: &Context, AgentInfo { header, .. }: AgentInfo| {
            if let Err(error) = recovery::report_interrupted_children(cx, &header).await {
                warn!("can't tell what became of the subagents of {}: {error}", header.id);
            }
            Ok(())
        };
        agent::created::listen_with(&cx, ListenOptions::unless("new"), recover).map(drop)
    }

    async fn unload() {
        Tree::get().close().await;
    }

    fn describe(manifest: &mut Manifest) {
        manifest
            .name(subagents::NAME, "subagents")
            .optional(agent::revival::NAME)
            .optional(archive::NAME)
            .optional(policy::NAME)
            .optional(dsh_sdk::spill::spill::NAME)
            .optional(structured_output::NAME);
    }
}
