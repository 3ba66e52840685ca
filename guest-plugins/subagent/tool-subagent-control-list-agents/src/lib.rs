//! The `list_agents` tool.

use dsh_sdk::prelude::*;
use dsh_sdk::subagent::{Child, ChildStatus, continuable};
use dsh_sdk::tools::{self, Call, Output, Tool};

const DESCRIPTION: &str = "List your background subagents with their ids and states: running, idle, or ready \
    (stopped; send_message continues it). Don't poll: each tells you when it ends.";

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    scope: Option<Scope>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Scope {
    Children,
    Descendants,
}

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
struct Listing(Vec<Entry>);

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Entry {
    Child {
        id: String,
        label: String,
        status: &'static str,
        #[serde(flatten)]
        place: Option<Place>,
    },
    Diagnostic {
        id: String,
        reason: String,
        #[serde(flatten)]
        place: Option<Place>,
    },
}

/// Only in a list of descendants.
#[derive(Serialize, JsonSchema)]
struct Place {
    parent: String,
    depth: u32,
}

impl Entry {
    fn new(Child { id, parent, depth, label, status, problem, .. }: Child, shows_place: bool) -> Self {
        let place = shows_place.then_some(Place { parent, depth });
        let status = match status {
            ChildStatus::Running => "running",
            ChildStatus::Idle => "idle",
            ChildStatus::Ready => "ready",
        };
        match problem {
            Some(reason) => Self::Diagnostic { id, reason, place },
            None => Self::Child { id, label, status, place },
        }
    }

    fn line(&self) -> String {
        let at = |place: &Option<Place>| match place {
            Some(Place { parent, depth }) => format!(" parent={parent} depth={depth}"),
            None => String::new(),
        };
        match self {
            Self::Child { id, label, status, place } => format!("{id} [{status}]{} — {label}", at(place)),
            Self::Diagnostic { id, reason, place } => format!("{id} [diagnostic: {reason}]{}", at(place)),
        }
    }
}

impl Output for Listing {
    fn render(&self) -> String {
        let lines: Vec<_> = self.0.iter().map(Entry::line).collect();
        if lines.is_empty() { "(no subagents)".into() } else { lines.join("\n") }
    }
}

async fn list(cx: &Context, call: &Call, Arguments { scope }: Arguments) -> Result<Listing> {
    let descendants = scope == Some(Scope::Descendants);
    let children = continuable::children(cx, call.agent()?.into(), descendants).await?;
    Ok(Listing(children.into_iter().map(|child| Entry::new(child, descendants)).collect()))
}

struct ListAgents;
export!(ListAgents: tools::tool);

impl Plugin for ListAgents {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Tool::new("list_agents", DESCRIPTION).register(&cx, list).await
    }
}
