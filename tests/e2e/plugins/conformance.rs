//! One suite for every SDK. Each folder of `tests/conformance` has the same plugin in its language.
//!
//! The same builds also show that old plugins keep working. Python, JavaScript and C build against the first release
//! of the WIT. The Rust SDK needs the live WIT, so `upgrades.rs` has a Rust guest without the SDK for that.

use super::authoring::each_language;
use super::*;

each_language!(conforms);

/// The row of a plugin that calls `mirror`, built against a later version of it with the function `shatter`.
fn later_caller(user: &User) -> Value {
    let wit = fs::read_to_string(user.ws.join("probe/wit/probe.wit")).unwrap().replace("probe@1.1.0", "probe@1.2.0");
    let shatter = "interface mirror {\n  shatter: async func(cx: borrow<context>) -> result<string, error>;";
    user.file("caller/wit/probe.wit", wit.replace("interface mirror {", shatter));
    upgrades::caller(user, "caller", "ask", "acme:probe/mirror")
}

fn conforms(language: &str) {
    let mut user = User::new();
    user.plugin(&["new", "probe", "--lang", language]).ok();
    user.copy_in("tests/conformance/common", "probe");
    user.copy_in(&format!("tests/conformance/{language}"), "probe");
    if language != "rust" {
        user.use_released_wit("probe");
    }
    let settings = fs::read_to_string(user.ws.join("probe/plugin.yml")).unwrap();
    user.file("probe/plugin.yml", format!("{settings}language: {language}\n"));
    let (component, server) = (user.build("probe"), Model::answering(|_, _| Reply::raw("pöng".repeat(20_000))));
    let yaml_version = if language == "rust" { wit_version() } else { "1.0.0".into() };
    assert_has(&String::from_utf8_lossy(&fs::read(&component).unwrap()), &[&format!("dsh:host/yaml@{yaml_version}")]);
    let caller = later_caller(&user);
    let mut grants = dsh_config::parse_yaml(&settings, "").unwrap()["grants"].take();
    grants["http"] = json!([{"origin": server.url, "secret": {"name": "PROBE_KEY", "header": "x-key"}}]);
    grants["fs"] = json!([{"path": user.ws.join("data"), "access": "write"}]);
    user.set("PROBE_KEY", "secret-1f2e");
    let probe = |config| json!({"id": "probe", "name": component, "config": config, "grants": grants});
    let (source, target) = (user.file("data/a", "tëxt"), user.ws.join("data/new/b"));

    let script = [
        call("greet", json!({"name": "Ada"})),
        call("greet", json!({"name": "😀\n\\", "loudly": true})),
        call("greet", json!({"name": 1})),
        call("reflect", json!({"text": "é"})),
        call("reflect", json!({"text": ""})),
        call("owner", json!({"tool": "greet"})),
        call("yaml", json!({"text": "a: [1]"})),
        call("ask", json!({"function": "polish"})),
        call("ask", json!({"function": "shatter"})),
        call("events", json!({})),
        bash("true"),
        call("post", json!({"url": server.url, "body": "pïng"})),
        call("post", json!({"url": "http://127.0.0.1:1", "body": ""})),
        call("copy", json!({"source": source, "target": target})),
        call("copy", json!({"source": user.file("other", ""), "target": target})),
        call("note", json!({"text": "kept"})),
        call("crash", json!({"reason": "now"})),
        say("ok"),
    ];
    let run = user.task(&[&user.patch(&insert(&[probe(json!({"greeting": "Hi", "marks": 2})), caller]))], script).ok();
    let mut results = run.results().into_iter();
    let mut next = || results.next().unwrap();

    let first = &run.model.requests()[0];
    let tools = first.json()["tools"].take();
    let greet = &tools.as_array().unwrap().iter().find(|tool| tool["function"]["name"] == "greet").unwrap()["function"];
    assert_eq!(greet["description"], "Greets someone.");
    assert_eq!(greet["parameters"]["required"], json!(["name"]));
    assert_eq!(greet["parameters"]["properties"]["name"], json!({"type": "string", "description": "Whom to greet."}));
    assert_has(&first.texts("system")[0], &["The greeting is Hi."]);
    assert_eq!([next(), next()], ["Hi, Ada", "Hi, 😀\n\\!!"]);
    assert_has(&next(), &["Error: ", "name"]);

    let sample = json!({
        "text": "é", "count": (1u64 << 40) + 1, "small": -3, "ratio": 0.25, "flag": true, "letter": "中", "note": null,
        "color": "dark-blue", "rights": ["read", "run"], "figures": ["point", {"square": 1.5}, {"name-tag": "x"}], "pair": [7, "b"],
    });
    let reflected = next();
    assert_eq!(serde_json::from_str::<Value>(&reflected).expect(&reflected), sample);
    assert_eq!([next(), next()], ["Error: there is no text", "probe"]);
    assert_eq!(next(), r#"{"a":[1]}"#);
    assert_has(&next(), &["UNIMPLEMENTED: the plugin does not implement `polish`"]);
    assert_has(&next(), &["UNIMPLEMENTED: the plugin probe was built against acme:probe/mirror@1.1.0", "`shatter`"]);
    assert_eq!([next(), next()], ["ab; voted c; vetoed d; (default e+)", "Error: no shell"]);

    assert_has(&next(), &["200 pöngpöng"]);
    let sent = server.last();
    assert_eq!((&*sent.body, sent.header("x-probe"), sent.header("x-key")), ("pïng", Some("yes"), Some("secret-1f2e")));
    assert_has(&next(), &["Error: ", "grants"]);
    assert_eq!((next(), fs::read_to_string(&target).unwrap()), ("copied".into(), "tëxt!".into()));
    // The first WIT, which the other languages build against, can't remove a file.
    assert_eq!(source.exists(), language != "rust");
    assert_has(&next(), &["Error: ", "other", "access: read}` to its `grants.fs`"]);
    assert_eq!((next(), user.logged_data("probe/note")), ("noted".into(), vec![json!({"text": "kept"})]));
    let crash = next();
    assert_has(&crash, &["as asked: now"]);
    assert!(crash.lines().any(|line| line.starts_with("  at ") && line.contains("explode")), "{crash}");

    for (config, expected) in
        [(json!({}), "greeting"), (json!({"greeting": "", "marks": "2"}), "marks"), (json!({"greting": ""}), "greting")]
    {
        assert_has(
            &user.task(&[&user.patch(&insert(&[probe(config)]))], []).exits(1).err,
            &["row \"probe\"", expected],
        );
    }
}
