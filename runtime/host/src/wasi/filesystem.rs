//! `wasi:filesystem`. A call that names a path is checked, and then made on the entry that the path really leads to.

use super::folders::{Entry, Listing, Operation, kind};
use super::{HasWasi, Wasi, pure, wasi};
use crate::files::checker::LastLink::{self, Follow, Keep};
use dsh_kernel::State;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource, ResourceTable};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemCtx, WasiFilesystemCtxView};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, DirectoryEntryStream, ErrorCode,
    HostDescriptor, HostDirectoryEntryStream, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

type Fd = Resource<Descriptor>;

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    preopens::add_to_linker::<_, HasWasi>(linker, pure)?;
    types::add_to_linker::<_, HasWasi>(linker, wasi)
}

fn last_link(flags: PathFlags) -> LastLink {
    if flags.contains(PathFlags::SYMLINK_FOLLOW) { Follow } else { Keep }
}

/// Holds checked entries for one call, in a table that the guest has no handle to.
#[derive(Default)]
struct Scratch {
    ctx: WasiFilesystemCtx,
    table: ResourceTable,
}

impl Scratch {
    fn of(entry: Entry) -> FsResult<(Self, Fd, String)> {
        let mut scratch = Self::default();
        let (folder, name) = scratch.add(entry)?;
        Ok((scratch, folder, name))
    }

    fn add(&mut self, entry: Entry) -> FsResult<(Fd, String)> {
        let (folder, name) = entry.split();
        Ok((self.table.push(folder)?, name))
    }

    fn files(&mut self) -> WasiFilesystemCtxView<'_> {
        WasiFilesystemCtxView { ctx: &mut self.ctx, table: &mut self.table }
    }
}

impl Wasi {
    fn files(&mut self) -> WasiFilesystemCtxView<'_> {
        WasiFilesystemCtxView { ctx: self.ctx.filesystem(), table: &mut self.table }
    }
}

impl types::Host for Wasi {
    fn convert_error_code(&mut self, error: FsError) -> Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(&mut self, error: Resource<wasmtime::Error>) -> Result<Option<ErrorCode>> {
        self.files().filesystem_error_code(error)
    }
}

/// Forwards the methods that take only a descriptor, which was checked when it was opened.
macro_rules! forward {
    ($(async fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        async fn $name(&mut self, fd: Fd, $($argument: $type),*) -> $result {
            self.files().$name(fd, $($argument),*).await
        }
    )*};
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        fn $name(&mut self, fd: Fd, $($argument: $type),*) -> $result {
            self.files().$name(fd, $($argument),*)
        }
    )*};
}

impl HostDescriptor for Wasi {
    forward! {
        async fn advise(offset: u64, length: u64, advice: Advice) -> FsResult<()>;
        async fn get_flags() -> FsResult<DescriptorFlags>;
        async fn get_type() -> FsResult<DescriptorType>;
        async fn is_same_object(other: Fd) -> Result<bool>;
        async fn metadata_hash() -> FsResult<MetadataHashValue>;
        async fn read(length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)>;
        async fn set_size(size: u64) -> FsResult<()>;
        async fn set_times(accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()>;
        async fn stat() -> FsResult<DescriptorStat>;
        async fn sync() -> FsResult<()>;
        async fn sync_data() -> FsResult<()>;
        async fn write(bytes: Vec<u8>, offset: u64) -> FsResult<u64>;
    }

    forward! {
        fn append_via_stream() -> FsResult<Resource<DynOutputStream>>;
        fn read_via_stream(offset: u64) -> FsResult<Resource<DynInputStream>>;
        fn write_via_stream(offset: u64) -> FsResult<Resource<DynOutputStream>>;
    }

    async fn open_at(
        &mut self,
        fd: Fd,
        links: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let writes = how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE) || flags.contains(DescriptorFlags::WRITE);
        let last_link = if how.contains(OpenFlags::EXCLUSIVE) { Keep } else { last_link(links) };
        let entry =
            self.entry(&fd, &path, if writes { Operation::Write(last_link) } else { Operation::Read(last_link) })?;
        // Opening a device can have effects, and opening a pipe would hold a thread for ever.
        let found = entry.entry_ref.metadata().map_err(ErrorCode::from)?;
        if found.is_some_and(|found| kind(found.file_type()) == DescriptorType::Unknown) {
            return Err(ErrorCode::Unsupported.into());
        }
        let path = entry.path.display_path.clone();
        let (mut scratch, folder, name) = Scratch::of(entry)?;
        let opened = scratch.files().open_at(folder, PathFlags::empty(), name, how, flags).await?;
        let opened = scratch.table.delete(opened)?;
        let is_folder = matches!(opened, Descriptor::Dir(_));
        let opened = self.table.push(opened)?;
        self.folders.open.extend(is_folder.then(|| (opened.rep(), path)));
        Ok(opened)
    }

