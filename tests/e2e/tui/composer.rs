use super::*;

#[test]
fn lines_a_huge_paste_and_the_editor_make_one_message_each() {
    let mut user = user();
    user.set("EDITOR", "sed -i s/draft/edited/");
    let mut terminal = start(&user, &[], [say("One."), say("Two."), say("Three.")]);
    terminal.wait_for("deepseek-");
    terminal.press("first\x1b[13;2usecond wrong\x17\x1b\r漢字\x01>");
    assert_screen("composer", &terminal.wait_for(">漢字"));
    let cursor = terminal.display().terminal.cursor().position();
    assert_eq!(cursor, Some((3, 5)));
    terminal.press("\r");
    terminal.settle("One.");
    assert_eq!(terminal.said().pop().unwrap(), "first\nsecond \n>漢字");

    terminal.press("a draft\x07");
    terminal.wait_for("› a edited");
    terminal.press("\r");
    terminal.settle("Two.");

    let pasted = "línea 漢字 e\u{301}\r\n".repeat(60_000);
    terminal.paste(&pasted);
    terminal.wait_for("› [Pasted 60,000 lines]");
    terminal.press("\r");
    assert!(terminal.settle("Three.").lines().count() < 50);
    assert!(terminal.said().pop().unwrap() == pasted.replace('\r', "").trim_end());
    terminal.quit();

    let mut later = start(&user, &[], []);
    later.wait_for("deepseek-");
    later.press(UP);
    later.wait_for("› a edited");
    later.press("\x12scnd");
    later.wait_for("❯ first second");
    later.press("\r");
    later.wait_for("› first\n  second");
    later.quit();
    assert_eq!(user.session_logs().len(), 1);
}

#[test]
fn files_images_commands_and_skills_complete() {
    let user = user();
    user.file("src/deep/parser.rs", "");
    user.file("my shot.png", include_bytes!("../../../docs/using/web-app.png"));
    user.file(".agents/skills/review/SKILL.md", "---\nname: review\ndescription: Reads a change.\n---\nBe picky.");
    let model = Model::new([say("Seen."), say("Reviewed.")]);
    let url = model.url.clone();
    let settings = json!({
        "llm-pi-ai": {"providers": {"own": {"baseURL": url, "defaultInput": ["text", "image"]}}},
        "agent-default-model": {"provider": "own", "model": "local"},
    });
    user.file(user.home.join("settings.yaml"), settings.to_string());
    let mut terminal = Emulator::start(user.command(&model, &[]), model, SIZE);
    terminal.wait_for("local");
    for (typed, offered) in [("see @sdprs", "❯ src/deep/parser.rs"), ("@shot", "❯ my shot.png")] {
        terminal.press(typed);
        terminal.wait_for(offered);
        terminal.press("\t");
    }
    terminal.press("\r");
    terminal.settle("Seen.");
    assert_has(&terminal.said().concat(), &[r#"see @src/deep/parser.rs @"my shot.png""#, "data:image/"]);

    terminal.press("/revi");
    terminal.wait_for("❯ /review  Reads a change.");
    terminal.press("\t\r");
    terminal.settle("Reviewed.");
    assert_has(&terminal.said().concat(), &["Be picky."]);

    terminal.enter("/nosuch thing");
    assert_has(&terminal.wait_for("there is no command or skill /nosuch"), &["› /nosuch thing"]);
    terminal.quit();
}

#[test]
fn a_shell_command_is_the_users_own_and_the_model_sees_it_masked() {
    let user = user();
    user.file(".env", "API_TOKEN=very-secret-value\n");
    let mut terminal = start(&user, &["--permission", "read-only"], [say("I saw it.")]);
    terminal.enter("!touch ../outside/mine; cat .env; exit 4");
    terminal.settle("[exit code: 4]");
    assert!(user.outside.join("mine").exists() && terminal.running.model.requests().is_empty());

    terminal.enter("!echo so-$((1+1)); sleep 600");
    terminal.wait_for("  so-2");
    terminal.press(ESCAPE);
    terminal.settle("Interrupted");
    terminal.enter("and now?");
    terminal.settle("I saw it.");
    assert_has(&terminal.said().concat(), &["cat .env", "API_TOKEN=[masked"]);
    terminal.quit();
}
