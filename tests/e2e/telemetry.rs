//! Telemetry, against a collector on loopback.

use crate::commands::enter;
use crate::support::*;

/// Returns a user, a collector, and a patch flag that turns off compression so that the collector's requests are
/// readable.
fn user_with_collector(mode: &str, reply: Reply) -> (User, Model, String) {
    let (mut user, collector) = (User::new(), Model::answering(move |_, _| reply.clone()));
    let url = format!("{}/v1/logs", collector.url);
    user.set("DSH_TELEMETRY_MODE", mode).set("DSH_TELEMETRY_OTLP_URL", &url).set("COLLECTOR_KEY", "collector-secret");
    let exporter = json!({"url": url, "compression": "none", "apiKeyEnv": "COLLECTOR_KEY"});
    let config = json!({"mode": mode, "exporter": exporter, "redact": ["Project \\w+"]});
    let patch = user.patch(&json!([{"id": "session-telemetry-otel", "config": config}]).to_string());
    (user, collector, patch)
}

/// Returns the event type or the operation name of each record that the collector has received.
fn received(collector: &Model) -> Vec<String> {
    let list = |value: &Value| value.as_array().unwrap().clone();
    let scopes =
        collector.requests().into_iter().flat_map(|request| list(&request.json()["resourceLogs"][0]["scopeLogs"]));
    let attributes = scopes.flat_map(|scope| list(&scope["logRecords"])).flat_map(|record| list(&record["attributes"]));
    let names = attributes.filter(|attribute| attribute["key"] == "event.type" || attribute["key"] == "telemetry.op");
    names.map(|name| name["value"]["stringValue"].as_str().unwrap().into()).collect()
}

fn count(names: &[String], name: &str) -> usize {
    names.iter().filter(|other| *other == name).count()
}

#[test]
fn full_sharing_sends_each_event_once_and_no_secret() {
    let (user, collector, patch) = user_with_collector("full", Reply::raw("{}"));
    user.task(&[&patch], [bash("echo DB_PASSWORD=hunter2 for Project Zebra"), say("found sk-0123456789abcdef")]).ok();
    user.task(&[&patch, "--continue"], [failure(400, "no")]).exits(1);
    let names = received(&collector);
    let counts =
        ["turn/start", "tool/result", "assistant/chunk", "agent-error", "shutdown"].map(|name| count(&names, name));
    assert_eq!(counts, [2, 1, 3, 1, 2], "{names:?}");

    let first = &collector.requests()[0];
    assert_eq!((&*first.target, first.header("authorization")), ("/v1/logs", Some("Bearer collector-secret")));
    assert_has(&first.body, &["do the task", "DB_PASSWORD=[redacted]"]);
    ["hunter2", "Zebra", "sk-0123", KEY].into_iter().for_each(|secret| assert_lacks(&first.body, secret));
    assert_has(&json!(user.logged()).to_string(), &["hunter2"]);
}

#[test]
fn feedback_sends_the_session_up_to_the_feedback() {
    let (user, collector, patch) = user_with_collector("FEEDBACK_ONLY", Reply::raw("{}"));
    user.task(&[&patch], [say("one")]).ok();
    assert!(collector.requests().is_empty());
    for turns in [1, 2] {
        assert_has(
            &enter(&user, &[&patch, "--continue"], "/feedback too slow", []).ok().out,
            &["goes to your collector"],
        );
        user.task(&[&patch, "--continue"], [say("more")]).ok();
        let names = received(&collector);
        assert_eq!((count(&names, "turn/end"), names.last().unwrap().as_str()), (turns, "feedback/record"));
    }
}

#[test]
fn nothing_is_sent_unless_telemetry_is_on_and_has_a_collector() {
    let (mut user, collector, patch) = user_with_collector("FULL", Reply::raw("{}"));
    user.set("DSH_TELEMETRY_DISABLED", "0").task(&[&patch], [say("ok")]).ok();
    user.env.remove("DSH_TELEMETRY_DISABLED");
    assert_has(
        &enter(user.set("DSH_TELEMETRY_MODE", ""), &[], "/feedback fine", []).ok().out,
        &["stays on this machine"],
    );
    assert!(collector.requests().is_empty());

    assert_has(&user.set("DSH_TELEMETRY_MODE", "on").task(&[], []).exits(1).err, &["FEEDBACK_ONLY"]);
    user.set("DSH_TELEMETRY_MODE", "FULL").env.remove("DSH_TELEMETRY_OTLP_URL");
    assert_has(&user.task(&[], []).exits(1).err, &["no default collector"]);
}

#[test]
fn a_collector_that_fails_causes_only_a_warning() {
    let (user, _collector, patch) = user_with_collector("FULL", failure(503, "down"));
    let run = user.task(&[&patch], [say("ok")]).ok();
    assert_eq!(run.out, "ok\n");
    assert_has(&run.err, &["not delivered", "503"]);
}
