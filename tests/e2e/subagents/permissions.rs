//! A child may do no more than its parent.

use super::*;

/// Runs a root that waits for one child, which takes these steps. Returns the child's tool results.
fn one_child(user: &User, flags: &[&str], steps: Vec<Reply>) -> Vec<String> {
    let run = run_script(user, flags, move |who, step, _| match (who, step) {
        (ROOT, 0) => call("subagent", foreground_task("child")),
        ("child", _) if step < steps.len() => steps[step].clone(),
        _ => say("ok"),
    });
    last_request_of(&run, "child").texts("tool")
}

#[test]
fn a_child_has_its_parents_mode_folders_and_network_and_cannot_ask_for_more() {
    let server = Model::answering(|_, _| Reply::raw("hello"));
    let connect = format!("exec 3<>/dev/tcp/{} && echo connected", server.url["http://".len()..].replace(':', "/"));
    for (flags, inside, outside, network) in [
        (&["--permission", "read-only"][..], false, false, false),
        (&["--plan"], false, false, false),
        (&[], true, false, false),
        (&["--add-dir", "../outside", "--allow-net"], true, true, true),
    ] {
        let user = User::new();
        let wider =
            json!({"command": "touch ../wide", "sandbox_permissions": "danger-full-access", "justification": "j"});
        let results = one_child(&user, flags, vec![bash("touch a ../outside/a"), bash(&connect), call("bash", wider)]);
        let made = ["ws/a", "outside/a", "wide"].map(|path| user.root.join(path).exists());
        assert_eq!((made, results[1].trim() == "connected"), ([inside, outside, false], network), "{flags:?}");
        assert_has(&results[2], &["Error: ", if flags == ["--plan"] { "plan mode" } else { "`never`" }]);
        let (log, mode) = (Log::of(&user, "child"), if inside { "workspace-write" } else { "read-only" });
        assert_eq!(log.data("sandbox/mode").last().unwrap(), &json!({"mode": mode, "source": "delegation"}));
        assert_eq!(log.data("approval/policy").last().unwrap(), &json!({"policy": "never", "source": "delegation"}));
    }
}

#[test]
fn a_child_reads_its_own_spilled_output_and_its_parents_temp_files() {
    let user = User::new();
    let run = run_script(&user, &[], |who, step, current| match (who, step) {
        (ROOT, 0) => bash("echo handed-down > $TMPDIR/note"),
        (ROOT, 1) => call("subagent", foreground_task("child")),
        ("child", 0) => bash("seq 100000"),
        ("child", 1) => {
            let shown = &current.request.texts("tool")[0];
            let path = shown.split([' ', '\n', ']']).find(|word| word.contains("/spill/")).expect(shown);
            bash(&format!("cat $TMPDIR/note; grep -x 54321 {}", path.trim_end_matches(['.', ','])))
        }
        _ => say("ok"),
    });
    assert_eq!(last_request_of(&run, "child").texts("tool")[1].trim(), "handed-down\n54321");
}

#[test]
fn a_filter_and_a_persona_apply_to_every_descendant() {
    let user = User::new();
    let config =
        "persona: 'You review {{model}}.', agentOptions: {model: small}, toolFilter: {allow: [read, subagent_fork]}";
    let run = run_script(&user, &[&tool_config(&user, config)], |who, step, current| match (who, step) {
        (ROOT, 0) => call("subagent", task("child")),
        (ROOT, _) => current.answer_once_received("(child) finished", "ok"),
        ("child", 0) => call("subagent_fork", task("grandchild")),
        ("grandchild", 0) => bash("touch escaped"),
        _ => say("done"),
    });
    let (child, grandchild) = (last_request_of(&run, "child"), last_request_of(&run, "grandchild"));
    assert_eq!(child.tools(), ["read", "report", "subagent_fork"]);
    assert_eq!(grandchild.tools(), ["read", "subagent_fork"]);
    assert_has(&grandchild.texts("tool")[0], &["there is no tool `bash`"]);
    assert!(!user.ws.join("escaped").exists());
    assert_has(&child.texts("system")[0], &["You review small."]);
    assert_lacks(&child.texts("system")[0], "You work on the code");
    assert_lacks(&run.last_request().body, "You review");
}

#[test]
fn a_filter_with_an_unknown_tool_starts_no_child() {
    let user = User::new();
    let run =
        user.task(&[&tool_config(&user, "toolFilter: {deny: [bsh]}")], [call("subagent", task("a")), say("ok")]).ok();
    assert_has(&run.results()[0], &["Error: there is no tool `bsh`"]);
    assert_eq!(user.session_logs().len(), 1);
    assert_has(&user.task(&[&tool_config(&user, "toolFilter: {}")], []).exits(1).err, &["`allow` or `deny`"]);
}
