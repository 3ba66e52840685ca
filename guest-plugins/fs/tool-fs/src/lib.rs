//! The tools `read`, `write` and `edit`, and `read_image` while an attachment store is available.

use dsh_file_tools::{Config, register_read_image, register_text_tools};
use dsh_sdk::prelude::*;
use dsh_sdk::{attachments, fs, injection, llm, sandbox, session, tools};

const IMAGE_SERVICES: [&str; 3] = [attachments::attachments::NAME, llm::llm::NAME, session::log::NAME];

struct ToolFs;
export!(ToolFs: tools::tool, tools::preview, fs::write_intent, fs::edit_intent, injection);

impl Plugin for ToolFs {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        injection::inject(&cx, &IMAGE_SERVICES, register_read_image)?;
        register_text_tools(&cx, config).await
    }

    fn describe(manifest: &mut Manifest) {
        IMAGE_SERVICES.into_iter().fold(manifest, Manifest::optional).optional(sandbox::policy::NAME);
    }
}
