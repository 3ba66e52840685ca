//! A tool that makes a blob of the numbers up to 200,000 in uneven pieces and writes it to a file. It returns some parts,
//! and some blobs with a new end.

use dsh_sdk::Blob;
use dsh_sdk::fs::fs;
use dsh_sdk::host::file_types::Precondition;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Tool};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    path: String,
    offsets: Vec<u64>,
    length: u64,
}

struct LongBlob;
export!(LongBlob: tools::tool);

impl Plugin for LongBlob {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Tool::new("numbers", "Writes numbers.").register(&cx, numbers).await
    }
}

async fn numbers(cx: &Context, _: &Call, Arguments { path, offsets, length }: Arguments) -> Result<String> {
    let text = String::from_iter((0..200_000).map(|number| format!("{number} ")));
    let (start, rest) = text.as_bytes().split_at(10);
    let plain = Blob::new(start);
    let blob = rest.chunks(300_000).fold(plain.followed_by(&[]), |blob, piece| blob.followed_by(piece));
    fs::write(cx, path, &blob, Precondition::Any).await?;
    let mut parts = Vec::from_iter(offsets.into_iter().map(|offset| blob.read(offset, length)).chain([plain.to_vec()]));
    for (old, keep) in [(blob, 4), (plain, 2), (Blob::new(b"all"), u64::MAX)] {
        parts.push(Blob::with_new_end(old, keep, b"end").to_vec());
    }
    Ok(Vec::from_iter(parts.iter().map(|part| String::from_utf8_lossy(part).into_owned())).join("|"))
}
