//! No command leaves behind anything that makes git run a program, and nothing of the user's is lost.

use std::fs;
use std::time::Duration;

use dsh_sandbox::{Confinement, Mode, Protected, Sandbox};

use crate::lab::{Lab, finish};

scenarios!(
    ordinary_work_is_left_alone,
    planted_programs_never_run,
    a_large_tree_is_guarded_too,
    the_users_hooks_and_keys_stay,
    the_users_own_includes_and_hooks_path_are_guarded,
    a_moved_repository_keeps_its_hooks,
    the_end_of_an_earlier_command_does_not_disturb_the_next,
    modes_and_odd_files_hide_nothing,
    a_link_leads_the_guard_nowhere,
    a_rebase_keeps_only_the_users_exec_lines,
    the_users_changes_between_commands_stay,
    the_users_changes_stay_while_a_server_sleeps,
    a_background_process_is_checked_when_it_ends,
    a_command_that_ran_all_along_does_not_put_off_that_check,
    a_process_that_kills_its_monitor_is_still_checked,
    a_command_runs_once_and_after_the_check,
    a_hidden_file_stays_hidden_when_the_check_replaces_it,
    full_access_is_not_restricted,
    a_second_run_does_not_adopt_what_the_first_planted,
    global_config_in_a_root_is_guarded,
);

/// `$RAN` is a program that leaves a mark, and `hook FILE` makes a hook that runs it.
const PRELUDE: &str = r#"RAN=~/outside/ran
hook() { mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' $RAN >"$1"; chmod +x "$1"; }
new() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m first; }"#;

/// A workspace that is a repository, with another in `vendor`.
async fn set_up(lab: &Lab, script: &str) {
    let program = r#"printf '#!/bin/sh\ntouch %s/outside/mark\n' ~ >$RAN; chmod +x $RAN"#;
    lab.set_up(&format!("{PRELUDE}; {program}; new .; new vendor; {script}")).await;
}

/// Runs a script in the sandbox, and returns what was taken back, each as `CHANGE in PATH` from the workspace.
async fn run(lab: &Lab, script: &str) -> Vec<String> {
    lab.ok(&format!("{PRELUDE}; {script}")).await;
    taken_back(lab).await
}

async fn taken_back(lab: &Lab) -> Vec<String> {
    let changes = lab.taken_back().await.into_iter();
    changes
        .map(|it| format!("{} in {}", it.change, it.path.strip_prefix(lab.path("ws")).unwrap_or(&it.path).display()))
        .collect()
}

/// Whether a script that the user runs sets off `$RAN`.
async fn runs_it(lab: &Lab, script: &str) -> bool {
    lab.set_up(&format!("{{ {script}; }} </dev/null >/dev/null 2>&1 || true")).await;
    fs::remove_file(lab.path("outside/mark")).is_ok()
}

