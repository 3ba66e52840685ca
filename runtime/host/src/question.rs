//! What a plugin can find out as it starts and still be dormant, because the kernel can ask it again in the plugin's
//! place. An answer has no effect besides its line in the audit log.

use crate::files::file_types::{FileInfo, FileKind};
use crate::{Granted, HasView, View, env, files, http, storage};
use dsh_kernel::{Error, Instance};
use postcard::to_stdvec;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use wasmtime::Result;
use wasmtime::component::Accessor;

/// A question is answered on the thread that runs all plugins.
const MAX_READ_BYTES: u64 = 4 << 20;

/// The questions about files are for the row's own work, which no caller confines.
#[derive(Deserialize, Serialize)]
pub(crate) enum Question {
    Variable(String),
    CheckRequest { url: String, secret: Option<String> },
    WasAnyRunKilled,
    WorkingFolder,
    Stat { path: String, follow_links: bool },
    Read(FileRange),
    ReadStored(FileRange),
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct FileRange {
    pub path: String,
    pub offset: u64,
    pub length: u64,
}

impl Question {
    pub fn ask<T: DeserializeOwned>(&self, view: &View) -> Result<T> {
        Ok(postcard::from_bytes(&view.instance.ask(view.granted, &serde_json::to_string(self)?)?)?)
    }

    /// For a question whose answer may be an error.
    pub fn try_ask<T: DeserializeOwned>(&self, view: &View) -> Result<Result<T, Error>> {
        Ok(self.ask::<Result<T, _>>(view)?.map_err(|(code, message)| Error { code, message }))
    }

    /// `None` if the row has started, or the answer is too large. The caller must then do the work in the usual way.
    pub fn ask_if_starting<T: DeserializeOwned, S>(
        accessor: &Accessor<S, HasView>,
        question: impl FnOnce() -> Self,
    ) -> Result<Option<Result<T, Error>>> {
        let answer = accessor.with(|mut access| {
            let view = access.get();
            view.instance.is_starting().then(|| question().try_ask(&view)).transpose()
        });
        Ok(answer?.filter(|answer| !answer.as_ref().is_err_and(|error| error.code == "TOO_LARGE")))
    }

    pub fn answer(&self, instance: &Arc<Instance>, granted: &Granted) -> Result<Vec<u8>> {
        let max_bytes = MAX_READ_BYTES.min(instance.limits().message_bytes() as u64);
        Ok(match self {
            Self::Variable(name) => to_stdvec(&env::get(instance, granted, name)),
            Self::CheckRequest { url, secret } => {
                encode(http::check(&granted.machine, &granted.http, url, secret.as_deref()))
            }
            Self::WasAnyRunKilled => to_stdvec(&granted.machine.sandbox.has_repositories_to_recover()),
            Self::WorkingFolder => to_stdvec(&granted.machine.environment.cwd().to_string_lossy()),
            Self::Stat { path, follow_links } => {
                encode(files::questions::stat(instance, granted, path, *follow_links).map(|info| info.map(Info)))
            }
            Self::Read(range) => {
                let read = files::questions::read(instance, granted, range, max_bytes);
                encode(read.map(|(info, bytes)| (Info(info), bytes)))
            }
            Self::ReadStored(range) => encode(storage::read_for_row(instance, granted, range, max_bytes)),
        }?)
    }
}

fn encode(result: Result<impl Serialize, Error>) -> postcard::Result<Vec<u8>> {
    to_stdvec(&result.map_err(|error| (error.code, error.message)))
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Info(#[serde(with = "InfoFields")] pub FileInfo);

#[derive(Deserialize, Serialize)]
#[serde(remote = "FileInfo")]
struct InfoFields {
    path: String,
    #[serde(with = "Kind")]
    kind: FileKind,
    size: u64,
    modified_ms: u64,
    version: String,
    extra: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "FileKind")]
enum Kind {
    File,
    Directory,
    Symlink,
    Other,
}
