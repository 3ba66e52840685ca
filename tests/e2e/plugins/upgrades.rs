//! Plugins that were built against different minor versions of an interface work together.

use super::*;

const DEFAULT_MODEL: &str = "agent/default-model";
const REPLACE_DEFAULT_MODEL: &str = "- {id: agent-default-model, disabled: true}\n";
/// A C step that turns an error into text, so that a test sees its code.
const SHOW: &str = r#"
    static dsh_value show(dsh_value result, dsh_value kept) {
      if (!dsh_is_error(result)) return result ? result : kept;
      return dsh_text("%s: %s", dsh_string(dsh_get(result, "code")), dsh_string(dsh_get(result, "message")));
    }"#;

fn c_row(user: &User, id: &str, settings: Value, code: &str) -> Value {
    let lines = String::from_iter(settings.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value}\n")));
    json!({"id": id, "name": user.build_c(id, &lines, code), "grants": settings["grants"]})
}

/// The row of a plugin with one tool, which calls the function of `service` that its argument names.
pub fn caller(user: &User, id: &str, tool: &str, service: &str) -> Value {
    let code = format!(
        r#"{SHOW}
        DSH_TOOL({tool}, "", DSH_STRING(function, "")) {{
          return dsh_always(dsh_call("{service}", args->function, NULL), show, NULL);
        }}"#
    );
    c_row(user, id, json!({"grants": {"call": [service]}}), &code)
}

/// Makes the project build against a future version of the WIT, in which `default-model` has the function `motto`.
fn use_future_wit(user: &User, project: &str) {
    let motto = "interface default-model {\n  @since(version = 1.99.0)\n  \
                 motto: async func(cx: borrow<context>) -> result<string, error>;";
    for entry in fs::read_dir(format!("{ROOT}/wit/deps")).unwrap().map(Result::unwrap) {
        let wit = fs::read_to_string(entry.path()).unwrap().replace(&format!("@{}", wit_version()), "@1.99.0");
        let path = Path::new(project).join("wit/dsh").join(entry.file_name());
        user.file(path, wit.replace("interface default-model {", motto));
    }
}

fn ask(tool: &str, function: &str) -> Reply {
    call(tool, json!({"function": function}))
}

#[test]
fn an_old_caller_works_with_a_new_provider() {
    let user = User::new();
    ["provider", "late"].iter().for_each(|project| use_future_wit(&user, project));
    user.use_released_wit("early");
    let code = r#"
        DSH_PROVIDE(model, "agent/default-model", "config") { return dsh_make("{provider: 'deepseek-official', model: 'later'}"); }
        DSH_PROVIDE(motto, "agent/default-model", "motto") { return dsh_text("onward"); }"#;
    // A project may name an interface with the version that was current when it was written.
    let provider = c_row(&user, "provider", json!({"grants": {"provide": ["dsh:agent/default-model@1.0.0"]}}), code);
    let [early, late] = ["early", "late"].map(|id| caller(&user, id, id, DEFAULT_MODEL));

    let patch = user.patch(&format!("{REPLACE_DEFAULT_MODEL}{}", insert(&[provider, early, late])));
    let run = user.task(&[&patch], [ask("early", "config"), ask("late", "motto"), say("ok")]).ok();
    assert_has(&run.results()[0], &["\"model\":\"later\""]);
    assert_eq!(run.results()[1], "onward");
    // The bundled runner is an older caller too.
    assert_eq!(run.last_request().json()["model"], "later");
}

#[test]
fn a_provider_built_against_the_released_wit_answers_a_new_function_with_an_error() {
    let user = User::new();
    use_future_wit(&user, "late");
    caller(&user, "late", "late", DEFAULT_MODEL);
    user.plugin(&["add", "late", "--yes", "--grant", "call=agent/default-model"]).ok();
    let provider = row("released/old-provider", json!({"grants": {"provide": [DEFAULT_MODEL], "mount": true}}));

    let patch = user.patch(&format!("{REPLACE_DEFAULT_MODEL}{}", insert(&[provider])));
    let run = user.task(&[&patch], [ask("late", "motto"), ask("late", "config"), say("ok")]).ok();
    assert_eq!(
        run.results()[0],
        "UNIMPLEMENTED: the plugin old-provider was built against dsh:agent/default-model@1.0.0, which has no `motto`; \
         update that plugin"
    );
    assert_has(&run.results()[1], &["\"model\":\"from-yaml\""]);
    assert_eq!(run.last_request().json()["model"], "from-yaml");
}

