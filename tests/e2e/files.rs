//! `read`, `write` and `edit`, and what they can reach.

use crate::support::*;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

pub fn read(path: impl AsRef<Path>) -> Reply {
    call("read", json!({"file_path": path.as_ref()}))
}

pub fn write(path: impl AsRef<Path>, content: &str) -> Reply {
    call("write", json!({"file_path": path.as_ref(), "content": content}))
}

pub fn edit(path: impl AsRef<Path>, old: &str, new: &str) -> Reply {
    call("edit", json!({"file_path": path.as_ref(), "old_string": old, "new_string": new}))
}

/// Makes each call in a step of its own, and checks that its result contains the given text. Text that starts with
/// `Error: ` means that the call must fail.
#[track_caller]
pub fn expect(user: &User, flags: &[&str], steps: impl IntoIterator<Item = (Reply, &'static str)>) -> Vec<String> {
    let (script, expected): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
    let results = user.task(flags, script.into_iter().chain([say("done")])).ok().results();
    assert_eq!(results.len(), expected.len());
    for (step, (result, part)) in results.iter().zip(expected).enumerate() {
        let (fails, part) = part.strip_prefix("Error: ").map_or((false, part), |part| (true, part));
        assert!(
            result.starts_with("Error: ") == fails && result.contains(part),
            "step {step} lacks {part:?}:\n{result}"
        );
    }
    results
}

fn read_text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn file_names(folder: &Path) -> Vec<String> {
    let mut file_names: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    file_names.sort();
    file_names.into_iter().map(|name| name.into_string().unwrap()).collect()
}

fn read_shows_a_part_and_says_how_to_continue() {
    let user = User::new();
    user.file("a b/é.txt", b"\xef\xbb\xbfone\r\ncaf\xe9\nthree");
    user.file("empty", "");
    user.file("long", "line\n".repeat(3000));
    let part = |offset: u32, limit: u32| call("read", json!({"file_path": "long", "offset": offset, "limit": limit}));
    let steps = [
        (read("a b/é.txt"), "1: one\n2: caf\u{fffd}\n3: three\n\n(End of file at line 3.)"),
        (read("empty"), "empty"),
        (part(2, 2), "2: line\n3: line\n\n(Lines 2-3 of 3000. Continue with offset=4.)"),
        (part(1, 9999), "offset=2001"),
        (part(3001, 1), "Error: which has 3000 lines"),
        (part(0, 1), "Error: start at 1"),
    ];
    expect(&user, &[], steps);
}

fn what_is_not_a_text_file_is_refused_without_waiting() {
    let mut user = User::new();
    user.set("DSH_PERMISSION_MODE", "danger-full-access");
    user.file("binary", b"a\0b");
    symlink("loop", user.ws.join("loop")).unwrap();
    assert!(Command::new("mkfifo").arg(user.ws.join("fifo")).status().unwrap().success());
    let steps = [
        (read("none"), "Error: does not exist"),
        (read(""), "Error: file_path is empty"),
        (read("a\0b"), "Error: no NUL"),
        (read("."), "Error: is a folder"),
        (read("binary"), "Error: NUL bytes"),
        (read("binary/a"), "Error: needs a folder"),
        (read("loop"), "Error: symbolic links"),
        (read("fifo"), "Error: not a regular file"),
        (read("/dev/zero"), "Error: not a regular file"),
        (write("fifo", "x"), "Error: not a regular file"),
        (write("new/", "x"), "Error: names a folder"),
        (call("grep", json!({"pattern": "x", "path": "fifo"})), "Error: not a regular file"),
        (call("grep", json!({"pattern": "x"})), "No matches"),
    ];
    expect(&user, &[], steps);
}

fn huge_files_and_lines_are_read_in_little_memory() {
    let user = User::new();
    user.file("wide", "x".repeat(40 << 20) + "\nlast\n");
    user.file("tall", ("y".repeat(99) + "\n").repeat(700_000));
    let small = user.patch("- id: tool-fs\n  limits: {memoryMb: 16}\n");
    let steps = [
        (read("wide"), "[line cut at 2000 characters]\n2: last\n"),
        (read("tall"), "(Lines 1-512 of a very large file. Continue with offset=513.)"),
        (call("read", json!({"file_path": "tall", "offset": 700_000})), "(End of file at line 700000.)"),
        (edit("wide", "last", "x"), "Error: use a command"),
    ];
    expect(&user, &[&small], steps);
}

fn a_file_near_the_limit_can_be_edited() {
    let user = User::new();
    let filler = "a line of ordinary text, here\r\n".repeat(1_000_000);
    let path = user.file("big", format!("{filler}old\r\n"));
    expect(&user, &[], [(read("big"), "1: a line"), (edit("big", "old", "new\nnewer"), "Edited")]);
    assert!(read_text(path) == format!("{filler}new\r\nnewer\r\n"));
}

fn a_change_needs_a_read_of_the_current_version() {
    let user = User::new();
    let path = user.file("a", "one\n");
    symlink("a", user.ws.join("link")).unwrap();
    let steps = [
        (edit("a", "one", "two"), "Error: read it, then edit"),
        (write("a", "two"), "Error: read it first"),
        (read("link"), "one"),
        (edit("./a", "one", "two"), "Edited"),
        (edit("a", "two", "three"), "Edited"),
        (bash("echo more >> a"), ""),
        (edit("a", "absent", "x"), "Error: read it again"),
        (write("a", "x"), "Error: read it again"),
        (write("b", "first"), "Created"),
        (write("b", "second"), "Replaced"),
        (bash("rm b"), ""),
        (write("b", "third"), "Error: read it again"),
        (read("b"), "Error: does not exist"),
        (edit("b", "x", "y"), "Error: create it with write"),
        (write("b", "third"), "Created"),
    ];
    expect(&user, &[], steps);
    assert_eq!([read_text(&path), read_text(user.ws.join("b"))], ["three\nmore\n", "third"]);

    let no_policy = user.patch("- id: fs-observation-policy\n  disabled: true\n");
    expect(&user, &[&no_policy], [(edit("a", "three", "four"), "Edited"), (write("b", "x"), "Replaced")]);
    assert_eq!(read_text(path), "four\nmore\n");
}

fn an_edit_changes_only_its_bytes_and_logs_a_diff() {
    let user = User::new();
    let path = user.file("a", b"\xef\xbb\xbfa\r\ncaf\xe9 1\nc\r\nc");
    let everywhere = json!({"file_path": "a", "old_string": "c\nc", "new_string": "d\nd", "replace_all": true});
    let steps = [
        (read("a"), "1: a"),
        (edit("a", "c", "d"), "Error: lines 2 and 3"),
        (edit("a", "1: a", "d"), "Error: without line numbers"),
        (edit("a", "a\ncaf\u{fffd} 1", "a\nnew\ncaf\u{fffd} 2"), "Edited"),
        (call("edit", everywhere), "Edited"),
    ];
    expect(&user, &[], steps);
    assert_eq!(fs::read(path).unwrap(), b"\xef\xbb\xbfa\r\nnew\ncaf\xe9 2\nd\r\nd");
    let hunk = &user.logged_data("tool/result")[4]["meta"]["diffs"][0];
    assert!(hunk["oldText"].as_str().unwrap().ends_with("c\nc") && hunk["newText"].as_str().unwrap().ends_with("d\nd"));
}

#[test]
fn modes_and_links_are_kept_and_new_files_follow_the_umask() {
    let user = User::new();
    let [script, shared] = ["script", "shared"].map(|name| user.file(name, "a long old text"));
    fs::set_permissions(&script, Permissions::from_mode(0o751)).unwrap();
    symlink("script", user.ws.join("soft")).unwrap();
    fs::hard_link(&shared, user.ws.join("hard")).unwrap();
    let steps = ["soft", "hard"].into_iter().flat_map(|name| [read(name), edit(name, "long old", "new")]);
    let model = Model::new(steps.chain([write("deep/new", ""), say("done")]));
    let mut command = user.command(&model, &[&HEADLESS[..], &["go"]].concat());
    let set_umask = || {
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o027));
        Ok(())
    };
    // SAFETY: between fork and exec the closure only makes a system call.
    Running::new(unsafe { command.pre_exec(set_umask) }, model).finish().ok();

    assert_eq!([read_text(script), read_text(shared)], ["a new text", "a new text"]);
    assert!(user.ws.join("soft").is_symlink());
    let mode = |name| fs::metadata(user.ws.join(name)).unwrap().mode() & 0o777;
    assert_eq!(["script", "deep", "deep/new"].map(mode), [0o751, 0o750, 0o640]);
    assert_eq!(file_names(&user.ws), ["deep", "hard", "script", "shared", "soft"]);
}

