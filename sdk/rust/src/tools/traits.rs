//! What a tool declares about itself, so that no other plugin needs to know its name. The traits that the WIT record
//! has no field for are in its `extra`, under the keys that `dsh:tools/types` documents.

use super::{Outcome, Tool, Traits};
use crate::extra;
use serde::{Deserialize, Serialize};

const KIND: &str = "kind";
const PAGED: &str = "paged";
const READS_JOBS: &str = "readsJobs";
const ASKS_USER: &str = "asksUser";
const RUNS_COMMAND: &str = "runsCommand";
const EARLIER_CALLS: &str = "earlierCalls";
const ONLY_READ_FILES: &str = "onlyReadFiles";

/// What a tool mainly does. Editors choose an icon by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolKind {
    /// Reads a file.
    Read,
    /// Changes a file.
    Edit,
    /// Searches files.
    Search,
    /// Runs a command or a program.
    Execute,
    /// Gets something from the network.
    Fetch,
    /// Plans or takes notes.
    Think,
    /// Changes the session's mode.
    SwitchMode,
}

impl ToolKind {
    pub const ALL: [Self; 7] =
        [Self::Read, Self::Edit, Self::Search, Self::Execute, Self::Fetch, Self::Think, Self::SwitchMode];

    /// The kind's name in a tool's traits.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Edit => "edit",
            Self::Search => "search",
            Self::Execute => "execute",
            Self::Fetch => "fetch",
            Self::Think => "think",
            Self::SwitchMode => "switch-mode",
        }
    }
}

/// Where a call has the command line that it runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandArgument {
    pub argument: String,
    /// As in `dsh:shell`.
    pub dialect: String,
    /// For a tool that types into a terminal: the argument that, if false, leaves the line unfinished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submit: Option<String>,
}

impl CommandArgument {
    pub fn new(argument: &str, dialect: &str) -> Self {
        Self { argument: argument.into(), dialect: dialect.into(), submit: None }
    }
}

impl Tool {
    /// Declares what the tool mainly does.
    pub fn kind(mut self, kind: ToolKind) -> Self {
        extra::set(&mut self.traits.extra, KIND, kind.name());
        self
    }

    /// Declares that the tool returns long content a bounded part at a time. Its results are then never moved to a
    /// spill file, so the model can use it to read one.
    pub fn paged(self) -> Self {
        self.flag(PAGED)
    }

    /// Declares that the tool shows the output of background jobs. An agent can start a job only if it has such a tool.
    pub fn reads_jobs(self) -> Self {
        self.flag(READS_JOBS)
    }

    /// Declares that the tool's result is a person's answer. A replay then uses the recorded result and asks nobody.
    pub fn asks_user(self) -> Self {
        self.flag(ASKS_USER)
    }

    /// Declares that the tool runs a command line, so that the user's rules for commands apply to it.
    pub fn runs_command(mut self, argument: CommandArgument) -> Self {
        extra::set(&mut self.traits.extra, RUNS_COMMAND, serde_json::json!(argument));
        self.kind(ToolKind::Execute)
    }

    fn flag(mut self, key: &str) -> Self {
        extra::set(&mut self.traits.extra, key, true);
        self
    }
}

impl Traits {
    /// See [`Tool::kind`]. A kind that this version doesn't know counts as none.
    pub fn kind(&self) -> Option<ToolKind> {
        let name = extra::get(&self.extra, KIND);
        ToolKind::ALL.into_iter().find(|kind| name == kind.name())
    }

    /// See [`Tool::paged`].
    pub fn is_paged(&self) -> bool {
        extra::get(&self.extra, PAGED) == true
    }

    /// See [`Tool::reads_jobs`].
    pub fn reads_jobs(&self) -> bool {
        extra::get(&self.extra, READS_JOBS) == true
    }

    /// See [`Tool::asks_user`].
    pub fn asks_user(&self) -> bool {
        extra::get(&self.extra, ASKS_USER) == true
    }

    /// See [`Tool::runs_command`].
    pub fn command_argument(&self) -> Option<CommandArgument> {
        extra::get_as(&self.extra, RUNS_COMMAND)
    }

