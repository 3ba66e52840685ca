//! Commits work, and hooks and config stay as they are.

use dsh_sandbox::Reason;

use crate::lab::Lab;

scenarios!(
    in_a_repository,
    in_a_linked_worktree,
    in_a_submodule,
    a_forged_pointer_opens_nothing,
    a_new_repository,
    in_the_temp_folder,
    in_shared_memory
);

const COMMIT: &str = "echo more >>file; git add file; git commit -qm made; git log -1 --format=%s";
const MAIN: &str = "git init -q ~/main; git -C ~/main commit -q --allow-empty -m first";

/// Asserts that commits work and that hooks and config are protected. `git_dir` is relative to the home.
async fn assert_commits_and_protects(lab: &Lab, git_dir: &str) {
    assert_eq!(lab.ok(&format!("git switch -qc topic; {COMMIT}; git pack-refs --all")).await, "made");
    let rules = lab.sandbox.rules(&lab.confinement);
    for name in ["hooks/pre-push", "hooks", "config"] {
        assert_eq!(rules.check_write(&lab.path(git_dir).join(name)).unwrap_err().reason, Reason::Git, "{name}");
    }
    assert!(rules.check_write(&lab.path(git_dir).join("info/exclude")).is_ok());
    if lab.has_namespaces() {
        lab.denied(&format!("cd ~/{git_dir}; mkdir -p hooks; touch hooks/pre-push || mv hooks old")).await;
        for script in ["git config core.pager x", "mv .git old", "echo x >.git"] {
            lab.denied(script).await;
        }
    }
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