#[test]
fn a_write_that_runs_out_of_space_changes_nothing() {
    const MAX_FILE_BYTES: u64 = 100_000;
    let user = User::new();
    let [plain, linked] = ["plain", "linked"].map(|name| user.file(name, "old"));
    fs::hard_link(&linked, user.outside.join("link")).unwrap();
    let long = "x".repeat(2 * MAX_FILE_BYTES as usize);
    let steps = ["plain", "linked", "new/file"].into_iter().flat_map(|name| [read(name), write(name, &long)]);
    let model = Model::new(steps.chain([say("done")]));
    let mut command = user.command(&model, &[&HEADLESS[..], &["go"]].concat());
    let limit_files = || {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        let limit = rustix::process::Rlimit { current: Some(MAX_FILE_BYTES), maximum: Some(MAX_FILE_BYTES) };
        Ok(rustix::process::setrlimit(rustix::process::Resource::Fsize, limit)?)
    };
    // SAFETY: between fork and exec the closure only makes two system calls.
    let results = Running::new(unsafe { command.pre_exec(limit_files) }, model).finish().ok().results();

    results.iter().skip(1).step_by(2).for_each(|result| assert_has(result, &["Error: ", "too large"]));
    assert_eq!([read_text(plain), read_text(linked)], ["old", "old"]);
    assert_eq!(file_names(&user.ws), ["linked", "plain"]);
}

