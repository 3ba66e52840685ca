//! A JavaScript plugin has only its row's grants, narrowed by its caller.

use super::*;

const HEAD: &str =
    "import fs from 'node:fs'; import { execFileSync } from 'node:child_process'; import http from 'node:http'";

/// Runs each expression in a call of its own.
fn evaluate(user: &User, flags: &[&str], grants: Value, expressions: &[&str]) -> Run {
    user.mount_script(&tool("evaluate", HEAD, "return String(await eval(args.code))"), grants);
    let calls = expressions.iter().map(|code| call("evaluate", json!({"code": code})));
    user.task(flags, calls.chain([say("ok")])).ok()
}

#[test]
fn it_reaches_no_file_variable_or_program_without_a_grant() {
    let mut user = User::new();
    user.set("COLOUR", "teal").set("SHAPE", "round");
    user.file("note.txt", "plain");
    let secret = user.file(user.root.join(".ssh/id"), "private");
    std::os::unix::fs::symlink(&secret, user.ws.join("link")).unwrap();
    let refused = [
        "fs.readFileSync('../.ssh/id')",
        "fs.readFileSync('link')",
        "fs.readFileSync(`${process.env.DSH_HOME}/profiles/headless/cordis.patch.yml`)",
        "fs.readdirSync('..')",
        "fs.writeFileSync(`${process.env.DSH_HOME}/profiles/headless/script.mjs`, '')",
        "fs.appendFileSync('note.txt', 'more')",
        "fs.renameSync('note.txt', 'moved')",
        "fs.rmSync('note.txt')",
        "fs.chmodSync('note.txt', 0o777)",
        "fs.mkdirSync('made')",
        "execFileSync('true')",
    ];
    let allowed = ["fs.readFileSync('note.txt')", "Object.keys(process.env)"];
    let expressions = [&allowed[..], &refused].concat();
    let grants = json!({"fs": [{"path": ".", "access": "read"}], "env": ["COLOUR", "DEEPSEEK_API_KEY"]});
    let run = evaluate(&user, &[], grants, &expressions);
    assert_eq!(run.results(), [&["plain", "HOME,DSH_HOME,COLOUR"][..], &["EACCES"; 11]].concat());
    assert_has(&run.err, &["the row script may not read", "`grants.fs`", "`process` grant"]);
}

#[test]
fn its_callers_confinement_binds_a_wider_grant() {
    let user = User::new();
    user.file("keys/id.pem", "private");
    let patch = user.patch("- {id: sandbox-policy, config: {mode: workspace-write, hide: [keys/*.pem]}}");
    let expressions = [
        "fs.writeFileSync('inside', 'x')",
        "fs.writeFileSync('../outside/made', 'x')",
        "fs.renameSync('inside', '../outside/made')",
        "fs.renameSync('keys/id.pem', 'shown')",
        "fs.renameSync('keys', 'shown')",
    ];
    let run = evaluate(&user, &[&patch], json!({"fs": [{"path": "/", "access": "write"}]}), &expressions);
    assert_eq!(run.results(), ["undefined", "EACCES", "EACCES", "EACCES", "EACCES"]);
    assert!(user.ws.join("inside").exists() && !user.outside.join("made").exists() && !user.ws.join("shown").exists());
}

#[test]
fn in_a_read_only_session_it_writes_only_to_its_storage() {
    let user = User::new();
    let grants = json!({"fs": [{"path": ".", "access": "write"}], "storage": ["~/own"]});
    let expressions = ["fs.writeFileSync('made', 'x')", "fs.writeFileSync(`${process.env.HOME}/own/made`, 'x')"];
    assert_eq!(
        evaluate(&user, &["--permission", "read-only"], grants, &expressions).results(),
        ["EACCES", "undefined"]
    );
}

