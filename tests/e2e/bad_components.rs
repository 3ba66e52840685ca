//! Rows that name something other than a usable plugin.

use crate::support::*;
use std::fs;

/// A few lines name the row, the cause and the remedy: as an error if it is required, and else as a warning.
#[track_caller]
fn is_refused(mut user: User, cause_and_remedy: &[&str]) {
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

/// A working guest as if it were built against other WIT. Each name keeps its length, so the file stays valid.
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
    is_refused(User::new(), &["odd.wasm", "No such file", "check the row's `name`"]);
}

#[test]
fn a_folder() {
    let user = User::new();
    fs::create_dir(user.ws.join("odd.wasm")).unwrap();
    is_refused(user, &["is not a file", "must be a component"]);
}

#[test]
fn junk_bytes() {
    is_refused(with_file(b"\x1b[2J\xff\0<html>"), &["is not WebAssembly", "must be a component"]);
}

#[test]
fn an_empty_file() {
    is_refused(with_file(""), &["is empty", "build it again"]);
}

#[test]
fn a_truncated_component() {
    let whole = fs::read(guest("misdeeds/spin")).unwrap();
    for length in [9, whole.len() / 2, whole.len() - 1] {
        is_refused(with_file(&whole[..length]), &["not a valid component", "build it again"]);
    }
}

#[test]
fn a_core_module() {
    is_refused(with_file(b"\0asm\x01\0\0\0"), &["a core module, not a component", "wasm-tools component new"]);
}

#[test]
fn a_component_that_is_no_plugin() {
    is_refused(with_file(b"\0asm\x0d\0\x01\0"), &["does not export `dsh:kernel/plugin@1.0.0`", "build it against"]);
}

#[test]
fn an_unknown_import() {
    for unknown in ["dsh:host/gpu", "acme:xyz/env"] {
        let component = renamed("misdeeds/read-env", &[("dsh:host/env", unknown)]);
        is_refused(with_file(component), &[&format!("`{unknown}@1.0.0`"), "build it against"]);
    }
}

#[test]
fn mismatched_wit() {
    let renames = [("dsh:tools/registry@1.0.0", "dsh:tools/registry@1.7.0"), ("per-call", "per-step")];
    let told =
        ["`register`", "dsh:tools/registry@1.7.0", "dsh:tools/registry@1.0.0", "build both against the same WIT"];
    is_refused(with_file(renamed("misdeeds/spin", &renames)), &told);
}

#[test]
fn a_later_major_version_of_the_kernel() {
    let component = renamed("misdeeds/spin", &[("dsh:kernel/plugin@1.0.0", "dsh:kernel/plugin@2.0.0")]);
    is_refused(with_file(component), &["dsh:kernel/plugin@1.0.0", "build it against"]);
}

#[test]
fn past_the_size_limit() {
    let user = with_file(b"\0asm\x0d\0\x01\0");
    fs::File::options().write(true).open(user.ws.join("odd.wasm")).unwrap().set_len(64 << 30).unwrap();
    is_refused(user, &["over the limit of 128 MB", "build it for release"]);
}
