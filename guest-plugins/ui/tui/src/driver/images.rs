//! Reads the images that go with a message.

use super::Driver;
use crate::widgets::completion::mentions;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dsh_sdk::Blob;
use dsh_sdk::attachments::{MAX_IMAGE_BYTES, media_type_of};
use dsh_sdk::host::{files, launch};
use dsh_sdk::prelude::*;
use dsh_sdk::ui::ImageUpload;

fn upload(path: &str, bytes: &Blob) -> ImageUpload {
    ImageUpload { name: path.rsplit('/').next().unwrap_or(path).into(), base64: STANDARD.encode(bytes.to_vec()) }
}

impl Driver {
    /// Those of `--image`, and those that `text` names after an `@`. A name that is no file stays text.
    pub(super) async fn images_for(&self, text: &str) -> Result<Vec<ImageUpload>> {
        let mut uploads = Vec::new();
        for path in self.named_images.take() {
            uploads.push(upload(&path, &launch::read_named_bytes(path.clone(), MAX_IMAGE_BYTES).await?));
        }
        for path in mentions(text).filter(|path| media_type_of(path).is_some()) {
            let absolute = dsh_sdk::files::absolute(&self.cwd.borrow(), &path);
            match files::read(&self.cx, absolute, 0, MAX_IMAGE_BYTES).await {
                Ok(file) if file.info.size > MAX_IMAGE_BYTES => {
                    return Err(Error::new(
                        "TOO_LARGE",
                        format!("{path} has over {MAX_IMAGE_BYTES} bytes; make it smaller"),
                    ));
                }
                Ok(file) => uploads.push(upload(&path, &file.bytes)),
                Err(error) if error.is("FS_NOT_FOUND") => {}
                Err(error) => return Err(error),
            }
        }
        Ok(uploads)
    }
}
