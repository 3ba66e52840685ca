//! Skills and the `skill` tool.

use crate::commands::enter;
use crate::support::*;

pub fn skill(name: &str, more: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: about {name}\n{more}---\n{body}\n")
}

fn load(name: &str) -> Reply {
    call("skill", json!({"name": name}))
}

#[test]
fn the_model_gets_a_catalogue_and_loads_the_nearest_skill_of_a_name() {
    let user = User::with_repository();
    user.file(
        ".dsh/skills/deploy/SKILL.md",
        format!("\u{feff}{}", skill("deploy", "", "project way").replace('\n', "\r\n")),
    );
    user.file(user.home.join("skills/deploy.md"), skill("deploy", "", "home way"));
    user.file(user.home.join("skills/review/SKILL.md"), skill("review", "", "see list.txt"));
    let list = user.file(user.home.join("skills/review/list.txt"), "the checklist");
    let script = [load("deploy"), load("review"), bash(&format!("cat {}", list.display())), load("other"), say("ok")];
    let run = user.task(&[], script).ok();
    let first = &run.model.requests()[0].body;
    assert_has(first, &["- deploy: about deploy", "- review: about review"]);
    assert_lacks(first, "project way");
    for (result, expected) in run.results().iter().zip(["project way", "skills/review", "the checklist", "no skill"]) {
        assert_has(result, &[expected]);
    }
    assert_eq!(run.last_request().body.matches("- deploy: about").count(), 1);
}

#[test]
fn a_user_only_skill_is_invoked_by_its_name() {
    let user = User::with_repository();
    user.file(".agents/skills/release.md", skill("release", "disable-model-invocation: true\n", "tag it"));
    let run = user.task(&[], [load("release"), say("ok")]).ok();
    assert_has(&run.results()[0], &["only the user"]);
    assert_lacks(&run.last_request().body, "about release");
    assert_has(&enter(&user, &[], "/release", [say("ok")]).ok().last_request().body, &["tag it"]);
    assert_has(&enter(&user, &[], "/relaese", []).exits(2).err, &["/release"]);
}

#[test]
fn a_malformed_skill_is_reported_and_a_new_one_is_announced() {
    let user = User::with_repository();
    user.file(".dsh/skills/plain.md", "no front matter");
    user.file("draft.md", skill("fresh", "", "body"));
    let run = user.task(&[], [bash("cp draft.md .dsh/skills/fresh.md"), say("ok")]).ok();
    assert_eq!(run.err.matches("plain.md").count(), 1, "{}", run.err);
    assert_lacks(&run.model.requests()[0].body, "about fresh");
    assert_has(&run.last_request().body, &["- fresh: about fresh"]);
}
