//! `lsp`, against clangd and pyright.

use crate::files::expect;
use crate::support::*;

fn server_patch(user: &User, command: &[&str], extension: &str, language: &str) -> String {
    let server = json!({"command": command[0], "args": command[1..], "extensionToLanguage": {extension: language}});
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