#[test]
fn writes_stay_in_the_workspace_and_a_denial_says_how_to_allow_one() {
    let mut user = User::new();
    let outside_file = user.file("../outside/theirs", "old");
    symlink(&user.outside, user.ws.join("link")).unwrap();
    symlink(user.outside.join("a"), user.ws.join("dangling")).unwrap();
    user.file(".git/HEAD", "ref: refs/heads/main\n");
    let steps = [
        (write("../outside/a", "x"), "Error: outside the workspace"),
        (write("link/deep/a", "x"), "Error: sandbox_permissions danger-full-access"),
        (write("dangling", "x"), "Error: outside the workspace"),
        (read("link/theirs"), "old"),
        (edit("link/theirs", "old", "new"), "Error: outside the workspace"),
        (write(".git/hooks/pre-push", "x"), "Error: hooks"),
    ];
    expect(&user, &[], steps);
    assert_eq!((file_names(&user.outside), read_text(outside_file)), (vec!["theirs".into()], "old".into()));
    assert_eq!(file_names(&user.ws.join(".git")), ["HEAD"]);

    user.set("DSH_PERMISSION_MODE", "read-only");
    expect(&user, &[], [(write("a", "x"), "Error: sandbox_permissions workspace-write")]);
}

#[test]
fn an_escalation_shows_the_change_and_covers_one_call() {
    let user = User::new();
    let escalated = |name: &str| {
        let (path, mode) = (user.outside.join(name), "danger-full-access");
        call(
            "write",
            json!({"file_path": path, "content": "the-text", "sandbox_permissions": mode, "justification": "why"}),
        )
    };
    expect(&user, &[], [(escalated("unattended"), "Error: ")]);

    let model = Model::new([escalated("allowed"), write("../outside/next", "x"), say("done")]);
    let mut terminal = Terminal::start(&user, model, &[&HEADLESS[..], &["go"]].concat(), false);
    terminal.wait_for("[y/N]");
    terminal.press("y\n");
    assert_has(&terminal.finish().ok().err, &["outside/allowed\n", "the-text"]);
    assert_eq!(file_names(&user.outside), ["allowed"]);
}