#[test]
fn an_import_makes_only_code_beside_the_script_readable() {
    let user = User::new();
    user.file(user.home.join("above.mjs"), "export default 'above'");
    user.file(user.root.join("notes.js"), "export default 1");
    let files =
        [("own.mjs", "export default 'own'"), ("token.json", "\"token\""), (".hidden/a.mjs", "export default 1")];
    user.mount_scripts(&files, json!([]));
    std::os::unix::fs::symlink(user.root.join("notes.js"), user.profile_file("link.js")).unwrap();
    let imports = ["./own.mjs", "./token.json", "./.hidden/a.mjs", "../../above.mjs", "./link.js"];
    let imports = imports.map(|path| format!("import('{path}').then((module) => module.default, () => 'no')"));
    user.mount_script(
        &tool("load", "", &format!("return String(await Promise.all([{}]))", imports.join(","))),
        json!({}),
    );
    assert_eq!(user.result_of(&[], "load", json!({})), "own,no,no,no,no");
}

#[test]
fn it_posts_only_to_granted_origins_and_never_sees_the_key() {
    let mut user = User::new();
    user.set("HOOK_KEY", "the-real-key-4417");
    let (hook, other) = (Model::answering(|_, _| Reply::raw("thanks")), Model::new([]));
    let post = |url: &str| {
        format!(
            "fetch('{url}', {{method: 'POST', body: process.env.HOOK_KEY, headers: {{'X-Key': process.env.HOOK_KEY}}}})
                .then((response) => response.text(), (error) => error.cause.code)"
        )
    };
    let get = format!("new Promise((done) => http.get('{}', (response) => done(response.toArray())))", hook.url);
    let grants = json!({"http": [{"origin": hook.url, "secret": {"name": "HOOK_KEY", "header": "x-key"}}]});
    let run = evaluate(&user, &[], grants, &[&post(&hook.url), &post(&other.url), &get]);
    assert_eq!(run.results(), ["thanks", "EACCES", "thanks"]);
    let sent = hook.requests().remove(0);
    assert_eq!(sent.header("x-key"), Some("the-real-key-4417"));
    assert_lacks(&sent.body, "4417");
    assert!(other.requests().is_empty());
    assert_has(&run.err, &["script", &other.url]);
}

#[test]
fn a_key_in_a_query_or_a_body_is_put_there_by_the_host() {
    let mut user = User::new();
    user.set("HOOK_KEY", "the-real-key-4417");
    let hook = Model::answering(|_, _| Reply::raw("thanks"));
    let send = |target: &str, body: &str| {
        format!("fetch(`{}{target}`, {{method: 'POST', body: {body}}}).then((response) => response.text())", hook.url)
    };
    let grants = |place: &str| json!({"http": [{"origin": hook.url, "secret": {"name": "HOOK_KEY", place: "key"}}]});
    let in_query = send("/a?key=${process.env.HOOK_KEY}&b=1", "''");
    evaluate(&user, &[], grants("query"), &[&in_query]);
    assert_eq!(hook.last().target, "/a?b=1&key=the-real-key-4417");

    let fields = "{a: 1, key: process.env.HOOK_KEY}";
    let bodies = [format!("JSON.stringify({fields})"), format!("new URLSearchParams({fields})")];
    let run = evaluate(&user, &[], grants("field"), &[&send("/", &bodies[0]), &send("/", &bodies[1]), &in_query]);
    let sent = hook.requests();
    assert_eq!([&sent[1].body, &sent[2].body], [r#"{"key":"the-real-key-4417","a":1}"#, "key=the-real-key-4417&a=1"]);
    assert_has(&run.err, &["it puts HOOK_KEY in a URL", "`query`"]);
}

#[test]
fn one_that_spins_or_hoards_is_stopped_and_named() {
    let user = User::new();
    let script = tool("evaluate", "", "return String(eval(args.code))");
    let limits = json!({"memoryMb": 32});
    user.mount_scripts(
        &[("a.mjs", &script)],
        json!([{"id": "greedy", "name": "./a.mjs", "optional": true, "limits": limits}]),
    );
    for (code, limit) in
        [("for (;;);", "busyMs"), ("for (const all = [];;) all.push(new Uint8Array(1 << 20))", "memoryMb")]
    {
        let run = user.task(&[], [call("evaluate", json!({"code": code})), bash("echo goes on"), say("ok")]).ok();
        assert_has(&run.results().concat(), &["greedy", limit, "goes on"]);
    }
}
