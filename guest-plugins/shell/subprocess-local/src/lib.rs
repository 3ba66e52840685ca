//! The `subprocess` seam over the host's processes.

use dsh_sdk::Blob;
use dsh_sdk::host::process::{self, Child, Command, Output};
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::{child, subprocess};

struct SubprocessLocal;
export!(SubprocessLocal: subprocess, child);

impl Plugin for SubprocessLocal {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }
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
