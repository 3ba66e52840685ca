//! The `subprocess` seam over the host's processes.

use dsh_sdk::host::process::{self, Child, Command, Output};
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::{child, subprocess};
use dsh_sdk::system_prompt::{Part, registry};
use dsh_sdk::{Blob, injection, text};

const MAX_NAMED_VARIABLES: usize = 40;
const MAX_NAME_BYTES: usize = 80;

struct SubprocessLocal;
export!(SubprocessLocal: subprocess, child, injection);

impl Plugin for SubprocessLocal {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        injection::inject(&cx, &[registry::NAME], name_withheld_variables).map(drop)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(registry::NAME);
    }
}

/// Without this, the model would look for the cause of a missing key everywhere else.
async fn name_withheld_variables(cx: Context) -> Result<()> {
    let all = process::withheld_variables();
    if all.is_empty() {
        return Ok(());
    }
    let named =
        all.iter().take(MAX_NAMED_VARIABLES).map(|name| text::head(name, MAX_NAME_BYTES).escape_debug().to_string());
    let more = (all.len() > MAX_NAMED_VARIABLES).then(|| format!(" and {} more", all.len() - MAX_NAMED_VARIABLES));
    let names = Vec::from_iter(named).join(", ") + &more.unwrap_or_default();
    let note = format!("Commands don't get these variables of the user's, which look secret: {names}.");
    Part::context("subprocess:withheld", 111).register(&cx, note).await.map(drop)
}

impl subprocess::Guest for SubprocessLocal {
    async fn spawn(cx: &Context, command: Command) -> Result<Callback> {
        Callback::new(cx, child::NAME, process::spawn(cx, command).await?)
    }
}

impl child::Guest for SubprocessLocal {
    async fn next(via: &Callback, cx: &Context) -> Result<Vec<Output>> {
        via.target::<Child>()?.next(cx).await
    }

    async fn write(via: &Callback, cx: &Context, bytes: Option<Blob>) -> Result<()> {
        match bytes.map(|blob| blob.to_vec()) {
            // An empty write is skipped, because the host would treat it as closing stdin.
            Some(bytes) if bytes.is_empty() => Ok(()),
            bytes => via.target::<Child>()?.write(cx, bytes.unwrap_or_default()).await,
        }
    }

    async fn signal(via: &Callback, _: &Context, name: String) -> Result<()> {
        via.target::<Child>()?.signal(&name)
    }

    async fn terminate(via: &Callback, _: &Context, grace_ms: u64) -> Result<()> {
        via.target::<Child>()?.terminate(grace_ms).await
    }

    async fn denied_hosts(via: &Callback, _: &Context) -> Result<Vec<String>> {
        Ok(via.target::<Child>()?.denied_hosts())
    }
}
