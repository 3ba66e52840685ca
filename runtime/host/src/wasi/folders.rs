//! Resolves a guest's paths.
//!
//! A preopen can't exclude anything beneath it, so a folder's descriptor grants nothing here. It only stands for a
//! path, and every path that is named relative to it passes the same checks as one given to `dsh:host/files`.

use super::{Wasi, log_info};
use crate::files::checker::{CheckedPath, LastLink, PathChecker};
use crate::files::grants::{Access, FsGrant, FsGrants};
use crate::files::open::{EntryRef, open_folder};
use crate::files::policy::Policy;
use cap_std::fs::{FileType, ReadDir};
use dsh_kernel::Error;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::{Descriptor, Dir};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorType, DirectoryEntry, ErrorCode};
use wasmtime_wasi::{FsPerms, OpenMode};

pub struct Folders {
    grants: Arc<FsGrants>,
    as_written: Vec<FsGrant>,
    /// The real path of each open folder, by its index in the table.
    pub open: HashMap<u32, String>,
}

impl Folders {
    pub fn new(grants: Arc<FsGrants>, as_written: Vec<FsGrant>) -> Self {
        Self { grants, as_written, open: HashMap::new() }
    }
}

/// What a call does to the entry that it names.
#[derive(Clone, Copy)]
pub enum Operation {
    Read(LastLink),
    Write(LastLink),
    /// The call removes the entry, renames it or puts a link there, which affects every path beneath it.
    Move,
}

/// A checked name, in the folder that really holds it. It must be used without following a link.
pub struct Entry {
    pub path: CheckedPath,
    pub entry_ref: EntryRef,
    perms: FsPerms,
}

impl Entry {
    /// The folder and the name, as wasmtime-wasi takes them. The guest must never get this descriptor.
    pub fn split(self) -> (Descriptor, String) {
        let folder = Dir::new(self.entry_ref.folder.into_std_file(), self.perms, OpenMode::READ, false);
        (Descriptor::Dir(folder), self.entry_ref.name.to_string_lossy().into())
    }
}

impl Wasi {
    /// The checker is made anew for each call, so that a file that was loaded in the meantime is protected too.
    fn checker(&self) -> PathChecker {
        let policy = Policy::own(self.folders.grants.clone(), &self.machine.sandbox).for_instance(&self.instance);
        PathChecker::new(self.instance.clone(), "fs", policy)
    }

    fn path_of(&self, folder: &Resource<Descriptor>) -> FsResult<&str> {
        Ok(self.folders.open.get(&folder.rep()).ok_or(ErrorCode::NotDirectory)?)
    }

    fn refusal(&self, error: Error) -> ErrorCode {
        log_info(&self.instance, &error.message);
        match &*error.code {
            "DENIED" | "FS_SANDBOX_DENIED" => ErrorCode::NotPermitted,
            "INVALID" => ErrorCode::Invalid,
            _ => ErrorCode::Io,
        }
    }

    pub(super) fn entry(&self, folder: &Resource<Descriptor>, path: &str, operation: Operation) -> FsResult<Entry> {
        let path = match path.as_bytes() {
            [] => return Err(ErrorCode::NoEntry.into()),
            [b'/', ..] => return Err(ErrorCode::NotPermitted.into()),
            _ => format!("{}/{path}", self.path_of(folder)?),
        };
        let (checked, perms) = match operation {
            Operation::Read(last_link) => (self.checker().check(&path, Access::Read, last_link), FsPerms::ReadOnly),
            Operation::Write(last_link) => (self.checker().check(&path, Access::Write, last_link), FsPerms::ReadWrite),
            Operation::Move => (self.checker().check_move(&path), FsPerms::ReadWrite),
        };
        let path = checked.map_err(|error| self.refusal(error))?;
        Ok(Entry { entry_ref: EntryRef::find(&path.real).map_err(ErrorCode::from)?, path, perms })
    }

    pub(super) fn list(&self, folder: &Resource<Descriptor>) -> FsResult<Listing> {
        let checker = self.checker();
        let checked = checker.check(self.path_of(folder)?, Access::Read, LastLink::Follow);
        let folder = checked.map_err(|error| self.refusal(error))?.real;
        let entries = open_folder(&folder).and_then(|folder| folder.entries()).map_err(ErrorCode::from)?;
        Ok(Listing { entries, folder, checker })
    }
}

impl preopens::Host for Wasi {
    /// A grant on a file, or on a folder that does not exist, has no preopen.
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Resource<Descriptor>, String)>> {
        let (checker, mut preopens) = (self.checker(), Vec::new());
        for (grant, written) in self.folders.grants.0.iter().zip(&self.folders.as_written) {
            self.instance.note_side_effect("it opened its folders");
            let checked = checker.check(&grant.path.to_string_lossy(), Access::Read, LastLink::Follow);
            let Ok(path) = checked.map_err(|error| self.refusal(error)) else { continue };
            let Ok(folder) = open_folder(&path.real) else {
                log_info(
                    &self.instance,
                    &format!("{} is not a folder that can be opened, so it has no preopen", path.display_path),
                );
                continue;
            };
            let mode = if grant.access == Access::Write { OpenMode::all() } else { OpenMode::READ };
            let folder = Dir::new(folder.into_std_file(), FsPerms::ReadOnly, mode, false);
            let folder = self.table.push(Descriptor::Dir(folder))?;
            self.folders.open.insert(folder.rep(), path.display_path);
            preopens.push((folder, written.path.to_string_lossy().into()));
        }
        Ok(preopens)
    }
}

/// A folder's entries without the hidden ones, read as they are asked for.
pub struct Listing {
    entries: ReadDir,
    folder: PathBuf,
    checker: PathChecker,
}

impl Listing {
    pub fn next_entry(&mut self) -> Result<Option<DirectoryEntry>, ErrorCode> {
        for entry in &mut self.entries {
            let entry = entry?;
            if self.checker.is_visible(&self.folder.join(entry.file_name())) {
                let name = entry.file_name().into_string().map_err(|_| ErrorCode::IllegalByteSequence)?;
                return Ok(Some(DirectoryEntry { type_: kind(entry.file_type()?), name }));
            }
        }
        Ok(None)
    }
}

/// Pipes, sockets and devices are all `Unknown`.
pub fn kind(kind: FileType) -> DescriptorType {
    match () {
        () if kind.is_file() => DescriptorType::RegularFile,
        () if kind.is_dir() => DescriptorType::Directory,
        () if kind.is_symlink() => DescriptorType::SymbolicLink,
        () => DescriptorType::Unknown,
    }
}
