//! Separates the reasoning that a server left in a reply's text. Only a `<think>` at the very start opens it.

const OPEN: &[u8] = b"<think>";
const CLOSE: &[u8] = b"</think>";
/// The white space that is held back while a tag may still follow it.
const MAX_LEADING_BYTES: usize = 64;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Start,
    Reasoning,
    /// The white space after the closing tag belongs to neither part.
    Closed,
    Text,
}

#[derive(Default)]
pub struct ThinkTags {
    state: State,
    /// Bytes that may be the start of a tag.
    held: Vec<u8>,
}

impl ThinkTags {
    /// Whether all further content is text as it is.
    pub fn is_done(&self) -> bool {
        self.state == State::Text
    }

    /// Returns the reasoning and the text that `delta` completes. Nothing is held back after the last delta.
    pub fn split(&mut self, delta: &[u8], is_last: bool) -> (Vec<u8>, Vec<u8>) {
        self.held.extend_from_slice(delta);
        let mut reasoning = Vec::new();
        if self.state == State::Start {
            let start = self.held.trim_ascii_start();
            if let Some(rest) = start.strip_prefix(OPEN) {
                (self.state, self.held) = (State::Reasoning, rest.into());
            } else if is_last || !OPEN.starts_with(start) || self.held.len() > MAX_LEADING_BYTES {
                self.state = State::Text;
            }
        }
        if self.state == State::Reasoning {
            let close = self.held.windows(CLOSE.len()).position(|window| window == CLOSE);
            let partial = (1..CLOSE.len()).find(|length| !is_last && self.held.ends_with(&CLOSE[..*length]));
            reasoning.extend(self.held.drain(..close.unwrap_or(self.held.len() - partial.unwrap_or(0))));
            if close.is_some() {
                (self.state, self.held) = (State::Closed, self.held[CLOSE.len()..].into());
            }
        }
        if self.state == State::Closed {
            self.held = self.held.trim_ascii_start().into();
            self.state = if self.held.is_empty() { State::Closed } else { State::Text };
        }
        (reasoning, if self.is_done() { std::mem::take(&mut self.held) } else { Vec::new() })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_parts_are_the_same_however_the_content_is_split() {
        for (content, reasoning, text) in [
            ("\n<think>a < b</thin </think>\n\n42 <think>", "a < b</thin ", "42 <think>"),
            ("<think>never closed </", "never closed </", ""),
            ("  <thinker>", "", "  <thinker>"),
            ("Use <think>x</think>", "", "Use <think>x</think>"),
            (" <th", "", " <th"),
        ] {
            for size in 1..=content.len() {
                let mut tags = super::ThinkTags::default();
                let deltas = content.as_bytes().chunks(size).map(|delta| (delta, false)).chain([(&[][..], true)]);
                let parts: (Vec<_>, Vec<_>) = deltas.map(|(delta, is_last)| tags.split(delta, is_last)).unzip();
                assert_eq!(
                    (parts.0.concat(), parts.1.concat()),
                    (reasoning.into(), text.into()),
                    "{content:?} by {size}"
                );
            }
        }
    }
}
