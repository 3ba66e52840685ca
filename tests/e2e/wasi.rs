//! A guest that imports WASI gets what its row grants, and no more. Every server is on loopback.

use crate::plugins::wit_version;
use crate::support::*;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

const NOT_PERMITTED: &str = "failed: not-permitted";
const ACCESS_DENIED: &str = "failed: access-denied";

fn mount(user: &User, fields: Value) -> String {
    user.patch(&insert(&[row("wasi/probe", fields)]))
}

/// Calls the guest's tool once for each line of words.
fn probe<'a>(user: &User, flags: &[&str], lines: impl IntoIterator<Item = &'a str>) -> Run {
    let steps = lines.into_iter().map(|line| call("probe", json!({"words": Vec::from_iter(line.split(' '))})));
    user.task(flags, steps.chain([say("ok")])).ok()
}

/// Runs each line of words, and asserts that its result starts with the text beside it.
#[track_caller]
fn assert_results(user: &User, flags: &[&str], expected: &[(&str, &str)]) -> Run {
    let run = probe(user, flags, expected.iter().map(|(line, _)| *line));
    let results = run.results();
    assert_eq!(results.len(), expected.len());
    for ((line, start), result) in expected.iter().zip(results) {
        assert!(result.starts_with(start), "`{line}` gave {result:?}, not {start:?}\n{}", run.err);
    }
    run
}

fn mount_with_folder(user: &User, path: &Path, access: &str) -> String {
    mount(user, json!({"grants": {"fs": [{"path": path, "access": access}]}}))
}

fn mount_with_origin(user: &User, origin: &str) -> String {
    mount(user, json!({"grants": {"http": [{"origin": origin}]}}))
}

fn server() -> (Model, String) {
    let server = Model::answering(|_, request| Reply::raw(format!("got {} bytes", request.body.len())));
    let authority = server.url.replace("http://", "");
    (server, authority)
}

#[test]
fn without_grants_there_are_only_clocks_and_randomness() {
    let user = User::new();
    let lines = ["env", "input", "file preopens", "time", "random 16", "random 16"];
    let results = probe(&user, &[&mount(&user, json!({}))], lines).results();
    assert_eq!(results[..3], ["[]", "[] \"\"", "[]"]);
    assert!(results[3].parse::<u64>().unwrap() > 1_700_000_000);
    assert_ne!(results[4], results[5]);
}

/// The new name must have the same length, so that the component stays valid.
#[track_caller]
fn assert_works_when_renamed(old: &str, new: &str) {
    let (user, mut bytes) = (User::new(), fs::read(guest("wasi/probe")).unwrap());
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(old.as_bytes())).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at..][..old.len()].copy_from_slice(new.as_bytes()));
    assert_results(&user, &[&mount(&user, json!({"name": user.file("other.wasm", bytes)}))], &[("env", "[]")]);
}

#[test]
fn older_and_newer_patch_versions_link() {
    assert_works_when_renamed("@0.2.12", "@0.2.10");
    assert_works_when_renamed("@0.2.12", "@0.2.99");
}

/// componentize-py adds such an interface, named `exports`.
#[test]
fn an_exported_interface_without_a_package_is_ignored() {
    assert_works_when_renamed(&format!("dsh:kernel/cleanup@{}", wit_version()), "exports-of-the-toolchain");
}

