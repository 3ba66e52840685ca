//! Images, stored by content.

pub use crate::wit::attachments::{types::*, *};

/// The size of the largest image file that is worth reading in order to store it.
pub const MAX_IMAGE_BYTES: u64 = 20 << 20;

/// The type that a file's name claims, if it is one that the store takes.
pub fn media_type_of(path: &str) -> Option<&'static str> {
    Some(match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "webp" => "image/webp",
        "gif" => "image/gif",
        _ => return None,
    })
}

impl Upload {
    /// An upload of `bytes`, which are the content of the file at `path`.
    pub fn of_file(path: &str, bytes: crate::Blob) -> Self {
        let name = path.rsplit('/').next().map(String::from);
        Self { bytes, media_type: media_type_of(path).map(String::from), name, extra: None }
    }
}
