//! The promise that a compiled plugin goes on working when a package gains a minor version.

use super::*;

const OLD: &str = "dsh:agent/default-model@1.0.0";
const NEW: &str = "dsh:agent/default-model@1.1.0";

/// Gives the project a version 1.1.0 of `dsh:agent`, with one more function.
fn add_later_wit(user: &User, project: &str) {
    let wit = fs::read_to_string(format!("{ROOT}/wit/deps/agent.wit"))
        .unwrap()
        .replace("package dsh:agent@1.0.0", "package dsh:agent@1.1.0");
    let more = "interface default-model {\n  motto: async func(cx: borrow<context>) -> result<string, error>;";
    user.file(format!("{project}/wit/agent.wit"), wit.replace("interface default-model {", more));
}

fn asker(user: &User, name: &str, interface: &str, function: &str) -> Value {
    let code = format!(r#"DSH_TOOL({name}, "") {{ return dsh_call("agent/default-model", "{function}", NULL); }}"#);
    let grants = json!({"call": [interface]});
    json!({"id": name, "name": user.build_c(name, &format!("grants: {grants}"), &code), "grants": grants})
}

#[test]
fn a_guest_of_one_minor_version_works_with_a_provider_of_the_next() {
    let user = User::new();
    ["provider", "late"].iter().for_each(|project| add_later_wit(&user, project));
    let code = r#"
        DSH_PROVIDE(model, "agent/default-model", "config") { return dsh_make("{provider: 'deepseek-official', model: 'later'}"); }
        DSH_PROVIDE(motto, "agent/default-model", "motto") { return dsh_text("onward"); }"#;
    let grants = json!({"provide": [NEW]});
    let provider = json!({"name": user.build_c("provider", &format!("grants: {grants}"), code), "grants": grants});
    let (early, late) = (asker(&user, "early", OLD, "config"), asker(&user, "late", NEW, "motto"));

    let patch =
        user.patch(&format!("- {{id: agent-default-model, disabled: true}}\n{}", insert(&[provider, early, late])));
    let run = user.task(&[&patch], [call("early", json!({})), call("late", json!({})), say("ok")]).ok();
    assert_has(&run.results()[0], &["\"model\":\"later\""]);
    assert_eq!(run.results()[1], "onward");
    // The bundled runner is such a guest too.
    assert_eq!(run.last_request().json()["model"], "later");

    user.is_refused(&["add", "late", "--yes"], &["`motto`", NEW, OLD]);
}
