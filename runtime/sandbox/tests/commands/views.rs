//! A call that follows another keeps its mounts, unless new ones would differ.

use std::process::Command;

use dsh_sandbox::Mode;

use crate::lab::Lab;
use crate::monitors::pause;

scenarios!(a_call_keeps_the_mounts_of_the_last, kept_mounts_are_as_new_ones_whatever_has_changed);

/// Each mount's source, path, flags and kind, and what can be reached through some of them.
const PROBE: &str = "cut -d' ' -f4-6 /proc/self/mountinfo | sort; cd ~; \
    stat -c '%n %i' ws ws/.git/hooks .cache; cat .netrc .ssh/id .aws/key ws/private/deep/key; ls ws /tmp";

/// What the user does in their home between two calls.
const CHANGES: [&str; 13] = [
    "true",
    // A hidden path appears, goes, or is replaced.
    "mkdir .aws; echo secret >.aws/key",
    "echo secret >ws/private/deep/key",
    "rm ws/private/deep/key",
    "echo secret >new; mv new .netrc",
    "rm -r .ssh; mkdir .ssh; echo secret >.ssh/id",
    // A mount moves away, and its path names the same file again.
    "mv .netrc moved; ln moved .netrc",
    "mv .ssh moved-ssh; cp -r moved-ssh .ssh",
    // A pinned folder is replaced, on many file systems by one with the same inode.
    "rmdir ws/private/deep; mkdir ws/private/deep",
    "mv ws/private ws/moved; mkdir -p ws/private/deep",
    "git init -q ws",
    "rm -rf ws/.git; git init -q ws",
    "mv ws old; cp -r old ws",
];

async fn run(lab: &Lab, script: &str) -> String {
    let run = lab.run(script).await;
    pause().await;
    run.stdout + &run.stderr
}

async fn a_call_keeps_the_mounts_of_the_last(lab: Lab) {
    // The empty folder that hides another is made with the mounts.
    let made_at = "stat -c %z ~/.ssh";
    while lab.has_namespaces() && run(&lab, made_at).await != run(&lab, made_at).await {}
}

async fn kept_mounts_are_as_new_ones_whatever_has_changed(lab: Lab) {
    if !lab.has_namespaces() {
        return;
    }
    let mut lab = lab.moved_to("/tmp");
    for lab in [&mut Lab::new(false), &mut lab] {
        lab.confinement.hidden = vec!["~/ws/private/deep/key".into()];
        std::fs::create_dir_all(lab.path("ws/private/deep")).unwrap();
        run(lab, "true").await;
        for change in CHANGES {
            assert!(Command::new("sh").args(["-ec", change]).current_dir(&lab.home).status().unwrap().success());
            assert_as_new(lab, change).await;
        }
    }
    // Here the way to the workspace lies in the temp folder, which commands can change.
    let scratch = lab.home.file_name().unwrap().to_str().unwrap().to_owned();
    run(&lab, &format!("mv /tmp/{scratch} /tmp/moved")).await;
    assert_as_new(&mut lab, "a command moved the workspace's mount").await;
}

async fn assert_as_new(lab: &mut Lab, change: &str) {
    let kept = run(lab, PROBE).await;
    lab.confinement.mode = Mode::ReadOnly;
    run(lab, "true").await;
    lab.confinement.mode = Mode::WorkspaceWrite;
    assert_eq!(kept, run(lab, PROBE).await, "{change}");
    assert!(kept.contains("/proc") && !kept.contains("secret"), "{change}: {kept}");
}
