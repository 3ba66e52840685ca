//! Compression in standard zstd frames. It needs no grant.

use crate::{HasView, View, view};
use ::zstd::bulk::Compressor;
use ::zstd::stream::raw::{CParameter, DParameter, Decoder, Operation};
use bindings::dsh::host::zstd::{self, Frames, FramesEnd, Host};
use dsh_kernel::{Error, State};
use std::cell::RefCell;
use wasmtime::Result;
use wasmtime::component::Linker;

bindings!("import dsh:host/zstd@1.1.0;");

const LEVEL: i32 = 1;
/// A frame of a few bytes may ask for a window of any size. 32 MiB is more than levels up to 19 use.
const MAX_WINDOW_LOG: u32 = 25;

thread_local! {
    /// Both are reused, because setting either up costs more than a small frame does.
    static COMPRESSOR: RefCell<Compressor<'static>> = {
        let mut compressor = Compressor::new(LEVEL).expect("the level is valid");
        compressor.set_parameter(CParameter::ChecksumFlag(true)).expect("the parameter is valid");
        compressor.into()
    };
    static DECODER: RefCell<(Decoder<'static>, Vec<u8>)> = {
        let mut decoder = Decoder::new().expect("a decoder needs only memory");
        decoder.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG)).expect("the parameter is valid");
        (decoder, vec![0; 64 << 10]).into()
    };
}

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    zstd::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {
    fn compress(&mut self, bytes: Vec<u8>) -> Result<Result<Vec<u8>, Error>> {
        let limit = self.instance.limits().message_bytes();
        Ok(if bytes.len() > limit { Err(too_large(limit)) } else { Ok(compress(&bytes)?) })
    }

    fn decompress(&mut self, bytes: Vec<u8>, enough: u64) -> Result<Result<Frames, Error>> {
        Ok(decompress(&bytes, enough, self.instance.limits().message_bytes()))
    }
}

fn compress(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(bytes))
}

/// Returns at most `limit` bytes, so it may stop before `enough`.
fn decompress(input: &[u8], enough: u64, limit: usize) -> Result<Frames, Error> {
    DECODER.with_borrow_mut(|(decoder, buffer)| {
        decoder.reinit().expect("a decoder can always start over");
        decode(decoder, buffer, input, enough, limit)
    })
}

fn decode(decoder: &mut Decoder, buffer: &mut [u8], input: &[u8], enough: u64, limit: usize) -> Result<Frames, Error> {
    let mut content = Vec::new();
    // `read` counts the input so far. `consumed` and `whole` count the input and the output up to the last whole frame.
    let (mut read, mut consumed, mut whole) = (0, 0, 0);
    let end = loop {
        if consumed == input.len() || whole as u64 >= enough {
            break FramesEnd::Clean;
        }
        let Ok(step) = decoder.run_on_buffers(&input[read..], buffer) else { break FramesEnd::Corrupt };
        read += step.bytes_read;
        content.extend_from_slice(&buffer[..step.bytes_written]);
        match step.remaining {
            _ if content.len() > limit && whole == 0 => return Err(too_large(limit)),
            _ if content.len() > limit => break FramesEnd::Clean,
            0 => (consumed, whole) = (read, content.len()),
            _ if step.bytes_read + step.bytes_written == 0 => break FramesEnd::Cut,
            _ => {}
        }
    };
    let partial = if end == FramesEnd::Cut { content[whole..].to_vec() } else { Vec::new() };
    content.truncate(whole);
    Ok(Frames { content, consumed: consumed as u64, end, partial })
}

fn too_large(limit: usize) -> Error {
    Error::new("TOO_LARGE", format!("a zstd frame would hold more than {} MB (limits.messageMb)", limit >> 20))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(input: &[u8], enough: u64, limit: usize) -> (Vec<u8>, usize, FramesEnd) {
        let frames = decompress(input, enough, limit).unwrap();
        (frames.content, frames.consumed as usize, frames.end)
    }

    #[test]
    fn a_cut_at_any_byte_keeps_the_whole_frames() {
        let long = b"a line\n".repeat(50_000);
        let (first, second) = (compress(b"header\n").unwrap(), compress(&long).unwrap());
        let both = [first.clone(), second].concat();
        for length in first.len() + 1..both.len() {
            let frames = decompress(&both[..length], u64::MAX, 1 << 20).unwrap();
            assert_eq!((frames.content.as_slice(), frames.consumed as usize), (&b"header\n"[..], first.len()));
            assert!(frames.end == FramesEnd::Cut && long.starts_with(&frames.partial));
        }
        assert_eq!(decompress(&both[..both.len() - 1], u64::MAX, 1 << 20).unwrap().partial, long);
        assert_eq!(read(&both, u64::MAX, 1 << 20), ([b"header\n", &*long].concat(), both.len(), FramesEnd::Clean));
    }

    #[test]
    fn the_checksum_finds_a_changed_byte() {
        let frame = compress(b"too short to compress").unwrap();
        let mut damaged = frame.repeat(2);
        damaged[frame.len() + 15] ^= 1;
        assert_eq!(read(&damaged, u64::MAX, 100), (b"too short to compress".into(), frame.len(), FramesEnd::Corrupt));
        assert_eq!(read(b"not a frame", u64::MAX, 100), (Vec::new(), 0, FramesEnd::Corrupt));
    }

    #[test]
    fn output_stops_between_frames_at_either_bound() {
        let frame = compress(&[0; 1000]).unwrap();
        let three = frame.repeat(3);
        assert_eq!(read(&three, 1, 5000), (vec![0; 1000], frame.len(), FramesEnd::Clean));
        assert_eq!(read(&three, u64::MAX, 2500), (vec![0; 2000], 2 * frame.len(), FramesEnd::Clean));
        assert_eq!(decompress(&three, u64::MAX, 999).unwrap_err().code, "TOO_LARGE");
    }
}
