//! Implements `--image`.

use crate::outcome::USAGE;
use dsh_sdk::agent::agents;
use dsh_sdk::attachments::{MAX_IMAGE_BYTES, Upload, attachments};
use dsh_sdk::host::launch;
use dsh_sdk::llm::{self, Block};
use dsh_sdk::prelude::*;

const MAX_IMAGES: usize = 20;

/// Stores the files, and returns a message block for each.
pub async fn attach(cx: &Context, agent: &str, files: &[String]) -> Result<Vec<Block>> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    if files.len() > MAX_IMAGES {
        return Err(Error::new(USAGE, format!("a task may have {MAX_IMAGES} images")));
    }
    if let Some(info) = agents::all(cx).await?.into_iter().find(|info| info.header.id == agent) {
        llm::require_images(cx, info.config).await.map_err(|error| Error::new(USAGE, error.message))?;
    }
    let mut blocks = Vec::new();
    for file in files {
        let store = async {
            let bytes = launch::read_named_bytes(file.clone(), MAX_IMAGE_BYTES).await?;
            attachments::save_image(cx, Upload::of_file(file, bytes)).await
        };
        blocks.push(Block::Image(store.await.map_err(|error| Error::new(USAGE, format!("--image {file}: {error}")))?));
    }
    Ok(blocks)
}
