//! Profiles and patches as a user meets them. `runtime/config` tests the formats themselves.

use crate::support::*;

fn model_patch(model: &str) -> String {
    format!("- id: agent-default-model\n  config:\n    provider: deepseek-official\n    model: {model}\n")
}

#[test]
fn later_layers_win_and_a_flag_wins_over_all() {
    let user = User::new();
    let model = |flags: &[&str]| user.task(flags, [say("ok")]).ok().last_request().json()["model"].clone();
    user.file(user.home.join("profiles/headless/cordis.patch.yml"), model_patch("profile"));
    assert_eq!(model(&[]), "profile");
    user.file(user.home.join("cordis.patch.yml"), format!("\u{feff}{}", model_patch("home").replace('\n', "\r\n")));
    assert_eq!(model(&[]), "home");
    let patches = [
        user.patch(&model_patch("first")),
        user.patch(&model_patch("!!js process.env.PICK ?? 'second'")),
        user.patch(""),
    ];
    let patches = patches.each_ref().map(String::as_str);
    assert_eq!(model(&patches), "second");
    assert_eq!(model(&[&["--model", "flag"], &patches[..]].concat()), "flag");
}

#[test]
fn a_dump_is_a_profile_that_runs() {
    let user = User::new();
    let dump = user.dsh(&["--profile", "headless", &user.patch(&model_patch("dumped")), "--dump-config"], []).ok().out;
    assert_has(&dump, &["!!js", "patched by"]);
    assert_lacks(&user.dsh(&["--profile", "headless", "--dump-default-config"], []).ok().out, "dumped");
    let rows = user.file(user.outside.join("rows.yml"), dump);
    lab::lab_profile(&user, &[json!({"id": "all", "name": "cordis:include", "config": {"path": rows}})]);
    assert_eq!(user.dsh(&["--profile", "lab", "task"], [say("ok")]).ok().last_request().json()["model"], "dumped");
}

#[test]
fn mistakes_name_the_place_and_the_remedy() {
    let user = User::new();
    for (patch, parts) in [
        ("- id: tool-bsah\n  disabled: true", &[".yml:1", "tool-bsah", "tool-bash"][..]),
        (
            "- id: tool-todo\n  config:\n    allowParalelInProgress: true",
            &[".yml:3", "tool-todo", "allowParallelInProgress"],
        ),
        ("- id: tool-todo\n  limits: {memoryMB: 1}", &[".yml:2", "tool-todo", "memoryMb"]),
        ("- id: tool-todo\n  grants: {cal: [session/store]}", &["tool-todo", "the nearest is `call`"]),
        ("- id: tool-todo\n  grants: {}", &["tool-todo", "grants:\n    call: [session/store]"]),
        ("- insert: [{id: mine, name: tool-tood}]", &[".yml:1", "mine", "\"tool-todo\"", "npm:NAME"]),
        (
            "- id: llm\n  disabled: true",
            &["agent-loop", "the service `llm`", "\"llm\" would provide it, but is disabled"],
        ),
        ("- id: tool-todo\n  inject: [weather]", &["tool-todo can't start without the service `weather`"]),
        (
            "- id: headless-runner\n  config: {task: !!js ctx.headlessStartup.tsak}",
            &["ctx.headlessStartup.tsak", "has only task"],
        ),
    ] {
        let run = user.task(&[&user.patch(patch)], []).exits(1);
        assert_has(&run.err, parts);
        assert!(run.err.lines().count() <= 4 && run.model.requests().is_empty(), "{}", run.err);
    }
}

#[test]
fn a_patch_to_a_row_that_only_the_reference_has_is_a_warning() {
    let user = User::new();
    assert_has(
        &user.task(&[&user.patch("- {id: typert, disabled: true}")], [say("ok")]).ok().err,
        &["warning", "typert"],
    );
}

#[test]
fn an_unusable_compile_cache_entry_is_made_again() {
    let mut user = User::new();
    lab::lab_profile(&user, &[lab::journal(), lab::dispatcher(&["serial"])]);
    let cache = user.root.join("cache");
    user.set("XDG_CACHE_HOME", cache.to_str().unwrap()).dsh(&["--profile", "lab"], []).ok();
    let engine = std::fs::read_dir(cache.join("dsh")).unwrap().next().unwrap().unwrap().path();
    let mut entries: Vec<_> = std::fs::read_dir(engine).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.retain(|path| path.extension().is_some_and(|it| it == "cwasm"));
    assert_eq!(entries.len(), 2);
    std::fs::write(&entries[0], "junk").unwrap();
    let run = user.set("DSH_LOG", "debug").dsh(&["--profile", "lab"], []).ok();
    assert_eq!(run.out, "None\n");
    // The smoke test of `./x dist` looks for this line.
    assert_eq!(run.err.matches("compiling the component").count(), 1);
    assert!(entries[0].metadata().unwrap().len() > 4);
}

#[test]
fn doctor_says_what_is_in_use_and_what_is_wrong() {
    let mut user = User::new();
    let healthy = user.dsh(&["doctor"], []).ok().out;
    assert_has(
        &healthy,
        &[
            "sandbox ",
            "headless, ",
            "/cache/dsh",
            "DEEPSEEK_API_KEY, which llm-deepseek uses, comes from the environment",
        ],
    );
    assert_lacks(&healthy, KEY);

    user.set("DSH_SANDBOX", "landlock").env.remove("DEEPSEEK_API_KEY");
    let patch = user.patch(
        "- {id: fs-sandbox, disabled: true}\n- {id: tool-todo, grants: {}}\n- insert: [{id: gone, name: ./gone.wasm}]",
    );
    let unhealthy = user.dsh(&["doctor", &patch], []).exits(1).out;
    assert_has(
        &unhealthy,
        &["partly enforced", "is not set", "provides the service `fs`", "call: [session/store]", "gone.wasm"],
    );
}

#[test]
fn keys_of_the_reference_are_accepted_unless_safety_depends_on_them() {
    let user = User::new();
    let harmless = "
- id: llm-deepseek
  config: {imageOffloadByteQuantum: 1, filesApiTimeoutMs: 1, models: [{id: m, inputModalities: [text, image]}]}
- {id: fs-sandbox, config: {cwd: !!js process.cwd(), diffBasisMaxBytes: 1}}
- {id: bash-sandbox, config: {cwd: .}}
- {id: sandbox, config: {probeTimeoutMs: 1, runnerCommand: []}}";
    let warnings = user.task(&[&user.patch(harmless)], [say("ok")]).ok().err;
    assert_has(&warnings, &["\"filesApiTimeoutMs\" has no effect", "\"cwd\"", "\"probeTimeoutMs\""]);
    assert_lacks(&warnings, "inputModalities");
    let runner = user.patch("- {id: sandbox, config: {runnerCommand: [bwrap], runnerFailureSignatures: [bwrap]}}");
    assert_has(&user.task(&[&runner], []).exits(1).err, &["runnerCommand", "would not apply"]);
}