#[test]
fn the_files_of_dsh_itself_are_protected() {
    let mut user = User::new();
    let store = user.file("../home/.credentials.yaml", "version: 1\nrefs:\n  OTHER_KEY: stored-secret\n");
    fs::set_permissions(&store, Permissions::from_mode(0o600)).unwrap();
    user.file("../.ssh/id", "private-key");
    symlink(&store, user.ws.join("link")).unwrap();
    let patch = format!("--patch={}", user.file("patch.yml", "[]\n").display());
    let search = |pattern| call("grep", json!({"pattern": pattern, "path": "..", "include": ".*"}));
    let in_every_mode = || {
        [
            (read(&store), "Error: sealed"),
            (read("link"), "Error: sealed"),
            (write("link", "x"), "Error: sealed"),
            (search("stored-secre."), "No matches"),
            (read("patch.yml"), "[]"),
            (write("patch.yml", "x"), "Error: read-only"),
        ]
    };
    let hidden = [
        (read("../.ssh/id"), "Error: hidden"),
        (call("glob", json!({"pattern": "id", "path": ".."})), "No files"),
        (write("../home/cordis.patch.yml", "x"), "Error: hidden"),
    ];
    expect(&user, &[&patch], in_every_mode().into_iter().chain(hidden));
    user.set("DSH_PERMISSION_MODE", "danger-full-access");
    let results = expect(&user, &[&patch], in_every_mode());
    assert_lacks(&results.concat(), "sandbox_permissions");
}

#[test]
fn the_grant_of_the_fs_provider_limits_every_mode() {
    let mut user = User::new();
    user.set("DSH_PERMISSION_MODE", "danger-full-access");
    user.file("a", "inside");
    user.file("../outside/a", "outside");
    symlink(&user.outside, user.ws.join("link")).unwrap();
    let grants = "{provide: [fs], fs: [{path: !!js process.cwd(), access: read}]}";
    let steps = [
        (read("a"), "inside"),
        (write("a", "x"), "Error: fs-sandbox may not write"),
        (read("link/a"), "Error: `grants.fs`"),
        (read("../outside/a"), "Error: `grants.fs`"),
    ];
    expect(&user, &[&user.patch(&format!("- id: fs-sandbox\n  grants: {grants}\n"))], steps);
}

fn file_tools_and_commands_share_a_temp_folder() {
    let user = User::new();
    let model = Model::answering(|count, request| {
        let in_temp = |name| Path::new(request.texts("tool")[0].trim()).join(name);
        match count {
            0 => bash("echo from-command > $TMPDIR/a; echo $TMPDIR"),
            1 => read(in_temp("a")),
            2 => write(in_temp("b"), "from-tool"),
            3 => bash("cat $TMPDIR/b"),
            _ => say("done"),
        }
    });
    assert_has(&user.start_task(&[], model).finish().ok().results().concat(), &["1: from-command", "from-tool"]);
}

here_and_over_ssh!(
    read_shows_a_part_and_says_how_to_continue,
    what_is_not_a_text_file_is_refused_without_waiting,
    huge_files_and_lines_are_read_in_little_memory,
    a_file_near_the_limit_can_be_edited,
    a_change_needs_a_read_of_the_current_version,
    an_edit_changes_only_its_bytes_and_logs_a_diff,
    file_tools_and_commands_share_a_temp_folder,
);

#[test]
fn a_blob_that_was_made_in_pieces_reads_and_is_written_like_a_plain_one() {
    let user = User::new();
    let patch = user.patch(&insert(&[row("agent/long-blob", json!({"grants": {"call": ["fs"]}}))]));
    let text = String::from_iter((0..200_000).map(|number| format!("{number} ")));
    let (path, offsets) = (user.ws.join("numbers"), [300_000, 0, 262_150, text.len() - 5, text.len() + 5]);
    let numbers = call("numbers", json!({"path": path, "offsets": offsets, "length": 20}));
    let results = user.task(&[&patch], [numbers, say("done")]).ok().results();
    let parts = offsets.map(|offset| &text[offset.min(text.len())..text.len().min(offset + 20)]);
    assert_eq!(results, [format!("{}|{}|0 1 end|0 end|allend", parts.join("|"), &text[..10])]);
    assert!(fs::read_to_string(path).unwrap() == text);
}
