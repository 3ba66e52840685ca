//! The `str_replace_editor` tool.

use crate::files::expect;
use crate::support::*;

fn the_editor_views_creates_replaces_and_inserts() {
    let user = User::new();
    let path = user.file("src/a", "one\r\ntwo\r\ntwo\r\n");
    user.file("node_modules/b", "");
    let edit = |command: &str, path: &str, mut rest: Value| {
        (rest["command"], rest["path"]) = (command.into(), path.into());
        call("str_replace_editor", rest)
    };
    let steps = [
        (edit("view", ".", json!({})), "/src/a\n"),
        (edit("insert", "src/a", json!({"insert_line": 0, "new_str": "x"})), "Error: read"),
        (edit("view", "src/a", json!({"view_range": [2, -1]})), "2: two\n3: two"),
        (edit("str_replace", "src/a", json!({"old_str": "two", "new_str": "2"})), "Error: lines 2 and 3"),
        (edit("str_replace", "src/a", json!({"old_str": "one\ntwo", "new_str": "1"})), "Edited"),
        (edit("insert", "src/a", json!({"insert_line": 1, "new_str": "between"})), "Edited"),
        (edit("create", "src/a", json!({"file_text": ""})), "Error: exists"),
        (edit("create", "new", json!({})), "Error: needs `file_text`"),
        (edit("create", "new", json!({"file_text": "x"})), "Created"),
    ];
    assert_lacks(&expect(&user, &[], steps)[0], "node_modules");
    assert_eq!(std::fs::read_to_string(path).unwrap(), "1\r\nbetween\r\ntwo\r\n");
}

here_and_over_ssh!(the_editor_views_creates_replaces_and_inserts);
