//! A tool that makes a blob of the numbers up to 200,000 in uneven pieces, writes it to a file and returns some parts.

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
    let parts = offsets.into_iter().map(|offset| blob.read(offset, length)).chain([plain.to_vec()]);
    Ok(Vec::from_iter(parts.map(|part| String::from_utf8_lossy(&part).into_owned())).join("|"))
}
