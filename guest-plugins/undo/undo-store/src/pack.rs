//! A file of compressed contents, which are known by their digests.

use crate::change::{Loaded, Node, Stored};
use crate::disk;
use dsh_sdk::host::storage::File;
use dsh_sdk::host::zstd;
use dsh_sdk::prelude::*;
use std::collections::HashMap;

const BUFFER_BYTES: usize = 1 << 20;

pub struct Pack {
    pub path: String,
    pub file: File,
    written: u64,
    buffer: Vec<u8>,
    known: HashMap<[u8; 32], Stored>,
}

impl Pack {
    pub fn new(path: String, file: File) -> Result<Self> {
        Ok(Self { path, written: file.size()?, file, buffer: Vec::new(), known: HashMap::new() })
    }

    pub async fn create(path: String) -> Result<Self> {
        let file = disk::create(&path).await?;
        Self::new(path, file)
    }

    pub fn size(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    /// Tells the pack of content that it has, so that it is not added again.
    pub fn remember(&mut self, node: &Node) {
        self.known.extend(node.content().map(|stored| (stored.digest, *stored)));
    }

    pub async fn add(&mut self, node: &Loaded) -> Result<Node> {
        let add = async |bytes: &Vec<u8>| {
            let digest = blake3::hash(bytes).into();
            match self.known.get(&digest) {
                Some(stored) => Ok(*stored),
                None => self.push(digest, &zstd::compress(bytes)?).await,
            }
        };
        node.convert(add).await
    }

    /// Adds the content of a node of another pack.
    pub async fn copy(&mut self, from: &Self, node: &Node) -> Result<Node> {
        let copy = async |stored: &Stored| match self.known.get(&stored.digest) {
            Some(stored) => Ok(*stored),
            None => self.push(stored.digest, &from.compressed(stored).await?).await,
        };
        node.convert(copy).await
    }

    /// What was added since the last `flush` can't be loaded yet.
    pub async fn load(&self, node: &Node) -> Result<Loaded> {
        let load = async |stored: &Stored| {
            let bytes = disk::decompress(&self.compressed(stored).await?);
            bytes.filter(|bytes| blake3::hash(bytes) == stored.digest).ok_or_else(|| disk::damaged(&self.path))
        };
        node.convert(load).await
    }

    pub async fn flush(&mut self) -> Result<()> {
        let size = self.size();
        self.file.append(std::mem::take(&mut self.buffer)).await?;
        self.written = size;
        Ok(())
    }

    async fn compressed(&self, stored: &Stored) -> Result<Vec<u8>> {
        self.file.read(stored.offset, stored.length).await
    }

    async fn push(&mut self, digest: [u8; 32], compressed: &[u8]) -> Result<Stored> {
        let stored = Stored { digest, offset: self.size(), length: compressed.len() as u64 };
        self.buffer.extend_from_slice(compressed);
        self.known.insert(digest, stored);
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush().await?;
        }
        Ok(stored)
    }
}
