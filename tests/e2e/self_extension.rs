//! The `cordis` preset: tools that the model writes for itself.

use crate::support::*;

const COUNTER: &str = "let count: number = 0; ctx.tool({name: 'count', description: 'Counts.'}, () => `${++count}`);";

fn define(plugin: Value, code: &str) -> Reply {
    call("cordis_define", json!({"plugin": plugin, "name": "n", "purpose": "p", "code": {"host": code}}))
}

fn define_new(code: &str) -> Reply {
    define(json!({"kind": "new", "idPrefix": "own"}), code)
}

fn define_version(code: &str) -> Reply {
    define(json!({"kind": "existing", "pluginId": "own-1"}), code)
}

fn start(version: u32, mode: &str) -> Reply {
    call("cordis_run", json!({"pluginId": "own-1", "packageId": format!("pkg-{version}"), "mode": mode}))
}

#[test]
fn a_plugin_runs_is_replaced_only_by_a_version_that_starts_and_can_be_removed() {
    let (count, plugin) = (|| call("count", json!({})), json!({"pluginId": "own-1"}));
    let script = [
        define_new("let = ;"),
        define_new(COUNTER),
        start(1, "run"),
        count(),
        define_version("\nthrow new Error('not ready')"),
        start(2, "update"),
        define_version("ctx.tool({name: 'count'}, () => 'no'); ctx.tool({name: 'bash'}, () => 'mine')"),
        start(3, "update"),
        count(),
        define_version("ctx.tool({name: 'count'}, () => ({many: true}))"),
        start(4, "update"),
        count(),
        call("cordis_inspect_self", json!({"pluginId": "own-1", "packageId": "pkg-2"})),
        call("cordis_stop", plugin.clone()),
        call("cordis_undefine", plugin),
        call("cordis_inspect_self", json!({})),
        call(
            "cordis_inspect_query",
            json!({"platform": "host", "provider": "tools", "method": "describe", "input": {"name": "read"}}),
        ),
        say("ok"),
    ];
    let run = User::new().task(&["--preset", "cordis"], script).ok();
    let results = run.results();
    assert_has(&results[0], &["Error: syntax, line 1"]);
    assert_has(&results[5], &["line 2", "not ready"]);
    assert_has(&results[7], &["Error: ", "bash"]);
    assert_eq!([3, 8, 11, 15].map(|step| &*results[step]), ["1", "2", r#"{"many":true}"#, "[]"]);
    assert_has(&results[12], &["throw new Error", "\"diagnostics\":\"exception"]);
    assert_has(&results[16], &["file_path"]);
    let is_offered = |step: usize| run.model.requests()[step].tools().contains(&"count".into());
    assert_eq!([2, 3, 13, 14].map(is_offered), [false, true, true, false]);
}

#[test]
fn plugin_code_has_no_more_authority_than_the_session() {
    let user = User::new();
    let code = "ctx.tool({name: 'try'}, async ({name, args}, tools) => name ? await tools[name](args) : [typeof fetch, typeof process]);
                ctx.tool({name: 'hoard'}, () => { for (let text = 'x', kept = []; ; ) kept.push((text += text)) })";
    let attempt = |name: &str, args| call("try", json!({"name": name, "args": args}));
    let script = [
        define_new(code),
        start(1, "run"),
        attempt("", json!({})),
        attempt("write", json!({"file_path": "made", "content": ""})),
        attempt("cordis_stop", json!({"pluginId": "own-1"})),
        attempt("read", json!({"file_path": user.file("note", "in the note")})),
        call("hoard", json!({})),
        say("ok"),
    ];
    let patch = user.patch("- {id: code-runtime, config: {maxOldGenerationSizeMb: 64}}");
    let run = user.task(&["--preset", "cordis", "--permission", "read-only", &patch], script).ok();
    let results = run.results();
    assert_eq!(results[2], r#"["undefined","undefined"]"#);
    assert_has(&results[3], &["Error: ", "read-only"]);
    assert_has(&results[4], &["no cordis_ tool"]);
    assert_has(&results[5], &["in the note"]);
    assert_has(&results[6], &["the plugin has stopped", "memory"]);
    assert!(!user.ws.join("made").exists() && !run.last_request().tools().contains(&"try".into()));
    assert_eq!(user.logged_data("tool/code-dispatch").len(), 2);
}
