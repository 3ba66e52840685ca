//! Telemetry, against a collector on loopback.

use crate::commands::enter;
use crate::support::*;

/// A user with a collector, and the flag that makes its requests readable.
fn collecting(mode: &str, reply: Reply) -> (User, Model, String) {
    let (mut user, collector) = (User::new(), Model::answering(move |_, _| reply.clone()));
    let url = format!("{}/v1/logs", collector.url);
    user.set("DSH_TELEMETRY_MODE", mode).set("DSH_TELEMETRY_OTLP_URL", &url).set("COLLECTOR_KEY", "collector-secret");
    let exporter = json!({"url": url, "compression": "none", "apiKeyEnv": "COLLECTOR_KEY"});
    let config = json!({"mode": mode, "exporter": exporter, "redact": ["Project \\w+"]});
    let patch = user.patch(&json!([{"id": "session-telemetry-otel", "config": config}]).to_string());
    (user, collector, patch)
}

/// The event's type or the signal's name, for each record.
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
    let (user, collector, patch) = collecting("full", Reply::raw("{}"));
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
fn feedback_releases_the_session_up_to_itself() {
    let (user, collector, patch) = collecting("FEEDBACK_ONLY", Reply::raw("{}"));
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
fn nothing_is_sent_unless_it_is_asked_for_and_has_somewhere_to_go() {
    let (mut user, collector, patch) = collecting("FULL", Reply::raw("{}"));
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
fn a_collector_that_fails_costs_only_a_warning() {
    let (user, _collector, patch) = collecting("FULL", failure(503, "down"));
    let run = user.task(&[&patch], [say("ok")]).ok();
    assert_eq!(run.out, "ok\n");
    assert_has(&run.err, &["not delivered", "503"]);
}
