//! Provides `attachments` from private files: `<root>/objects/<2 digits>/<SHA-256>`, as the reference lays them out.

use dsh_sdk::attachments::{Bounds, MAX_IMAGE_BYTES, Picture, Upload, attachments, codec, removal};
use dsh_sdk::children::{ChildRow, Component};
use dsh_sdk::host::storage::{self, File, OpenMode};
use dsh_sdk::llm::Image;
use dsh_sdk::prelude::*;
use dsh_sdk::task::Mutex;
use dsh_sdk::{Blob, uuid, workers};
use serde_json::json;
use sha2::{Digest, Sha256};

const BOUNDS: Bounds = Bounds { max_pixels: 64_000_000, max_side: 8192, kept_side: 2000, kept_bytes: 4 << 20 };
const WORKER: &str = "codec";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    #[schemars(extend("format" = "path"))]
    root: String,
    /// The memory of the component that decodes an image; 1024 by default.
    codec_memory_mb: Option<u32>,
}

struct Store {
    cx: Context,
    config: Config,
    decoding: Mutex<()>,
}
impl State for Store {}
export!(Store: attachments, removal);

impl Plugin for Store {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        Self { cx, config, decoding: Mutex::new(()) }.install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(codec::NAME);
    }
}

impl Store {
    /// Each image gets a new decoder, so that an image which corrupts the decoder can't affect the next one, and the
    /// decoder's memory is freed.
    async fn normalize(&self, cx: &Context, upload: Upload) -> Result<Picture> {
        let _guard = cx.until_cancelled(self.decoding.lock()).await?;
        let (component, grants) = (Component::Bundled("image-codec".into()), json!({"provide": ["attachments/codec"]}));
        let child =
            ChildRow { name: WORKER.into(), component, config: "{}".into(), grants: grants.to_string(), extra: None };
        let limits = json!({"memoryMb": self.config.codec_memory_mb.unwrap_or(1024)});
        workers::start(&self.cx, child, limits.to_string()).await?;
        let picture = cx.until_cancelled(codec::normalize(cx, upload, BOUNDS)).await;
        workers::kill(WORKER.into()).await;
        picture?.map_err(|error| match error.is("DIED") {
            true => Error::new("INVALID_IMAGE", format!("the image could not be decoded: {error}")),
            false => error,
        })
    }

    fn path(&self, id: &str) -> Result<String> {
        let digest =
            id.strip_prefix("sha256:").filter(|hex| hex.len() == 64 && hex.bytes().all(|b| b.is_ascii_hexdigit()));
        let digest = digest.ok_or_else(|| not_found(id))?;
        Ok(format!("{}/objects/{}/{digest}", self.config.root, &digest[..2]))
    }

    async fn put(&self, bytes: Vec<u8>) -> Result<String> {
        let id = id_of(&bytes);
        let path = self.path(&id)?;
        let temp_path = format!("{path}.{}", uuid());
        let write = async {
            let file = File::open(temp_path.clone(), OpenMode::Create).await?;
            file.append(bytes).await?;
            file.sync().await?;
            storage::rename(temp_path.clone(), path, true).await
        };
        if let Err(error) = write.await {
            _ = storage::remove(temp_path).await;
            return Err(Error::new("ATTACHMENT_WRITE_FAILED", format!("the image could not be stored: {error}")));
        }
        Ok(id)
    }
}

fn id_of(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

fn not_found(id: &str) -> Error {
    Error::new("ATTACHMENT_NOT_FOUND", format!("the attachment {id} is not stored"))
}

impl attachments::Guest for Store {
    async fn save_image(cx: &Context, upload: Upload) -> Result<Image> {
        if upload.bytes.size() > MAX_IMAGE_BYTES {
            return Err(Error::new("IMAGE_TOO_LARGE", "an image may have 20 MiB; scale it down first"));
        }
        let (this, name) = (Self::get(), upload.name.clone());
        let Picture { bytes, media_type, width, height, original_width, original_height } =
            this.normalize(cx, upload).await?;
        let original = json!({"originalDimensions": {"width": original_width, "height": original_height}});
        let extra = ((width, height) != (original_width, original_height)).then(|| original.to_string());
        let attachment_id = this.put(bytes.to_vec()).await?;
        Ok(Image { attachment_id, media_type, bytes: bytes.size(), width, height, name, extra })
    }

    async fn read(_: &Context, id: String) -> Result<Blob> {
        let opened = File::open(Self::get().path(&id)?, OpenMode::Read).await;
        let file = opened.map_err(|error| if error.is("FS_NOT_FOUND") { not_found(&id) } else { error })?;
        match file.read(0, MAX_IMAGE_BYTES).await? {
            bytes if id_of(&bytes) == id => Ok(Blob::new(&bytes)),
            _ => Err(Error::new("ATTACHMENT_CORRUPT", format!("the attachment {id} has changed on disk"))),
        }
    }
}

impl removal::Guest for Store {
    async fn remove(_: &Context, id: String) -> Result<()> {
        let Ok(path) = Self::get().path(&id) else { return Ok(()) };
        storage::remove(path).await
    }
}