#[test]
fn an_old_callback_or_listener_answers_a_new_function_with_an_error() {
    let user = User::new();
    // The SDK dispatches only `on`, so that is the function that the event gains.
    let wit = "package acme:bell@VERSION;
        interface tower {
          use dsh:kernel/types@1.0.0.{callback, context, error};
          rope: async func(cx: borrow<context>) -> result<callback, error>;
        }
        interface rope {
          use dsh:kernel/types@1.0.0.{callback, context, error};
          pull: async func(via: borrow<callback>, cx: borrow<context>) -> result<string, error>;
          // cut: async func(via: borrow<callback>, cx: borrow<context>) -> result<string, error>;
        }
        interface ring {
          use dsh:kernel/types@1.0.0.{context, error, parallel};
          before: async func(via: borrow<parallel>, cx: borrow<context>, event: string) -> result<_, error>;
          // on: async func(via: borrow<parallel>, cx: borrow<context>, event: string) -> result<_, error>;
        }";
    user.file("old/wit/bell.wit", wit.replace("VERSION", "1.0.0"));
    user.file("new/wit/bell.wit", wit.replace("VERSION", "1.1.0").replace("// ", "@since(version = 1.1.0) "));
    let settings = |grants| json!({"grants": grants, "uses": ["acme:bell/rope"]});
    let code = r#"
        DSH_PROVIDE(rope, "acme:bell/tower", "rope") { return dsh_callback("acme:bell/rope"); }
        DSH_PROVIDE(pull, "acme:bell/rope", "pull") { return dsh_text("dong"); }
        DSH_ON(hear, "acme:bell/ring") { return NULL; }"#;
    let old =
        c_row(&user, "old", settings(json!({"provide": ["acme:bell/tower"], "listen": ["acme:bell/ring"]})), code);
    let code = r#"
        static dsh_value use(dsh_value rope, dsh_value function) {
          return dsh_always(dsh_call("acme:bell/rope", dsh_string(function), dsh_make("[%v]", rope)), show, NULL);
        }
        DSH_TOOL(rope, "", DSH_STRING(function, "")) {
          return dsh_then(dsh_call("acme:bell/tower", "rope", NULL), use, dsh_text("%s", args->function));
        }
        DSH_TOOL(ring, "") {
          return dsh_always(dsh_dispatch("acme:bell/ring", NULL, dsh_text("noon"), NULL), show, dsh_text("rung"));
        }"#;
    let grants = json!({"call": ["acme:bell/tower"], "dispatch": ["acme:bell/ring"]});
    let new = c_row(&user, "new", settings(grants), &format!("{SHOW}{code}"));

    let script = || [ask("rope", "cut"), call("ring", json!({})), ask("rope", "pull"), say("ok")];
    let results = user.task(&[&user.patch(&insert(&[old.clone(), new.clone()]))], script()).ok().results();
    assert_has(&results[0], &["UNIMPLEMENTED: the plugin old", "acme:bell/rope@1.0.0", "`cut`"]);
    assert_has(&results[1], &["UNIMPLEMENTED: the plugin old", "acme:bell/ring@1.0.0", "`on`"]);
    assert_eq!(results[2], "dong");

    let mut optional = [old, new];
    optional.iter_mut().for_each(|row| row["optional"] = true.into());
    let run = user.task(&[&user.patch(&insert(&optional))], script()).ok();
    assert_eq!(run.results()[1], "rung");
    assert_has(&run.err, &["skipped as a listener"]);
}
