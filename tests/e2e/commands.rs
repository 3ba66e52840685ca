//! Slash commands, through a guest that adds one.

use crate::support::*;

/// A headless run whose task is `line`.
pub fn enter(user: &User, flags: &[&str], line: &str, script: impl IntoIterator<Item = Reply>) -> Run {
    user.dsh(&[&HEADLESS, flags, &[line]].concat(), script)
}

/// The flag that mounts the guest `seam-client`.
pub fn seam_client(user: &User, config: Value) -> String {
    let grants = json!({"call": ["compaction", "compaction/meter", "goal/goals", "session/log", "title/titles"]});
    user.patch(&insert(&[row("agent/seam-client", json!({"config": config, "grants": grants}))]))
}

#[test]
fn a_plugins_command_is_logged_and_never_reaches_the_model() {
    let user = User::new();
    let patch = seam_client(&user, json!({}));
    assert_eq!(enter(&user, &[&patch], "/Shout  a whisper\r\n", []).ok().out, "A WHISPER\n");
    assert_has(&enter(&user, &[&patch, "--continue"], "/shout", []).exits(1).err, &["nothing to shout"]);

    let (runs, ends) = (user.logged_data("command/run"), user.logged_data("command/done"));
    let id = |index: usize| &runs[index]["commandId"];
    assert_eq!(runs[0], json!({"commandId": id(0), "name": "shout", "source": {"kind": "user"}}));
    assert_eq!(ends[0], json!({"commandId": id(0), "kind": "success", "text": "A WHISPER"}));
    assert_eq!(ends[1], json!({"commandId": id(1), "kind": "error", "text": "there is nothing to shout"}));

    let run = enter(&user, &["--continue"], "/etc/hosts is empty", [say("so it is")]).ok();
    assert_eq!(run.last_request().texts("user").last().unwrap(), "/etc/hosts is empty");
    assert_lacks(&run.last_request().body.to_lowercase(), "whisper");
}

#[test]
fn a_name_that_is_taken_or_malformed_is_refused() {
    let user = User::new();
    // The rows race for a name that both want, so either may be the one to fail.
    for (name, why) in [("goal", "has the command /goal"), ("Two words", "needs a name")] {
        assert_has(&user.task(&[&seam_client(&user, json!({"command": name}))], []).exits(1).err, &[why]);
    }
}
