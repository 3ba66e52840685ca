//! Measures what 100 unused tool plugins add to a start, through the real binary. Linux only.

mod measure;
#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use support::*;

fn main() {
    let mut user = User::new();
    user.checks_invariants = false;
    let component = std::fs::read(guest("agent/named-tool")).unwrap();
    let row = |number: u8| {
        // A custom section makes each a component of its own, with its own compiled code.
        let bytes = [&component[..], &[0, 3, 1, b'n', number]].concat();
        let (id, folder) = (format!("tool_{number}"), user.home.join("profiles/headless/plugins"));
        let file = user.file(folder.join(&id).with_extension("wasm"), bytes);
        json!({"id": id, "name": file, "optional": true, "config": {"name": id}})
    };
    let patch = user.patch(&insert(&Vec::from_iter((0..100).map(row))));
    // A file that changed in the last two seconds is read in full at every start.
    std::thread::sleep(std::time::Duration::from_secs(2));
    measure::compare_starts(&user, &[&patch]);
}
