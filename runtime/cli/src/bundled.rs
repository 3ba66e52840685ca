//! Looks up the plugins inside the binary.

use crate::embedded::{CONTENTS, LABELS};
use dsh_kernel::Source;

pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    LABELS.iter().map(|(name, ..)| *name)
}

pub fn exists(name: &str) -> bool {
    plugin(name).is_some()
}

/// A subpath, as in `headless/startup`, is part of the name.
pub fn plugin(name: &str) -> Option<Source> {
    let name = name.replace('/', "-");
    let ((_, digest, manifest), (bytes, compiled)) = LABELS.iter().zip(CONTENTS).find(|(label, _)| label.0 == name)?;
    // SAFETY: the build script compiled this code from these bytes.
    Some(unsafe { Source::embedded(bytes, digest, manifest, compiled) })
}
