//! The commands of this surface. All others come from the plugins of the session.

use crate::widgets::menu::Item;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Builtin {
    Cost,
    Effort,
    Fork,
    Help,
    Jobs,
    Login,
    Mcp,
    Model,
    New,
    Panels,
    Permission,
    Plugins,
    Quit,
    Resume,
    Retry,
}

const LISTED: [(&str, Builtin, &str); 15] = [
    ("cost", Builtin::Cost, "Show the tokens and the cost of this session."),
    ("effort", Builtin::Effort, "Choose how much the model reasons. [<level>]"),
    ("fork", Builtin::Fork, "Go on in a copy of this session. [turn]"),
    ("help", Builtin::Help, "List the commands and the keys."),
    ("jobs", Builtin::Jobs, "Read or stop a job, or stop a subagent."),
    ("login", Builtin::Login, "Set up a provider or a local server, as the default."),
    ("mcp", Builtin::Mcp, "List the MCP servers. [login|logout <name>]"),
    ("model", Builtin::Model, "Choose the model. [[<provider>/]<model>]"),
    ("new", Builtin::New, "Start a new session."),
    ("panels", Builtin::Panels, "Open the panel of a plugin. [<row>]"),
    ("permission", Builtin::Permission, "Choose what the agent may do without asking. [<preset>]"),
    ("plugins", Builtin::Plugins, "List the plugins. [[reload|enable|disable] <row>]"),
    ("quit", Builtin::Quit, "Exit."),
    ("resume", Builtin::Resume, "Go on with an earlier session. [<id>]"),
    ("retry", Builtin::Retry, "Ask the model again after an error."),
];
/// Names that people bring from other programs.
const ALIASES: [(&str, Builtin); 3] =
    [("clear", Builtin::New), ("exit", Builtin::Quit), ("permissions", Builtin::Permission)];

impl Builtin {
    /// The command that `line` calls, and its input.
    pub fn parse(line: &str) -> Option<(Self, &str)> {
        let (name, input) = dsh_sdk::commands::parse(line).filter(|_| line.starts_with('/'))?;
        let mut known = LISTED.into_iter().map(|(name, builtin, _)| (name, builtin)).chain(ALIASES);
        known.find(|(known, _)| *known == name).map(|(_, builtin)| (builtin, input))
    }

    pub fn takes_input(self) -> bool {
        LISTED.iter().any(|(_, builtin, description)| *builtin == self && description.ends_with(']'))
    }

    /// These commands together with `others`, in name order.
    pub fn listed_with(others: impl IntoIterator<Item = Item>) -> Vec<Item> {
        let own = LISTED.map(|(name, _, description)| Item::new(format!("/{name}"), description));
        let mut items = Vec::from_iter(own.into_iter().chain(others));
        items.sort_by(|left, right| left.value.cmp(&right.value));
        items.dedup_by(|later, earlier| later.value == earlier.value);
        items
    }
}
