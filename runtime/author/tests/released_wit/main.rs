//! Compiled plugins keep working only if the WIT grows by additions. This compares it with a snapshot of each release.

mod compare;
mod edits;
mod items;

use items::Wit;
use std::path::Path;

const LIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../wit");
const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/released-wit");

#[test]
fn the_wit_only_adds_to_each_release() {
    let live = Wit::read(Path::new(LIVE));
    let folders = Vec::from_iter(Path::new(RELEASES).read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert!(!folders.is_empty(), "{RELEASES} has no snapshot");
    for folder in folders {
        let released = Wit::read(&folder);
        assert!(folder.ends_with(released.version.to_string()), "{} holds {}", folder.display(), released.version);
        let violations = compare::violations(&released, &live);
        assert!(violations.is_empty(), "\n{}\n", violations.join("\n"));
    }
}
