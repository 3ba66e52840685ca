//! Turns the bytes that a terminal sends into keys and pastes.

use terminput::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

const ESCAPE: u8 = 0x1b;
const CTRL_C: u8 = 3;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// No key takes more bytes than this.
const MAX_SEQUENCE_BYTES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Char(char),
    Ctrl(char),
    Alt(char),
    Enter,
    /// Enter with Shift or Alt, or Ctrl-J.
    Newline,
    Tab,
    BackTab,
    Escape,
    Backspace,
    Delete,
    Up,
    Down,
    Left,
    Right,
    Home,
    End,
    PageUp,
    PageDown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Key(Key),
    /// Its lines end in `\n`.
    Paste(String),
    Focus(bool),
}

#[derive(Default)]
pub struct Decoder {
    /// The start of a key or a paste whose end has not come yet.
    unread: Vec<u8>,
}

impl Decoder {
    pub fn decode(&mut self, bytes: &[u8]) -> Vec<Input> {
        // Otherwise, a paste whose end was lost would swallow every key.
        let bytes = if self.unread.starts_with(PASTE_START) && bytes == [CTRL_C] { PASTE_END } else { bytes };
        let mut searched = self.unread.len().saturating_sub(PASTE_END.len());
        self.unread.extend(bytes);
        let (mut inputs, mut rest) = (Vec::new(), &self.unread[..]);
        while let Some((input, length)) =
            if rest.starts_with(PASTE_START) { paste(rest, searched) } else { event(rest) }
        {
            inputs.extend(input);
            (rest, searched) = (&rest[length..], 0);
        }
        self.unread.drain(..self.unread.len() - rest.len());
        // Nobody types that fast. It is a paste in a terminal that does not mark pastes.
        let last_text = inputs.iter().rposition(|input| matches!(input, Input::Key(Key::Char(_)))).unwrap_or(0);
        let enters = inputs[..last_text].iter_mut().filter(|input| **input == Input::Key(Key::Enter));
        enters.for_each(|enter| *enter = Input::Key(Key::Newline));
        inputs
    }
}

/// The paste that `bytes` start with, and its length. Its end is not among the first `searched` bytes.
fn paste(bytes: &[u8], searched: usize) -> Option<(Option<Input>, usize)> {
    let end = searched + bytes[searched..].windows(PASTE_END.len()).position(|window| window == PASTE_END)?;
    let text = String::from_utf8_lossy(&bytes[PASTE_START.len()..end]);
    Some((Some(Input::Paste(with_plain_line_ends(&text))), end + PASTE_END.len()))
}