#[test]
fn the_environment_holds_granted_variables_but_no_credential() {
    let mut user = User::new();
    user.set("COLOUR", "blue").set("SHAPE", "round").set("ACME_AUTH", "hunter2-hunter2").file(".env", "PLANTED=yes\n");
    let grants = json!({
        "env": ["COLOUR", "PLANTED", "DEEPSEEK_API_KEY", "ACME_AUTH"],
        "http": [{"origin": "http://127.0.0.1:1", "secret": {"name": "ACME_AUTH", "header": "x-auth"}}],
    });
    let run =
        assert_results(&user, &["-v", &mount(&user, json!({"grants": grants}))], &[("env", r#"[("COLOUR", "blue")]"#)]);
    assert_has(&run.err, &["ACME_AUTH is withheld"]);
}

#[test]
fn output_becomes_log_lines() {
    let user = User::new();
    let (patch, lines) = (mount(&user, json!({})), ["stdout first-", "stderr \x1b[2Jaside\n", "stdout line\nunended"]);
    let run = probe(&user, &["-v", &patch], lines);
    assert_has(&run.err, &["first-line", "aside", "unended"]);
    assert_lacks(&run.err, "\x1b[2J");
    assert!(run.err.lines().any(|line| line.contains("probe") && line.contains("first-line")));

    let run = probe(&user, &[&patch], lines);
    assert_eq!((run.out.trim(), run.err.as_str()), ("ok", ""));
}

#[test]
fn a_read_grant_reads_its_folder_and_changes_nothing() {
    let user = User::new();
    let file = user.file("sub/a", "text");
    user.file("../outside/b", "private");
    symlink("sub/a", user.ws.join("near")).unwrap();
    symlink(&user.outside, user.ws.join("far")).unwrap();
    let alias = user.root.join("alias");
    symlink(&user.ws, &alias).unwrap();
    let escapes = ["file read ../outside/b", "file read far/b", "file read-in sub ../../outside/b", "file size far/b"];
    let changes = ["write sub/a x", "write new x", "cut-while-reading sub/a", "mkdir new", "remove sub/a"];
    let changes = changes.into_iter().chain(["rename sub/a new", "link sub/a new", "symlink sub/a new"]);
    let changes: Vec<_> = changes.map(|line| format!("file {line}")).collect();

    let preopens = format!("{:?}", [&alias]);
    let mut expected = vec![("file preopens", &*preopens), ("file list .", "far near sub"), ("file size near", "4")];
    expected.extend([("file read near", "text"), ("file read-in sub a", "text"), ("file read no", "failed: no-entry")]);
    expected.extend(escapes.into_iter().chain(changes.iter().map(String::as_str)).map(|line| (line, NOT_PERMITTED)));
    assert_results(&user, &[&mount_with_folder(&user, &alias, "read")], &expected);
    assert_eq!(fs::read_to_string(file).unwrap(), "text");

    let both = [&user.ws, &user.outside].map(|path| json!({"path": path, "access": "read"}));
    let results = probe(&user, &[&mount(&user, json!({"grants": {"fs": both}}))], escapes).results();
    assert_eq!(results, ["private", "private", "private", "7"]);
}

#[test]
fn a_write_grant_changes_only_its_folder() {
    let user = User::new();
    let kept = user.file("../outside/b", "kept");
    rustix::fs::mkfifoat(rustix::fs::CWD, user.ws.join("pipe"), rustix::fs::Mode::RWXU).unwrap();
    let grants = json!([{"path": user.ws, "access": "write"}, {"path": user.outside, "access": "read"}]);
    let expected = [
        ("file mkdir sub", "done"),
        ("file write sub/a text", "done"),
        ("file rename sub/a moved", "done"),
        ("file link moved linked", "done"),
        ("file remove moved", "done"),
        ("file symlink ../outside/b far", "done"),
        ("file write far x", NOT_PERMITTED),
        ("file write ../outside/b x", NOT_PERMITTED),
        ("file link ../outside/b taken", NOT_PERMITTED),
        ("file rename linked ../outside/b", NOT_PERMITTED),
        ("file remove far", "done"),
        ("file read pipe", "failed: unsupported"),
        ("file list .", "linked pipe sub"),
    ];
    assert_results(&user, &[&mount(&user, json!({"grants": {"fs": grants}}))], &expected);
    assert_eq!([user.ws.join("linked"), kept].map(|path| fs::read_to_string(path).unwrap()), ["text", "kept"]);
}

#[test]
fn a_wide_grant_leaves_out_secrets_and_loaded_files() {
    let user = User::new();
    user.file("../.ssh/id", "private");
    user.file("../home/notes", "private");
    symlink("../.ssh/id", user.ws.join("near")).unwrap();
    let component = user.file("plugins/probe.wasm", fs::read(guest("wasi/probe")).unwrap());
    let patch = mount(&user, json!({"name": component, "grants": {"fs": [{"path": user.root, "access": "write"}]}}));
    let expected = [
        ("file list .", ".invariants.yml outside patch0.yml ws"),
        ("file read .ssh/id", NOT_PERMITTED),
        ("file read ws/near", NOT_PERMITTED),
        ("file read home/notes", NOT_PERMITTED),
        ("file link .ssh/id ws/taken", NOT_PERMITTED),
        ("file rename .ssh ws/taken", NOT_PERMITTED),
        ("file write home/cordis.patch.yml x", NOT_PERMITTED),
        ("file read patch0.yml", "- insert"),
        ("file write patch0.yml x", NOT_PERMITTED),
        ("file link patch0.yml ws/taken", NOT_PERMITTED),
        ("file remove ws/plugins/probe.wasm", NOT_PERMITTED),
        ("file rename ws/plugins ws/taken", NOT_PERMITTED),
        ("file write ws/plugins/beside x", "done"),
    ];
    assert_results(&user, &[&patch], &expected);

    let expected = [("file read notes", "private"), ("file write .credentials.yaml x", NOT_PERMITTED)];
    assert_results(&user, &[&mount_with_folder(&user, &user.home, "write")], &expected);
    let cache = Path::new(&user.env["XDG_CACHE_HOME"]);
    assert_results(&user, &[&mount_with_folder(&user, cache, "write")], &[("file mkdir dsh/planted", NOT_PERMITTED)]);
}

#[test]
fn sockets_connect_only_to_a_granted_host_and_port() {
    let (user, (granted, by_address), (other, elsewhere)) = (User::new(), server(), server());
    let by_name = by_address.replace("127.0.0.1", "localhost");
    let [by_address, by_name, elsewhere] = [by_address, by_name, elsewhere].map(|at| format!("net tcp {at}"));
    assert_results(&user, &[&mount(&user, json!({}))], &[(&by_address, ACCESS_DENIED), (&by_name, ACCESS_DENIED)]);
    assert!(granted.requests().is_empty());

    let expected = [
        (&*by_address, "HTTP/1.1 200"),
        (&by_name, ACCESS_DENIED),
        (&elsewhere, ACCESS_DENIED),
        ("net bind 127.0.0.1:0", ACCESS_DENIED),
        ("net udp", ACCESS_DENIED),
    ];
    assert_results(&user, &[&mount_with_origin(&user, &granted.url)], &expected);
    let named = mount_with_origin(&user, &granted.url.replace("127.0.0.1", "localhost"));
    assert_results(&user, &[&named], &[(&by_name, "HTTP/1.1 200"), (&elsewhere, ACCESS_DENIED)]);
    assert_eq!((granted.requests().len(), other.requests().len()), (2, 0));
}

#[test]
fn http_needs_its_origin_granted() {
    let (user, (server, authority)) = (User::new(), server());
    let post = format!("net post {authority} {}", "x".repeat(200_000));
    let run = probe(&user, &["-v", &mount(&user, json!({}))], [&*post]);
    assert_has(&run.results()[0], &["HttpRequestDenied"]);
    assert_has(&run.err, &[&server.url, "grants"]);
    assert!(server.requests().is_empty());

    let expected = [(&*post, "200\n"), ("net method 10", "done"), ("net method 100000", "failed: refused")];
    assert_has(
        &assert_results(&user, &[&mount_with_origin(&user, &server.url)], &expected).results()[0],
        &["got 200000 bytes"],
    );
    let sent = server.last();
    assert_eq!((&*sent.method, &*sent.target, sent.header("x-probe")), ("POST", "/path?query", Some("yes")));
}

#[test]
fn http_carries_a_secret_that_the_guest_never_sees() {
    const SECRET: &str = "weather-0123456789";
    let mut user = User::new();
    user.set("WEATHER_KEY", SECRET);
    let echo = Model::new([Reply::raw(format!("you sent {SECRET}")).header("x-echo", SECRET)]);
    let secret = json!({"name": "WEATHER_KEY", "header": "authorization", "prefix": "Bearer "});
    let patch = mount(&user, json!({"grants": {"http": [{"origin": echo.url, "secret": secret}]}}));
    let run = probe(&user, &["-v", &patch], [&*format!("net post {} hello", echo.url.replace("http://", ""))]);
    assert_eq!(echo.last().header("authorization"), Some(&*format!("Bearer {SECRET}")));
    assert_has(&run.results()[0], &["x-echo=***", "you sent ***"]);
    assert_lacks(&format!("{}{}", run.err, run.last_request().body), SECRET);
}

#[test]
fn uses_and_denials_are_audited() {
    let (user, (_server, authority)) = (User::new(), server());
    let (file, audit) = (user.file("a", "text"), user.outside.join("audit.jsonl"));
    let patch = mount(&user, json!({"grants": {"env": ["LANG"], "fs": [{"path": user.ws, "access": "read"}]}}));
    let (tcp, post) = (format!("net tcp {authority}"), format!("net post {authority} x"));
    probe(&user, &[&patch, "--audit", audit.to_str().unwrap()], ["env", "file read a", "file write a x", &tcp, &post]);
    let lines: Vec<Value> = fs::read_to_string(audit).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    let ours = lines.iter().filter(|line| line["row"] == "probe");
    let seen: Vec<_> = ours.map(|line| json!([line["capability"], line["subject"], line["allowed"]])).collect();
    for expected in [
        json!(["env", "LANG", true]),
        json!(["fs", file, true]),
        json!(["fs", file, false]),
        json!(["socket", format!("connect to {authority}"), false]),
        json!(["http", format!("http://{authority}"), false]),
    ] {
        assert!(seen.contains(&expected), "{expected} is not in {seen:?}");
    }
}

#[test]
fn a_guest_that_exits_or_passes_a_limit_is_ended_and_the_task_goes_on() {
    let user = User::new();
    for (line, limits, reason) in [
        ("exit", json!({}), "called exit(1)"),
        ("sleep", json!({"callTimeoutMs": 3000}), "limits.callTimeoutMs"),
        ("spin", json!({"busyMs": 500}), "limits.busyMs"),
        ("hoard 300", json!({}), "limits.handles"),
        ("random 4000000000", json!({}), "exceeds limit"),
    ] {
        let run = probe(&user, &[&mount(&user, json!({"optional": true, "limits": limits}))], [line]);
        assert_has(&run.results()[0], &["probe", reason]);
    }
    assert_results(&user, &[&mount(&user, json!({"limits": {"handles": 2000}}))], &[("hoard 300", "done")]);
}

#[test]
fn many_short_waits_are_not_taken_for_spinning() {
    let user = User::new();
    assert_results(&user, &[&mount(&user, json!({"limits": {"busyMs": 500}}))], &[("nap 100", "done")]);
}
