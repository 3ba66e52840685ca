//! Reads a log from the user's files.

use dsh_sdk::host::files;
use dsh_sdk::host::zstd::{self, FramesEnd};
use dsh_sdk::{Context, Error, Result};

const MAX_BYTES: u64 = 16 << 20;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

pub async fn read(cx: &Context, path: &str) -> Result<String> {
    let file = files::read(cx, path.into(), 0, MAX_BYTES).await?;
    if file.info.size > MAX_BYTES {
        return Err(too_large());
    }
    let mut bytes = file.bytes.to_vec();
    if bytes.starts_with(&ZSTD_MAGIC) {
        bytes = decompress(&bytes)?;
    }
    String::from_utf8(bytes).map_err(|_| Error::new("CORRUPT", "it is neither UTF-8 text nor zstd"))
}

/// A last frame that was cut short is left out.
fn decompress(bytes: &[u8]) -> Result<Vec<u8>> {
    let frames = zstd::decompress(bytes, MAX_BYTES + 1)?;
    match frames.end {
        _ if frames.content.len() as u64 > MAX_BYTES => Err(too_large()),
        FramesEnd::Corrupt => Err(Error::new("CORRUPT", format!("it is damaged at byte {}", frames.consumed))),
        FramesEnd::Clean | FramesEnd::Cut => Ok(frames.content),
    }
}

fn too_large() -> Error {
    Error::new("TOO_LARGE", "it holds more than 16 MiB; replay only its first lines")
}
