use super::*;

#[test]
fn the_workspace_the_sandbox_and_the_dotenv_follow_cwd() {
    let mut user = User::new();
    user.env.remove("DEEPSEEK_API_KEY");
    user.set("DSH_HOME", "../home");
    user.file(".env", "DEEPSEEK_API_KEY=sk-here");
    user.file("project/.env", "DEEPSEEK_API_KEY=sk-there");
    user.file("mine.yml", "- {id: tool-todo, disabled: true}");
    let flags = ["--cwd", "project", "--patch", "mine.yml", "--add-dir", "../outside"];
    let run = user.task(&flags, [bash("touch inside ../above ../../outside/added"), say("ok")]).ok();
    assert_eq!(run.last_request().header("authorization"), Some("Bearer sk-there"));
    assert!(!run.last_request().tools().contains(&"todo_write".into()));
    let made = ["project/inside", "above", "../outside/added"].map(|path| user.ws.join(path).exists());
    assert_eq!((made, user.session_logs().len()), ([true, false, true], 1));
}

#[test]
fn stdin_goes_with_the_task_when_asked_for() {
    let user = User::new();
    for arguments in [["--stdin", "review it"], ["review it", "-"]] {
        let (model, piped) = (Model::new([say("ok")]), std::fs::File::open(user.file("diff", "+a\r\n-b\r\n")).unwrap());
        let run = Running::new(user.command(&model, &[&HEADLESS[..], &arguments].concat()).stdin(piped), model);
        let texts = run.finish().ok().last_request().texts("user");
        assert_eq!(texts.last().unwrap(), "review it");
        assert_has(&texts.concat(), &["<stdin>\n+a\n-b\n</stdin>"]);
    }
}

#[test]
fn a_path_is_a_task_and_a_mistyped_command_leaves_no_session() {
    let user = User::new();
    let typo = headless(&user, &["--json", "/compcat"], []).exits(2);
    assert_has(&typo.err, &["/compcat is no command or skill"]);
    assert!(user.session_logs().is_empty() && result(&typo)["sessionId"].is_null());
    for task in ["/usr/bin/x is broken", "/tmp is full"] {
        assert_eq!(headless(&user, &[task], [say("ok")]).ok().last_request().texts("user").pop().unwrap(), task);
    }
}
