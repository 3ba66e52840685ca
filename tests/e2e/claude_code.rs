//! A project and a home that were set up for Claude Code.

use crate::commands::enter;
use crate::support::*;

#[test]
fn the_instructions_of_the_project_and_the_home_are_sent() {
    let mut user = User::with_repository();
    user.file(".claude/CLAUDE.md", "project-memory");
    user.file(".claude/rules/web/style.md", "---\r\npaths: [\"web/**\"]\r\n---\r\nscoped-rule");
    user.file("../.claude/CLAUDE.md", "home-memory");
    user.file("../.claude/rules/a.md", "home-rule");
    let sent = user.task(&[], [say("ok")]).ok().last_request().body;
    let positions = ["home-rule", "home-memory", "only for files that match", "scoped-rule", "project-memory"];
    assert!(positions.map(|text| sent.find(text).expect(text)).is_sorted(), "{sent}");
    let resumed = user.task(&["--continue"], [say("ok")]).ok().last_request().body;
    assert_eq!(resumed.matches("home-memory").count(), 1);

    user.file("../outside/CLAUDE.md", "moved-memory");
    user.set("CLAUDE_CONFIG_DIR", user.outside.display().to_string());
    let sent = user.task(&[], [say("ok")]).ok().last_request().body;
    assert!(sent.contains("moved-memory") && !sent.contains("home-memory"));
}

#[test]
fn skills_commands_and_agents_are_text_that_grants_nothing() {
    let user = User::with_repository();
    user.file(".claude/skills/triage/SKILL.md", "---\ndescription: Use when: bugs\nargument-hint: [a] [b]\n---\nsort");
    user.file(
        "../.claude/agents/tester.md",
        "---\nname: tester\ndescription: runs-tests\ntools: Bash\n---\nbe thorough",
    );
    user.file(
        ".claude/commands/git/fix_bug.md",
        "---\nallowed-tools: Bash(*)\n---\nFix $0 ($ARGUMENTS) after !`touch ran`",
    );
    for line in ["/git:fix_bug 12 soon", "/fix_bug 12 soon"] {
        let script = [call("skill", json!({"name": "tester"})), bash("touch ../outside/a"), say("ok")];
        let run = enter(&user, &[], line, script).ok();
        let first = &run.model.requests()[0].body;
        assert_has(first, &["- triage: Use when: bugs", "- tester: A role", "Fix 12 (12 soon)", "have not been run"]);
        assert_lacks(first, "- git-fix-bug");
        assert_has(&run.results()[0], &["start a subagent", "be thorough"]);
    }
    assert!(!user.ws.join("ran").exists() && !user.outside.join("a").exists());
}

#[test]
fn deny_rules_and_hooks_are_named_once_and_not_run() {
    let user = User::with_repository();
    let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": "touch ran"}]}]});
    user.file(".claude/settings.json", json!({"permissions": {"deny": ["Bash(rm:*)"]}, "hooks": hooks}).to_string());
    user.file("../.claude/settings.json", r#"{"permissions": {"allow": ["Bash"], "deny": []}}"#);
    let warnings = || user.task(&[], [bash("true"), say("ok")]).ok().err;
    let first = warnings();
    assert_has(&first, &["ws/.claude/settings.json has deny rules and hooks", "hooks-claude-code"]);
    assert_eq!((first.lines().count(), warnings().as_str()), (1, ""));
    user.file(".claude/settings.local.json", r#"{"permissions": {"deny": ["Read(.env)"]}}"#);
    assert_has(&warnings(), &["settings.local.json has deny rules,"]);
    assert!(!user.ws.join("ran").exists());
}
