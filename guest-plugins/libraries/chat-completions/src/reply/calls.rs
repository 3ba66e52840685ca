//! Works out which tool call a delta belongs to. Servers leave out indexes and ids, share them between calls and
//! repeat them, so neither can be trusted alone.

use dsh_llm_wire::reply::{TextBuffer, generate_call_id};
use serde::de::IgnoredAny;

/// One entry of `tool_calls`. A field that the entry lacks is empty.
pub struct Fragment<'a> {
    pub index: &'a [u8],
    pub id: &'a [u8],
    pub name: &'a [u8],
    pub arguments: &'a [u8],
}

#[derive(Default)]
pub struct Call {
    /// The id is unique in the reply, and never empty.
    pub id: String,
    pub name: String,
    pub arguments: TextBuffer,
    /// The index of the call's block, which is opened once the call has a name or arguments.
    pub block: Option<u32>,
    wire_index: Vec<u8>,
    wire_id: Vec<u8>,
    /// Whether the name came again with nothing else. That is either a repeat or the start of another call to the same
    /// tool.
    name_repeated: bool,
}

pub struct Calls {
    pub all: Vec<Call>,
    /// A random value that keeps the ids generated for this reply distinct from those of other replies.
    salt: u32,
}

impl Calls {
    pub fn new(salt: u32) -> Self {
        Self { all: Vec::new(), salt }
    }

    /// Returns the call that `fragment` starts or continues, after applying everything in `fragment` except its arguments.
    /// Returns `None` if `fragment` only repeats a call.
    pub fn assign(&mut self, fragment: &Fragment) -> Option<&mut Call> {
        let at = match self.candidate(fragment) {
            Some(at) if self.all[at].is_repeated_by(fragment) => return None,
            Some(at) if !self.all[at].is_followed_by(fragment) => at,
            Some(at) if fragment.name.is_empty() && self.all[at].name_repeated => {
                self.start(fragment, self.all[at].name.clone())
            }
            _ => self.start(fragment, String::new()),
        };
        let call = &mut self.all[at];
        if !fragment.name.is_empty() {
            let is_again = call.name.as_bytes() == fragment.name;
            call.name_repeated = is_again && fragment.arguments.is_empty();
            if !is_again {
                call.name += &String::from_utf8_lossy(fragment.name);
            }
        }
        if call.wire_id.is_empty() {
            call.wire_id = fragment.id.into();
        }
        Some(call)
    }

    /// Returns the latest call that `fragment` could continue.
    fn candidate(&self, fragment: &Fragment) -> Option<usize> {
        let latest = |fits: &dyn Fn(&Call) -> bool| self.all.iter().rposition(fits);
        let has_index = |call: &Call| fragment.index.is_empty() || call.wire_index == fragment.index;
        let has_id = |call: &Call| fragment.id.is_empty() || call.wire_id == fragment.id;
        latest(&|call| has_index(call) && has_id(call)).or_else(|| latest(&has_index)).or_else(|| {
            // A new index without a name may mean that the server counts deltas instead of calls.
            latest(&has_id).filter(|at| fragment.name.is_empty() && !self.all[*at].is_complete())
        })
    }

    fn start(&mut self, fragment: &Fragment, name: String) -> usize {
        let mut id = String::from_utf8_lossy(fragment.id).into_owned();
        if id.trim().is_empty() || self.all.iter().any(|call| call.id == id) {
            id = generate_call_id(self.salt, self.all.len());
        }
        self.all.push(Call { id, name, wire_index: fragment.index.into(), ..Call::default() });
        self.all.len() - 1
    }
}

impl Call {
    fn is_complete(&self) -> bool {
        let arguments = &self.arguments.text;
        arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
    }

    /// Some servers end by sending the whole call once more.
    fn is_repeated_by(&self, fragment: &Fragment) -> bool {
        !fragment.id.is_empty()
            && (fragment.id, fragment.name) == (&self.wire_id, self.name.as_bytes())
            && fragment.arguments == self.arguments.text.as_bytes()
            && self.is_complete()
    }

    /// Whether `fragment` starts another call, although its index or id points at this one.
    fn is_followed_by(&self, fragment: &Fragment) -> bool {
        let opens_object = fragment.arguments.trim_ascii_start().starts_with(b"{");
        let could_start = opens_object || fragment.arguments.is_empty();
        let has_other_id = !fragment.id.is_empty() && !self.wire_id.is_empty() && fragment.id != self.wire_id;
        let has_other_name =
            !fragment.name.is_empty() && !self.name.is_empty() && fragment.name != self.name.as_bytes();
        if has_other_id {
            return has_other_name || self.is_complete() || could_start && !fragment.name.is_empty();
        }
        if has_other_name {
            let is_rest_of_name = fragment.id.is_empty() && !self.wire_id.is_empty() && self.arguments.text.is_empty();
            return !is_rest_of_name;
        }
        opens_object && (self.name_repeated || !fragment.name.is_empty()) && self.is_complete()
    }
}
