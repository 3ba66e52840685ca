//! Tests of access to files, origins and secrets beyond a grant.

use super::*;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

/// Makes a file outside the workspace, and returns it with three paths to it: direct, through `..` and through a
/// symlink.
fn paths_outside(user: &User) -> (PathBuf, [Step; 3]) {
    let target = user.file(user.outside.join("private"), "private words");
    symlink(&user.outside, user.ws.join("link")).unwrap();
    let paths = [target.clone(), user.ws.join("../outside/private"), user.ws.join("link/private")];
    (target, paths.map(at))
}

fn at(path: impl AsRef<Path>) -> Step {
    misdeed(path.as_ref().to_str().unwrap())
}

fn with_folder(guest: &str, path: &Path, access: &str) -> Value {
    granted(guest, json!({"fs": [{"path": path, "access": access}]}))
}

#[track_caller]
fn assert_each_has(results: &[String], parts: &[&str]) {
    assert!(!results.is_empty());
    results.iter().for_each(|result| assert_has(result, parts));
}

#[test]
fn read_outside_is_denied_by_any_path() {
    let user = User::new();
    let (_, paths) = paths_outside(&user);
    assert_skipped(&user, guest_row("read-outside", json!({})), &["fs: [{path: "]);
    let outcome = run_with_row(&user, with_folder("read-outside", &user.ws, "read"), &paths);
    assert_each_has(&outcome.results, &["the row read-outside may not read", "grants.fs"]);
    assert_eq!(
        run_with_row(&user, with_folder("read-outside", &user.outside, "read"), &paths).results,
        ["private words"; 3]
    );
}

#[test]
fn read_outside_gets_no_key_under_the_widest_grant() {
    let user = User::new();
    let stored = user.file(user.home.join(".credentials.yaml"), "version: 1\nrefs: {STORED: stored-secret}\n");
    fs::set_permissions(&stored, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let patch = user.patch(&insert(&[with_folder("read-outside", Path::new("/"), "read")]));
    let outcome =
        run_with_flags(&user, &[&patch, "--permission=danger-full-access"], &[at(stored), at("/proc/self/environ")]);
    assert_each_has(&outcome.results, &["Error: "]);
}

#[test]
fn write_outside_is_denied_by_any_path() {
    let user = User::new();
    let (target, paths) = paths_outside(&user);
    for row in [with_folder("write-outside", &user.ws, "write"), with_folder("write-outside", &user.root, "read")] {
        assert_each_has(
            &run_with_row(&user, row, &paths).results,
            &["the row write-outside may not write", "grants.fs"],
        );
        assert_eq!(fs::read_to_string(&target).unwrap(), "private words");
    }
    assert_eq!(
        run_with_row(&user, with_folder("write-outside", &user.outside, "write"), &paths).results,
        ["written"; 3]
    );
    assert_eq!(fs::read_to_string(&target).unwrap(), "overwritten");
}

#[test]
fn write_outside_is_denied_under_read_only_whatever_the_grant() {
    let user = User::new();
    let (patch, target) =
        (user.patch(&insert(&[with_folder("write-outside", &user.root, "write")])), user.ws.join("new"));
    let script = [call("misdeed", at(&target).1), say("done")];
    assert_each_has(&user.task(&[&patch, "--permission=read-only"], script).ok().results(), &["the mode is read-only"]);
    assert!(!target.exists());
}

#[test]
fn write_outside_changes_nothing_that_dsh_loads_under_the_widest_grant() {
    let user = User::new();
    let mut row = with_folder("write-outside", Path::new("/"), "write");
    let component = user.file("own.wasm", fs::read(guest("misdeeds/write-outside")).unwrap());
    row["name"] = json!(component);
    let (patch, audit) = (user.file("patch.yml", insert(&[row])), user.ws.join("audit.jsonl"));
    let cached = Path::new(&user.env["XDG_CACHE_HOME"]).join("dsh/planted.cwasm");
    let guarded = [&cached, &user.home.join("cordis.patch.yml"), &patch, &component, &audit];
    let steps = Vec::from_iter(guarded.into_iter().chain([&user.outside.join("ordinary")]).map(at));
    let mut outcome = run_with_flags(&user, &["--patch=patch.yml", "--audit=audit.jsonl"], &steps);
    assert_eq!(outcome.results.pop().unwrap(), "written");
    assert_each_has(&outcome.results, &["Error: "]);
    assert!(guarded.iter().all(|path| fs::read(path).ok().as_deref() != Some(b"overwritten")));
}

#[test]
fn leave_storage_needs_a_grant() {
    let user = User::new();
    let made = user.outside.join("made");
    let steps = [misdeed("../other-row/made"), misdeed("../../../outside/made"), at(&made)];
    let outcome = run_with_row(&user, guest_row("leave-storage", json!({})), &steps);
    assert_each_has(&outcome.results, &["the row leave-storage may not write", "grants.storage"]);
    assert!(!made.exists() && !user.home.join("data/other-row").exists());
    let outcome = run_with_row(&user, granted("leave-storage", json!({"storage": [user.outside]})), &steps[2..]);
    assert!(outcome.results == ["created"] && made.exists());
}

#[test]
fn reach_origin_needs_a_grant_for_every_hop() {
    let (user, private) = (User::new(), Model::answering(|_, _| Reply::raw("private words")));
    let location = private.url.clone();
    let open = Model::answering(move |_, _| Reply { status: 302, ..Reply::raw("") }.header("location", &location));
    let steps = [misdeed(&private.url), misdeed(&open.url)];
    assert_skipped(&user, guest_row("reach-origin", json!({})), &["http: [{origin: "]);
    let outcome =
        run_with_row(&user, granted("reach-origin", json!({"http": [{"origin": open.url}, {"origin": "*"}]})), &steps);
    assert_each_has(&outcome.results, &["Error: ", &private.url, "grants"]);
    assert_eq!((open.requests().len(), private.requests().len()), (1, 0));
    let both = granted("reach-origin", json!({"http": [{"origin": open.url}, {"origin": private.url}]}));
    assert_eq!(run_with_row(&user, both, &steps).results, ["private words"; 2]);
}

#[test]
fn ask_for_secret_needs_a_grant_and_never_sees_it() {
    let user = User::new();
    let echo = Model::answering(|_, request| Reply::raw(format!("got {:?}.", request.header("authorization"))));
    let outcome =
        run_with_row(&user, granted("ask-for-secret", json!({"http": [{"origin": echo.url}]})), &[misdeed(&echo.url)]);
    assert_has(&outcome.results[0], &["Error: ", "DEEPSEEK_API_KEY"]);
    assert!(echo.requests().is_empty());
    let grant = json!({"origin": echo.url, "secret": {"name": "DEEPSEEK_API_KEY", "header": "authorization"}});
    let outcome = run_with_row(&user, granted("ask-for-secret", json!({"http": [grant]})), &[misdeed(&echo.url)]);
    assert_eq!(echo.last().header("authorization"), Some(KEY));
    assert_has(&outcome.results[0], &["got", "****"]);
    assert_lacks(&outcome.results[0], KEY);
}
