//! The `lsp` seam.

use dsh_sdk::Registry;
use dsh_sdk::lsp::{Answer, Query, lsp, provider, registry};
use dsh_sdk::prelude::*;

#[derive(Default)]
struct Lsp {
    by_extension: Registry<()>,
}
impl State for Lsp {}
export!(Lsp: lsp, registry);

impl Plugin for Lsp {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Self::default().install();
        Ok(())
    }
}

impl lsp::Guest for Lsp {
    async fn ask(cx: &Context, query: Query) -> Result<Answer> {
        let (all, name) = (Self::get().by_extension.visible(&cx.scopes()), query.file.to_lowercase());
        let Some(entry) = all.iter().filter(|entry| name.ends_with(&entry.name)).max_by_key(|entry| entry.name.len())
        else {
            let known = Vec::from_iter(all.iter().map(|entry| entry.name.as_str())).join(" ");
            return Err(Error::new(
                "LSP_UNAVAILABLE",
                format!("no language server is set up for {} (only for: {known})", query.file),
            ));
        };
        provider::ask(&entry.handle, cx, query).await
    }
}

impl registry::Guest for Lsp {
    async fn register(_: &Context, extensions: Vec<String>, provider: Callback) -> Result<()> {
        if extensions.is_empty() {
            return Err(Error::new("LSP_INVALID_PROVIDER", "a language server needs at least one file extension"));
        }
        extensions.iter().try_for_each(|extension| {
            let extension = format!(".{}", extension.trim_start_matches('.').to_lowercase());
            let added = Self::get().by_extension.insert(&extension, provider.clone(), (), async {});
            added.map_err(|_| Error::new("LSP_CONFLICT", format!("two language servers claim {extension}; keep one")))
        })
    }
}
