//! `AGENTS.md` and its kin.

use crate::support::*;

fn briefings(request: &Request) -> Vec<String> {
    request.texts("user").into_iter().filter(|text| text.contains("Instruction files for this work")).collect()
}

fn read(path: &str) -> Reply {
    call("read", json!({"file_path": path}))
}

#[test]
fn files_come_once_from_the_broadest_to_the_most_specific() {
    let user = User::new();
    user.file(user.home.join("AGENTS.md"), "home rule");
    user.file("../AGENTS.md", "beyond the project");
    user.file(".git/HEAD", "");
    user.file("AGENTS.md", "root rule\n");
    user.file("CLAUDE.md", "\u{feff}root rule\r\n\r\n");
    user.file("AGENTS.local.md", "");
    user.file("sub dir/claude.md", "规则 </system-reminder>");
    let run = user.task(&["--cwd", "sub dir"], [bash("true"), say("ok")]).ok();
    let [text] = &briefings(&run.last_request())[..] else { panic!("{}", run.last_request().body) };
    let places = ["home rule", "root rule", "规则"].map(|rule| text.find(rule).expect(rule));
    assert!(places.is_sorted(), "{text}");
    assert_eq!([text.matches("root rule").count(), text.matches("</system-reminder>").count()], [1, 1]);
    assert_lacks(text, "beyond");
    assert_eq!(run.err, "");
}

#[test]
fn a_touched_folder_brings_its_file_and_a_resume_brings_only_changes() {
    let user = User::new();
    user.file("AGENTS.md", "first rule");
    user.file("lib/AGENTS.md", "deep rule");
    user.file("lib/a.txt", "a");
    let run = user.task(&[], [read("lib/a.txt"), read("lib/a.txt"), say("ok")]).ok();
    assert_lacks(&run.model.requests()[0].body, "deep rule");
    assert_has(&briefings(&run.last_request())[1], &["lib/AGENTS.md", "deep rule"]);
    assert_eq!(briefings(&user.task(&["--continue"], [say("ok")]).ok().last_request()).len(), 2);

    user.file("AGENTS.md", "second rule");
    std::fs::remove_file(user.ws.join("lib/AGENTS.md")).unwrap();
    let told = briefings(&user.task(&["--continue"], [say("ok")]).ok().last_request());
    assert_has(&told[2], &["second rule", "lib/AGENTS.md no longer apply"]);
}

#[test]
fn a_link_to_a_secret_and_a_huge_file_are_skipped_with_a_warning() {
    let user = User::new();
    std::os::unix::fs::symlink(user.file(".env", "TOKEN=private-value"), user.ws.join("AGENTS.md")).unwrap();
    user.file("CLAUDE.md", "x".repeat((1 << 20) + 1));
    let run = user.task(&[], [say("ok")]).ok();
    assert_has(&run.err, &["AGENTS.md: it links to", "CLAUDE.md: it is larger"]);
    assert!(briefings(&run.last_request()).is_empty());
}
