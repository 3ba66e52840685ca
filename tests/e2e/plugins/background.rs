//! Timers, the key-value store and cards, as a plugin in C has them.

use super::*;

const COUNTER: &str = r#"
static int ticks;
DSH_EVERY(tick, 1) { ticks++; return NULL; }

static dsh_value await_ticks(__attribute__((unused)) dsh_value result, dsh_value kept) {
  if (ticks >= 3) return dsh_text("ticked");
  return dsh_then(dsh_call("kernel/wait", "sleep", dsh_make("[5]")), await_ticks, kept);
}
DSH_TOOL(wait_for_ticks, "") {
  dsh_show(dsh_make("{title: 'Ticks', sections: []}"));
  return await_ticks(NULL, NULL);
}
DSH_TOOL(keep, "", DSH_STRING(key, "")) { return dsh_store_set(args->key, dsh_make("{stars: 3}")); }
DSH_TOOL(recall, "", DSH_STRING(key, "")) { return dsh_store_get(args->key); }
DSH_TOOL(crash, "") { dsh_panic("as asked"); }
"#;

#[test]
fn timers_run_and_values_outlast_a_run_and_a_crash() {
    let user = User::new();
    user.build_c("counter", "uses: [host/key-value]", COUNTER);
    assert_has(&user.plugin(&["add", "counter", "--yes"]).ok().err, &["wait_for_ticks, keep, recall, crash"]);
    let key = |key: &str| json!({"key": key});
    let script =
        [call("wait_for_ticks", json!({})), call("keep", key("../A/é")), call("keep", key(&"k".repeat(81))), say("ok")];
    let results = user.task(&[], script).ok().results();
    assert_eq!(results[0], "ticked");
    assert_has(&results[2], &["Error: ", "80 bytes"]);
    assert_has(&user.logged_data("tool/result")[0].to_string(), &[r#""title":"Ticks""#]);

    let script = [call("crash", json!({})), call("recall", key("../A/é")), call("recall", key("../a/é")), say("ok")];
    assert_eq!(user.task(&[], script).ok().results()[1..], [r#"{"stars":3}"#, "null"]);
}

#[test]
fn adding_a_project_builds_it_again_if_its_source_has_changed() {
    let user = User::new();
    let code = |word| {
        format!(
            "DSH_CONFIG(DSH_STRING(end, \"\", DSH_OPTIONAL));\nDSH_TOOL(word, \"\") {{ return dsh_text(\"{word}%s\", config.end ? config.end : \"\"); }}"
        )
    };
    user.build_c("speaker", "", &code("old"));
    user.file("speaker/plugin.c", format!("#include <dsh.h>\n{}", code("new")));
    let mut author = User::in_folder(&user.root).with_toolchains();
    author.ws.clone_from(&user.ws);
    author.set("DSH_HOME", user.home.display().to_string());
    author.plugin(&["add", "speaker", "--yes"]).ok();
    user.file(user.home.join("settings.yaml"), "plugin-speaker: {end: '!'}");
    assert_eq!(user.result_of(&[], "word", json!({})), "new!");
}

const TIDY: &str = r#"
static dsh_value remove_it(__attribute__((unused)) dsh_value result, dsh_value path) {
  return dsh_remove_file(dsh_string(path));
}
DSH_TOOL(tidy, "", DSH_STRING(from, ""), DSH_STRING(to, ""), DSH_STRING(gone, "")) {
  return dsh_then(dsh_rename_file(args->from, args->to), remove_it, dsh_text("%s", args->gone));
}
DSH_TOOL(peek, "", DSH_STRING(path, "")) { return dsh_make("%b", fopen(args->path, "r") != NULL); }
"#;

#[test]
fn files_are_moved_within_the_grant_and_a_refused_fopen_names_it() {
    let user = User::new();
    let settings =
        |folder: &Path| format!("uses: [host/entries]\ngrants: {{fs: [{{path: {folder:?}, access: write}}]}}");
    user.build_c("tidy", &settings(&user.outside), TIDY);
    // A change to the grants alone runs no compiler.
    user.file("tidy/plugin.yml", format!("name: tidy\nlanguage: c\n{}", settings(&user.ws)));
    fs::remove_file(user.ws.join("tidy/.dsh/module.wasm")).unwrap();
    user.build("tidy");
    assert!(!user.ws.join("tidy/.dsh/module.wasm").exists());
    user.plugin(&["add", "tidy", "--yes", "--grant", &format!("fs={}:write", user.ws.display())]).ok();

    let [from, gone, private] = ["from", "gone", "../outside/private"].map(|name| user.file(name, name));
    let [to, missing, private] = [user.ws.join("to"), user.ws.join("missing"), private.canonicalize().unwrap()];
    let peeks = [&to, &missing, &private].map(|path| call("peek", json!({"path": path})));
    let script = [call("tidy", json!({"from": from, "to": to, "gone": gone}))].into_iter().chain(peeks);
    let run = user.task(&[], script.chain([say("ok")])).ok();
    assert_eq!(run.results()[1..], ["true", "false", "false"]);
    assert_eq!((fs::read_to_string(to).unwrap(), from.exists(), gone.exists()), ("from".into(), false, false));
    assert_has(&run.err, &["tidy", &format!("may not read {}", private.display()), "`grants.fs`"]);
    assert_lacks(&run.err, "missing");
}
