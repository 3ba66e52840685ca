//! What `write` and `edit` must not lose: lines that the model has not seen, encodings and line ends.

use crate::files::{edit, expect, read, write};
use crate::support::*;
use std::fs;

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn a_write_needs_every_line_to_have_been_shown() {
    let user = User::new();
    let long = user.file("long", "row\n".repeat(3000));
    let wide = user.file("wide", format!("a\n{}\n", "x".repeat(3000)));
    let steps = [
        (read("long"), "Continue with offset=2001"),
        (write("long", "new"), "Error: the first line that you lack is 2001"),
        (read("wide"), "line cut"),
        (write("wide", "new"), "Error: the first line that you lack is 2"),
        (edit("wide", "a", "b"), "Edited"),
    ];
    expect(&user, &[], steps);
    assert_eq!([&long, &wide].map(|file| fs::read(file).unwrap().len()), [12_000, 3003]);

    let rest = call("read", json!({"file_path": "long", "offset": 2001}));
    let script = [rest, write("long", "new"), bash("rm wide"), write("wide", "new"), say("ok")];
    user.task(&["--continue"], script).ok();
    assert_eq!([long, wide].map(|file| fs::read_to_string(file).unwrap()), ["new", "new"]);
}

#[test]
fn a_read_in_the_same_step_comes_too_late_for_a_write() {
    let user = User::new();
    let file = user.file("a", "old");
    let both = calls(&[("read", json!({"file_path": "a"})), ("write", json!({"file_path": "a", "content": "new"}))]);
    assert_has(&user.task(&[], [both, say("ok")]).ok().results()[1], &["before you had the text"]);
    assert_eq!(fs::read_to_string(file).unwrap(), "old");
}

fn a_change_keeps_the_encoding_the_mark_and_the_line_ends() {
    let user = User::new();
    let marked = user.file("marked", "\u{feff}a\r\nb\r\n");
    let wide = user.file("wide", utf16("é = 1\r\n"));
    let gbk = user.file("gbk", b"# \xbc\xc6\nrate = 1\n");
    let steps = [
        (read("marked"), "1: a\n2: b"),
        (write("marked", "a\nc\nd\n"), "Replaced"),
        (read("wide"), "1: é = 1"),
        (edit("wide", "1", "2\n中"), "Edited"),
        (read("gbk"), "not UTF-8"),
        (write("gbk", "# \u{fffd}\u{fffd}\nrate = 2\n"), "Replaced"),
    ];
    expect(&user, &[], steps);
    let expected = ["\u{feff}a\r\nc\r\nd\r\n".into(), utf16("é = 2\r\n中\r\n"), b"# \xbc\xc6\nrate = 2\n".to_vec()];
    assert_eq!([marked, wide, gbk].map(|file| fs::read(file).unwrap()), expected);
}

#[test]
fn a_change_that_could_damage_an_unknown_encoding_is_refused() {
    let user = User::new();
    // In Shift-JIS, the second byte of this character is a backslash.
    let file = user.file("a", b"; \x95\x5c\nsize=1\n");
    let insert = json!({"command": "insert", "path": "a", "insert_line": 0, "new_str": "é"});
    let steps = [
        (read("a"), "size=1"),
        (edit("a", "size=1", "; 大\nsize=1"), "Error: iconv"),
        (edit("a", "\\", "/"), "Error: iconv"),
        (write("a", "size=1\n"), "Error: iconv"),
        (call("str_replace_editor", insert), "Error: iconv"),
        (edit("a", "size=1", "size=2"), "Edited"),
    ];
    expect(&user, &[], steps);
    assert_eq!(fs::read(file).unwrap(), b"; \x95\x5c\nsize=2\n");
}

#[test]
fn the_temp_folder_lasts_as_long_as_its_session() {
    let user = User::new();
    expect(&user, &[], [(bash("echo kept > $TMPDIR/a; mkdir -p $PIP_CACHE_DIR $TMPDIR/d/e; chmod 500 $TMPDIR/d"), "")]);
    let later = user.task(&["--continue"], [bash("cat $TMPDIR/a; ls -A $TMPDIR"), say("ok")]).ok();
    assert_eq!(later.results()[1], "kept\na\nd\n");
    let id = user.session_logs()[0].parent().unwrap().file_name().unwrap().to_str().unwrap().to_string();
    expect(&user, &[], [(bash("ls -A $TMPDIR; cat $DSH_HOME/tmp/*/a 2>/dev/null; true"), "(no output)")]);
    user.dsh(&["sessions", "rm", &id], []).ok();
    assert_eq!(fs::read_dir(user.home.join("tmp")).unwrap().count(), 0);
}

here_and_over_ssh!(a_write_needs_every_line_to_have_been_shown, a_change_keeps_the_encoding_the_mark_and_the_line_ends);