    /// Whether the tool does nothing but read or search files. Being read-only is not enough, since such a tool may
    /// wait for a job that writes.
    pub fn only_reads_files(&self) -> bool {
        self.read_only && matches!(self.kind(), Some(ToolKind::Read | ToolKind::Search))
    }
}

impl Outcome {
    /// Whether the call did nothing but read or search files.
    pub fn only_read_files(&self) -> bool {
        extra::get(&self.extra, ONLY_READ_FILES) == true
    }

    /// The tool registry sets this on every outcome, by whether the tool [only reads files](Traits::only_reads_files).
    pub fn set_only_read_files(&mut self, value: bool) {
        set_only_read_files(&mut self.extra, value);
    }
}

impl crate::agent::StepProposal {
    /// Whether the previous step made calls, and all of them did nothing but read or search files.
    pub fn only_read_files(&self) -> bool {
        extra::get(&self.extra, ONLY_READ_FILES) == true
    }

    /// An agent loop sets this from the [outcomes](Outcome::only_read_files) of the previous step.
    pub fn set_only_read_files(&mut self, value: bool) {
        set_only_read_files(&mut self.extra, value);
    }

    /// The name and the arguments of each call that came before `previous_calls`, and that no proposal has had.
    pub fn earlier_calls(&self) -> Vec<(String, String)> {
        extra::get_as(&self.extra, EARLIER_CALLS).unwrap_or_default()
    }

    pub fn set_earlier_calls(&mut self, calls: Vec<(String, String)>) {
        if !calls.is_empty() {
            extra::set(&mut self.extra, EARLIER_CALLS, serde_json::json!(calls));
        }
    }
}

/// Leaves an absent `extra` absent when `value` is false, as it is for most calls.
fn set_only_read_files(extra: &mut Option<String>, value: bool) {
    if value || extra::get(extra, ONLY_READ_FILES) == true {
        extra::set(extra, ONLY_READ_FILES, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool() -> Tool {
        Tool::new("a", "")
    }

    fn flags(traits: &Traits) -> [bool; 3] {
        [traits.is_paged(), traits.reads_jobs(), traits.asks_user()]
    }

    #[test]
    fn each_trait_is_read_back_alone() {
        assert_eq!(flags(&tool().paged().traits), [true, false, false]);
        assert_eq!(flags(&tool().reads_jobs().traits), [false, true, false]);
        assert_eq!(flags(&tool().asks_user().traits), [false, false, true]);
        assert_eq!(ToolKind::ALL.map(|kind| tool().kind(kind).traits.kind()), ToolKind::ALL.map(Some));
    }

    #[test]
    fn traits_are_spelled_as_the_wit_documents_them() {
        let all = tool().kind(ToolKind::SwitchMode).paged().reads_jobs().asks_user().traits.extra;
        assert_eq!(all.as_deref(), Some(r#"{"kind":"switch-mode","paged":true,"readsJobs":true,"asksUser":true}"#));
        assert_eq!(tool().read_only().traits.extra, None);
    }

    #[test]
    fn unknown_or_malformed_traits_count_as_undeclared() {
        for extra in ["", "[]", "{", r#"{"kind":"dance","paged":"yes"}"#] {
            let traits = Traits { extra: Some(extra.into()), ..tool().traits };
            assert_eq!((traits.kind(), flags(&traits)), (None, [false; 3]), "{extra}");
        }
    }

    #[test]
    fn an_outcome_that_is_passed_on_loses_its_mark() {
        let mut outcome = Outcome::text("");
        outcome.set_only_read_files(false);
        assert_eq!(outcome.extra, None);
        outcome.set_only_read_files(true);
        assert!(outcome.only_read_files());
        outcome.set_only_read_files(false);
        assert!(!outcome.only_read_files());
    }

    #[test]
    fn only_a_read_only_tool_that_reads_or_searches_only_reads_files() {
        let kinds = ToolKind::ALL.into_iter().filter(|kind| tool().read_only().kind(*kind).traits.only_reads_files());
        assert_eq!(Vec::from_iter(kinds), [ToolKind::Read, ToolKind::Search]);
        assert!(!tool().read_only().traits.only_reads_files());
        assert!(!tool().kind(ToolKind::Search).traits.only_reads_files());
    }
}
