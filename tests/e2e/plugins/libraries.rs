//! Libraries: components that know nothing of dsh.

use super::*;

#[test]
fn a_librarys_functions_become_tools_under_the_rows_grants() {
    let mut user = User::new();
    user.set("SHOWN", "yes").set("HIDDEN", "no");
    let config = json!({"prefix": "geo_", "descriptions": {"area": "Adds areas."}});
    let patch = user.patch(&insert(&[row(
        "wasi/ordinary",
        json!({"config": config, "grants": {"env": ["SHOWN"]}, "optional": true}),
    )]));
    let script = [
        call("geo_area", json!({"shapes": [{"rectangle": {"sideA": 2, "sideB": 3}}, {"rectangle": {"sideA": 4}}]})),
        call("geo_area", json!({"shapes": ["point"]})),
        call("geo_read_variable", json!({"name": "SHOWN"})),
        call("geo_read_variable", json!({"name": "HIDDEN"})),
        call("geo_area", json!({"shapes": [{"rectangle": {"sideA": 256}}]})),
        call("geo_crash", json!({})),
        say("ok"),
    ];
    let run = user.task(&[&patch], script).ok();
    assert_eq!(run.results()[..4], ["22", "Error: a point has no area", "yes", "null"]);
    assert_has(&run.results()[4], &["sideA", "u8"]);
    assert_has(&run.results()[5], &["ordinary failed: it trapped"]);
    let first = &run.model.requests()[0];
    assert_has(&first.body, &["Adds areas.", r#""required":["sideA"]"#]);
    assert!(!first.tools().contains(&"geo_open".into()));
}

#[test]
fn a_library_installs_like_a_plugin() {
    let mut user = User::new();
    let file = guest("wasi/ordinary").display().to_string();
    assert_has(
        &user.plugin(&["add", &file, "--yes", "--grant", "env=SHOWN"]).ok().err,
        &["area", "read the variable \"SHOWN\""],
    );
    assert_eq!(user.set("SHOWN", "yes").plugin(&["call", "read_variable", r#"{"name": "SHOWN"}"#]).ok().out, "yes\n");
}
