//! Works out which tool call a delta belongs to. Servers leave out indexes and ids, share them between calls and
//! repeat them, so neither can be trusted alone.

use dsh_llm_wire::reply::{GrowingText, made_up_id};
use serde::de::IgnoredAny;

/// One entry of `tool_calls`. What it lacks is empty.
pub struct Piece<'a> {
    pub index: &'a [u8],
    pub id: &'a [u8],
    pub name: &'a [u8],
    pub arguments: &'a [u8],
}

#[derive(Default)]
pub struct Call {
    /// Unique in the reply, and never empty.
    pub id: String,
    pub name: String,
    pub arguments: GrowingText,
    /// Its block, once it has a name or arguments.
    pub block: Option<u32>,
    wire_index: Vec<u8>,
    wire_id: Vec<u8>,
    /// Its name came again, with nothing else: either an echo, or the head of a call just like it.
    named_again: bool,
}

pub struct Calls {
    pub all: Vec<Call>,
    /// Keeps the ids made up for this reply apart from those of others.
    salt: u32,
}

impl Calls {
    pub fn new(salt: u32) -> Self {
        Self { all: Vec::new(), salt }
    }

    /// The call that `piece` starts or continues, with all but the arguments taken in. None if it only repeats one.
    pub fn place(&mut self, piece: &Piece) -> Option<&mut Call> {
        let at = match self.candidate(piece) {
            Some(at) if self.all[at].is_repeated_by(piece) => return None,
            Some(at) if !self.all[at].is_followed_by(piece) => at,
            Some(at) if piece.name.is_empty() && self.all[at].named_again => {
                self.start(piece, self.all[at].name.clone())
            }
            _ => self.start(piece, String::new()),
        };
        let call = &mut self.all[at];
        if !piece.name.is_empty() {
            let is_again = call.name.as_bytes() == piece.name;
            call.named_again = is_again && piece.arguments.is_empty();
            if !is_again {
                call.name += &String::from_utf8_lossy(piece.name);
            }
        }
        if call.wire_id.is_empty() {
            call.wire_id = piece.id.into();
        }
        Some(call)
    }

    /// The latest call that `piece` could continue.
    fn candidate(&self, piece: &Piece) -> Option<usize> {
        let latest = |fits: &dyn Fn(&Call) -> bool| self.all.iter().rposition(fits);
        let has_index = |call: &Call| piece.index.is_empty() || call.wire_index == piece.index;
        let has_id = |call: &Call| piece.id.is_empty() || call.wire_id == piece.id;
        latest(&|call| has_index(call) && has_id(call)).or_else(|| latest(&has_index)).or_else(|| {
            // A new index with no name: the server may be counting deltas instead of calls.
            latest(&has_id).filter(|at| piece.name.is_empty() && !self.all[*at].is_whole())
        })
    }

    fn start(&mut self, piece: &Piece, name: String) -> usize {
        let mut id = String::from_utf8_lossy(piece.id).into_owned();
        if id.trim().is_empty() || self.all.iter().any(|call| call.id == id) {
            id = made_up_id(self.salt, self.all.len());
        }
        self.all.push(Call { id, name, wire_index: piece.index.into(), ..Call::default() });
        self.all.len() - 1
    }
}

impl Call {
    fn is_whole(&self) -> bool {
        let arguments = &self.arguments.text;
        arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
    }

    /// Some servers end by sending the whole call once more.
    fn is_repeated_by(&self, piece: &Piece) -> bool {
        !piece.id.is_empty()
            && (piece.id, piece.name) == (&self.wire_id, self.name.as_bytes())
            && piece.arguments == self.arguments.text.as_bytes()
            && self.is_whole()
    }

    /// Whether `piece` starts another call, although its index or id points at this one.
    fn is_followed_by(&self, piece: &Piece) -> bool {
        let opens_object = piece.arguments.trim_ascii_start().starts_with(b"{");
        let could_start = opens_object || piece.arguments.is_empty();
        let has_other_id = !piece.id.is_empty() && !self.wire_id.is_empty() && piece.id != self.wire_id;
        let has_other_name = !piece.name.is_empty() && !self.name.is_empty() && piece.name != self.name.as_bytes();
        if has_other_id {
            return has_other_name || self.is_whole() || could_start && !piece.name.is_empty();
        }
        if has_other_name {
            let is_rest_of_name = piece.id.is_empty() && !self.wire_id.is_empty() && self.arguments.text.is_empty();
            return !is_rest_of_name;
        }
        opens_object && (self.named_again || !piece.name.is_empty()) && self.is_whole()
    }
}