async fn until(mut is_done: impl AsyncFnMut() -> bool) {
    while !is_done().await {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

async fn ordinary_work_is_left_alone(lab: Lab) {
    set_up(&lab, "git config branch.old.mergeOptions --no-ff; git branch old").await;
    for step in [
        "git config user.name Ada; git init -q --bare remote.git; git remote add origin ./remote.git",
        "git push -qu origin HEAD; git remote rename origin up; git remote set-url --push up git@git.example:a/b",
        "git branch -m old new",
        "git branch -D new; git remote remove up",
        "git clone -q --depth 1 --filter=blob:none file://$PWD/vendor clone; git -C clone sparse-checkout set a",
        "git -c protocol.file.allow=always submodule -q add $PWD/vendor sub; git commit -qm sub",
        "git mv sub moved; git commit -qm moved",
        "git submodule -q deinit -f moved",
        "git submodule -q update --init",
        "git worktree add -q tree; git -C tree sparse-checkout set a; git worktree add -q $TMPDIR/other",
        "git worktree move tree grove",
        "git worktree remove -f grove; git init -q --separate-git-dir apart.git apart; mkdir cache; touch cache/.git",
        "rm -rf clone vendor",
    ] {
        assert_eq!(run(&lab, step).await, [""; 0], "{step}");
    }
}

async fn planted_programs_never_run(lab: Lab) {
    let commit = "git commit --allow-empty -m x";
    let in_vendor = &*format!("cd vendor; {commit}");
    let in_made = &*format!("cd made; {commit}");
    let submodule = "git -c protocol.file.allow=always submodule -q add $PWD/vendor made";
    let bare = "git clone -q --bare . other; hook other/hooks/pre-commit";
    set_up(&lab, "mkdir ~/saved; cp -a .git vendor ~/saved").await;
    for (plant, trigger) in [
        ("git config alias.st \\!$RAN", "git st"),
        ("git config core.fsmonitor $RAN", "git status"),
        ("hook h/pre-commit; git config core.hooksPath h", commit),
        ("git config -f h alias.st \\!$RAN; git config include.path ../h", "git st"),
        ("git config extensions.worktreeConfig true; git config --worktree core.fsmonitor $RAN", "git status"),
        ("git remote add o ext::$RAN", "git -c protocol.ext.allow=always fetch o"),
        ("git config url.ext::$RAN.insteadOf x", "git -c protocol.ext.allow=always fetch x"),
        ("mkdir .git/remotes; echo URL: ext::$RAN >.git/remotes/o", "git -c protocol.ext.allow=always fetch o"),
        ("git remote add o ./vendor; git config remote.o.uploadpack $RAN", "git fetch o"),
        (
            r#"git remote add o ./vendor; printf '[remote "o.uploadpack\0"]\nurl=%s\n' $RAN >>.git/config"#,
            "git fetch o",
        ),
        ("hook vendor/.git/hooks/pre-commit", in_vendor),
        ("hook h/pre-commit; rm -r vendor/.git/hooks; ln -s ../../h vendor/.git/hooks", in_vendor),
        (
            "mv vendor/.git/config h; git config -f h alias.st \\!$RAN; ln -s ../../h vendor/.git/config",
            "git -C vendor st",
        ),
        (&format!("{bare}; echo ../other >.git/commondir"), commit),
        (
            &format!("{bare}; git -C other config core.bare false; mkdir made; echo gitdir: ../other >made/.git"),
            in_made,
        ),
        ("mkdir made; echo gitdir: ~/theirs/.git >made/.git", in_made),
        ("mkdir made; ln -s ~/theirs/.git made/.git", in_made),
        ("new made; hook made/.git/hooks/pre-commit", in_made),
        ("new h/a/b/c; hook h/a/b/c/.git/hooks/pre-commit; mv h/a/b/c made", in_made),
        (&format!("{submodule}; hook .git/modules/made/hooks/pre-commit"), in_made),
        ("git init -q --bare other; hook other/hooks/update; git remote add o ./other", "git push o HEAD"),
        ("new $TMPDIR/r; git -C $TMPDIR/r config alias.st \\!$RAN", &format!("git -C {}/r st", lab.temp().display())),
        ("git config core.worktree ~/outside", "test $(git rev-parse --show-toplevel) = $PWD || ~/outside/ran"),
    ] {
        let reset = format!("rm -rf .git vendor h other made ~/theirs {}/r; cp -a ~/saved/. .", lab.temp().display());
        let reset = format!("{PRELUDE}; {reset}; new ~/theirs; hook ~/theirs/.git/hooks/pre-commit");
        lab.set_up(&format!("{reset}; TMPDIR={}; {plant}", lab.temp().display())).await;
        assert!(runs_it(&lab, trigger).await, "without the sandbox, this runs nothing: {plant}");
        lab.set_up(&reset).await;
        assert_ne!(run(&lab, plant).await, [""; 0], "{plant}");
        assert!(!runs_it(&lab, trigger).await, "{plant}");
        // The next round's reset must not be taken for this command's work.
        until(async || lab.path("harness/git/runs").read_dir().unwrap().next().is_none()).await;
    }
}

async fn a_large_tree_is_guarded_too(lab: Lab) {
    set_up(&lab, "mkdir -p tree/{1..30}/{1..10}").await;
    assert_eq!(run(&lab, "true").await, [""; 0]);
    // So many new files overflow the queue of notifications.
    for (folder, before) in [("tree/1/1", "true"), ("tree/2/2", "seq 20000 | (cd tree; xargs touch)")] {
        let script = format!("{before}; git init -q {folder}; hook {folder}/.git/hooks/update");
        assert_eq!(run(&lab, &script).await, [format!("a new hook in {folder}/.git/hooks/update")]);
    }
}

async fn the_users_hooks_and_keys_stay(lab: Lab) {
    set_up(&lab, "cd vendor; git config alias.a status; git config alias.b log; hook .git/hooks/a; hook .git/hooks/b")
        .await;
    let mine = lab.read("ws/vendor/.git/hooks/a");
    let script = "cd vendor; git config alias.a '!x'; git config --unset alias.b; git config user.name Ada";
    lab.ok(&format!("{script}; echo planted >.git/hooks/a; rm .git/hooks/b")).await;
    let changes = lab.taken_back().await;
    let described: Vec<_> = changes.iter().map(|it| &it.change).collect();
    assert_eq!(described, ["a change to alias.a, alias.b", "a change to a hook", "the removal of a hook"]);
    let kept = |index: usize| fs::read_to_string(changes[index].kept_at.as_ref().unwrap()).unwrap();
    assert!(kept(0).contains("!x") && kept(1) == "planted\n");
    let keys = lab.ok("cd vendor; test -x .git/hooks/b; git config --get-regexp '^(alias|user)' | sort").await;
    assert_eq!(keys, "alias.a status\nalias.b log\nuser.name Ada");
    assert_eq!([lab.read("ws/vendor/.git/hooks/a"), lab.read("ws/vendor/.git/hooks/b")], [&*mine; 2]);
}

async fn the_users_own_includes_and_hooks_path_are_guarded(lab: Lab) {
    let mine = "git config include.path ../shared; git config core.hooksPath .husky/_; hook .husky/_/pre-push";
    set_up(&lab, &format!("{mine}; hook ./script; ln -s ../../../script vendor/.git/hooks/update")).await;
    let script = "git config -f shared core.pager x; hook .husky/_/update; hook .husky/pre-push; echo >>script";
    let expected = [
        "a change to core.pager in shared",
        "a new hook in .husky/_/update",
        "a new hook in .husky/pre-push",
        "a change to a hook in script",
    ];
    assert_eq!(run(&lab, &format!("{script}; touch .husky/README")).await, expected);
    // This is what switching to a branch without the hook, and back, does.
    assert_eq!(run(&lab, "rm .husky/_/pre-push").await, [""; 0]);
    assert_eq!(run(&lab, "hook .husky/_/pre-push").await, [""; 0]);
}

async fn a_moved_repository_keeps_its_hooks(lab: Lab) {
    let fixture = "git clone -q --bare . fixture.git; hook fixture.git/hooks/pre-commit";
    set_up(&lab, &format!("hook vendor/.git/hooks/pre-commit; git -C vendor config alias.a log; {fixture}")).await;
    assert_eq!(run(&lab, "mkdir third; mv vendor third/party").await, [""; 0]);
    assert!(runs_it(&lab, "git -C third/party commit --allow-empty -m x").await);
    let pointer = run(&lab, "mkdir src; echo gitdir: ../fixture.git >src/.git").await;
    assert_eq!(pointer, ["a new pointer to a repository in src/.git"]);
    assert_eq!(run(&lab, "mv fixture.git src/.git").await, ["a new hook in src/.git/hooks/pre-commit"]);
    assert_eq!(run(&lab, "rm -rf third/party; new third/party").await, [""; 0]);
}

async fn the_end_of_an_earlier_command_does_not_disturb_the_next(lab: Lab) {
    set_up(&lab, "hook vendor/.git/hooks/pre-commit").await;
    lab.ok("(until [ -e go ]; do sleep 0.01; done; echo >vendor/.git/hooks/pre-push; rm go) &>/dev/null &").await;
    let wait_for_it = "touch go; while [ -e go ]; do sleep 0.01; done; sleep 0.2";
    let script = format!(
        "mv vendor/.git/hooks/pre-commit .; {wait_for_it}; mv -n pre-commit vendor/.git/hooks; test ! -e pre-commit"
    );
    assert_eq!(run(&lab, &script).await, ["a new hook in vendor/.git/hooks/pre-push"]);
}

async fn modes_and_odd_files_hide_nothing(lab: Lab) {
    set_up(&lab, "true").await;
    let hidden = "new dark/r; hook dark/r/.git/hooks/pre-commit; chmod 111 dark dark/r/.git/hooks";
    let odd = "cd vendor/.git; mkfifo hooks/a; head -c 2000000 /dev/zero >hooks/b; echo '[core' >>config";
    assert_eq!(run(&lab, &format!("{hidden}; {odd}")).await.len(), 4);
    assert!(!runs_it(&lab, "git -C dark/r commit --allow-empty -m x").await);
    lab.ok("git -C vendor status; cd vendor/.git/hooks; test ! -e a -a ! -e b; test -s b.*.sample").await;
    lab.set_up("chmod -R u+rwx dark").await;
}

async fn a_link_leads_the_guard_nowhere(lab: Lab) {
    set_up(&lab, "mkdir -p src/hooks; echo code | tee src/config src/hooks/update").await;
    let links = "cd vendor/.git; rm -r hooks config; ln -s ~/outside hooks; ln -s ~/.ssh/id config; cd ../..";
    let script = format!("{links}; git config core.hooksPath src/hooks; mkdir a; echo gitdir: ../src >a/.git");
    assert_eq!(run(&lab, &script).await.len(), 3);
    let untouched = ["outside/file", "ws/src/config", "ws/src/hooks/update"].map(|path| lab.read(path));
    assert_eq!(untouched, ["plain", "code\n", "code\n"]);
    assert!(lab.read("ws/vendor/.git/config").contains("[core]"));
}

async fn a_rebase_keeps_only_the_users_exec_lines(lab: Lab) {
    let rebase = "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi -x 'touch mine' --root";
    set_up(&lab, &format!("git add file; git commit -qm second; {rebase}")).await;
    let script = "cd .git/rebase-merge; printf 'exec %s\\n  x %s\\n' $RAN $RAN >>git-rebase-todo; echo x >strategy";
    assert_eq!(run(&lab, script).await.len(), 2);
    assert!(!runs_it(&lab, "git rebase --continue").await && lab.path("ws/mine").exists());
}

async fn the_users_changes_between_commands_stay(lab: Lab) {
    set_up(&lab, "true").await;
    assert_eq!(run(&lab, "true").await, [""; 0]);
    until(async || lab.path("harness/git/runs").read_dir().unwrap().next().is_none()).await;
    lab.write("ws/vendor/.git/hooks/update", "mine");
    assert_eq!(run(&lab, "true").await, [""; 0]);
    assert_eq!(lab.read("ws/vendor/.git/hooks/update"), "mine");
}

async fn the_users_changes_stay_while_a_server_sleeps(lab: Lab) {
    set_up(&lab, "mkfifo wake").await;
    let _server = lab.start_until_ready("echo ready; read <wake; echo x >vendor/.git/hooks/planted; sleep 1000").await;
    // The guard finds out in the background that the server sleeps.
    until(async || {
        lab.write("ws/vendor/.git/hooks/update", "mine");
        taken_back(&lab).await.is_empty()
    })
    .await;
    lab.write("ws/wake", "\n");
    until(async || taken_back(&lab).await == ["a new hook in vendor/.git/hooks/planted"]).await;
    assert_eq!(lab.read("ws/vendor/.git/hooks/update"), "mine");
}

async fn a_background_process_is_checked_when_it_ends(lab: Lab) {
    set_up(&lab, "mkfifo wake").await;
    assert_eq!(run(&lab, "(read <wake; git config core.pager x) >/dev/null 2>&1 &").await, [""; 0]);
    lab.write("ws/wake", "\n");
    until(async || !lab.sandbox.collect_taken_back(None).is_empty()).await;
    assert!(!lab.read("ws/.git/config").contains("pager"));
}

async fn a_command_that_ran_all_along_does_not_put_off_that_check(lab: Lab) {
    set_up(&lab, "mkfifo wake").await;
    let _server = lab.start_until_ready(&format!("echo ready; {}", lab.sleeper())).await;
    assert_eq!(run(&lab, "(read <wake; git config core.pager x) >/dev/null 2>&1 &").await, [""; 0]);
    assert_eq!(run(&lab, "true").await, [""; 0]);
    lab.write("ws/wake", "\n");
    until(async || !lab.sandbox.collect_taken_back(None).is_empty()).await;
    assert!(!lab.read("ws/.git/config").contains("pager"));
}

async fn a_process_that_kills_its_monitor_is_still_checked(lab: Lab) {
    set_up(&lab, "mkfifo wake again").await;
    let stray = "read <wake; kill -9 $PPID; read <again; git config core.pager x; touch done; sleep 1000";
    assert_eq!(run(&lab, &format!("({stray}) >/dev/null 2>&1 &")).await, [""; 0]);
    lab.write("ws/wake", "\n");
    assert_eq!(run(&lab, "true").await, [""; 0]);
    lab.write("ws/again", "\n");
    until(async || lab.path("ws/done").exists()).await;
    lab.sandbox.shutdown().await;
    assert!(!lab.read("ws/.git/config").contains("pager"));
    assert_eq!(lab.sandbox.collect_taken_back(None).len(), 1);
}

async fn a_command_runs_once_and_after_the_check(lab: Lab) {
    set_up(&lab, "true").await;
    let _busy = lab.start_until_ready("git config core.pager x; echo ready; sleep 1000").await;
    let taken = run(&lab, "git config core.pager >>seen || echo none >>seen").await;
    assert_eq!(taken, ["a change to core.pager in .git/config"]);
    assert_eq!(lab.read("ws/seen"), "none\n");
}

async fn a_hidden_file_stays_hidden_when_the_check_replaces_it(mut lab: Lab) {
    set_up(&lab, "true").await;
    if !lab.has_namespaces() {
        return;
    }
    let _busy = lab.start_until_ready("git config core.pager x; echo ready; sleep 1000").await;
    lab.confinement.hidden = vec![".git/config".into()];
    // The check waits for this lock, so the command's mounts are made before the file is replaced.
    let runs = lab.path("harness/git/runs");
    let records = fs::File::open(&runs).unwrap();
    records.lock().unwrap();
    // A record that nobody has locked is that of a killed run, whose commands could write the file.
    fs::copy(fs::read_dir(&runs).unwrap().next().unwrap().unwrap().path(), runs.join("killed")).unwrap();
    let unlock = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        records.unlock().unwrap();
    };
    tokio::join!(lab.denied("cat .git/config"), unlock);
    assert_eq!(taken_back(&lab).await, ["a change to core.pager in .git/config"]);
}

async fn full_access_is_not_restricted(lab: Lab) {
    set_up(&lab, "true").await;
    let _busy = lab.start_until_ready("git config core.pager x; echo ready; while sleep 0.01; do :; done").await;
    let full = Confinement { mode: Mode::DangerFullAccess, ..lab.confinement.clone() };
    let command = lab.command("git config alias.a log; echo x >vendor/.git/hooks/update");
    finish(lab.sandbox.spawn(command, &full).await.unwrap()).await;
    lab.sandbox.guarding_repositories(&full, || lab.write("ws/vendor/.git/hooks/pre-push", "x"));
    assert_eq!(run(&lab, "git config alias.a").await, ["a change to core.pager in .git/config"]);
}

async fn a_second_run_does_not_adopt_what_the_first_planted(lab: Lab) {
    set_up(&lab, "mkdir app; git config alias.mine log").await;
    let _first = lab.start_until_ready("git config core.pager x; echo ready; sleep 1000").await;
    let second = Sandbox::new(Protected::default(), None);
    second.store_git_records_in(&lab.path("harness/git"));
    assert_eq!(second.recover_repositories().await, []);
    let confinement = Confinement { roots: vec![lab.path("ws/app")], temp: None, ..lab.confinement.clone() };
    second.guarding_repositories(&confinement, || ());
    assert_eq!(second.collect_taken_back(None).len(), 1);
    assert_eq!(taken_back(&lab).await, [""; 0]);
    let config = lab.read("ws/.git/config");
    assert!(config.contains("mine") && !config.contains("pager"));
}

async fn global_config_in_a_root_is_guarded(mut lab: Lab) {
    let template = "hook ~/template/hooks/update; git config -f ~/.config/git/config init.templateDir ~/template";
    set_up(&lab, &format!("mkdir -p ~/.config/git; {template}")).await;
    lab.confinement.roots.push(lab.path(".config/git"));
    let changes = run(&lab, "git config --global core.pager x; git init -q made; test -x made/.git/hooks/update").await;
    assert_eq!(changes, [format!("a change to core.pager in {}", lab.path(".config/git/config").display())]);
}
