//! From the bytes of a log file to its events, telling a torn tail from damage.

use crate::scan::Scan;
use crate::{Compression, foreign};
use dsh_sdk::host::zstd::{self, Frames, FramesEnd};
use dsh_sdk::session::{Header, format};
use dsh_sdk::{Error, Result};
use dsh_session_rules::shape;

/// The limit on a log's uncompressed size. Inspecting a log holds up to two copies of it, in a memory of 4 GiB.
pub const MAX_LOG_BYTES: u64 = 1 << 30;
const BATCH_BYTES: usize = 1 << 20;
const BOM: &[u8] = "\u{feff}".as_bytes();
const FRAME_MAGIC: &[u8] = &[0x28, 0xB5, 0x2F, 0xFD];

pub struct Contents {
    pub scan: Scan,
    /// How many bytes of the file are valid.
    pub valid_bytes: usize,
    /// The offset in `scan.lines` of the lines that were recovered from beyond the valid bytes.
    pub recovered_start: usize,
    pub tail: Tail,
}

/// What follows the valid bytes.
#[derive(Debug, PartialEq)]
pub enum Tail {
    /// Nothing, or a line that lacks only its newline.
    Nothing,
    Torn,
    Damaged(String),
}

pub fn too_large() -> Error {
    let message = format!("it holds more than the {} MiB that a log may; start a new session", MAX_LOG_BYTES >> 20);
    Error::new("LOG_TOO_LARGE", message)
}

fn no_header() -> Error {
    Error::new("CORRUPT_LOG", "it does not start with a whole session header; restore the file, or remove the session")
}

/// Reads the header from `start`, the first bytes of a file.
pub fn header(start: &[u8], compression: Compression, is_foreign: bool) -> Result<Header> {
    let text = match compression {
        Compression::None => start.to_vec(),
        Compression::Zstd => {
            let frames = zstd::decompress(start, 1).map_err(|_| too_large())?;
            if frames.content.is_empty() { frames.partial } else { frames.content }
        }
    };
    let line = &text[..header_length(&text)?];
    let line = str::from_utf8(line.strip_prefix(BOM).unwrap_or(line)).map_err(|_| no_header())?;
    let line = if is_foreign { &foreign::header(line)? } else { line };
    format::decode_header(line).map_err(|error| match error.is("INVALID_HEADER") {
        true => Error::new("CORRUPT_LOG", format!("{error}; restore the file, or remove the session")),
        false => error,
    })
}

fn header_length(text: &[u8]) -> Result<usize> {
    text.iter().position(|byte| *byte == b'\n').map(|end| end + 1).ok_or_else(no_header)
}

/// How closely the lines of a compressed log are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Care {
    ParseAll,
    /// Only those of the last batch are all parsed. A frame's checksum shows damage, and the store checks the lines
    /// that it needs.
    ParseEnd,
}

/// Reads a batch at a time, and passes on the start of the log as it goes. The rest is left in `scan.lines`.
pub fn read(
    id: &str,
    bytes: &[u8],
    compression: Compression,
    care: Care,
    settled: impl FnMut(&str),
) -> Result<Contents> {
    match compression {
        Compression::None => read_plain(id, bytes, settled),
        Compression::Zstd => read_frames(id, bytes, care, settled),
    }
}

fn read_plain(id: &str, bytes: &[u8], mut settled: impl FnMut(&str)) -> Result<Contents> {
    let (mut scan, mut start, end) = (Scan::new(id), header_length(bytes)?, whole_lines_length(bytes));
    let bad_line = loop {
        let least = end.min(start + BATCH_BYTES);
        let batch_end = bytes[least..end].iter().position(|byte| *byte == b'\n').map_or(end, |at| least + at + 1);
        let bad_line = scan.feed(&bytes[start..batch_end])?;
        if bad_line.is_some() || batch_end == end {
            break bad_line;
        }
        settled(&scan.take_settled());
        start = batch_end;
    };
    let recovered_start = scan.lines.len();
    let (valid_bytes, tail) = match bad_line {
        None => (end, if scan.feed(&bytes[end..])?.is_some() { Tail::Torn } else { Tail::Nothing }),
        // A crash tears only the last turn, so a turn that ends later shows that this is damage.
        Some(bad_line) if positions(&bytes[start + bad_line.offset..end], br#""turn/end""#).next().is_some() => {
            (start + bad_line.offset, Tail::Damaged(bad_line.why))
        }
        Some(bad_line) => (start + bad_line.offset, Tail::Torn),
    };
    Ok(Contents { scan, valid_bytes, recovered_start, tail })
}

