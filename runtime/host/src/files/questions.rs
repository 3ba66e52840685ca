//! The calls that a row can make as it starts, and still be dormant.

use super::errors::WithPath;
use super::grants::Access;
use super::{FileInfo, checker_for, open_to_read, read};
use crate::question::{FileRange, Question};
use crate::view::with_resource;
use crate::{Granted, HasView};
use dsh_kernel::{Authority, Context, Error, Instance};
use serde::de::DeserializeOwned;
use std::sync::Arc;
use wasmtime::Result;
use wasmtime::component::{Accessor, Resource};

/// Like [`Question::ask_if_starting`], but only for the row's own work.
pub(super) fn ask<T, A: DeserializeOwned>(
    accessor: &Accessor<T, HasView>,
    cx: &Resource<Context>,
    question: impl FnOnce() -> Question,
) -> Result<Option<Result<A, Error>>> {
    match with_resource(accessor, cx, |cx| matches!(cx.authority(), Authority::Own))? {
        true => Question::ask_if_starting(accessor, question),
        false => Ok(None),
    }
}

pub fn stat(
    instance: &Arc<Instance>,
    granted: &Granted,
    path: &str,
    follow_links: bool,
) -> Result<Option<FileInfo>, Error> {
    super::stat(&checker_for(instance, granted, Authority::Own, Access::Read), path, follow_links)
}

pub fn read(
    instance: &Arc<Instance>,
    granted: &Granted,
    wanted: &FileRange,
    max_bytes: u64,
) -> Result<(FileInfo, Vec<u8>), Error> {
    let (path, file, info) = open_to_read(&checker_for(instance, granted, Authority::Own, Access::Read), &wanted.path)?;
    let range = read::Range::new(path.as_ref(), info.size, wanted.offset, wanted.length, max_bytes)?;
    Ok((info, range.read(&file).at(path.as_ref())?))
}
