//! Makes, moves and removes single entries among the user's files.

use super::checker::{CheckedPath, LastLink, PathChecker};
use super::errors::WithPath;
use super::grants::Access;
use super::open::{EntryRef, open_in, require_regular};
use super::{begin_call, run_blocking};
use crate::machine::for_sandbox;
use crate::view::{HostResult, with_resource};
use crate::{HasView, View, view};
use bindings::dsh::host::entries::{self, Host, HostWithStore};
use cap_fs_ext::DirExt;
use cap_std::fs::{DirBuilder, DirBuilderExt, Metadata, MetadataExt, OpenOptions};
use dsh_kernel::{Authority, Blob, Context, Error, State};
use std::fs::Permissions;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/entries@1.1.0;");

const PERMISSION_BITS: u32 = 0o777;

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    entries::add_to_linker::<_, HasView>(linker, view)
}

/// Runs a change as `files.write` does: never cancelled once it has begun, and under the guard on repositories.
async fn change<T>(
    accessor: &Accessor<T, HasView>,
    cx: &Resource<Context>,
    work: impl FnOnce(&PathChecker) -> Result<(), Error> + Send + 'static,
) -> HostResult<()> {
    let (cx, checker) = begin_call(accessor, cx, Access::Write)?;
    if cx.cancellation().is_cancelled() {
        return Ok(Err(Error::aborted()));
    }
    let work = move || work(&checker);
    let Authority::Confined(confinement) = cx.authority() else { return Ok(run_blocking(work).await) };
    let (machine, confinement) = (accessor.with(|mut access| access.get().machine().clone()), for_sandbox(confinement));
    let _waiting = cx.waiting();
    Ok(run_blocking(move || machine.sandbox.guarding_repositories(&confinement, work)).await)
}

fn with_entry<T>(path: &CheckedPath, work: impl FnOnce(EntryRef) -> io::Result<T>) -> Result<T, Error> {
    EntryRef::find(&path.real).and_then(work).at(path.as_ref())
}

fn existing(entry: &EntryRef) -> io::Result<Metadata> {
    entry.metadata()?.ok_or(ErrorKind::NotFound.into())
}

impl Host for View<'_> {}

impl<T> HostWithStore<T> for HasView {
    async fn make_dir(accessor: &Accessor<T, Self>, cx: Resource<Context>, path: String, mode: u32) -> HostResult<()> {
        let make = move |entry: EntryRef| {
            entry.folder.create_dir_with(&entry.name, DirBuilder::new().mode(mode & PERMISSION_BITS))
        };
        change(accessor, &cx, move |checker| with_entry(&checker.check(&path, Access::Write, LastLink::Keep)?, make))
            .await
    }

    async fn append(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        path: String,
        bytes: Resource<Blob>,
    ) -> HostResult<()> {
        let bytes = match with_resource(accessor, &bytes, Blob::bytes)? {
            Ok(bytes) => bytes,
            Err(error) => return Ok(Err(error)),
        };
        let append = move |entry: EntryRef| {
            entry.metadata()?.map(require_regular).transpose()?;
            let mut file = open_in(&entry.folder, &entry.name, OpenOptions::new().append(true).create(true))?;
            require_regular(Metadata::from_file(&file)?)?;
            file.write_all(&bytes)
        };
        change(accessor, &cx, move |checker| {
            with_entry(&checker.check(&path, Access::Write, LastLink::Follow)?, append)
        })
        .await
    }

    async fn remove(accessor: &Accessor<T, Self>, cx: Resource<Context>, path: String) -> HostResult<()> {
        let remove = |entry: EntryRef| match existing(&entry)?.is_dir() {
            true => entry.folder.remove_dir(&entry.name),
            false => entry.folder.remove_file(&entry.name),
        };
        change(accessor, &cx, move |checker| with_entry(&checker.check_move(&path)?, remove)).await
    }

    async fn rename(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        source: String,
        target: String,
    ) -> HostResult<()> {
        let rename = move |checker: &PathChecker| {
            let (source, target) = (checker.check_move(&source)?, checker.check_move(&target)?);
            let entry = with_entry(&source, Ok)?;
            if existing(&entry).at(source.as_ref())?.is_dir() {
                check_contents(checker, &source, &target)?;
            }
            with_entry(&target, |target| entry.rename_to(&target, true))
        };
        change(accessor, &cx, rename).await
    }

    async fn mode(accessor: &Accessor<T, Self>, cx: Resource<Context>, path: String) -> HostResult<u32> {
        let path = begin_call(accessor, &cx, Access::Read)?.1.check(&path, Access::Read, LastLink::Follow);
        Ok(path.and_then(|path| with_entry(&path, |entry| Ok(existing(&entry)?.mode() & PERMISSION_BITS))))
    }

    async fn set_mode(accessor: &Accessor<T, Self>, cx: Resource<Context>, path: String, mode: u32) -> HostResult<()> {
        let set = move |entry: EntryRef| {
            let opened = match existing(&entry)?.is_dir() {
                true => entry.folder.open_dir_nofollow(&entry.name)?.open(".")?.into_std(),
                false => entry.open_regular(OpenOptions::new().read(true))?.0,
            };
            opened.set_permissions(Permissions::from_mode(mode & PERMISSION_BITS))
        };
        change(accessor, &cx, move |checker| with_entry(&checker.check(&path, Access::Write, LastLink::Follow)?, set))
            .await
    }
}

/// Checks each entry of a folder that is about to move, where it is and where it would be. Otherwise a move could bring
/// a hidden file into view, or put a file where none may be written.
fn check_contents(checker: &PathChecker, source: &CheckedPath, target: &CheckedPath) -> Result<(), Error> {
    let mut folders = vec![(source.clone(), target.clone())];
    while let Some((source, target)) = folders.pop() {
        for entry in super::open::open_folder(&source.real).and_then(|folder| folder.entries()).at(source.as_ref())? {
            let entry = entry.at(source.as_ref())?;
            let name = entry.file_name();
            let inside = |folder: &CheckedPath| {
                let display_path = format!("{}/{}", folder.display_path, name.display());
                checker.check_real_move(CheckedPath { real: folder.real.join(&name), display_path })
            };
            let pair = (inside(&source)?, inside(&target)?);
            folders.extend(entry.file_type().at(source.as_ref())?.is_dir().then_some(pair));
        }
    }
    Ok(())
}
