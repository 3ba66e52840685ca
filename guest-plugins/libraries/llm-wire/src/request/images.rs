//! The images that messages refer to. They are fetched before encoding, because encoding does no I/O.

use base64::prelude::{BASE64_STANDARD, Engine};
use dsh_sdk::attachments::{Upload, attachments};
use dsh_sdk::llm::{Image, Message};
use dsh_sdk::{Context, Result, warn};
use std::collections::BTreeMap;

/// Anthropic refuses a longer side once a request has more than 20 images.
const MAX_SIDE: u32 = 2000;

/// The media type and the base64 of each image, by attachment id.
#[derive(Default)]
pub struct ImageData(pub BTreeMap<String, (String, String)>);

impl ImageData {
    /// An image that can't be read is left out, and the model gets a note instead, so that the conversation can
    /// continue.
    pub(crate) async fn fetch(cx: &Context, messages: &[Message], takes_images: bool) -> Result<Self> {
        let mut images = Self::default();
        for image in messages.iter().filter(|_| takes_images).flat_map(Message::images) {
            match read(cx, image).await {
                Ok(data) => _ = images.0.insert(image.attachment_id.clone(), data),
                Err(error) => cx.check().map(|()| warn!("the model is not shown an image: {error}"))?,
            }
        }
        Ok(images)
    }
}

async fn read(cx: &Context, image: &Image) -> Result<(String, String)> {
    let (mut media_type, mut bytes) =
        (image.media_type.clone(), attachments::read(cx, image.attachment_id.clone()).await?);
    // The store scales what it is given, so only an image that was stored under another limit can be this large.
    if image.width.max(image.height) > MAX_SIDE {
        let scaled = attachments::save_image(cx, Upload { bytes, media_type: None, name: None, extra: None }).await?;
        (media_type, bytes) = (scaled.media_type, attachments::read(cx, scaled.attachment_id).await?);
    }
    Ok((media_type, BASE64_STANDARD.encode(bytes.to_vec())))
}
