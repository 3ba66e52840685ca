//! Provides `fs` from this machine's files. The host limits each call to the confinement of its context.

use dsh_sdk::Blob;
use dsh_sdk::fs::fs;
use dsh_sdk::host::file_types::*;
use dsh_sdk::host::files;
use dsh_sdk::prelude::*;

struct FsSandbox;
export!(FsSandbox: fs);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "some keys are only accepted, so that the reference's configs load")]
struct Config {
    #[schemars(extend("x-dsh-unused" = "paths start at the session's folder"))]
    cwd: Option<String>,
    #[schemars(extend("x-dsh-unused" = "the tools make their own diffs"))]
    diff_basis_max_bytes: Option<u64>,
}

impl Plugin for FsSandbox {
    type Config = Config;

    async fn apply(_: Context, _: Config) -> Result<()> {
        Ok(())
    }
}

impl fs::Guest for FsSandbox {
    async fn resolve(cx: &Context, path: String) -> Result<String> {
        files::resolve(cx, path).await
    }

    async fn stat(cx: &Context, path: String, follow_links: bool) -> Result<Option<FileInfo>> {
        files::stat(cx, path, follow_links).await
    }

    async fn read(cx: &Context, path: String, offset: u64, length: u64) -> Result<FilePart> {
        files::read(cx, path, offset, length).await
    }

    async fn write(cx: &Context, path: String, bytes: &Blob, expect: Precondition) -> Result<FileInfo> {
        files::write(cx, path, bytes, expect).await
    }

    async fn list_dir(cx: &Context, path: String) -> Result<Vec<DirEntry>> {
        files::list_dir(cx, path).await
    }

    async fn walk(cx: &Context, query: WalkQuery) -> Result<WalkResult> {
        files::walk(cx, query).await
    }

    async fn search(cx: &Context, query: SearchQuery) -> Result<SearchResult> {
        files::search(cx, query).await
    }
}
