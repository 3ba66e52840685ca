//! Collects one command's output, up to the marker that ends it.

use dsh_command_output::{Excerpt, Shown};

/// This many bytes are held back, which is enough for a marker, an exit code and a newline that have only partly
/// arrived.
const HELD_BYTES: usize = 64;

pub struct Output {
    kept: Excerpt,
    held: Vec<u8>,
}

impl Output {
    pub fn new(max_bytes: usize) -> Self {
        Self { kept: Excerpt::new(max_bytes), held: Vec::new() }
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
        self.kept.push(self.held.drain(..safe).as_slice());
        end.map(|(_, code)| code).inspect(|_| self.held.clear())
    }

    pub fn render(mut self, ending: Option<String>) -> String {
        self.kept.push(&self.held);
        let Shown { text: shown, is_cut } = self.kept.take(false);
        let cut = is_cut.then_some("[output truncated; send it to a file and read that in parts]");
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
        for (size, max_chars, ending) in [(1, 999, "M:x\nlast"), (7, 999, "M:x\nlast"), (999, 30, "in parts]")] {
            let mut output = Output::new(max_chars);
            assert_eq!(stream.as_bytes().chunks(size).find_map(|piece| output.push(piece, "M:")), Some(-12));
            let shown = output.render(None);
            assert!(shown.starts_with("ééé") && shown.ends_with(ending), "{shown}");
        }
    }
}
