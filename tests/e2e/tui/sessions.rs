use super::*;

#[test]
fn sessions_are_resumed_forked_and_begun_anew() {
    let user = user();
    for (task, answer) in [("about apples", "They are pomes."), ("about plums", "They are drupes.")] {
        user.dsh(&["run", task], [say(answer)]).ok();
    }
    let mut terminal =
        start(&user, &["--resume", "--permission", "read-only"], [say("One."), say("Two."), say("Three.")]);
    assert_screen("picker", &terminal.wait_for("about apples").replace("1 min ago", "just now"));
    terminal.press("pomes");
    terminal.wait_for("❯ about apples");
    terminal.press("\r");
    terminal.wait_until("the session", |text| text.contains("Resumed") && text.contains("· read-only"));
    terminal.enter("/model pro");
    terminal.settle("deepseek-official/pro");
    terminal.enter("more");
    terminal.settle("One.");
    let request = terminal.running.model.last();
    assert_eq!((&request.json()["model"], &*request.texts("assistant")[0]), (&json!("pro"), "They are pomes."));

    terminal.enter("/fork 1");
    terminal.settle("Forked into");
    terminal.enter("other");
    terminal.settle("Two.");
    assert!(terminal.said().contains(&"about apples".into()) && !terminal.said().contains(&"more".into()));

    terminal.enter("/new");
    terminal.settle("A new session");
    terminal.press("\x1b[Z");
    terminal.wait_for("· plan mode");
    terminal.enter("fresh");
    terminal.settle("Three.");
    assert!(terminal.running.model.last().texts("assistant").is_empty());
    let id = terminal.quit().rsplit(' ').next().unwrap().to_string();

    for flags in [&["--continue"][..], &["--resume", &id["session-".len()..][..8]]] {
        let mut again = start(&user, flags, []);
        assert_has(&again.wait_for(&format!("Resumed {id}")), &["› fresh\n\nThree.", "plan mode"]);
        again.quit();
    }
    let mut unknown = start(&user, &["--resume", "nosuch"], []);
    assert_eq!(unknown.exit_code(), 1);
    assert_has(&unknown.text(), &["there is no session \"nosuch\""]);
}

#[test]
fn a_first_run_asks_for_a_key_and_then_does_its_task() {
    let mut user = user();
    user.env.remove("DEEPSEEK_API_KEY");
    let mut terminal = start(&user, &["hello"], [say("Hi.")]);
    assert_has(&terminal.wait_for("Which provider"), &["❯ deepseek-official", "anthropic", "a local server"]);
    terminal.press("\r");
    terminal.wait_for("Paste your key");
    terminal.paste("sk-typed-0123\n");
    terminal.press("\r");
    terminal.settle("Hi.");
    assert_eq!(terminal.running.model.last().header("authorization"), Some("Bearer sk-typed-0123"));
    terminal.quit();
    assert_lacks(&terminal.display().written, "sk-typed");
    assert_eq!(user.dsh(&["auth", "list"], []).ok().out, "DEEPSEEK_API_KEY\n");
}

#[test]
fn a_first_run_takes_a_local_server_as_the_default() {
    let (mut user, server) = (user(), Model::new([say("From here."), say("Still here.")]));
    user.env.remove("DEEPSEEK_API_KEY");
    let mut terminal = start(&user, &["hello"], []);
    let address = server.url.trim_start_matches("http://");
    for (question, answer) in
        [("Which provider", "by its URL"), ("server's URL", address), ("need a key", "no"), ("Which model", "tiny")]
    {
        terminal.wait_for(question);
        terminal.enter(answer);
    }
    terminal.settle("From here.");
    terminal.quit();
    assert_eq!(user.dsh(&["run", "again"], []).ok().out, "Still here.\n");
    assert_eq!(server.last().json()["model"], "tiny");
}
