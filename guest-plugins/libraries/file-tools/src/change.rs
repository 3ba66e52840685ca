//! What `write` and `edit` share: the file to change, and the guarded write that changes it.

use crate::file;
use dsh_sdk::Blob;
use dsh_sdk::fs::{ChangeIntent, Seen, fs};
use dsh_sdk::host::file_types::Precondition;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{Denial, Escalate};
use dsh_sdk::tools::Call;

pub struct Change<'a> {
    /// The context to write under. Its confinement is wider than the call's if the user allowed that.
    pub cx: Context,
    call: &'a Call,
    /// The file's path, with links resolved.
    pub path: String,
}

impl<'a> Change<'a> {
    /// `detail` takes the resolved path and returns a description of the change for the user.
    pub async fn begin(
        cx: &Context,
        call: &'a Call,
        file_path: &str,
        escalate: &Escalate,
        detail: impl FnOnce(&str) -> String,
    ) -> Result<Self> {
        let path = file::locate(call, file_path)?;
        if path.ends_with('/') {
            return Err(Error::new("INVALID_ARGS", format!("{file_path} names a folder; give the path of a file")));
        }
        // Links are resolved first, so that the user is asked about the file that will really change.
        let path = fs::resolve(cx, path).await.map_err(|error| explain_denial(cx, error))?;
        Ok(Self { cx: escalate.context_for_file(cx, call, &path, || detail(&path)).await?, call, path })
    }

    pub fn intent(&self) -> ChangeIntent {
        ChangeIntent { agent: self.call.agent.clone(), path: self.path.clone(), extra: None }
    }

    pub fn stale_error(&self) -> Error {
        let message = format!("{} has changed since you last read it; read it again, then retry", self.path);
        Error::new("FS_STALE_VERSION", message)
    }

    pub fn explain_denial(&self, error: Error) -> Error {
        explain_denial(&self.cx, error)
    }

    pub async fn commit(&self, bytes: &[u8], expect: Precondition, seen: Seen) -> Result<()> {
        let written = fs::write(&self.cx, self.path.clone(), &Blob::new(bytes), expect).await;
        let info = written.map_err(|error| match error.code.as_str() {
            "FS_STALE_VERSION" => self.stale_error(),
            "FS_ALREADY_EXISTS" => Error::new(
                "FS_NOT_OBSERVED",
                format!("{} exists and you have not read it; read it first, or choose another name", self.path),
            ),
            _ => self.explain_denial(error),
        })?;
        // The file has changed, so the call must not look as if it had failed.
        if let Err(error) = file::observe(&self.cx, self.call, &info.path, Some(info.version), seen).await {
            dsh_sdk::warn!("the change to {} was not recorded: {error}", info.path);
        }
        Ok(())
    }
}

fn explain_denial(cx: &Context, mut error: Error) -> Error {
    if error.is("FS_SANDBOX_DENIED") {
        Denial::File.warn_user(cx.sandbox_mode());
        error.message = format!("{}\n{}", error.message, Denial::File.explain(cx));
    }
    error
}
