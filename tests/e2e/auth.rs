//! `dsh auth`.

use crate::support::*;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

fn auth(user: &User, arguments: &[&str], piped: &str) -> Run {
    let (model, input) = (Model::new([]), File::open(user.file("../input", piped)).unwrap());
    Running::new(user.command(&model, &[&["auth"], arguments].concat()).stdin(input), model).finish()
}

#[test]
fn a_stored_key_is_private_used_and_removable() {
    let mut user = User::new();
    user.env.remove("DEEPSEEK_API_KEY");
    let stored = auth(&user, &[], "\u{feff}sk-stored-#1\r\n").ok();
    assert_lacks(&(stored.out + &stored.err), "sk-stored");
    auth(&user, &["OTHER_KEY"], "other").ok();
    assert_eq!(fs::metadata(user.home.join(".credentials.yaml")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(user.task(&[], [say("ok")]).ok().last_request().header("authorization"), Some("Bearer sk-stored-#1"));

    auth(&user, &["remove", "DEEPSEEK_API_KEY"], "").ok();
    assert_eq!(auth(&user, &["list"], "").ok().out, "OTHER_KEY\n");
    assert_has(&user.task(&[], []).exits(1).err, &["DEEPSEEK_API_KEY", "dsh auth"]);
}

#[test]
fn an_invalid_key_is_refused_and_not_echoed() {
    let user = User::new();
    assert_has(&auth(&user, &[], "").exits(1).err, &["no key was given"]);
    assert_has(&auth(&user, &[], "one\ntwo\n").exits(1).err, &["nothing was stored"]);
    assert_lacks(&auth(&user, &["sk-on-the-command-line"], "").exits(2).err, "sk-on");
    assert!(!user.home.join(".credentials.yaml").exists());
}

#[test]
fn a_key_typed_at_the_terminal_is_not_echoed() {
    let user = User::new();
    let mut terminal = Terminal::start(&user, Model::new([]), &["auth", "TYPED_KEY"], true);
    terminal.wait_for("(hidden)");
    terminal.press("sk-typed\n");
    assert_lacks(&terminal.finish().ok().err, "sk-typed");
    assert_has(&fs::read_to_string(user.home.join(".credentials.yaml")).unwrap(), &["TYPED_KEY", "sk-typed"]);
}