pub fn with_plain_line_ends(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// What `bytes` start with, if it means anything here, and its length. Gives `None` if it is incomplete.
fn event(bytes: &[u8]) -> Option<(Option<Input>, usize)> {
    // A sequence arrives in one piece, so an escape with nothing after it is the key.
    if let [ESCAPE] | [ESCAPE, ESCAPE | CTRL_C, ..] = bytes {
        return Some((Some(Input::Key(Key::Escape)), 1));
    }
    for length in (if *bytes.first()? == ESCAPE { 2 } else { 1 })..=bytes.len() {
        let (sequence, last) = (&bytes[..length], bytes[length - 1]);
        let is_unknown_sequence = length > 3 && sequence.starts_with(b"\x1b[") && (b'@'..=b'~').contains(&last);
        let input = match Event::parse_from(sequence) {
            Ok(None) if length < MAX_SEQUENCE_BYTES && !is_unknown_sequence => continue,
            Ok(Some(Event::Key(event))) => key(event).map(Input::Key),
            Ok(Some(Event::FocusGained)) => Some(Input::Focus(true)),
            Ok(Some(Event::FocusLost)) => Some(Input::Focus(false)),
            _ => None,
        };
        return Some((input, length));
    }
    None
}

/// Gives the keys that do the same thing one name, which is that of Emacs for words.
fn key(KeyEvent { code, modifiers, kind, .. }: KeyEvent) -> Option<Key> {
    let [shift, ctrl, alt] =
        [KeyModifiers::SHIFT, KeyModifiers::CTRL, KeyModifiers::ALT].map(|m| modifiers.contains(m));
    Some(match code {
        _ if kind == KeyEventKind::Release || modifiers.contains(KeyModifiers::SUPER) => return None,
        KeyCode::Char(letter) if ctrl => match letter {
            'j' => Key::Newline,
            'h' => Key::Backspace,
            'a' => Key::Home,
            'e' => Key::End,
            'b' => Key::Left,
            'f' => Key::Right,
            'p' => Key::Up,
            'n' => Key::Down,
            _ => Key::Ctrl(letter),
        },
        KeyCode::Char(letter) if alt => Key::Alt(letter),
        KeyCode::Char(letter) => Key::Char(letter),
        KeyCode::Enter if shift || alt => Key::Newline,
        KeyCode::Enter => Key::Enter,
        KeyCode::Tab if shift => Key::BackTab,
        KeyCode::Tab => Key::Tab,
        KeyCode::Esc => Key::Escape,
        KeyCode::Backspace if ctrl || alt => Key::Ctrl('w'),
        KeyCode::Backspace => Key::Backspace,
        KeyCode::Delete if ctrl || alt => Key::Alt('d'),
        KeyCode::Delete => Key::Delete,
        KeyCode::Left if ctrl || alt => Key::Alt('b'),
        KeyCode::Left => Key::Left,
        KeyCode::Right if ctrl || alt => Key::Alt('f'),
        KeyCode::Right => Key::Right,
        KeyCode::Up => Key::Up,
        KeyCode::Down => Key::Down,
        KeyCode::Home => Key::Home,
        KeyCode::End => Key::End,
        KeyCode::PageUp => Key::PageUp,
        KeyCode::PageDown => Key::PageDown,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn keys(bytes: &str) -> Vec<Key> {
        let key = |input| if let Input::Key(key) = input { key } else { panic!("{input:?}") };
        Decoder::default().decode(bytes.as_bytes()).into_iter().map(key).collect()
    }

    #[test]
    fn old_and_new_encodings_give_the_same_keys() {
        use Key::*;
        assert_eq!(
            keys("é漢\x03\x1b[99;5u\x1b[1;5D\x1bb"),
            [Char('é'), Char('漢'), Ctrl('c'), Ctrl('c'), Alt('b'), Alt('b')]
        );
        assert_eq!(keys("\x1b\r\x1b[13;2u\n\r"), [Newline, Newline, Newline, Enter]);
        assert_eq!(keys("\x1b[27u\x1b\x1b"), [Escape; 3]);
        assert_eq!(keys("\x1b[?2026;2$ya"), [Char('a')]);
    }

    #[test]
    fn an_unmarked_paste_does_not_send_its_first_line() {
        assert_eq!(keys("a\rb\r"), [Key::Char('a'), Key::Newline, Key::Char('b'), Key::Enter]);
    }

    #[test]
    fn ctrl_c_ends_a_paste_that_has_no_end() {
        let mut decoder = Decoder::default();
        assert_eq!(decoder.decode(b"\x1b[200~half"), []);
        assert_eq!(decoder.decode(b"\x03"), [Input::Paste("half".into())]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_paste_may_arrive_in_any_pieces(text in "[a漢\x1b\\[\n]{0,40}", size in 2..9usize) {
            let (bytes, mut decoder) = ([PASTE_START, text.as_bytes(), PASTE_END].concat(), Decoder::default());
            let inputs: Vec<_> = bytes.chunks(size).flat_map(|piece| decoder.decode(piece)).collect();
            prop_assert_eq!(inputs, [Input::Paste(text)]);
        }

        #[test]
        fn no_input_is_fatal(text in "(\x1b\\[?|[0-9;:<?]{1,4}|[MmuO~A\\[ \x00é]){0,12}") {
            Decoder::default().decode(text.as_bytes());
        }
    }
}
