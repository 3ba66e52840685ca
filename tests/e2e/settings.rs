//! `settings.yaml`.

use crate::support::*;

fn model_used(user: &User, flags: &[&str]) -> Value {
    user.task(flags, [say("ok")]).ok().last_request().json()["model"].take()
}

#[test]
fn settings_win_over_a_rows_config_however_they_were_saved() {
    let user = User::new();
    let patch = user.patch("- {id: agent-default-model, config: {provider: deepseek-official, model: patched}}");
    for (saved, model) in [
        ("", "patched"),
        ("# nothing yet", "patched"),
        ("agent-default-model:\n", "patched"),
        ("\u{feff}another-program: {a: 1}\r\nagent-default-model:\r\n  model: 模型", "模型"),
    ] {
        user.file(user.home.join("settings.yaml"), saved);
        assert_eq!(model_used(&user, &[&patch]), model, "{saved:?}");
    }
    assert_eq!(model_used(&user, &["--model", "flagged"]), "flagged");
}

#[test]
fn a_mistake_names_its_line() {
    let user = User::new();
    for (saved, why) in [("agent-default-model:\n  modle: x\n", "did you mean \"model\""), ("a: 1\n\tb: 2", "")] {
        user.file(user.home.join("settings.yaml"), saved);
        assert_has(&user.task(&[], []).exits(1).err, &["settings.yaml:2", why]);
    }
}

#[test]
fn a_write_keeps_comments_and_a_stale_one_is_refused() {
    let user = User::new();
    let path =
        user.file(user.home.join("settings.yaml"), "# mine\nother: {a: 1}\nagent-default-model:\n  model: old # why\n");
    let writer = row("agent/settings-writer", json!({"grants": {"call": ["settings", "settings/store"]}}));
    let patch = user.patch(&format!("- {{id: settings, disabled: false}}\n{}", insert(&[writer])));
    let run = user.task(&[&patch], [call("choose_model", json!({"model": "new", "twice": true})), say("ok")]).ok();
    assert_has(&run.results()[0], &["have changed"]);
    assert_has(&std::fs::read_to_string(path).unwrap(), &["# mine\nother: {a: 1}\n", "# why"]);
    assert_eq!(model_used(&user, &[]), "new");
}

#[test]
fn a_setting_that_its_plugin_refuses_names_the_file() {
    let user = User::new();
    user.file(user.home.join("settings.yaml"), "llm-deepseek:\n  reasoningEffort: LOW\n");
    assert_has(&user.task(&[], []).exits(1).err, &["\"LOW\"", "settings.yaml:1"]);
}

#[test]
fn a_provider_that_keeps_dsh_from_starting_is_blamed_on_the_settings() {
    let user = User::new();
    for provider in ["mine: {baseURL: localhost:8080}", "deepseek-official: {baseURL: 'http://127.0.0.1/v1'}"] {
        let path = user.file(user.home.join("settings.yaml"), format!("llm-pi-ai:\n  providers:\n    {provider}\n"));
        assert_has(&user.task(&[], []).exits(1).err, &[&format!("dsh: {}:1: ", path.display())]);
    }
}

#[test]
fn a_saved_choice_of_rows_holds_and_gives_way_to_a_flag() {
    let user = User::new();
    let has_todos = |flags: &[&str]| {
        user.task(flags, [say("ok")]).ok().last_request().json()["tools"].to_string().contains("todo_write")
    };
    let saved = user.home.join("profiles/headless/disabled.yml");
    user.file(&saved, "\u{feff}# mine\r\ntool-todo: true\r\nlong-gone: false\r\n");
    assert!(!has_todos(&[]));
    assert!(has_todos(&[&user.patch("- {id: tool-todo, disabled: false}")]));
    user.file(&saved, "tool-todo: yes please\n");
    assert_has(&user.task(&[], []).exits(1).err, &["disabled.yml:1", "true or false"]);
}
