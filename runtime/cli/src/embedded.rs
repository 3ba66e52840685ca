//! The plugins that the build script embeds in the binary.

/// Each plugin's name, digest and manifest. These are kept apart from `CONTENTS`, so that reading them does not page in
/// any component.
pub static LABELS: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/labels.rs"));
/// Each plugin's component and compiled code, in the order of `LABELS`.
pub static CONTENTS: &[(&[u8], &[u8])] = include!(concat!(env!("OUT_DIR"), "/contents.rs"));
