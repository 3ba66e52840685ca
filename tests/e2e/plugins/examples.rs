//! The plugins in `examples/plugins`.

use super::*;

fn built(name: &str) -> (User, PathBuf) {
    let user = User::new();
    user.copy_in(&format!("examples/plugins/{name}"), name);
    let component = user.build(name);
    (user, component)
}

#[test]
fn an_http_tool_never_sees_its_secret() {
    let (mut user, component) = built("github-issues");
    user.plugin(&["test", "github-issues"]).ok();
    assert_has(
        &user.plugin(&["inspect", "github-issues"]).ok().out,
        &["api.github.com", "with your secret \"GITHUB_TOKEN\""],
    );
    let echo = Model::answering(|_, request| {
        Reply::raw(json!([{"number": 7, "title": request.header("authorization")}]).to_string())
    });
    let http = json!([{"origin": echo.url, "secret": {"name": "GITHUB_TOKEN", "header": "authorization", "prefix": "Bearer "}}]);
    let patch =
        user.patch(&insert(&[json!({"name": component, "config": {"api": echo.url}, "grants": {"http": http}})]));
    let result =
        user.set("GITHUB_TOKEN", "ghp-0123456789").result_of(&[&patch], "github_issues", json!({"repository": "a/b"}));
    assert_eq!(
        (&*echo.last().target, echo.last().header("authorization")),
        ("/repos/a/b/issues?per_page=20", Some("Bearer ghp-0123456789"))
    );
    assert!(result.starts_with("#7 ") && !result.contains("ghp-0123456789"), "{result}");
}

#[test]
fn a_policy_refuses_a_push() {
    assert_has(&built("push-guard").0.plugin(&["test", "push-guard"]).ok().out, &["2 passed"]);
}

#[test]
fn an_adapter_carries_a_conversation() {
    let (user, component) = built("ollama");
    let reply = |message| Reply::raw(json!({"message": message, "done_reason": "stop", "eval_count": 3}).to_string());
    let wanted = json!([{"function": {"name": "bash", "arguments": {"command": "echo hi"}}}]);
    let server = Model::new([reply(json!({"content": "", "tool_calls": wanted})), reply(json!({"content": "done"}))]);
    let grants = json!({"call": ["llm/registry"], "http": [{"origin": server.url}]});
    let patch = user.patch(&insert(&[json!({"name": component, "config": {"url": server.url}, "grants": grants})]));
    assert_eq!(user.task(&[&patch, "--provider", "ollama", "--model", "m"], []).ok().out, "done\n");
    assert_eq!(server.last().target, "/api/chat");
    assert_has(&server.last().texts("tool")[0], &["hi"]);
}

#[test]
fn the_python_loop_completes_the_demo() {
    let (user, _) = built("python-loop");
    user.copy_in("examples/demo/project", "");
    let run =
        user.task(&["--patch=python-loop/patch.yml", &format!("--patch={ROOT}/examples/demo/replay.yml")], []).ok();
    assert_has(&run.out, &["All 3 tests pass"]);
    let results = user.logged_data("tool/result");
    assert_has(&results[0].to_string(), &["FAILED (failures=1)"]);
    assert_has(&results[3].to_string(), &["Ran 3 tests", "OK"]);
    assert!(user.logged_data("assistant/chunk").is_empty(), "the bundled loop ran");
}

#[test]
fn a_language_without_an_sdk_makes_a_plugin() {
    let (user, _) = built("go-hello");
    assert_has(&user.plugin(&["test", "go-hello"]).ok().out, &["2 passed"]);
    user.plugin(&["add", "go-hello", "--yes", "--config", "greeting=Hej"]).ok();
    assert_eq!(user.result_of(&[], "hello", json!({"name": "Ada"})), "Hej, Ada!");

    // These calls allocate enough for Go's collector to run.
    let long = |letter: char| json!({"tool": "hello", "arguments": {"name": letter.to_string().repeat(19_000)}, "contains": format!(", {letter}")});
    user.file("go-hello/tests.yml", Value::from_iter(('a'..='z').cycle().take(52).map(long)).to_string());
    assert_has(&user.plugin(&["test", "go-hello"]).ok().out, &["52 passed"]);
}