fn read_frames(id: &str, bytes: &[u8], care: Care, mut settled: impl FnMut(&str)) -> Result<Contents> {
    let (mut scan, mut valid_bytes, mut unread) = (Scan::new(id), 0, Vec::new());
    let (mut unpacked, mut is_known_to_fit) = (0, false);
    let (bad_line, frames) = loop {
        let frames = next_frames(&bytes[valid_bytes..])?;
        // The rest is measured first only if it would be too much at this batch's rate of compression.
        let size = (frames.content.len() + frames.partial.len()) as u64;
        let expected = size * (bytes.len() - valid_bytes) as u64 / frames.consumed.max(1);
        if !is_known_to_fit && unpacked + expected > MAX_LOG_BYTES {
            check_unpacked_size(unpacked, &bytes[valid_bytes..])?;
            is_known_to_fit = true;
        }
        unpacked += size;
        let start = if valid_bytes == 0 { header_length(&frames.content)? } else { 0 };
        unread.extend_from_slice(&frames.content[start..]);
        valid_bytes += frames.consumed as usize;
        let is_last = frames.end != FramesEnd::Clean || valid_bytes == bytes.len();
        // Another program may end a frame in the middle of a line. A line that is too long already fails the scan.
        let whole = whole_lines_length(&unread);
        let length = if is_last || unread.len() - whole > shape::MAX_LINE_BYTES { unread.len() } else { whole };
        scan.skims = care == Care::ParseEnd && !is_last;
        let bad_line = scan.feed(&unread[..length])?;
        if is_last || bad_line.is_some() {
            break (bad_line, frames);
        }
        unread.drain(..length);
        settled(&scan.take_settled());
    };
    let (recovered_start, tail_bytes) = (scan.lines.len(), &bytes[valid_bytes..]);
    let tail = match (bad_line, frames.end) {
        (Some(bad_line), _) => Tail::Damaged(bad_line.why),
        (None, FramesEnd::Clean) => Tail::Nothing,
        (None, FramesEnd::Cut) if !holds_later_frame(tail_bytes) => {
            scan.feed(&frames.partial)?;
            Tail::Torn
        }
        // After a power cut, a file can have its new size and not its new content.
        (None, FramesEnd::Corrupt) if tail_bytes.iter().all(|byte| *byte == 0) => Tail::Torn,
        (None, _) => Tail::Damaged(format!("the compressed frame at byte {valid_bytes} is not valid")),
    };
    Ok(Contents { scan, valid_bytes, recovered_start, tail })
}

/// Unpacking is far quicker than scanning, so this refuses a huge log early. `size` is that of what precedes `rest`.
fn check_unpacked_size(mut size: u64, mut rest: &[u8]) -> Result<()> {
    loop {
        let frames = next_frames(rest)?;
        rest = &rest[frames.consumed as usize..];
        size += (frames.content.len() + frames.partial.len()) as u64;
        match size > MAX_LOG_BYTES {
            true => return Err(too_large()),
            false if rest.is_empty() || frames.end != FramesEnd::Clean => return Ok(()),
            false => {}
        }
    }
}

