//! The web app's files, as `build.rs` made them.

use dsh_sdk::Blob;
use dsh_sdk::prelude::*;
use dsh_sdk::ui::{Asset, page};

/// Each file's name and bytes, or the reason why the web app was not built.
static FILES: Result<&[(&str, &[u8])], &str> = include!(concat!(env!("OUT_DIR"), "/files.rs"));

struct Page;
export!(Page: page);

impl Plugin for Page {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }
}

impl page::Guest for Page {
    async fn get(_: &Context, path: String) -> Result<Option<Asset>> {
        let remedy = "Install Node.js 20.19 or later, touch webapp/package.json and build dsh again";
        let files =
            FILES.map_err(|why| Error::new("NOT_BUILT", format!("this dsh has no web app, since {why}. {remedy}")))?;
        let name = if path == "/" { "index.html" } else { path.trim_start_matches('/') };
        let media_type = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "application/octet-stream",
        };
        let found = files.iter().find(|(other, _)| *other == name);
        Ok(found.map(|(_, bytes)| Asset { media_type: media_type.into(), bytes: Blob::new(bytes) }))
    }
}
