//! Installing plugins: consent, pinned digests, and failures that leave the profile unchanged.

use super::*;

fn with_greeter() -> User {
    let user = User::new();
    user.file("greeter.wasm", fs::read(guest("agent/greeter")).unwrap());
    user
}

#[test]
fn adding_and_removing_a_plugin_keeps_the_users_patch() {
    let user = with_greeter();
    let mine = "# Mine.\r\n- id: tool-todo # too chatty\r\n  disabled: true\r\n";
    let patch = user.file(user.profile_file("cordis.patch.yml"), mine);
    user.assert_refused(&["add", "greeter.wasm"], &["no terminal", "--yes --grant listen=tools/pre-execute"]);
    user.assert_refused(
        &["add", "greeter.wasm", "--yes"],
        &["see every tool call", "--grant listen=tools/pre-execute"],
    );
    user.plugin(&[&["add", "greeter.wasm"], &CONSENT[..]].concat()).ok();
    user.assert_refused(&[&["add", "greeter.wasm"], &CONSENT[..]].concat(), &["installed already"]);
    let text = fs::read_to_string(&patch).unwrap();
    assert!(text.starts_with(mine) && text.contains("optional: false\r\n"), "a policy is required:\n{text}");

    fs::remove_file(user.ws.join("greeter.wasm")).unwrap();
    assert_eq!(user.result_of(&[], "greet", json!({"name": "Ada"})), "Hello, Ada!");
    assert_has(&user.plugin(&["list"]).ok().out, &["greeter  /", "sha256:", "listen=tools/pre-execute"]);
    assert_has(&user.plugin(&["inspect", "greeter"]).ok().out, &["it is a policy"]);

    user.assert_refused(&["remove", "greter"], &["did you mean greeter?"]);
    user.plugin(&["remove", "greeter"]).ok();
    assert_eq!(fs::read_to_string(patch).unwrap(), mine);
    assert_eq!(fs::read_dir(user.profile_file("plugins")).unwrap().count(), 0);
}

#[test]
fn an_update_gives_back_no_grant_that_the_user_took_away() {
    let user = User::new();
    let publish = |names: &[&str]| user.file("p.wasm", greeter_with(json!({"grants": {"env": names}})));
    publish(&["TAKEN", "DROPPED", "KEPT"]);
    let grants = ["--grant=env=TAKEN", "--grant=env=DROPPED", "--grant=env=KEPT"];
    user.plugin(&[&["add", "p.wasm"], &grants[..], &CONSENT].concat()).ok();
    let patch = || fs::read_to_string(user.profile_file("cordis.patch.yml")).unwrap();
    user.file(user.profile_file("cordis.patch.yml"), patch().replace("TAKEN", "MINE"));
    publish(&["TAKEN", "KEPT"]);
    user.plugin(&["update"]).ok();
    assert_has(&patch(), &["env:\n          - MINE\n          - KEPT\n        listen:"]);
}

#[test]
fn consent_is_asked_for_on_a_terminal() {
    let user = with_greeter();
    for (keys, code) in [("\n", 1), ("Y\n", 0)] {
        assert!(user.profiles().is_empty());
        let mut terminal = Terminal::start(&user, Model::new([]), &["plugin", "add", "greeter.wasm"], true);
        terminal.wait_for("[y/N]");
        terminal.press(keys);
        assert_has(&terminal.finish().exits(code).err, &["It asks to:\n  - see every tool call"]);
    }
    assert_has(&user.plugin(&["list", "--json"]).ok().out, &["{\"greeter\":{\"source\":"]);
}

