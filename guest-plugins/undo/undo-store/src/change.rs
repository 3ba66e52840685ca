//! What is at a path, and a change to that. These types are stored, so a variant or a field can't be moved or added
//! without a new version of the store.

use dsh_sdk::prelude::*;

/// Relative to the workspace. A name need not be UTF-8.
pub type Path = Vec<u8>;

/// Where some bytes lie in a pack. Two are equal if the bytes are.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stored {
    #[serde(with = "serde_bytes")]
    pub digest: [u8; 32],
    pub offset: u64,
    pub length: u64,
}

impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// Why what is at a path, and beneath it, is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Gap {
    TooLarge,
    Unreadable,
    Ignored,
    VersionControl,
    Excluded,
    /// A pipe, a socket or a device.
    Special,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node<C = Stored> {
    Absent,
    Folder { mode: u32 },
    File { mode: u32, content: C },
    Link { target: C },
    Unknown { gap: Gap, stamp: u64 },
}

/// A node with its bytes in memory.
pub type Loaded = Node<Vec<u8>>;

impl<C> Node<C> {
    pub fn content(&self) -> Option<&C> {
        match self {
            Self::File { content, .. } | Self::Link { target: content } => Some(content),
            _ => None,
        }
    }

    /// The same node, with its content in another form.
    pub async fn convert<D>(&self, convert: impl AsyncFnOnce(&C) -> Result<D>) -> Result<Node<D>> {
        Ok(match self {
            Self::Absent => Node::Absent,
            &Self::Folder { mode } => Node::Folder { mode },
            Self::File { mode, content } => Node::File { mode: *mode, content: convert(content).await? },
            Self::Link { target } => Node::Link { target: convert(target).await? },
            &Self::Unknown { gap, stamp } => Node::Unknown { gap, stamp },
        })
    }

    pub fn gap(&self) -> Option<Gap> {
        if let Self::Unknown { gap, .. } = self { Some(*gap) } else { None }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

/// Why a change is taken back only by force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Doubt {
    WhileIdle,
    OtherSession,
    /// The file is older than the turn, and was at no known path, so removing it would lose it.
    MovedIn,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: Path,
    pub before: Node,
    pub after: Node,
    pub doubt: Option<Doubt>,
}

impl Change {
    pub fn gap(&self) -> Option<Gap> {
        self.after.gap().or(self.before.gap())
    }

    /// Whether this only adds to what is never covered, as a build does to its ignored folder.
    pub fn is_routine(&self) -> bool {
        let is_never_covered =
            |node: Node| node.gap().is_some_and(|gap| !matches!(gap, Gap::TooLarge | Gap::Unreadable));
        let was_special = self.before.gap() == Some(Gap::Special) && self.after == Node::Absent;
        was_special || is_never_covered(self.after) && (self.before == Node::Absent || is_never_covered(self.before))
    }
}

/// The folders above `path`, nearest first. The last is the workspace, whose path is empty.
pub fn ancestors(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = (0..path.len()).rev().filter(|end| path[*end] == b'/');
    ends.chain((!path.is_empty()).then_some(0)).map(|end| &path[..end])
}

#[cfg(test)]
pub fn test_file(text: &str) -> Node {
    Node::File { mode: 0o644, content: Stored { digest: blake3::hash(text.as_bytes()).into(), offset: 0, length: 0 } }
}
