//! Showing and taking back what a session did to its workspace.

mod limits;
mod others;
mod recovery;

use crate::commands::enter;
use crate::support::*;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Every entry outside `.git`, with its mode and its bytes or its target.
fn tree(folder: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
    let describe = |path: PathBuf| {
        let target = fs::read_link(&path).map(|target| target.as_os_str().as_bytes().into());
        let bytes = target.or_else(|_| fs::read(&path)).unwrap_or_default();
        (path.strip_prefix(folder).unwrap().into(), (path.symlink_metadata().unwrap().mode(), bytes))
    };
    walk.build().map(|entry| describe(entry.unwrap().into_path())).collect()
}

/// One turn that runs `command`, in the user's only session. Its id can be cut down to `s`.
fn turn(user: &User, flags: &[&str], command: &str) -> Run {
    let resume: &[&str] = if user.session_logs().is_empty() { &[] } else { &["--continue"] };
    user.task(&[resume, flags].concat(), [bash(command), say("ok")]).ok()
}

fn sessions(user: &User, arguments: &[&str]) -> Run {
    user.dsh(&[&["sessions"], arguments].concat(), [])
}

fn text(user: &User, path: &str) -> String {
    fs::read_to_string(user.ws.join(path)).unwrap()
}

fn git(user: &User, arguments: &str) -> String {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(arguments.split(' '));
    let output = command.current_dir(&user.ws).env_clear().envs(&user.env).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn files_modes_links_and_folders_go_back_and_forth() {
    let user = User::new();
    for name in ["notes/deep/draft.md", "to-folder", "to-link", "to-file/inner", "moved/a", "run.sh"] {
        user.file(name, name);
    }
    user.file(OsStr::from_bytes(b"latin-\xe9"), Vec::from_iter(0..=255));
    user.file("../outside/inner", "not the workspace's");
    user.file("was-folder/inner", "the workspace's");
    fs::create_dir(user.ws.join("empty")).unwrap();
    fs::set_permissions(user.ws.join("notes"), fs::Permissions::from_mode(0o750)).unwrap();
    symlink("run.sh", user.ws.join("link")).unwrap();
    let (before, outside) = (tree(&user.ws), tree(&user.outside));

    let command = "rm -r notes empty to-* latin-* was-folder; mkdir -p to-folder/a new/empty; ln -s /nowhere to-link; \
                   echo x > to-file; mv moved renamed; chmod 755 run.sh; ln -sfn new link; ln -s ../outside was-folder; \
                   echo x > new/f; chmod 555 new";
    turn(&user, &[], command);
    let after = tree(&user.ws);
    assert_has(&sessions(&user, &["undo", "s"]).ok().out, &["Undid turn 1", "restored notes/", "removed  new/f"]);
    assert_eq!((tree(&user.ws), tree(&user.outside)), (before.clone(), outside));
    assert_has(&sessions(&user, &["undo", "s"]).exits(1).err, &["left to undo"]);
    sessions(&user, &["redo", "s"]).ok();
    assert_eq!(tree(&user.ws), after);
    assert_has(&sessions(&user, &["redo", "s"]).exits(1).err, &["no undo to take back"]);
    sessions(&user, &["undo", "s"]).ok();
    assert_eq!(tree(&user.ws), before);
}

#[test]
fn git_is_left_alone_and_ignored_files_come_back() {
    let user = User::new();
    for (name, content) in [(".gitignore", ".env\nbuild/\nvendor/\n"), ("a", "one\n"), ("vendor/tracked", "one\n")] {
        user.file(name, content);
    }
    _ = ["init -q", "add -f .", "commit -qm first"].map(|arguments| git(&user, arguments));
    user.file("a", "stashed\n");
    git(&user, "stash -q");
    user.file("a", "staged\n");
    git(&user, "add a");
    user.file("a", "unstaged\n");
    user.file(".env", "PORT=1\n");
    let (before, repository) = (tree(&user.ws), tree(&user.ws.join(".git")));

    turn(&user, &[], "echo two | tee a > vendor/tracked; rm .env; mkdir build; touch build/out");
    assert_has(&sessions(&user, &["undo", "s"]).ok().err, &["ignored folders, which undo does not cover: build"]);
    fs::remove_dir_all(user.ws.join("build")).unwrap();
    assert_eq!((tree(&user.ws), tree(&user.ws.join(".git"))), (before, repository));
}

#[test]
fn turns_are_undone_one_by_one_or_back_to_a_number() {
    let user = User::new();
    user.file("a", "0\n");
    for command in ["echo 1 > a", "echo 2 > a", "echo 3 > a", "cat a"] {
        turn(&user, &[], command);
    }
    assert_has(&sessions(&user, &["diff", "s"]).ok().out, &["-0\n+3\n"]);
    assert_has(&sessions(&user, &["diff", "s@2"]).ok().out, &["-1\n+2\n"]);
    assert_has(&sessions(&user, &["diff", "s@4"]).ok().err, &["No file was changed"]);
    assert_has(&sessions(&user, &["undo", "s@5"]).exits(1).err, &["its turns are 1 to 4"]);
    for (action, id, expected) in [("undo", "s", "2"), ("undo", "s@0", "0"), ("redo", "s", "2"), ("undo", "s@1", "1")] {
        sessions(&user, &[action, id]).ok();
        assert_eq!(text(&user, "a").trim(), expected, "{action} {id}");
    }
    assert_has(&sessions(&user, &["diff", "s"]).ok().err, &["undone: turns 2 and 3"]);

    let told = turn(&user, &[], "echo 5 > a").last_request().texts("user").concat();
    assert_has(&told, &["The user undid changes to files", "Undid turn 3", "restored a"]);
    sessions(&user, &["undo", "s@0"]).ok();
    assert_eq!(text(&user, "a"), "0\n");
    sessions(&user, &["verify", "s"]).ok();
}

#[test]
fn the_diff_applies_with_git_and_holds_no_control_codes() {
    let user = User::new();
    git(&user, "init -q");
    user.file("long", String::from_iter((1..=40).map(|line| format!("{line}\n"))));
    _ = [("dos file", "a\r\nb\r\n"), ("gone", "no end"), ("swap", "x\n"), ("run", "")]
        .map(|(name, it)| user.file(name, it));
    let command = "sed -i '1d; 9s/$/!/; 14s/$/!/; 30a new' long; printf end >> long; sed -i s/b/c/ 'dos file'; \
                   rm gone; ln -sf long swap; chmod 755 run; touch empty; echo x > $'new\\nline é'";
    turn(&user, &[], command);
    let after = tree(&user.ws);
    user.file("../changes.patch", sessions(&user, &["diff", "s"]).ok().out);
    sessions(&user, &["undo", "s"]).ok();
    git(&user, "apply ../changes.patch");
    assert_eq!(tree(&user.ws), after);

    turn(&user, &[], r"printf '\e[2Jtext\n' > $'\e[31mname'; printf '\0' > binary");
    let diff = sessions(&user, &["diff", "s@2"]).ok();
    assert_has(&diff.out, &[r"+\u{1b}[2Jtext", r#""b/\033[31mname""#, "Binary files /dev/null and b/binary differ"]);
    assert_has(&diff.err, &["Control codes are spelled out"]);
    assert_lacks(&(diff.out + &diff.err + &sessions(&user, &["undo", "s"]).ok().out), "\x1b");
}

#[test]
fn the_slash_commands_do_the_same() {
    let user = User::new();
    user.file("a", "old\n");
    turn(&user, &[], "echo new > a");
    let command = |line| enter(&user, &["--continue"], line, []);
    assert_has(&command("/diff").ok().out, &["-old\n+new\n"]);
    assert_has(&command("/undo last").exits(1).err, &["/undo [turn] [--force]"]);
    assert_has(&command("/undo 0").ok().out, &["restored a"]);
    assert_eq!(text(&user, "a"), "old\n");
    command("/redo").ok();
    assert_eq!(text(&user, "a"), "new\n");
    assert_has(&turn(&user, &[], "true").last_request().texts("user").concat(), &["Undid turn 1", "Redid turn 1"]);
}

#[test]
fn a_turn_that_only_reads_records_nothing() {
    let user = User::new();
    user.file("a", "text");
    let script = [call("read", json!({"file_path": "a"})), call("grep", json!({"pattern": "text"})), say("ok")];
    user.task(&[], script).ok();
    assert_has(&sessions(&user, &["diff", "s"]).ok().err, &["No changes are recorded"]);
    assert!(!user.home.join("undo").exists());
}

#[test]
fn commands_cannot_read_the_store_and_removing_the_session_empties_it() {
    let user = User::new();
    user.file("a", "a secret");
    let run = turn(&user, &[], "rm a; grep -rq 'a secret' ~/home/undo && echo found || echo hidden");
    assert_has(&run.results()[0], &["hidden"]);
    let stored = || tree(&user.home.join("undo")).into_values().filter(|(_, bytes)| !bytes.is_empty()).count();
    assert!(stored() > 0);
    sessions(&user, &["rm", "s"]).ok();
    assert_eq!(stored(), 0);
}
