//! Where a guest's paths lead.
//!
//! A preopen can't leave anything out, so a folder's descriptor is no authority here. It only stands for a path, and
//! every path that is named relative to it passes the same gate as one given to `dsh:host/files`.

use super::{Wasi, note};
use crate::files::gate::{Checked, Gate, LastLink};
use crate::files::grants::{Access, FsGrant, FsGrants};
use crate::files::place::{Place, open_folder};
use crate::files::policy::Policy;
use cap_std::fs::{FileType, ReadDir};
use dsh_kernel::{Authority, Error};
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
    /// The real path of each open folder, by its place in the table.
    pub open: HashMap<u32, String>,
}

impl Folders {
    pub fn new(grants: Arc<FsGrants>, as_written: Vec<FsGrant>) -> Self {
        Self { grants, as_written, open: HashMap::new() }
    }
}

/// What a call does to the entry that it names.
#[derive(Clone, Copy)]
pub enum Use {
    Read(LastLink),
    Write(LastLink),
    /// Removes it, renames it or puts a link there, which affects every path beneath it.
    Move,
}

/// A name that has passed the gate, in the folder that really holds it. It must be used without following a link.
pub struct Entry {
    pub path: Checked,
    pub place: Place,
    perms: FsPerms,
}

impl Entry {
    /// The folder and the name, as wasmtime-wasi takes them. The guest must never get this descriptor.
    pub fn split(self) -> (Descriptor, String) {
        let folder = Dir::new(self.place.folder.into_std_file(), self.perms, OpenMode::READ, false);
        (Descriptor::Dir(folder), self.place.name.to_string_lossy().into())
    }
}

impl Wasi {
    /// Made anew each time, so that a file that was loaded since is protected too.
    fn gate(&self) -> Gate {
        let policy = Policy::new(self.folders.grants.clone(), &self.machine.sandbox, Authority::Own);
        Gate::new(self.instance.clone(), "fs", policy)
    }

    fn path_of(&self, folder: &Resource<Descriptor>) -> FsResult<&str> {
        Ok(self.folders.open.get(&folder.rep()).ok_or(ErrorCode::NotDirectory)?)
    }

    fn refusal(&self, error: Error) -> ErrorCode {
        note(&self.instance, &error.message);
        match &*error.code {
            "DENIED" | "FS_SANDBOX_DENIED" => ErrorCode::NotPermitted,
            "INVALID" => ErrorCode::Invalid,
            _ => ErrorCode::Io,
        }
    }

    pub(super) fn entry(&self, folder: &Resource<Descriptor>, path: &str, usage: Use) -> FsResult<Entry> {
        let path = match path.as_bytes() {
            [] => return Err(ErrorCode::NoEntry.into()),
            [b'/', ..] => return Err(ErrorCode::NotPermitted.into()),
            _ => format!("{}/{path}", self.path_of(folder)?),
        };
        let (checked, perms) = match usage {
            Use::Read(last_link) => (self.gate().check(&path, Access::Read, last_link), FsPerms::ReadOnly),
            Use::Write(last_link) => (self.gate().check(&path, Access::Write, last_link), FsPerms::ReadWrite),
            Use::Move => (self.gate().check_move(&path), FsPerms::ReadWrite),
        };
        let path = checked.map_err(|error| self.refusal(error))?;
        Ok(Entry { place: Place::find(&path.real).map_err(ErrorCode::from)?, path, perms })
    }

    pub(super) fn list(&self, folder: &Resource<Descriptor>) -> FsResult<Listing> {
        let gate = self.gate();
        let checked = gate.check(self.path_of(folder)?, Access::Read, LastLink::Follow);
        let folder = checked.map_err(|error| self.refusal(error))?.real;
        let entries = open_folder(&folder).and_then(|folder| folder.entries()).map_err(ErrorCode::from)?;
        Ok(Listing { entries, folder, gate })
    }
}

impl preopens::Host for Wasi {
    /// A grant on a file, or on a folder that does not exist, has none.
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Resource<Descriptor>, String)>> {
        let (gate, mut preopens) = (self.gate(), Vec::new());
        for (grant, written) in self.folders.grants.0.iter().zip(&self.folders.as_written) {
            let checked = gate.check(&grant.path.to_string_lossy(), Access::Read, LastLink::Follow);
            let Ok(path) = checked.map_err(|error| self.refusal(error)) else { continue };
            let Ok(folder) = open_folder(&path.real) else {
                note(
                    &self.instance,
                    &format!("{} is not a folder that can be opened, so it has no preopen", path.shown),
                );
                continue;
            };
            let mode = if grant.access == Access::Write { OpenMode::all() } else { OpenMode::READ };
            let folder = Dir::new(folder.into_std_file(), FsPerms::ReadOnly, mode, false);
            let folder = self.table.push(Descriptor::Dir(folder))?;
            self.folders.open.insert(folder.rep(), path.shown);
            preopens.push((folder, written.path.to_string_lossy().into()));
        }
        Ok(preopens)
    }
}

/// A folder's entries without the hidden ones, read as they are asked for.
pub struct Listing {
    entries: ReadDir,
    folder: PathBuf,
    gate: Gate,
}

impl Listing {
    pub fn next_entry(&mut self) -> Result<Option<DirectoryEntry>, ErrorCode> {
        for entry in &mut self.entries {
            let entry = entry?;
            if self.gate.shows(&self.folder.join(entry.file_name())) {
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
