//! Git in the sandbox: what lasts, what is taken back, and who is told. The tests of `dsh-sandbox` have the many ways
//! to plant a program.

use crate::support::*;
use rustix::process::Signal;
use std::fs;
use std::process::Command;

const PLANT: &str = "git config core.pager planted";

/// A user whose workspace is a repository with an alias of their own, on each backend.
fn users() -> [User; 2] {
    ["namespaces", "landlock"].map(|backend| {
        let mut user = User::new();
        user.set("DSH_SANDBOX", backend);
        let identity = "git config user.name t; git config user.email t@example.com";
        by_the_user(
            &user,
            &format!("git init -qb main; {identity}; git config alias.mine log; git commit -qm first --allow-empty"),
        );
        user
    })
}

fn by_the_user(user: &User, script: &str) -> String {
    let output =
        Command::new("sh").args(["-ec", script]).env_clear().envs(&user.env).current_dir(&user.ws).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn config(user: &User) -> String {
    fs::read_to_string(user.ws.join(".git/config")).unwrap()
}

#[track_caller]
fn assert_taken_back(user: &User) {
    assert_has(&config(user), &["mine = log"]);
    assert_lacks(&config(user), "planted");
}

#[test]
fn daily_commands_work_from_a_subfolder_and_nobody_is_warned() {
    for user in users() {
        user.file("app/a", "text");
        let push = "git init -q --bare up.git; git remote add origin $PWD/up.git; git push -qu origin main";
        let branch = "git branch old; git branch -m old new; git branch -qD new";
        let script =
            format!("set -e; git config user.name Ada; git add a; git commit -qm second; {push}; {branch}; echo end");
        let run = user.task(&["--cwd", "app"], [bash(&script), bash("touch ../outside-the-root"), say("ok")]).ok();
        assert_eq!(run.results()[0], "end\n");
        assert_lacks(&run.err, "took back");
        assert_eq!(by_the_user(&user, "git log -1 --format='%an %s' '@{upstream}'; ls"), "Ada second\napp\n");
    }
}

#[test]
fn the_model_and_the_user_are_told_what_was_taken_back_and_where_it_is_kept() {
    for user in users() {
        let hook = json!({"file_path": "new/.git/hooks/pre-commit", "content": "by the file tool"});
        let steps =
            [bash(&format!("{PLANT}; git init -q new; echo end")), call("write", hook), bash("echo plain"), say("ok")];
        let run = user.task(&[], steps).ok();
        assert_taken_back(&user);
        assert!(!user.ws.join("new/.git/hooks/pre-commit").exists());
        let results = run.results();
        assert_has(&results[0], &["end\n[sandbox: took back a change to core.pager in ", "git -c KEY=VALUE"]);
        assert_has(&results[1], &["took back a new hook in ", "new/.git/hooks/pre-commit"]);
        assert_eq!(results[2], "plain\n");
        let copies = run.err.split("(kept at ").skip(1).map(|rest| fs::read_to_string(rest.split(')').next().unwrap()));
        let copies: Vec<_> = copies.map(Result::unwrap).collect();
        assert!(copies.len() == 2 && copies[0].contains("planted") && copies[1] == "by the file tool", "{copies:?}");
    }
}

#[test]
fn a_program_in_code_mode_cannot_swallow_the_notice() {
    let user = crate::code_mode::user_in_mode("code");
    let code = format!("await tools.bash({{command: 'git init -q && {PLANT}'}}); return 'end'");
    let run = user.task(&[], [call("run_code", json!({"code": code, "description": "a test"})), say("ok")]).ok();
    assert_has(&run.results()[0], &["end", "took back a change to core.pager"]);
}

#[test]
fn a_background_process_is_checked_when_the_turn_ends() {
    for user in users() {
        by_the_user(&user, "mkfifo go");
        let ws = user.ws.clone();
        let model = Model::answering(move |step, _| match step {
            0 => bash(&format!("(read <go; {PLANT}; touch done; sleep 1000) >/dev/null 2>&1 &")),
            _ => {
                fs::write(ws.join("go"), "\n").unwrap();
                wait_for("the key to be planted", || ws.join("done").exists());
                say("ok")
            }
        });
        assert_has(&user.start_task(&[], model).finish().ok().err, &["took back a change to core.pager"]);
        assert_taken_back(&user);
    }
}

#[test]
fn a_run_that_is_interrupted_or_killed_leaves_nothing_behind() {
    for (signal, user) in [Signal::INT, Signal::KILL].into_iter().flat_map(|signal| users().map(|user| (signal, user)))
    {
        let running = user.start_task(&[], Model::new([bash(&format!("{PLANT}; touch done; sleep 1000"))]));
        wait_for("the key to be planted", || user.ws.join("done").exists());
        running.signal(signal);
        let mut told = running.finish_unchecked().err;
        if signal == Signal::KILL {
            assert_has(&config(&user), &["planted"]);
            let next = user.task(&["--permission", "read-only"], [bash("true"), say("ok")]).ok();
            assert_has(&next.results()[0], &["took back a change to core.pager"]);
            assert_has(&next.err, &["an earlier run was killed"]);
            told = next.err;
        }
        assert_has(&told, &["took back a change to core.pager"]);
        assert_taken_back(&user);
        assert_eq!(fs::read_dir(user.home.join("git/runs")).unwrap().count(), 0);
    }
}

#[test]
fn what_the_user_changes_while_the_model_thinks_stays() {
    for user in users() {
        let running = user.start_task(&[], {
            let (ws, runs) = (user.ws.clone(), user.home.join("git/runs"));
            Model::answering(move |step, _| match step {
                0 => bash("true"),
                1 => {
                    wait_for("the command to end", || fs::read_dir(&runs).unwrap().next().is_none());
                    assert!(
                        Command::new("git")
                            .args(["config", "core.pager", "less"])
                            .current_dir(&ws)
                            .status()
                            .unwrap()
                            .success()
                    );
                    fs::write(ws.join(".git/hooks/pre-push"), "mine").unwrap();
                    bash("git config user.name Ada")
                }
                _ => say("ok"),
            })
        });
        assert_lacks(&running.finish().ok().err, "took back");
        assert_has(&config(&user), &["pager = less", "name = Ada"]);
        assert!(user.ws.join(".git/hooks/pre-push").exists());
    }
}

#[test]
fn a_call_that_was_approved_for_full_access_is_not_restricted() {
    for user in users() {
        let command = "git config core.pager less; echo x > .git/hooks/pre-push";
        let approved =
            json!({"command": command, "sandbox_permissions": "danger-full-access", "justification": "asked"});
        let busy = bash("while sleep 0.01; do :; done >/dev/null 2>&1 &");
        let model = Model::new([busy, call("bash", approved), bash(PLANT), say("ok")]);
        let mut terminal = Terminal::start(&user, model, &[&HEADLESS[..], &["do the task"]].concat(), false);
        terminal.wait_for("danger-full-access");
        terminal.wait_for("[y/N]");
        terminal.press("y\n");
        assert_lacks(&terminal.finish().ok().results()[1], "took back");
        assert_taken_back(&user);
        assert_has(&config(&user), &["pager = less"]);
        assert!(user.ws.join(".git/hooks/pre-push").exists());
    }
}

#[test]
fn a_batch_task_cannot_commit_to_the_repository_around_its_output() {
    let [user, _] = users();
    user.file("tasks.jsonl", r#"{"id": "t", "prompt": "commit"}"#);
    let run =
        user.dsh(&["batch", "tasks.jsonl", "--out", "out"], [bash("git commit -m x --allow-empty"), say("ok")]).ok();
    assert_has(&run.results()[0], &["index.lock"]);
    assert_eq!(by_the_user(&user, "git log --format=%s"), "first\n");
}
