//! Collects the start of one command's output, up to the marker that ends it.

use dsh_sdk::text;

/// This many bytes are held back, which is enough for a marker, an exit code and a newline that have only partly
/// arrived.
const HELD_BYTES: usize = 64;

pub struct Output {
    max_chars: usize,
    kept: Vec<u8>,
    held: Vec<u8>,
}

impl Output {
    pub fn new(max_chars: usize) -> Self {
        Self { max_chars, kept: Vec::new(), held: Vec::new() }
    }

    /// Adds output, and returns the exit code once `marker` has arrived.
    pub fn push(&mut self, bytes: &[u8], marker: &str) -> Option<i32> {
        self.held.extend(bytes);
        let mut markers =
            self.held.windows(marker.len()).enumerate().filter(|(_, window)| *window == marker.as_bytes());
        let end = markers.find_map(|(at, _)| {
            let rest = &self.held[at + marker.len()..];
            let code = str::from_utf8(&rest[..rest.iter().position(|byte| *byte == b'\n')?]).ok()?;
            Some((at, code.parse().ok()?))
        });
        let safe = end.map_or(self.held.len().saturating_sub(HELD_BYTES), |(at, _)| at);
        // One character more than the limit is kept, so that `render` can tell that the output was cut.
        let remaining = (self.max_chars.saturating_add(1).saturating_mul(4)).saturating_sub(self.kept.len());
        self.kept.extend(self.held.drain(..safe).take(remaining));
        end.map(|(_, code)| code).inspect(|_| self.held.clear())
    }

    pub fn render(self, ending: Option<String>) -> String {
        let whole = String::from_utf8_lossy(&[self.kept, self.held].concat()).into_owned();
        let shown = text::first_chars(&whole, self.max_chars);
        let cut = (shown.len() < whole.len()).then_some("[output truncated; send it to a file and read that in parts]");
        let lines =
            Some(shown.trim_end()).filter(|text| !text.is_empty()).into_iter().chain(cut).chain(ending.as_deref());
        Some(Vec::from_iter(lines).join("\n")).filter(|text| !text.is_empty()).unwrap_or("(no output)".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marker_is_found_however_the_output_is_split() {
        let stream = format!("{} M:x\nlastM:-12\n", "é".repeat(100));
        for (size, max_chars, ending) in [(1, 999, "M:x\nlast"), (7, 999, "M:x\nlast"), (999, 3, "in parts]")] {
            let mut output = Output::new(max_chars);
            assert_eq!(stream.as_bytes().chunks(size).find_map(|piece| output.push(piece, "M:")), Some(-12));
            let shown = output.render(None);
            assert!(shown.starts_with("ééé") && shown.ends_with(ending), "{shown}");
        }
    }
}