/// The first frames of `rest`. They end as cut only if `rest` itself does.
fn next_frames(rest: &[u8]) -> Result<Frames> {
    let unpack = |input| zstd::decompress(input, BATCH_BYTES as u64).map_err(|_| too_large());
    let mut length = BATCH_BYTES / 4;
    loop {
        match unpack(&rest[..length.min(rest.len())])? {
            frames if frames.end != FramesEnd::Cut || length >= rest.len() => return Ok(frames),
            frames if frames.consumed > 0 => {
                return Ok(Frames { end: FramesEnd::Clean, partial: Vec::new(), ..frames });
            }
            _ => length *= 4,
        }
    }
}

fn whole_lines_length(text: &[u8]) -> usize {
    text.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1)
}

/// A frame whose stated length is damaged looks cut, but whole frames follow it.
fn holds_later_frame(tail_bytes: &[u8]) -> bool {
    const TRIES: usize = 8;
    let mut starts = positions(tail_bytes, FRAME_MAGIC).filter(|start| *start > 0).take(TRIES);
    starts.any(|start| zstd::decompress(&tail_bytes[start..], 1).is_ok_and(|frames| frames.consumed > 0))
}

fn positions(bytes: &[u8], wanted: &[u8]) -> impl Iterator<Item = usize> {
    bytes.windows(wanted.len()).enumerate().filter(move |(_, part)| *part == wanted).map(|(start, _)| start)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "{}\n";
    const START: &str = "{\"type\":\"turn/start\",\"seq\":0,\"time\":1,\"data\":{\"turn\":1}}\n";
    const END: &str =
        "{\"type\":\"turn/end\",\"seq\":1,\"time\":1,\"data\":{\"turn\":1,\"reason\":{\"kind\":\"completed\"}}}\n";

    fn read(parts: &[&str]) -> (String, usize, Tail) {
        let mut start = String::new();
        let contents = read_plain("id", parts.concat().as_bytes(), |lines| start += lines).unwrap();
        (start + &contents.scan.lines, contents.valid_bytes, contents.tail)
    }

    #[test]
    fn a_long_log_is_passed_on_whole_except_for_its_open_step() {
        let line = |kind: &str, seq: usize| {
            let padding = " ".repeat(BATCH_BYTES / 3);
            format!("{{\"type\":\"{kind}\",\"seq\":{seq},\"time\":1,\"data\":{{\"turn\":1,\"step\":1{padding}}}}}\n")
        };
        let closed = String::from_iter((1..=8).map(|seq| line(["step/end", "step/start"][seq % 2], seq)));
        let open = line("step/start", 9) + &String::from_iter((10..18).map(|seq| line("llm/retry", seq)));
        let (log, mut start) = ([HEADER, START, &closed, &open, "{"].concat(), String::new());
        let Contents { scan, valid_bytes, tail, .. } =
            read_plain("id", log.as_bytes(), |lines| start += lines).unwrap();
        assert!(start == [START, &closed].concat() && scan.lines == open);
        assert_eq!((scan.open_step, valid_bytes, tail), (Some(0), log.len() - 1, Tail::Torn));
    }

    #[test]
    fn a_file_as_editors_save_it_reads_like_a_clean_one() {
        let clean = [HEADER, START, END].concat();
        for saved in [clean.replace('\n', "\r\n"), format!("\u{feff}{clean}\n \n"), clean.trim_end().into()] {
            let (lines, _, tail) = read(&[&saved]);
            assert_eq!((lines, tail), ([START, END].concat(), Tail::Nothing));
        }
    }

    #[test]
    fn a_bad_line_is_a_torn_tail_unless_a_turn_ends_after_it() {
        let torn = (START.to_string(), HEADER.len() + START.len(), Tail::Torn);
        assert_eq!(read(&[HEADER, START, &END[..30]]), torn);
        assert_eq!(read(&[HEADER, START, "\0\0\n", START]), torn);
        for bad in ["\0\0\n", START] {
            assert!(matches!(read(&[HEADER, START, bad, END]), (lines, _, Tail::Damaged(_)) if lines == START));
        }
    }
}
