//! Immutable bytes that stay in the host. They count as host memory of the instance that made them.

use crate::{Charge, Error, Instance, LimitExceeded};
use parking_lot::Mutex;
use std::ops::Deref;
use std::sync::{Arc, Weak};

/// Reading one byte of a compressed blob unpacks up to this many.
const PAGE_BYTES: usize = 256 << 10;
const COMPRESSION_LEVEL: i32 = 1;

#[derive(Clone)]
pub struct Blob(Content);

#[derive(Clone)]
enum Content {
    Plain(Bytes),
    Compressed(Arc<Pages>),
}

/// A blob's bytes in one piece.
#[derive(Clone)]
pub struct Bytes(Arc<(Vec<u8>, Charge)>);

struct Pages {
    /// Each page with the offset of its end. Blobs that start alike share their pages.
    all: Vec<(usize, Bytes)>,
    /// The index and the content of the page that was read last.
    unpacked: Mutex<Option<(usize, Vec<u8>)>>,
    maker: Weak<Instance>,
    _charge: Charge,
}

impl Blob {
    pub fn new(bytes: Vec<u8>, maker: &Arc<Instance>) -> Result<Self, LimitExceeded> {
        Ok(Self(Content::Plain(Bytes::new(bytes, maker)?)))
    }

    /// A compressed blob is unpacked at the cost of its maker, so that it can't take its reader past a limit.
    pub fn bytes(&self) -> Result<Bytes, Error> {
        match &self.0 {
            Content::Plain(bytes) => Ok(bytes.clone()),
            Content::Compressed(pages) => {
                let maker = pages.maker.upgrade().ok_or_else(|| Error::unavailable("the blob's maker has stopped"))?;
                let charge = maker.charge(self.size())?;
                Ok(Bytes(Arc::new((self.read(0, u64::MAX), charge))))
            }
        }
    }

    pub(crate) fn size(&self) -> usize {
        match &self.0 {
            Content::Plain(bytes) => bytes.len(),
            Content::Compressed(pages) => pages.start_of(pages.all.len()),
        }
    }

    pub(crate) fn read(&self, offset: u64, length: u64) -> Vec<u8> {
        let [start, end] = [offset, offset.saturating_add(length)].map(|index| index.min(self.size() as u64) as usize);
        match &self.0 {
            Content::Plain(bytes) => bytes[start..end].to_vec(),
            Content::Compressed(pages) => pages.read(start, end),
        }
    }

    pub(crate) fn followed_by(&self, more: &[u8], maker: &Arc<Instance>) -> wasmtime::Result<Self> {
        // A reader may ask for all of it, so it may be no larger than a plain blob.
        drop(maker.charge(self.size() + more.len())?);
        let (mut all, plain) = match &self.0 {
            Content::Plain(bytes) => (Vec::new(), &**bytes),
            Content::Compressed(pages) => (pages.all.clone(), &[][..]),
        };
        for page in plain.chunks(PAGE_BYTES).chain(more.chunks(PAGE_BYTES)) {
            let end = all.last().map_or(0, |(end, _)| *end) + page.len();
            all.push((end, Bytes::new(zstd::bulk::compress(page, COMPRESSION_LEVEL)?.as_slice().into(), maker)?));
        }
        let _charge = maker.charge(size_of_val(&*all) + PAGE_BYTES)?;
        let pages = Pages { all, unpacked: Mutex::default(), maker: Arc::downgrade(maker), _charge };
        Ok(Self(Content::Compressed(Arc::new(pages))))
    }

    pub(crate) fn with_new_end(self, keep: u64, end: &[u8], maker: &Arc<Instance>) -> Result<Self, LimitExceeded> {
        let keep = keep.min(self.size() as u64) as usize;
        let mut bytes = match self.0 {
            Content::Plain(Bytes(own)) if Arc::strong_count(&own) == 1 => {
                Arc::into_inner(own).expect("it has one holder").0
            }
            shared => {
                drop(maker.charge(keep)?);
                Self(shared).read(0, keep as u64)
            }
        };
        bytes.truncate(keep);
        // Spare room counts against the limit, so there is less of it than doubling would leave.
        if bytes.capacity() < keep + end.len() {
            bytes.reserve_exact(end.len() + keep / 4);
        }
        bytes.extend_from_slice(end);
        Self::new(bytes, maker)
    }
}

impl Pages {
    fn start_of(&self, index: usize) -> usize {
        self.all[..index].last().map_or(0, |(end, _)| *end)
    }

    fn read(&self, start: usize, end: usize) -> Vec<u8> {
        let (mut bytes, mut unpacked) = (Vec::with_capacity(end - start), self.unpacked.lock());
        while bytes.len() < end - start {
            let offset = start + bytes.len();
            let index = self.all.partition_point(|(end, _)| *end <= offset);
            unpacked.take_if(|(last, _)| *last != index);
            let unpack = || zstd::bulk::decompress(&self.all[index].1, PAGE_BYTES).expect("the kernel compressed it");
            let (_, page) = unpacked.get_or_insert_with(|| (index, unpack()));
            let page_start = self.start_of(index);
            bytes.extend_from_slice(&page[offset - page_start..page.len().min(end - page_start)]);
        }
        bytes
    }
}

impl Bytes {
    fn new(bytes: Vec<u8>, maker: &Instance) -> Result<Self, LimitExceeded> {
        let charge = maker.charge(bytes.capacity())?;
        Ok(Self(Arc::new((bytes, charge))))
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0.0
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
