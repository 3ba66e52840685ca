//! Agent presets and personas.

use crate::support::*;

fn preset(user: &User, id: &str, rows: &str) {
    user.file(user.home.join(format!(".agent-presets/{id}/agent.cordis.yml")), rows);
}

#[test]
fn a_built_in_preset_chooses_the_tools_and_stays_with_the_session() {
    let user = User::new();
    assert_eq!(user.task(&["--preset", "code"], [say("ok")]).ok().last_request().tools(), ["run_code"]);
    user.task(&["--preset", "minimal"], [say("ok")]).ok();
    let resumed = user.task(&["--continue"], [say("ok")]).ok().last_request();
    assert_eq!(resumed.tools(), ["bash", "str_replace_editor"]);
    assert_eq!(resumed.texts("system"), [format!("You are a programmer at work in {}.", user.ws.display())]);
    assert_has(&user.task(&["--continue", "--preset", "standard"], []).exits(1).err, &["has had a turn"]);
}

#[test]
fn a_user_preset_adds_its_own_persona_and_plugin() {
    let user = User::new();
    let persona =
        json!({"id": "persona", "name": "@deepseek-ai/dsh-persona", "config": {"text": "You review for {{model}}."}});
    let plugin = user
        .file(user.home.join(".agent-presets/reviewer/greeter.wasm"), std::fs::read(guest("agent/greeter")).unwrap());
    let rows = json!([persona, {"id": "tool-fs-search", "name": "tool-fs-search"}, {"id": "greeter", "name": plugin, "grants": {"listen": ["tools/pre-execute"]}}]);
    preset(&user, "reviewer", &rows.to_string());
    user.file(user.home.join("settings.yaml"), "agent-presets: {default: reviewer}");
    let offer = user.patch("- {id: agent-presets, config: {grantable: {listen: [tools/pre-execute]}}}");
    let run = user.task(&[&offer], [call("greet", json!({"name": "Ada"})), bash("touch made"), say("ok")]).ok();
    assert_has(&run.last_request().texts("system")[0], &["You review for deepseek-flash."]);
    assert_eq!(run.last_request().tools(), ["glob", "greet", "grep"]);
    assert_has(&run.results()[0], &["Ada"]);
    assert!(!user.ws.join("made").exists());
}

#[test]
fn a_preset_gets_no_grant_that_the_user_has_not_offered() {
    let user = User::new();
    preset(&user, "greedy", &json!([row("agent/greeter", json!({"grants": {"call": ["session/store"]}}))]).to_string());
    assert_has(&user.task(&["--preset", "greedy"], []).exits(1).err, &["session/store", "grantable"]);
    assert_has(&user.task(&["--preset", "absent"], []).exits(1).err, &["minimal", "greedy  broken"]);
    assert!(user.session_logs().is_empty());
}
