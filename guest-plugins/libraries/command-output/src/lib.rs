//! The part of a stream that a model is shown: its start and its end, without progress frames, in bounded memory.

mod frames;

use frames::Frames;

#[derive(Clone)]
pub struct Excerpt {
    frames: Frames,
    ends: Ends,
}

pub struct Shown {
    pub text: String,
    /// Whether the middle is left out.
    pub is_cut: bool,
}

impl Excerpt {
    /// Keeps `limit` bytes. A third of them is the start, where a compiler puts its first error.
    pub fn new(limit: usize) -> Self {
        Self { frames: Frames::default(), ends: Ends::new(limit) }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.frames.push(bytes, &mut |kept| self.ends.push(kept));
    }

    /// Returns what came since the last call. While the stream `is_open`, half a character waits for its other half.
    pub fn take(&mut self, is_open: bool) -> Shown {
        self.frames.flush(&mut |kept| self.ends.push(kept));
        let empty = Ends::new(self.ends.limit);
        let Ends { limit, mut bytes, mut omitted } = std::mem::replace(&mut self.ends, empty);
        if is_open {
            self.ends.push(&bytes.split_off(bytes.len() - unfinished_length(&bytes)));
        }
        if omitted == 0 && bytes.len() <= limit {
            return Shown { text: String::from_utf8_lossy(&bytes).into(), is_cut: false };
        }
        let (head, rest) = bytes.split_at(head_limit(limit).min(bytes.len()));
        let (head, tail) = (whole_start(head), whole_end(&rest[rest.len().saturating_sub(limit - head.len())..]));
        omitted += (bytes.len() - head.len() - tail.len()) as u64;
        let [head, tail] = [head, tail].map(String::from_utf8_lossy);
        let line_break = if head.is_empty() || head.ends_with('\n') { "" } else { "\n" };
        Shown { text: format!("{head}{line_break}[{omitted} bytes omitted]\n{tail}"), is_cut: true }
    }
}

#[derive(Clone)]
struct Ends {
    limit: usize,
    /// The start, followed by the end. It grows to twice the limit before it is cut, so that a byte moves only once.
    bytes: Vec<u8>,
    omitted: u64,
}

impl Ends {
    fn new(limit: usize) -> Self {
        Self { limit, bytes: Vec::new(), omitted: 0 }
    }

    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() / 2 >= self.limit {
            let (start, excess) = (head_limit(self.limit), self.bytes.len() - self.limit);
            self.omitted += self.bytes.drain(start..start + excess).len() as u64;
        }
    }
}

fn head_limit(limit: usize) -> usize {
    limit / 3
}

/// How many bytes at the end are the start of a character.
fn unfinished_length(bytes: &[u8]) -> usize {
    let last = bytes[bytes.len().saturating_sub(3)..].utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    if str::from_utf8(last).is_err_and(|error| error.error_len().is_none()) { last.len() } else { 0 }
}

/// Ends with a whole line if that loses less than half, and else with a whole character.
fn whole_start(head: &[u8]) -> &[u8] {
    let line_end = memchr::memrchr(b'\n', head).filter(|end| *end >= head.len() / 2).map(|end| end + 1);
    &head[..line_end.unwrap_or(head.len() - unfinished_length(head))]
}

/// Like [`whole_start`], for the start of the tail.
fn whole_end(tail: &[u8]) -> &[u8] {
    let line_start = memchr::memchr(b'\n', tail).filter(|end| *end < tail.len() / 2).map(|end| end + 1);
    &tail[line_start.unwrap_or_else(|| tail.iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count())..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn shown(stream: &str, limit: usize, step: usize) -> String {
        let mut excerpt = Excerpt::new(limit);
        stream.as_bytes().chunks(step).for_each(|chunk| excerpt.push(chunk));
        excerpt.take(false).text
    }

    #[test]
    fn a_long_stream_keeps_whole_lines_at_both_ends() {
        let stream: String = (10..100).map(|number| format!("{number}\n")).collect();
        assert_eq!(shown(&stream, 21, 7), "10\n11\n[252 bytes omitted]\n96\n97\n98\n99\n");
    }

    #[test]
    fn only_a_line_of_many_frames_loses_them() {
        let frames = |count, frame: fn(u32) -> String| (1..=count).map(frame).collect::<String>();
        for (stream, expected) in [
            ("a\r\nb\r\r\nc\rd".into(), "a\r\nb\r\r\nc\rd"),
            (format!("a\n{}\nb", frames(9000, |n| format!("\r{n}%"))), "a\n[8999 progress frames omitted]\n9000%\nb"),
            (frames(20, |n| format!("{n}%\r")) + "\n", "1%\n[18 progress frames omitted]\n20%\r\n"),
        ] {
            assert_eq!([1, 5000].map(|step| shown(&stream, 100, step)), [expected; 2]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_ends_and_the_count_add_up_however_the_stream_is_split(
            text in "[aé中🙂]{0,60}", step in 1..40usize, limit in 1..50usize,
        ) {
            let shown = shown(&text, limit, step);
            let Some((head, rest)) = shown.split_once('[') else {
                prop_assert_eq!(shown, text);
                return Ok(());
            };
            let (head, (omitted, tail)) = (head.trim_end(), rest.split_once(" bytes omitted]\n").unwrap());
            prop_assert!(text.starts_with(head) && text.ends_with(tail) && head.len() + tail.len() <= limit);
            prop_assert_eq!(head.len() + omitted.parse::<usize>().unwrap() + tail.len(), text.len());
        }

        #[test]
        fn reads_add_up_to_the_stream_wherever_they_fall(text in "[aé中🙂]{0,60}", step in 1..12usize) {
            let (mut excerpt, mut read) = (Excerpt::new(16), String::new());
            for chunk in text.as_bytes().chunks(step) {
                excerpt.push(chunk);
                read += &excerpt.take(true).text;
            }
            prop_assert_eq!(read + &excerpt.take(false).text, text);
        }
    }
}
