//! Compiled plugins depend on every released package staying as it is. Only its comments may change.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// Each package's name, with a digest of all but its comments and spacing.
fn packages() -> BTreeMap<String, String> {
    let wit = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../wit");
    let files = fs::read_dir(wit.join("deps")).unwrap().map(|entry| entry.unwrap().path());
    let digest = |text: String| {
        let code = text.lines().flat_map(|line| line.split("//").next().unwrap().split_whitespace());
        let code: String = code.collect::<String>().replace(",}", "}");
        let name = code.strip_prefix("package").unwrap().split(';').next().unwrap();
        (name.into(), blake3::hash(code.as_bytes()).to_hex()[..16].into())
    };
    files.chain([wit.join("plugin.wit")]).map(|file| digest(fs::read_to_string(file).unwrap())).collect()
}

#[test]
fn no_released_package_has_changed() {
    let (present, released) = (packages(), include_str!("released_wit.txt"));
    for (name, digest) in released.lines().map(|line| line.split_once(' ').unwrap()) {
        assert_eq!(present.get(name).map(String::as_str), Some(digest), "{name} is released; add a version beside it");
    }
    let listed = |(name, digest)| format!("{name} {digest}\n");
    assert_eq!(released, present.into_iter().map(listed).collect::<String>(), "add new packages to released_wit.txt");
}
