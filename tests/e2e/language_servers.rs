//! `lsp`, against clangd and pyright.

use crate::files::expect;
use crate::support::*;

fn server_patch(user: &User, command: &[&str], extension: &str, language: &str) -> String {
    enable(user, json!({"command": command[0], "args": command[1..], "extensionToLanguage": {extension: language}}))
}

fn enable(user: &User, server: Value) -> String {
    let rows = json!([{"id": "language-servers", "disabled": false}, {"id": "lsp-stdio", "config": {"servers": {"mine": server}}}]);
    user.patch(&rows.to_string())
}

fn lsp(operation: &str, file: &str, line: u32, character: u32) -> Reply {
    call("lsp", json!({"operation": operation, "file_path": file, "line": line, "character": character}))
}

fn clangd_answers_about_the_file_as_it_is_now() {
    let user = User::new();
    user.file("my code/a.c", "int twice(int n) { return 2 * n; }\r\nint main(void) { /* 🙂 */ return twice(1); }\r\n");
    let steps = [
        (lsp("goToDefinition", "my code/a.c", 2, 34), "my code/a.c:1:5"),
        (lsp("findReferences", "my code/a.c", 1, 5), "my code/a.c:2:34"),
        (lsp("hover", "my code/a.c", 2, 34), "int twice(int n)"),
        (bash("sed -i '1i// new' 'my code/a.c'"), ""),
        (lsp("goToDefinition", "my code/a.c", 3, 34), "my code/a.c:2:5"),
    ];
    expect(&user, &[&server_patch(&user, &["clangd"], ".c", "c")], steps);
}

here_and_over_ssh!(clangd_answers_about_the_file_as_it_is_now);

#[test]
fn pyright_follows_an_import() {
    let user = User::new();
    user.file("shapes.py", "def area(side: int) -> int:\n    return side * side\n");
    user.file("main.py", "from shapes import area\n\narea(2)\n");
    user.file("notes.txt", "");
    let steps = [
        (lsp("goToDefinition", "main.py", 3, 1), "shapes.py:1:5"),
        (lsp("hover", "main.py", 3, 1), "side: int"),
        (lsp("hover", "main.py", 2, 1), "Nothing was found"),
        (lsp("hover", "notes.txt", 1, 1), "Error: notes.txt"),
        (lsp("hover", "main.py", 0, 1), "Error: start at 1"),
    ];
    expect(&user, &[&server_patch(&user, &["pyright-langserver", "--stdio"], ".py", "python")], steps);
}

#[test]
fn the_error_names_a_server_that_is_missing_exits_or_sends_junk() {
    let user = User::new();
    user.file("a.c", "");
    for command in [&["no-such-server"][..], &["false"], &["yes", "junk"]] {
        let steps = [(lsp("hover", "a.c", 1, 1), "Error: mine"), (bash("echo on"), "on")];
        expect(&user, &[&server_patch(&user, command, ".c", "c")], steps);
    }
}

#[test]
fn the_first_answer_waits_for_the_index() {
    let user = User::new();
    user.file("twice.h", "int twice(int n);\n");
    let commands = Value::from_iter((0..20).map(|number| {
        let file = format!("{number}.c");
        user.file(&file, format!("#include \"twice.h\"\nint f{number}(void) {{\n  return twice(1);\n}}\n"));
        json!({"directory": user.ws, "file": file, "arguments": ["cc", "-c", file]})
    }));
    user.file("compile_commands.json", commands.to_string());
    let patch = server_patch(&user, &["clangd", "--background-index-priority=normal"], ".c", "c");
    let found = expect(&user, &[&patch], [(lsp("findReferences", "0.c", 3, 10), "twice.h:1:5")]).remove(0);
    assert_eq!(found.matches(".c:3:10").count(), 20, "{found}");
    assert_lacks(&found, "indexing");
}

#[test]
fn an_answer_says_so_if_the_server_was_still_indexing() {
    let user = User::new();
    user.file("a.c", "");
    let arguments = ["-c", include_str!("../servers/indexing_language_server.py")];
    let server =
        json!({"command": "python3", "args": arguments, "extensionToLanguage": {".c": "c"}, "indexWaitMs": 50});
    expect(&user, &[&enable(&user, server)], [(lsp("findReferences", "a.c", 1, 1), "still indexing")]);
}
