//! The `read_image` tool.

use crate::{file, missing};
use dsh_sdk::attachments::{MAX_IMAGE_BYTES, Upload, attachments};
use dsh_sdk::fs::fs;
use dsh_sdk::llm::{self, Image};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{EventData, log};
use dsh_sdk::tools::{Call, Output};

pub const DESCRIPTION: &str = "Look at a PNG, JPEG, WebP or GIF file, such as a screenshot or a diagram. A large \
    one is scaled down. It fails if the model in use takes no images. For an SVG, use read.";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    file_path: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImageOutput {
    path: String,
    media_type: String,
    bytes: u64,
    width: u32,
    height: u32,
    #[serde(skip)]
    image: Vec<Image>,
}

impl Output for ImageOutput {
    fn render(&self) -> String {
        format!("{} ", self.path)
    }

    fn images(&self) -> Vec<Image> {
        self.image.clone()
    }
}

pub async fn run(cx: &Context, call: &Call, Arguments { file_path }: Arguments) -> Result<ImageOutput> {
    let header = log::latest(cx, call.agent()?.into(), "request/header".into()).await?;
    if let Some(EventData::RequestHeader(change)) = header.map(|event| event.data) {
        llm::require_images(cx, change.header.config).await?;
    }
    // One byte more than the limit is read, so that the store can tell when the image is too large.
    let path = file::locate(call, &file_path)?;
    let part = match fs::read(cx, path.clone(), 0, MAX_IMAGE_BYTES + 1).await {
        Err(error) if error.is("FS_NOT_FOUND") => return Err(missing::explain(cx, &path, error).await),
        part => part?,
    };
    let image = attachments::save_image(cx, Upload::of_file(&file_path, part.bytes)).await?;
    let Image { media_type, bytes, width, height, .. } = image.clone();
    Ok(ImageOutput { path: part.info.path, media_type, bytes, width, height, image: vec![image] })
}
