//! Masks a program's output, which may be split anywhere. This module does no I/O.

use super::table::{Table, masked};
use super::values::MIN_BYTES;
use crate::keys::MAX_KEY_BYTES;

/// So short a start of a secret is more likely the end of a prompt, which someone is waiting to see.
const MAX_BEGUN_BYTES_SHOWN: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    /// More output may be on its way, so the last word is held back.
    Running,
    /// The program has fallen silent. Only the start of a secret is held back.
    Paused,
    Ended,
}

#[derive(Default)]
pub struct MaskedStream {
    /// The end of the output, in which a secret may have begun.
    tail: Vec<u8>,
    /// How much of the tail has been returned already.
    shown: usize,
}

impl MaskedStream {
    pub fn is_holding(&self) -> bool {
        self.shown < self.tail.len()
    }

    /// Adds bytes, and returns as much of the output as can be shown.
    pub fn push(&mut self, table: &Table, bytes: &[u8], flow: Flow) -> Vec<u8> {
        self.tail.extend_from_slice(bytes);
        let (tail, end) = (&self.tail, self.tail.len());
        let mut places = Vec::from_iter(table.find(tail));
        let whole_from =
            |at: usize| places.iter().find(|place| place.whole.contains(&at)).map_or(at, |place| place.whole.start);
        let begun = table.begun(tail);
        let begun_at = begun.as_ref().map_or(end, |place| place.part.start);
        let word = tail.iter().rev().take(MAX_KEY_BYTES).take_while(|byte| byte.is_ascii_graphic()).count();
        let kept_from = if table.is_empty() { end } else { whole_from(begun_at.min(end - word)) };
        let shown_to = match flow {
            Flow::Running => kept_from,
            Flow::Paused if end - begun_at > MAX_BEGUN_BYTES_SHOWN => whole_from(begun_at),
            Flow::Paused | Flow::Ended => end,
        };
        // The program was killed, or its output cut, in the middle of a secret.
        places.extend(begun.filter(|place| flow == Flow::Ended && place.part.len() >= MIN_BYTES));
        let shown_to = shown_to.max(self.shown);
        let output = masked(tail, self.shown..shown_to, &places);
        self.shown = shown_to - kept_from;
        self.tail.drain(..kept_from);
        output
    }
}

#[cfg(test)]
mod tests {
    use super::super::values::of_value;
    use super::*;
    use proptest::prelude::*;

    fn table() -> Table {
        let mut table = Table::default();
        table.add(of_value("A", "open 12 sesame"), true);
        table.add(of_value("B", "sk-stored-key"), false);
        table
    }

    fn shown(pieces: &[(&str, Flow)]) -> Vec<String> {
        let (table, mut stream) = (table(), MaskedStream::default());
        pieces
            .iter()
            .map(|(text, flow)| String::from_utf8(stream.push(&table, text.as_bytes(), *flow)).unwrap())
            .collect()
    }

    #[test]
    fn a_pause_shows_a_prompt_but_not_the_start_of_a_secret() {
        assert_eq!(shown(&[("y/no", Flow::Running), ("", Flow::Paused)]), ["", "y/no"]);
        assert_eq!(shown(&[("a open 1", Flow::Paused), ("2 sesame\n", Flow::Running)]), ["a ", "[masked:A]\n"]);
        assert_eq!(shown(&[("op", Flow::Paused), ("en 12 sesame\n", Flow::Running)]), ["op", "[masked:A]\n"]);
        assert_eq!(shown(&[("a open 12 se", Flow::Ended)]), ["a [masked:A]"]);
    }

    #[test]
    fn a_right_guess_at_a_stored_key_is_treated_like_a_wrong_one() {
        for flow in [Flow::Running, Flow::Paused, Flow::Ended] {
            assert_eq!(shown(&[("sk-stored-k", flow)])[0].len(), shown(&[("sk-stored-x", flow)])[0].len());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn pieces_may_end_anywhere(text in "(open 12 sesame|sk-stored-key|open |sk-|é| |\n){0,12}\n", size in 1..20usize) {
            let (table, mut stream) = (table(), MaskedStream::default());
            let pieces = text.as_bytes().chunks(size).flat_map(|piece| stream.push(&table, piece, Flow::Running));
            prop_assert_eq!(Vec::from_iter(pieces), table.mask(text.as_bytes()).into_owned());
        }
    }
}
