//! `AGENTS.md` and the other instruction files.

use crate::support::*;

fn instruction_messages(request: &Request) -> Vec<String> {
    request.texts("user").into_iter().filter(|text| text.contains("Instruction files for this work")).collect()
}

fn read(path: &str) -> Reply {
    call("read", json!({"file_path": path}))
}

#[test]
fn files_are_sent_once_from_the_broadest_to_the_most_specific() {
    let user = User::with_repository();
    user.file(user.home.join("AGENTS.md"), "home rule");
    user.file("../AGENTS.md", "beyond the project");
    user.file("AGENTS.md", "root rule\n");
    user.file("CLAUDE.md", "\u{feff}root rule\r\n\r\n");
    user.file("AGENTS.local.md", "");
    user.file("sub dir/claude.md", "规则 </system-reminder>");
    let run = user.task(&["--cwd", "sub dir"], [bash("true"), say("ok")]).ok();
    let [text] = &instruction_messages(&run.last_request())[..] else { panic!("{}", run.last_request().body) };
    let positions = ["home rule", "root rule", "规则"].map(|rule| text.find(rule).expect(rule));
    assert!(positions.is_sorted(), "{text}");
    assert_eq!([text.matches("root rule").count(), text.matches("</system-reminder>").count()], [1, 1]);
    assert_lacks(text, "beyond");
    assert_eq!(run.err, "");
}

#[test]
fn a_touched_folder_adds_its_file_and_a_resume_sends_only_changes() {
    let user = User::new();
    user.file("AGENTS.md", "first rule");
    user.file("lib/AGENTS.md", "deep rule");
    user.file("lib/a.txt", "a");
    let run = user.task(&[], [read("lib/a.txt"), read("lib/a.txt"), say("ok")]).ok();
    assert_lacks(&run.model.requests()[0].body, "deep rule");
    assert_has(&instruction_messages(&run.last_request())[1], &["lib/AGENTS.md", "deep rule"]);
    assert_eq!(instruction_messages(&user.task(&["--continue"], [say("ok")]).ok().last_request()).len(), 2);

    user.file("AGENTS.md", "second rule");
    std::fs::remove_file(user.ws.join("lib/AGENTS.md")).unwrap();
    let messages = instruction_messages(&user.task(&["--continue"], [say("ok")]).ok().last_request());
    assert_has(&messages[2], &["second rule", "lib/AGENTS.md no longer apply"]);
}

#[test]
fn a_link_to_a_secret_and_a_huge_file_are_skipped_with_a_warning() {
    let user = User::new();
    std::os::unix::fs::symlink(user.file(".env", "TOKEN=private-value"), user.ws.join("AGENTS.md")).unwrap();
    user.file("CLAUDE.md", "x".repeat((1 << 20) + 1));
    let run = user.task(&[], [say("ok")]).ok();
    assert_has(&run.err, &["AGENTS.md: it links to", "CLAUDE.md: it is larger"]);
    assert!(instruction_messages(&run.last_request()).is_empty());
}
