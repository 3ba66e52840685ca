//! Where a log's lines are kept. Those of a seed stay in the seed, and are fetched when someone needs them.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

type ReadAt = Box<dyn Fn(u64, u64) -> Vec<u8>>;

/// The text that a session began with.
#[derive(Clone)]
pub struct Seed(Rc<ReadAt>);

/// One line, with its newline.
#[derive(Clone)]
pub enum StoredLine {
    Text(Rc<str>),
    InSeed { seed: Seed, offset: u32, length: u32 },
}

impl Seed {
    /// `read` takes an offset and a length, and returns fewer bytes only at the end.
    pub fn new(read: impl Fn(u64, u64) -> Vec<u8> + 'static) -> Self {
        Self(Rc::new(Box::new(read)))
    }

    pub fn reader(&self) -> impl BufRead + use<> {
        BufReader::with_capacity(64 << 10, SeedReader { seed: self.clone(), offset: 0 })
    }

    /// The line `text`, which the seed has at `offset`.
    pub fn line(&self, offset: u64, text: &str) -> StoredLine {
        match (offset.try_into(), text.len().try_into()) {
            (Ok(offset), Ok(length)) => StoredLine::InSeed { seed: self.clone(), offset, length },
            _ => text.into(),
        }
    }
}

struct SeedReader {
    seed: Seed,
    offset: u64,
}

impl Read for SeedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let piece = self.seed.0(self.offset, buffer.len() as u64);
        self.offset += piece.len() as u64;
        piece.as_slice().read(buffer)
    }
}

impl StoredLine {
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::InSeed { length, .. } => *length as usize,
        }
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::InSeed { seed, offset, length } => {
                String::from_utf8(seed.0((*offset).into(), (*length).into())).expect("it was read as text").into()
            }
        }
    }
}

impl From<&str> for StoredLine {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}
