use super::*;

impl Emulator {
    /// Waits until the prompt takes keys, which it shows by the colour of `marker`.
    #[track_caller]
    fn wait_for_prompt(&self, text: &str, marker: char) {
        let is_lit =
            |cell: &avt::Cell| cell.char() == marker && cell.pen().foreground() == Some(avt::Color::Indexed(6));
        let is_lit = |row: &avt::Row| row.cells().iter().any(|cell| is_lit(cell) && cell.pen().is_bold());
        let shown = self
            .comes_to(WAIT_TIMEOUT, |it| it.text().contains(text) && it.terminal.screen().visible_rows().any(is_lit));
        assert!(shown.is_some(), "no prompt with {text:?}");
    }
}

#[test]
fn approvals_are_answered_by_key_but_not_by_typing() {
    let user = user();
    let wider = |name: &str, why: &str| {
        let command = format!("echo x >> ../outside/{name}");
        call("bash", json!({"command": command, "sandbox_permissions": "danger-full-access", "justification": why}))
    };
    let script = [
        wider("a", "first"),
        wider("b", "second"),
        wider("c", "third"),
        wider("d", "fourth"),
        wider("d", "again"),
        say("Done."),
    ];
    let mut terminal = start(&user, &["go"], script);
    terminal.wait_for_prompt("first", 'y');
    assert_screen("approval", &terminal.text());
    assert_has(&terminal.display().written, &["\x07"]);
    terminal.press("yes and a note");
    terminal.wait_for("› yes and a note");
    terminal.press(CTRL_C);
    terminal.wait_for("Ctrl-C again");
    for (why, key) in [("first", "n"), ("second", "y"), ("third", "r")] {
        terminal.wait_for_prompt(why, 'y');
        terminal.press(key);
    }
    terminal.wait_for("Why not?");
    terminal.enter("it is not ours");
    terminal.wait_for_prompt("fourth", 'y');
    terminal.press("s");
    terminal.settle("Done.");
    let written = ["a", "b", "c", "d"].map(|name| std::fs::read_to_string(user.outside.join(name)).unwrap_or_default());
    assert_eq!(written, ["", "x\n", "", "x\nx\n"]);
    assert_has(&terminal.said().concat(), &["it is not ours"]);
    terminal.quit();
}

#[test]
fn questions_and_a_plan_are_answered_by_key() {
    let user = user();
    let options = json!([{"label": "Red"}, {"label": "Blue", "description": "like the sky"}]);
    let questions =
        json!([{"id": "a", "question": "Which colour?", "options": options}, {"id": "b", "question": "Why?"}]);
    let plan = |text: &str| call("exit_plan_mode", json!({"plan": text}));
    let script = [
        call("ask_user_question", json!({"questions": questions})),
        plan("# Paint it"),
        plan("# Paint twice"),
        say("Done."),
    ];
    let mut terminal = start(&user, &["--plan", "go"], script);
    terminal.wait_for_prompt("Which colour?", '❯');
    assert_screen("question", &terminal.text());
    terminal.press("2");
    terminal.wait_for("Why?");
    terminal.enter("it is calm");
    terminal.wait_for_prompt("Paint it", '❯');
    terminal.enter("yet another coat");
    terminal.wait_for_prompt("Paint twice", '❯');
    terminal.press("y");
    assert_has(&terminal.settle("Done."), &["· workspace-write"]);
    let results = terminal.running.model.last().texts("tool");
    assert_has(&results[0], &["Blue", "it is calm"]);
    assert_has(&results[1], &["yet another coat"]);
    terminal.quit();
}
