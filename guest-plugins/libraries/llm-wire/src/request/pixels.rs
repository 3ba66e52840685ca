//! The images that messages cite, fetched ahead of their encoding, which does no I/O.

use base64::prelude::{BASE64_STANDARD, Engine};
use dsh_sdk::attachments::attachments;
use dsh_sdk::llm::{Image, Message};
use dsh_sdk::{Context, Result, warn};
use std::collections::BTreeMap;

/// In base64, by attachment.
#[derive(Default)]
pub struct Pixels(pub BTreeMap<String, String>);

impl Pixels {
    /// One that is gone becomes a note, so that the conversation can go on.
    pub(crate) async fn of(cx: &Context, messages: &[Message], takes_images: bool) -> Result<Self> {
        let mut pixels = Self::default();
        for Image { attachment_id: id, .. } in messages.iter().filter(|_| takes_images).flat_map(Message::images) {
            match attachments::read(cx, id.clone()).await {
                Ok(bytes) => _ = pixels.0.insert(id.clone(), BASE64_STANDARD.encode(bytes.to_vec())),
                Err(error) => cx.check().map(|()| warn!("the model is not shown an image: {error}"))?,
            }
        }
        Ok(pixels)
    }
}
