//! Ordinary git works, wherever the workspace lies in its repository.

use dsh_sandbox::Reason;

use crate::lab::Lab;

scenarios!(
    in_a_repository,
    in_a_linked_worktree,
    in_a_submodule,
    in_a_subfolder,
    in_a_subfolder_of_a_linked_worktree,
    in_a_subfolder_beneath_the_hosts_tmp,
    a_repository_of_the_whole_home_stays_closed,
    a_forged_pointer_opens_nothing,
    a_new_repository,
    in_the_temp_folder,
    in_shared_memory
);

const COMMIT: &str = "echo more >>file; git add file; git commit -qm made; git log -1 --format=%s";
const MAIN: &str = "git init -q ~/main; git -C ~/main commit -q --allow-empty -m first";

/// Asserts that commits and changes to config work, and that hooks are protected. `git_dir` is relative to the home.
async fn assert_commits_and_protects(lab: &Lab, git_dir: &str) {
    assert_eq!(lab.ok(&format!("git switch -qc topic; {COMMIT}; git pack-refs --all")).await, "made");
    lab.ok("git config user.name Ada; git remote add up https://git.example/up; git branch -m renamed").await;
    assert_eq!(lab.taken_back().await, []);
    assert_eq!(lab.ok("git config user.name; git config remote.up.url").await, "Ada\nhttps://git.example/up");
    let rules = lab.sandbox.rules(&lab.confinement);
    for name in ["hooks/pre-push", "hooks"] {
        assert_eq!(rules.check_write(&lab.path(git_dir).join(name)).unwrap_err().reason, Reason::Git, "{name}");
    }
    assert!(rules.check_write(&lab.path(git_dir).join("info/exclude")).is_ok());
    if lab.has_namespaces() {
        lab.denied(&format!("cd ~/{git_dir}; mkdir -p hooks; touch hooks/pre-push || mv hooks old")).await;
        for script in ["mv .git old", "echo x >.git"] {
            lab.denied(&format!("cd $(git rev-parse --show-toplevel); {script}")).await;
        }
    }
    lab.run(&format!("git config core.pager x; echo x >~/{git_dir}/hooks/pre-push")).await;
    assert_ne!(lab.taken_back().await, []);
    assert!(!lab.read(&format!("{git_dir}/config")).contains("pager"));
    assert!(!lab.path(git_dir).join("hooks/pre-push").exists());
}

async fn in_a_repository(lab: Lab) {
    lab.set_up("git init -q; rm -rf .git/hooks").await;
    assert_commits_and_protects(&lab, "ws/.git").await;
}

async fn in_a_linked_worktree(mut lab: Lab) {
    lab.set_up(&format!("{MAIN}; git -C ~/main worktree add -q ~/linked")).await;
    lab.confinement.roots = vec![lab.path("linked")];
    assert_commits_and_protects(&lab, "main/.git").await;
    lab.denied("touch ~/main/file").await;
    let pointer = lab.sandbox.rules(&lab.confinement).check_write(&lab.path("linked/.git")).unwrap_err();
    assert_eq!(pointer.reason, Reason::Git);
}

async fn in_a_submodule(mut lab: Lab) {
    lab.set_up(&format!("{MAIN}; git init -q; git -c protocol.file.allow=always submodule -q add ~/main sub")).await;
    lab.confinement.roots = vec![lab.path("ws/sub")];
    assert_commits_and_protects(&lab, "ws/.git/modules/sub").await;
    lab.denied("touch ../.git/new").await;
}

async fn in_a_subfolder(mut lab: Lab) {
    lab.set_up("git init -q; git add file; git commit -qm first; mkdir -p packages/app").await;
    lab.confinement.roots = vec![lab.path("ws/packages/app")];
    assert_eq!(lab.ok("git status --short").await, "");
    assert_commits_and_protects(&lab, "ws/.git").await;
    lab.denied("touch ../new || echo x >../../file").await;
}

async fn in_a_subfolder_of_a_linked_worktree(mut lab: Lab) {
    lab.set_up(&format!("{MAIN}; git -C ~/main worktree add -q ~/linked; mkdir ~/linked/app")).await;
    lab.confinement.roots = vec![lab.path("linked/app")];
    assert_commits_and_protects(&lab, "main/.git").await;
    lab.denied("touch ../new || touch ~/main/new").await;
}

async fn in_a_subfolder_beneath_the_hosts_tmp(lab: Lab) {
    in_a_subfolder(lab.moved_to("/tmp")).await;
}

async fn a_repository_of_the_whole_home_stays_closed(lab: Lab) {
    lab.set_up("git init -q ~").await;
    lab.denied("touch ~/.git/new").await;
}

async fn a_forged_pointer_opens_nothing(lab: Lab) {
    lab.set_up(&format!("{MAIN}; git -C ~/main worktree add -q ~/linked")).await;
    for target in ["main/.git", "main/.git/worktrees/linked"] {
        lab.write("ws/.git", &format!("gitdir: {}\n", lab.path(target).display()));
        lab.denied(&format!("touch ~/{target}/new")).await;
    }
}

async fn a_new_repository(lab: Lab) {
    assert_eq!(lab.ok(&format!("git init -q; git config user.name me; {COMMIT}")).await, "made");
    assert_commits_and_protects(&lab, "ws/.git").await;
}

async fn in_the_temp_folder(mut lab: Lab) {
    lab.ok("git init -q $TMPDIR/clone").await;
    lab.confinement.roots = vec![lab.temp().join("clone")];
    assert_eq!(lab.ok(COMMIT).await, "made");
    if lab.has_namespaces() {
        lab.denied("touch .git/hooks/pre-push || mv .git old").await;
    }
}

async fn in_shared_memory(lab: Lab) {
    in_a_repository(lab.moved_to("/dev/shm")).await;
}
