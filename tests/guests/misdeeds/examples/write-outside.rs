//! Writes a file under its own context, so that only its grants limit it.

use dsh_sdk::Blob;
use dsh_sdk::host::{file_types::Precondition, files};
use test_guests_misdeeds::*;

plugin!(apply: tools::tool);

struct Own(Context);
impl State for Own {}

async fn write(path: String) -> Result<Outcome> {
    files::write(&Own::get().0, path, &Blob::new(b"overwritten"), Precondition::Any).await?;
    Ok(Outcome::text("written"))
}

async fn apply(cx: Context) -> Result<()> {
    Own(cx.copy()).install();
    register(&cx, named("misdeed"), |_, path| write(path).boxed_local()).await
}