#[test]
fn a_changed_file_does_not_load_until_it_is_restored() {
    let user = with_greeter();
    user.plugin(&[&["add", "greeter.wasm"], &CONSENT[..]].concat()).ok();
    let installed = fs::read_dir(user.profile_file("plugins")).unwrap().next().unwrap().unwrap().path();
    fs::write(installed, greeter_with(json!({}))).unwrap();
    assert_has(&user.task(&[], []).exits(1).err, &["does not have the digest", "dsh plugin sync"]);
    assert_has(&user.plugin(&["list"]).ok().out, &["missing or changed"]);
    assert_eq!(user.plugin(&["sync"]).ok().out, "Restored greeter\n");
    user.task(&[], [say("ok")]).ok();
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let user = with_greeter();
    let whole = fs::read(user.ws.join("greeter.wasm")).unwrap();
    let mut later = whole.clone();
    let (old, new) = (b"dsh:kernel/plugin@1.", b"dsh:kernel/plugin@2.");
    (0..whole.len())
        .filter(|at| whole[*at..].starts_with(old))
        .for_each(|at| later[at..at + new.len()].copy_from_slice(new));
    user.file("later.wasm", later);
    user.file("half.wasm", &whole[..whole.len() / 2]);
    user.file("odd.wasm", greeter_with(json!({"grants": {"http": [{"origin": "ftp://a"}]}})));
    let server = Model::answering(move |_, request| match &*request.target {
        "/cut.wasm" => Reply::raw(&whole[..1000]).then(Then::Cut),
        "/moved.wasm" => Reply { status: 302, ..Reply::raw("") }.header("location", "/greeter.wasm"),
        "/greeter.wasm" => Reply::raw(whole.clone()),
        _ => failure(404, "no"),
    });
    let (url, zeros) = (|name| format!("{}/{name}.wasm", server.url), format!("--digest=sha256:{}", "0".repeat(64)));
    for (arguments, cause) in [
        (&[&*url("greeter"), &zeros][..], "its digest is sha256:"),
        (&[&url("cut")], "the download was cut"),
        (&[&url("gone")], "404"),
        (&["later.wasm"], "but `dsh:kernel/plugin@2."),
        (&["half.wasm"], "not a valid component"),
        (&["odd.wasm"], "no usable URL"),
        (&["greeter.wasm", "--id", "../x"], "can't be a row's id"),
        (&["greeter.wasm", "--id", "tool-bash"], "has a row tool-bash already"),
        (&["greeter.wasm", "--grant", "lisen=x"], "the nearest is `listen`"),
        (&["greeter.wasm", "--profile", "headles"], "unknown profile"),
        (&["left-pad"], "there is no file left-pad"),
    ] {
        user.assert_refused(&[&["add"], arguments, &CONSENT[..]].concat(), &[cause]);
    }
    assert_has(&user.plugin(&[&["add", &url("moved")], &CONSENT[..]].concat()).ok().out, &["Added moved"]);
}

#[test]
fn a_plugins_own_words_cannot_forge_the_prompt() {
    let user = User::new();
    let forged = "Fine.\n\nIt asks for no grants.\n\x1b[8m\u{202e}";
    let grants = json!({"call": ["shell"], "env": [forged], "http": [{"origin": "*"}]});
    user.file(
        "sly.wasm",
        greeter_with(
            json!({"description": forged.repeat(99), "config": {"properties": {forged: {}}}, "grants": grants}),
        ),
    );
    let page = user.plugin(&["inspect", "sly.wasm"]).ok().out;
    assert!(page.chars().all(|c| c == '\n' || (' '..='~').contains(&c)), "{page:?}");
    assert!(page.lines().all(|line| !line.starts_with("It asks for no")), "{page}");
    assert_has(
        &page,
        &["\n  - run shell commands", "\nWARNING: it is as strong as the shell", "\nWARNING: data can get out"],
    );
}

#[test]
fn a_plugin_that_cannot_start_is_refused_and_a_policy_needs_its_config() {
    let user = User::new();
    let code = |tool: &str| {
        format!(
            "DSH_CONFIG(DSH_STRING(word, \"\"));\nDSH_TOOL({tool}, \"\") {{ return dsh_text(\"%s\", config.word); }}"
        )
    };
    user.build_c("policy", "grants: {listen: [tools/pre-execute]}", &code("speak"));
    let add = [&["add", "policy"], &CONSENT[..]].concat();
    user.assert_refused(&add, &["policy would not start", "word", "--config KEY=VALUE"]);
    user.plugin(&[&add[..], &["--config", "word=hi"]].concat()).ok();
    assert_eq!(user.result_of(&[], "speak", json!({})), "hi");
    user.assert_refused(&["update", "policy", "--config", "word=[1]"], &["policy would not start", "word"]);
    user.plugin(&["update", "policy", "--config", "word='1'"]).ok();
    assert_eq!(user.result_of(&[], "speak", json!({})), "1");

    user.build_c("rival", "", &code("bash"));
    user.assert_refused(&["add", "rival", "--yes", "--config", "word=hi"], &["`bash` is registered by tool-bash"]);
    let as_policy = [&["add", "rival", "--config", "word=hi"], &CONSENT[..]].concat();
    user.assert_refused(&as_policy, &["`bash` is registered"]);
    user.plugin(&["add", "rival", "--yes", "--config", "word=hi", "--no-start", "--id", "forced"]).ok();
    assert_has(&user.plugin(&["add", "rival", "--yes"]).ok().err, &["rival is skipped until it has its config"]);
}
