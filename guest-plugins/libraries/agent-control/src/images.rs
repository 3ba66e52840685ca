//! Stores and loads images in base64, which is how clients send them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dsh_sdk::Blob;
use dsh_sdk::attachments::{Upload, attachments};
use dsh_sdk::llm::{self, Block, CallConfig};
use dsh_sdk::prelude::*;

/// Stores an image and returns its message block. Fails if `model` takes no images.
pub async fn store(cx: &Context, model: &CallConfig, name: Option<String>, base64: &str) -> Result<Block> {
    llm::require_images(cx, model.clone()).await?;
    let bytes =
        STANDARD.decode(base64).map_err(|why| Error::new("INVALID_IMAGE", format!("it is not base64: {why}")))?;
    let upload = Upload { bytes: Blob::new(&bytes), media_type: None, name, extra: None };
    attachments::save_image(cx, upload).await.map(Block::Image)
}

/// Returns a stored image in base64.
pub async fn load(cx: &Context, id: String) -> Result<String> {
    Ok(STANDARD.encode(attachments::read(cx, id).await?.to_vec()))
}
