//! No part is privileged: a patch alone adds a plugin, or puts another in the place of one of ours.

use crate::support::*;

#[test]
fn a_patch_swaps_the_agent_loop() {
    let mut user = User::new();
    // The small loop logs no request header.
    user.checks_invariants = false;
    let small =
        row("agent/small-loop", json!({"grants": {"call": ["agent/drivers", "llm", "session/store", "session/log"]}}));
    let patch = user.patch(&format!("- {{id: agent-loop, disabled: true}}\n{}", insert(&[small])));
    let run = user.task(&[&patch], [say("hello")]).ok();
    assert_eq!(run.out, "small: hello\n");
    assert_eq!(
        (run.last_request().texts("system"), run.last_request().tools()),
        (vec!["You are a small loop.".into()], vec![])
    );
}

#[test]
fn a_patch_swaps_the_shell_provider() {
    let user = User::new();
    let fake = insert(&[row("agent/fake-shell", json!({"grants": {"provide": ["shell"]}}))]);
    let run = user
        .task(
            &[&user.patch(&format!("- {{id: bash-sandbox, disabled: true}}\n{fake}"))],
            [bash("touch ran"), say("ok")],
        )
        .ok();
    assert_eq!(run.results(), ["tool-bash asked for `touch ran` under workspace-write"]);
    assert!(!user.ws.join("ran").exists());
    assert_has(
        &user.task(&[&user.patch(&fake)], []).exits(1).err,
        &["provides `shell` already; disable one of the two rows"],
    );
}

#[test]
fn a_patch_adds_a_tool_a_prompt_section_and_a_policy() {
    let user = User::new();
    let patch = user.patch(&insert(&[row("agent/greeter", json!({"grants": {"listen": ["tools/pre-execute"]}}))]));
    let run = user.task(&[&patch], [call("greet", json!({"name": "Ada"})), bash("echo rude"), say("ok")]).ok();
    assert_eq!(run.results(), ["Hello, Ada!", "Error: that is rude"]);
    assert!(run.last_request().texts("system")[0].ends_with("\n\nBe polite."));
}