    fn drop(&mut self, fd: Fd) -> Result<()> {
        self.folders.open.remove(&fd.rep());
        Ok(self.table.delete(fd).map(drop)?)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let listing = self.list(&fd)?;
        Ok(Resource::new_own(self.table.push(listing)?.rep()))
    }

    async fn stat_at(&mut self, fd: Fd, links: PathFlags, path: String) -> FsResult<DescriptorStat> {
        let (mut scratch, folder, name) = Scratch::of(self.entry(&fd, &path, Operation::Read(last_link(links)))?)?;
        scratch.files().stat_at(folder, PathFlags::empty(), name).await
    }

    async fn metadata_hash_at(&mut self, fd: Fd, links: PathFlags, path: String) -> FsResult<MetadataHashValue> {
        let (mut scratch, folder, name) = Scratch::of(self.entry(&fd, &path, Operation::Read(last_link(links)))?)?;
        scratch.files().metadata_hash_at(folder, PathFlags::empty(), name).await
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        let (mut scratch, folder, name) = Scratch::of(self.entry(&fd, &path, Operation::Read(Keep))?)?;
        scratch.files().readlink_at(folder, name).await
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        links: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let (mut scratch, folder, name) = Scratch::of(self.entry(&fd, &path, Operation::Write(last_link(links)))?)?;
        scratch.files().set_times_at(folder, PathFlags::empty(), name, accessed, modified).await
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let (mut scratch, folder, name) = Scratch::of(self.entry(&fd, &path, Operation::Write(Keep))?)?;
        scratch.files().create_directory_at(folder, name).await
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let (mut scratch, folder, name) = Scratch::of(self.entry(&fd, &path, Operation::Move)?)?;
        scratch.files().remove_directory_at(folder, name).await
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let (mut scratch, folder, name) = Scratch::of(self.entry(&fd, &path, Operation::Move)?)?;
        scratch.files().unlink_file_at(folder, name).await
    }

    async fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        let (mut scratch, folder, name) = Scratch::of(self.entry(&fd, &path, Operation::Move)?)?;
        scratch.files().symlink_at(folder, target, name).await
    }

    async fn rename_at(&mut self, fd: Fd, path: String, new_fd: Fd, new_path: String) -> FsResult<()> {
        let (mut scratch, folder, name) = Scratch::of(self.entry(&fd, &path, Operation::Move)?)?;
        let (new_folder, new_name) = scratch.add(self.entry(&new_fd, &new_path, Operation::Move)?)?;
        scratch.files().rename_at(folder, name, new_folder, new_name).await
    }

    /// The old name must be writable too, since the file can be changed through the new one.
    async fn link_at(&mut self, fd: Fd, links: PathFlags, path: String, new_fd: Fd, new_path: String) -> FsResult<()> {
        let (mut scratch, folder, name) = Scratch::of(self.entry(&fd, &path, Operation::Write(last_link(links)))?)?;
        let (new_folder, new_name) = scratch.add(self.entry(&new_fd, &new_path, Operation::Move)?)?;
        scratch.files().link_at(folder, PathFlags::empty(), name, new_folder, new_name).await
    }
}

/// The handle has wasmtime-wasi's type, but its entry in the table is a [`Listing`].
impl HostDirectoryEntryStream for Wasi {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        Ok(self.table.get_mut(&Resource::<Listing>::new_borrow(stream.rep()))?.next_entry()?)
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> Result<()> {
        Ok(self.table.delete(Resource::<Listing>::new_own(stream.rep())).map(drop)?)
    }
}
