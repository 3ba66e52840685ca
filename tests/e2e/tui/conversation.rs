use super::*;

const ANSWER: &str = "## Done\nThe **sum** is right now, in `calc.py` and in 漢字.\n\n\
    | File | Lines |\n|---|--:|\n| calc.py | 1 |\n\n```python\nreturn 'a line that is too long for forty columns'\n```";

fn work() -> [Reply; 5] {
    let edit = json!({"file_path": "calc.py", "old_string": "a - b", "new_string": "a + b"});
    let todos =
        json!({"todos": [{"content": "Fix it", "status": "completed"}, {"content": "Check", "status": "in_progress"}]});
    let pieces = ANSWER.chars().map(|piece| delta(json!({"content": piece.to_string()})));
    let thought = delta(json!({"reasoning_content": "It was the sign."}));
    let parts = [thought].into_iter().chain(pieces).chain([ending("stop")]).map(String::into_bytes).collect();
    [
        call("read", json!({"file_path": "calc.py"})),
        call("edit", edit),
        call("todo_write", todos),
        bash("seq 30; exit 3"),
        Reply { parts, pace: std::time::Duration::from_millis(2), ..say("") },
    ]
}

#[test]
fn a_turn_is_drawn_inline_and_stays_after_the_exit() {
    let user = user();
    let path = user.file("calc.py", "total = a - b\n");
    let mut terminal = in_shell(&user, r#"echo earlier output; "$0" "fix it""#, Model::new(work()), SIZE);
    assert_screen(
        "turn",
        &terminal.wait_until("the end", |text| {
            text.contains("columns'") && text.contains(IDLE) && text.ends_with(char::is_numeric)
        }),
    );
    assert_has(&terminal.display().written, &["\x1b[31m-total = a - b", "\x1b[32m+total = a + b", "\x1b[35mreturn"]);

    terminal.press("\x0f");
    terminal.wait_for("q closes");
    terminal.press("\x1b[5~");
    terminal.wait_for("  15\n");
    terminal.press("q");
    terminal.settle("earlier output");
    for (command, shows) in [
        ("/diff", "+++ "),
        ("/cost", "Tokens in"),
        ("/plugins", "agent-loop"),
        ("/plugins tui", "A conversation in the terminal"),
        ("/mcp", "There is no MCP server"),
        ("/mcp login nosuch", "there is no MCP server nosuch"),
        ("/help", "/compact"),
        ("/undo", "› /undo\n  "),
    ] {
        terminal.enter(command);
        terminal.settle(shows);
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), "total = a - b\n");
    let left = terminal.quit();
    assert_has(&left, &["earlier output", "The sum is right", "To go on: dsh --resume session-"]);
    assert_lacks(&left, IDLE);
}

#[test]
fn it_fits_forty_columns_without_colour() {
    let mut user = user();
    user.set("NO_COLOR", "1").file("calc.py", "total = a - b\n");
    let mut terminal = in_shell(&user, r#""$0" fix it"#, Model::new(work()), (40, 12));
    terminal.settle("columns'");
    assert_screen("narrow", &terminal.quit());
    let written = &terminal.display().written;
    let styles = written.split("\x1b[").filter_map(|rest| Some(rest.split_once('m')?.0));
    assert!(styles.flat_map(|codes| codes.split(';')).all(|code| !matches!(code.parse(), Ok(30..=49))));
}

#[test]
fn a_resize_in_a_reply_loses_and_repeats_nothing_and_escape_stops_it() {
    let (user, words) = (user(), String::from_iter((100..400).map(|number| format!("w{number} "))));
    let mut terminal = start(&user, &["go"], [stalled(&words), say("Quick answer.")]);
    terminal.wait_for("w399");
    for (columns, typed) in [(47, "a"), (100, "ab")] {
        terminal.resize(columns, 20);
        terminal.press(&typed[typed.len() - 1..]);
        terminal.wait_for(&format!("› {typed}\n"));
    }
    terminal.press(ESCAPE);
    terminal.wait_for("Interrupted");
    terminal.press("\r");
    terminal.settle("Quick answer.");
    let text = terminal.quit();
    assert_eq!(Vec::from_iter(text.split_whitespace().filter(|word| word.starts_with('w'))).join(" "), words.trim());
}

#[test]
fn escape_sequences_stay_text() {
    let (user, codes) = (user(), "\x1b]2;title\x07\x1b[2J\x1b[3J\u{9b}2J");
    user.file("codes", codes);
    let script = [
        bash("cat codes"),
        call("write", json!({"file_path": codes, "content": codes})),
        say(&format!("{codes}Done.")),
    ];
    let mut terminal = start(&user, &[codes], script);
    assert_has(&terminal.settle("Done."), &[r"\u{1b}]2;title\u{7}"]);
    terminal.quit();
    let written = &terminal.display().written;
    ["\x1b]", "\x1b[2J", "\x1b[3J", "\u{9b}"].iter().for_each(|code| assert_lacks(written, code));
}

#[test]
fn running_work_is_shown_and_messages_steer_or_queue() {
    let user = user();
    let job = call("bash", json!({"command": "echo from-job; sleep 600", "run_in_background": true}));
    let script = [job, bash("echo so-$((1+1)); until [ -e go ]; do sleep 0.05; done"), say("First."), say("Second.")];
    let mut terminal = start(&user, &["go"], script);
    terminal.wait_until("output and a job", |text| text.contains("  so-2") && text.contains("↳ job bash-1"));
    terminal.enter("turn left");
    terminal.wait_for("turn left  (steers)");
    terminal.press("later\t");
    terminal.wait_for("later  (queued)");
    terminal.press(UP);
    terminal.wait_until("the message to come back", |text| text.contains("› later\n") && !text.contains("(queued)"));
    terminal.press(" on\t");
    terminal.wait_for("later on  (queued)");
    user.file("go", "");
    terminal.settle("Second.");
    let requests = terminal.running.model.requests();
    assert_eq!([2, 3].map(|at| requests[at].texts("user").pop().unwrap()), ["turn left", "later on"]);

    for (choice, shows) in [("read", "sleep 600\nfrom-job"), ("stop", IDLE)] {
        terminal.enter("/jobs");
        terminal.wait_for("Jobs and subagents");
        terminal.enter(choice);
        terminal.wait_for(shows);
    }
    terminal.wait_until("the job to end", |text| !text.contains("↳ job"));
    terminal.quit();
}

#[test]
fn a_subagent_shows_its_last_call() {
    let delegate =
        call("subagent", json!({"description": "Look around", "prompt": "look", "run_in_background": false}));
    let user = user();
    let mut terminal = start(&user, &["go"], [delegate, bash("sleep 600")]);
    terminal.wait_for("↳ Look around  1 call · bash sleep 600");
    terminal.press(ESCAPE);
    assert_lacks(&terminal.settle("Interrupted"), "↳");
    terminal.quit();
}

#[test]
fn after_a_providers_error_the_user_can_retry() {
    let user = user();
    let mut terminal = start(&user, &["go"], [failure(400, "no such model"), say("Now it works.")]);
    assert_has(&terminal.wait_for("Type /retry"), &["no such model"]);
    terminal.enter("/retry");
    terminal.settle("Now it works.");
    assert!(terminal.said().contains(&"go".into()));
    terminal.quit();
}
