//! Session titles.

use crate::commands::{enter, seam_client};
use crate::support::*;

#[test]
fn the_first_prompt_gives_the_title_without_a_request_until_the_user_sets_one() {
    let user = User::new();
    let run = enter(&user, &[], "fix\r\nthe \x1b[31mfailing\x1b[0m test in main.rs", [say("ok")]).ok();
    assert_eq!(run.model.requests().len(), 1);
    enter(&user, &["--continue"], "and another thing", [say("ok")]).ok();
    assert_eq!(enter(&user, &["--continue"], "/title", []).ok().out, "fix the failing test in\n");
    assert_has(&enter(&user, &["--continue"], "/title \u{200b}", []).exits(1).err, &["visible text"]);
    enter(&user, &["--continue"], "/title 修复\n测试", []).ok();

    let is_prompt = |event: &Value| event["type"] == "user/message" && event["data"]["source"]["kind"] == "user";
    let prompt = user.logged().into_iter().find(is_prompt).unwrap();
    let expected = [
        json!({"title": "fix the failing test in", "messageSeqs": [prompt["seq"]], "source": {"kind": "fallback"}}),
        json!({"title": "修复 测试", "messageSeqs": [], "source": {"kind": "user"}}),
    ];
    assert_eq!(user.logged_data("session/title"), expected);
}

#[test]
fn a_model_writes_the_title_when_that_is_enabled() {
    let user = User::new();
    let model = Model::answering(|_, request| match (request.tools().is_empty(), request.texts("tool").is_empty()) {
        (true, _) => say("\"Doing the task\"\nI hope that helps."),
        (false, true) => call("await_title", json!({})),
        (false, false) => say("ok"),
    });
    let flags = [seam_client(&user, json!({})), user.patch("- {id: session-title-llm, disabled: false}")];
    let run = user.start_task(&[&flags[0], &flags[1]], model).finish().ok();
    assert_eq!(run.results(), ["Doing the task"]);

    let asked = run.model.requests().into_iter().find(|request| request.tools().is_empty()).unwrap();
    assert_eq!((asked.texts("user"), &asked.json()["max_tokens"]), (vec!["\"do the task\"".into()], &json!(64)));
    assert_eq!(user.logged_data("session/title-llm-request")[0]["system"], asked.texts("system")[0]);
    assert_eq!(user.logged_data("session/title")[1]["source"]["kind"], "provider");
}
