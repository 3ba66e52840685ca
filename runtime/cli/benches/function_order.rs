//! Finds the functions that some runs use, and writes the list that the build orders them by. `./x order` runs it.
//!
//! It sets a breakpoint on every function, since a sample would miss most of those that run once.

#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn main() {
    panic!("the functions can only be traced on Linux on x86-64");
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[path = "function_order/tracer.rs"]
mod tracer;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn main() {
    use std::collections::BTreeMap;
    use support::*;

    let [dsh, map] = ["DSH_TRACED", "DSH_LINK_MAP"].map(|name| std::env::var(name).expect("run this with ./x order"));
    let map = std::fs::read_to_string(map).unwrap();
    let section = |line| {
        let (place, name) = str::strip_suffix(line, ')')?.split_once(":(.text.")?;
        Some((u64::from_str_radix(place.split_whitespace().next()?, 16).ok()?, name.split(".llvm.").next()?))
    };
    let mut unseen = BTreeMap::from_iter(map.lines().filter_map(section));
    let mut user = User::new();
    user.checks_invariants = false;
    user.file("notes.txt", "some notes\n");
    let read = || call("read", json!({"file_path": "notes.txt"}));
    let changes = vec![
        read(),
        call("edit", json!({"file_path": "notes.txt", "old_string": "some", "new_string": "more"})),
        call("write", json!({"file_path": "new.txt", "content": "text"})),
        bash("echo done"),
    ];
    let task = |model: &Model| user.command_for(dsh.as_ref(), model, &["--profile", "headless", "do the task"]);
    // A first run fills the cache, with code that later ones don't use.
    assert!(task(&Model::new([read(), bash("true"), say("ok")])).output().unwrap().status.success());

    let mut list = Vec::new();
    for steps in [vec![read(), read()], changes] {
        let model = Model::new(steps.into_iter().chain([say("ok")]));
        let mut hashes = BTreeMap::<&str, String>::new();
        for address in tracer::reached(task(&model), unseen.keys().copied().collect()) {
            let name = unseen.remove(&address).unwrap();
            match name.len().checked_sub(17).map(|at| name.split_at(at)).filter(|(start, _)| start.ends_with("17h")) {
                Some((start, hash)) => hashes.entry(start).or_default().extend([" ", &hash[..16]]),
                None => _ = hashes.entry(name).or_default(),
            }
        }
        list.push(String::from_iter(hashes.iter().map(|(name, hashes)| format!("{name}{hashes}\n"))));
    }
    std::fs::write("build/function-order.txt", list.join("\n")).unwrap();
}
