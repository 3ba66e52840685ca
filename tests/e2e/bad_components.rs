//! Rows that name something other than a usable plugin.

use crate::plugins::wit_version;
use crate::support::*;
use std::fs;

/// Asserts that a few lines name the row, the cause and the remedy: as an error if the row is required, and as a
/// warning if it is optional.
#[track_caller]
fn assert_refused(mut user: User, cause_and_remedy: &[&str]) {
    user.set("RUST_BACKTRACE", "1");
    for optional in [false, true] {
        let patch =
            user.patch(&insert(&[json!({"id": "odd", "name": user.ws.join("odd.wasm"), "optional": optional})]));
        let run = user.task(&[&patch], [say("done")]).exits(if optional { 0 } else { 1 });
        assert_eq!(run.out, if optional { "done\n" } else { "" });
        assert_eq!(run.err.starts_with("dsh: warning: skipping "), optional, "{}", run.err);
        assert_has(&run.err, &["row \"odd\""]);
        assert_has(&run.err, cause_and_remedy);
        assert!(run.err.lines().count() <= 3 && run.err.len() < 800, "{}", run.err);
        ["panicked", "acktrace"].iter().for_each(|noise| assert_lacks(&run.err, noise));
    }
}

fn with_file(bytes: impl AsRef<[u8]>) -> User {
    let user = User::new();
    user.file("odd.wasm", bytes);
    user
}

/// Renames things in a working guest, as if it were built against other WIT. Each name keeps its length, so the file
/// stays valid.
fn renamed(name: &str, renames: &[(&str, &str)]) -> Vec<u8> {
    let mut bytes = fs::read(guest(name)).unwrap();
    for (old, new) in renames {
        let places = Vec::from_iter((0..bytes.len()).filter(|at| bytes[*at..].starts_with(old.as_bytes())));
        assert!(!places.is_empty(), "{name} has no {old}");
        places.into_iter().for_each(|at| bytes[at..at + old.len()].copy_from_slice(new.as_bytes()));
    }
    bytes
}

#[test]
fn a_missing_file() {
    assert_refused(User::new(), &["odd.wasm", "No such file", "check the row's `name`"]);
}

#[test]
fn a_folder() {
    let user = User::new();
    fs::create_dir(user.ws.join("odd.wasm")).unwrap();
    assert_refused(user, &["is not a file", "must be a component"]);
}

#[test]
fn junk_bytes() {
    assert_refused(with_file(b"\x1b[2J\xff\0<html>"), &["is not WebAssembly", "must be a component"]);
}

#[test]
fn an_empty_file() {
    assert_refused(with_file(""), &["is empty", "build it again"]);
}

#[test]
fn a_truncated_component() {
    let whole = fs::read(guest("misdeeds/spin")).unwrap();
    for length in [9, whole.len() / 2, whole.len() - 1] {
        assert_refused(with_file(&whole[..length]), &["not a valid component", "build it again"]);
    }
}

#[test]
fn a_core_module() {
    assert_refused(with_file(b"\0asm\x01\0\0\0"), &["a core module, not a component", "wasm-tools component new"]);
}

#[test]
fn a_component_that_is_no_plugin() {
    assert_refused(
        with_file(b"\0asm\x0d\0\x01\0"),
        &["does not export version 1 of `dsh:kernel/plugin`", "build it against"],
    );
}

#[test]
fn an_unknown_import() {
    for unknown in ["dsh:host/gpu", "acme:xyz/env"] {
        let component = renamed("misdeeds/read-env", &[("dsh:host/env", unknown)]);
        assert_refused(with_file(component), &[&format!("`{unknown}@1."), "build it against"]);
    }
}

#[test]
fn mismatched_wit() {
    let (live, earlier) = (format!("dsh:tools/registry@{}", wit_version()), "dsh:tools/registry@1.0.0");
    let component = renamed("misdeeds/spin", &[(&live, earlier), ("per-call", "per-step")]);
    let (ours, theirs) = (format!("`register` of {earlier}"), format!("'s {live}"));
    assert_refused(with_file(component), &[&ours, &theirs, "build both against the same WIT"]);
}

#[test]
fn a_later_major_version_of_the_kernel() {
    let component = renamed("misdeeds/spin", &[("dsh:kernel/plugin@1.", "dsh:kernel/plugin@2.")]);
    assert_refused(
        with_file(component),
        &["version 1 of `dsh:kernel/plugin` but `dsh:kernel/plugin@2.", "build it against"],
    );
}

#[test]
fn past_the_size_limit() {
    let user = with_file(b"\0asm\x0d\0\x01\0");
    fs::File::options().write(true).open(user.ws.join("odd.wasm")).unwrap().set_len(64 << 30).unwrap();
    assert_refused(user, &["over the limit of 128 MB", "build it for release"]);
}

#[test]
fn a_component_that_takes_too_long_to_compile() {
    // A custom section that no other run has makes this a miss in the cache.
    let unique = format!("{:?}", std::time::SystemTime::now());
    let section = [&[0, unique.len() as u8 + 1, unique.len() as u8], unique.as_bytes()].concat();
    let mut user = with_file([fs::read(guest("agent/greeter")).unwrap(), section].concat());
    user.set("DSH_COMPILE_TIMEOUT_MS", "0");
    assert_refused(user, &["did not compile in 0 ms", "DSH_COMPILE_TIMEOUT_MS"]);
}
