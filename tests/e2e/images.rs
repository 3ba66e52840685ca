//! `--image`, `read_image` and the attachment store.

use crate::files::expect;
use crate::support::*;
use std::fs;

const VISION_MODEL: [&str; 2] = ["--model", "deepseek-vision"];
const DATA_URL: &str = "data:image/png;base64,iVBOR";

/// Returns a GIF that declares this size and has one black pixel.
pub fn gif(width: u16, height: u16) -> Vec<u8> {
    let rest = b"\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0;";
    [&b"GIF89a"[..], &width.to_le_bytes(), &height.to_le_bytes(), rest].concat()
}

fn read_image(path: &str) -> Reply {
    call("read_image", json!({"file_path": path}))
}

fn stored_count(user: &User) -> usize {
    let folders = fs::read_dir(user.home.join("attachments/v1/objects")).unwrap();
    folders.flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap()).count()
}

#[test]
fn images_reach_the_model_and_are_removed_with_the_last_session_that_uses_them() {
    let user = User::new();
    user.file("small.GIF", gif(2, 2));
    user.file("wide.gif", gif(4096, 2));
    let run =
        user.task(&[&VISION_MODEL[..], &["--image", "small.GIF"]].concat(), [read_image("wide.gif"), say("ok")]).ok();
    assert_eq!(run.last_request().body.matches(DATA_URL).count(), 2);
    assert_has(&json!(user.logged_data("tool/result")).to_string(), &["\"width\":2000"]);
    assert_lacks(&json!(user.logged()).to_string(), "iVBOR");
    let id_of = |log: &std::path::PathBuf| log.parent().unwrap().file_name().unwrap().to_str().unwrap().to_string();
    let first = id_of(&user.session_logs()[0]);

    user.task(&VISION_MODEL, [read_image("small.GIF"), say("ok")]).ok();
    assert_eq!(stored_count(&user), 2);
    user.dsh(&["sessions", "rm", &first], []).ok();
    assert_eq!(stored_count(&user), 1);
    user.dsh(&["sessions", "rm", &id_of(&user.session_logs()[0])], []).ok();
    assert_eq!(stored_count(&user), 0);
}

#[test]
fn an_unusable_image_is_refused() {
    let user = User::new();
    user.file("bomb.gif", gif(60_000, 60_000));
    user.file("cut.gif", &gif(2, 2)[..20]);
    user.file("misnamed.png", gif(2, 2));
    user.file("text.png", "words");
    user.file("heavy.gif", vec![0; 21 << 20]);
    let steps = [
        (read_image("bomb.gif"), "Error: 8192 pixels a side"),
        (read_image("cut.gif"), "Error: damaged"),
        (read_image("misnamed.png"), "Error: rename it"),
        (read_image("text.png"), "Error: no PNG"),
        (read_image("heavy.gif"), "Error: 20 MiB"),
    ];
    expect(&user, &VISION_MODEL, steps);
    assert_has(&user.task(&[&VISION_MODEL[..], &["--image", "none.png"]].concat(), []).exits(2).err, &["none.png"]);
}

#[test]
fn a_decoder_that_runs_out_of_memory_fails_only_its_image() {
    let user = User::new();
    user.file("large.gif", gif(8000, 8000));
    user.file("small.gif", gif(2, 2));
    let config = json!({"root": user.home.join("attachments/v1"), "codecMemoryMb": 32});
    let patch = user.patch(&json!([{"id": "attachment-local", "config": config}]).to_string());
    let run = user
        .task(
            &[&patch, VISION_MODEL[0], VISION_MODEL[1]],
            [read_image("large.gif"), read_image("small.gif"), say("ok")],
        )
        .ok();
    assert_has(&run.results()[0], &["Error: ", "could not be decoded"]);
    assert_has(&run.last_request().body, &[DATA_URL]);
}

#[test]
fn a_model_that_takes_no_images_is_sent_none() {
    let user = User::new();
    user.file("a.gif", gif(2, 2));
    expect(&user, &["--model", "deepseek-v4-pro"], [(read_image("a.gif"), "Error: image")]);
    assert_has(
        &user.task(&["--model", "deepseek-v4-pro", "--image", "a.gif"], []).exits(2).err,
        &["deepseek-v4-pro", "image"],
    );
}
