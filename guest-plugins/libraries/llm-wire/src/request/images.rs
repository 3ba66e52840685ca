//! The images that messages refer to. They are fetched before encoding, because encoding does no I/O.

use base64::prelude::{BASE64_STANDARD, Engine};
use dsh_sdk::attachments::attachments;
use dsh_sdk::llm::{Image, Message};
use dsh_sdk::{Context, Result, warn};
use std::collections::BTreeMap;

/// The images in base64, by attachment id.
#[derive(Default)]
pub struct ImageData(pub BTreeMap<String, String>);

impl ImageData {
    /// An image that can't be read is left out, and the model gets a note instead, so that the conversation can
    /// continue.
    pub(crate) async fn fetch(cx: &Context, messages: &[Message], takes_images: bool) -> Result<Self> {
        let mut images = Self::default();
        for Image { attachment_id: id, .. } in messages.iter().filter(|_| takes_images).flat_map(Message::images) {
            match attachments::read(cx, id.clone()).await {
                Ok(bytes) => _ = images.0.insert(id.clone(), BASE64_STANDARD.encode(bytes.to_vec())),
                Err(error) => cx.check().map(|()| warn!("the model is not shown an image: {error}"))?,
            }
        }
        Ok(images)
    }
}
