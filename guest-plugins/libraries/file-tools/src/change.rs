//! What `write` and `edit` share: the file to change, and the guarded write that changes it.

use crate::file;
use dsh_sdk::Blob;
use dsh_sdk::fs::{ChangeIntent, fs};
use dsh_sdk::host::file_types::Precondition;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{Denial, Escalate};
use dsh_sdk::tools::Call;

pub struct Change<'a> {
    /// Wider than the call's, if the user allowed that.
    pub cx: Context,
    call: &'a Call,
    /// The real path.
    pub path: String,
}

impl<'a> Change<'a> {
    /// `detail` describes the change to the user, given the path.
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
        // The user is asked about the file that a link leads to, and that is the file which changes.
        let path = fs::resolve(cx, path).await.map_err(|error| explained(cx, error))?;
        Ok(Self { cx: escalate.context(cx, call, || detail(&path)).await?, call, path })
    }

    pub fn intent(&self) -> ChangeIntent {
        ChangeIntent { agent: self.call.agent.clone(), path: self.path.clone(), extra: None }
    }

    pub fn stale(&self) -> Error {
        let message = format!("{} has changed since you last read it; read it again, then retry", self.path);
        Error::new("FS_STALE_VERSION", message)
    }

    pub fn explained(&self, error: Error) -> Error {
        explained(&self.cx, error)
    }

    pub async fn commit(&self, bytes: &[u8], expect: Precondition) -> Result<()> {
        let written = fs::write(&self.cx, self.path.clone(), &Blob::new(bytes), expect).await;
        let info = written.map_err(|error| match error.code.as_str() {
            "FS_STALE_VERSION" => self.stale(),
            "FS_ALREADY_EXISTS" => Error::new(
                "FS_NOT_OBSERVED",
                format!("{} exists and you have not read it; read it first, or choose another name", self.path),
            ),
            _ => self.explained(error),
        })?;
        // The file has changed, so the call must not look as if it had failed.
        if let Err(error) = file::observe(&self.cx, self.call, &info.path, Some(info.version)).await {
            dsh_sdk::warn!("the change to {} was not recorded: {error}", info.path);
        }
        Ok(())
    }
}

fn explained(cx: &Context, mut error: Error) -> Error {
    if error.is("FS_SANDBOX_DENIED") {
        Denial::File.tell_user(cx.sandbox_mode());
        error.message = format!("{}\n{}", error.message, Denial::File.explain(cx));
    }
    error
}
