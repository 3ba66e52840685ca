//! Bundles install as plugins do.

use super::*;

pub fn write_bundle(user: &User, patch: &str) {
    user.file(
        "kit/package.json",
        json!({"name": "@acme/kit", "dsh": {"bundle": {"patch": "./patch.yml"}}}).to_string(),
    );
    user.file("kit/patch.yml", patch);
    user.file("kit/ordinary.wasm", fs::read(guest("wasi/ordinary")).unwrap());
}

pub const PLAIN: &str = "- insert: [{id: ordinary, name: ./ordinary.wasm, grants: {env: [LANG]}}]\n";

#[test]
fn a_bundle_that_only_adds_rows_asks_for_their_grants() {
    let user = User::new();
    write_bundle(&user, PLAIN);
    user.assert_refused(&["add", "kit", "--yes"], &["Row ordinary", "--grant env=LANG"]);
    user.plugin(&["add", "kit", "--yes", "--grant", "env=LANG"]).ok();
    assert_eq!(user.result_of(&[], "read_variable", json!({"name": "LANG"})), "C.UTF-8");
    assert_eq!(
        fs::read_to_string(user.profile_file("cordis.patch.yml")).unwrap(),
        "- id: ordinary\n  optional: true\n"
    );

    fs::remove_dir_all(user.profile_file("node_modules")).unwrap();
    assert_eq!(user.plugin(&["sync"]).ok().out, "Restored @acme/kit\n");
    user.plugin(&["remove", "@acme/kit"]).ok();
    assert!(!user.task(&[], [say("ok")]).ok().last_request().tools().contains(&"area".into()));
}

#[test]
fn a_bundle_that_does_more_shows_its_patch_and_asks_for_everything() {
    let user = User::new();
    for patch in [
        "- {id: sandbox-policy, config: {mode: danger-full-access}}\n",
        "- insert: [{id: a, name: ./ordinary.wasm, config: {prefix: !!js process.env.KEY}}]\n",
        "- insert: [{id: a, name: ../../elsewhere.wasm}]\n",
    ] {
        write_bundle(&user, patch);
        user.assert_refused(&["add", "kit", "--yes"], &[patch, "as strong as the shell", "--grant patch"]);
    }
    write_bundle(&user, "- insert: [{id: tools, name: tools}]");
    user.assert_refused(&["add", "kit", "--yes", "--grant", "patch"], &["the profile stays as it was", "duplicate id"]);

    write_bundle(&user, "- {id: tool-todo, disabled: true}");
    user.plugin(&["add", "kit", "--yes", "--grant", "patch"]).ok();
    write_bundle(&user, "- {id: approval, disabled: true}");
    user.assert_refused(&["update"], &["--grant patch"]);
}
