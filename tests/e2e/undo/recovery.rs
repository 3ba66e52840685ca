//! Kills, interrupts and damage.

use super::{sessions, text, tree, turn};
use crate::support::*;
use rustix::process::Signal;
use std::fs;

#[test]
fn a_turn_that_is_interrupted_or_killed_can_be_undone() {
    for signal in [Signal::INT, Signal::KILL] {
        let user = User::new();
        user.file("a", "old");
        let running = user.start_task(&[], Model::new([bash("echo new > a; touch b; sleep 60")]));
        wait_for("the command to start", || user.ws.join("b").exists());
        running.signal(signal);
        running.finish();
        user.file("later", "mine");

        let run = sessions(&user, &["undo", "s"]).ok();
        assert_eq!(text(&user, "a"), "old");
        // Nobody saw a killed turn end, so it ends at the present state.
        let was_killed = signal == Signal::KILL;
        assert_eq!([run.err.contains("was not recorded"), !user.ws.join("later").exists()], [was_killed; 2]);
        sessions(&user, &["redo", "s"]).ok();
        assert_eq!([text(&user, "a"), text(&user, "later")], ["new\n", "mine"]);
    }
}

#[test]
fn an_undo_that_is_killed_is_finished_by_the_next_and_goes_no_further() {
    let user = User::new();
    turn(&user, &[], "mkdir a z; touch a/first z/last");
    let before = tree(&user.ws);
    turn(&user, &[], "rm a/first z/last");
    let after = tree(&user.ws);

    // A write waits for a folder that another program has locked.
    let folder = fs::File::open(user.ws.join("z")).unwrap();
    folder.lock().unwrap();
    let running = user.start(Model::new([]), &["sessions", "undo", "s"]);
    wait_for("the undo to begin", || user.ws.join("a/first").exists());
    running.signal(Signal::KILL);
    assert_eq!(running.finish().code, None);
    drop(folder);

    assert_has(&sessions(&user, &["undo", "s"]).ok().out, &["Finished undoing turn 2", "restored z/last"]);
    assert_eq!(tree(&user.ws), before);
    sessions(&user, &["redo", "s"]).ok();
    assert_eq!(tree(&user.ws), after);
}

#[test]
fn damage_in_the_store_is_named_and_never_reaches_the_workspace() {
    let user = User::new();
    user.file("a", "the old text");
    turn(&user, &[], "echo 1 > a");
    let store = user.home.join("undo/v1");
    for (path, (_, mut bytes)) in tree(&store) {
        if !bytes.is_empty() && !path.starts_with("sessions") {
            bytes[12] ^= 1;
            fs::write(store.join(path), bytes).unwrap();
        }
    }
    assert_has(&sessions(&user, &["undo", "s"]).exits(1).err, &["is damaged"]);
    assert_eq!(text(&user, "a"), "1\n");

    assert_has(&turn(&user, &[], "echo 2 > a").err, &["the workspace is copied again"]);
    sessions(&user, &["undo", "s"]).ok();
    assert_eq!(text(&user, "a"), "1\n");
}
