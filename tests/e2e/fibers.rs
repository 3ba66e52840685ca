//! The lifecycle of fibers, driven through the kernel crate's API.

use crate::support::lab::*;
use crate::support::*;
use dsh_kernel::{FiberState, ReconcileError, Row};
use std::sync::Arc;

fn follower() -> Value {
    let events = ["acme:lab/shape", "internal/plugin", "internal/status", "internal/service", "internal/dispatch"];
    row("lab/follower", json!({"isolate": {CONTROL: true}, "grants": {"provide": [CONTROL], "listen": events}}))
}

/// The same plugin under another config.
fn reconfigured(row: &Row, spec: &Value) -> Arc<Row> {
    Arc::new(Row::new(&row.id, row.plugin.clone(), settings(spec)))
}

#[tokio::test]
async fn unloading_a_plugin_removes_its_tool_its_prompt_section_its_listener_and_its_process() {
    let lab = Lab::boot(&[registries(), vec![holder("held", "600.1")]].concat()).await;
    assert_eq!(lab.read("inspector", "act").await, ["<held>", "<held>", "Error: <held>"]);
    assert_sleepers("600.1", 1);

    lab.tree.kernel.unmount("held").await;
    assert_eq!(sleepers("600.1"), 0);
    assert_eq!(lab.read("inspector", "act").await, ["", "", "Error: there is no tool `probe`; the tools are "]);
    lab.tree.shutdown().await;
}

#[tokio::test]
async fn dependents_follow_their_provider() {
    let lab = Lab::boot(&[]).await;
    lab.mount(&listener("x", json!({}))).await;
    let status = lab.status("x").unwrap();
    assert_eq!(
        (status.state, status.missing, status.effects.len()),
        (FiberState::Pending, vec!["acme:lab/journal".into()], 0)
    );

    lab.mount(&journal()).await;
    assert_eq!(lab.read("journal", "take").await, ["x: started x"]);
    lab.crash("journal").await;
    lab.tree.kernel.settled().await;
    assert_eq!(lab.read("journal", "take").await, ["x: started x"], "both are new instances");

    lab.tree.kernel.restart("x");
    lab.tree.kernel.settled().await;
    assert_eq!(lab.read("journal", "take").await, ["x: unloading", "x: started x"]);
    lab.unmount("journal").await;
    assert_eq!(lab.status("x").unwrap().state, FiberState::Pending);
    lab.tree.shutdown().await;
}

#[tokio::test]
async fn a_required_listener_that_is_down_fails_its_events_until_it_is_back_or_removed() {
    let lab = Lab::boot(&[journal(), dispatcher(&["waterfall go"])]).await;
    let row = lab.row(&listener("x", json!({})));
    lab.tree.kernel.mount(row.clone());
    lab.tree.kernel.settled().await;
    lab.tree.kernel.mount(reconfigured(&row, &listener("x", json!({"mark": "broken"}))));
    lab.tree.kernel.settled().await;
    assert_eq!(lab.read("dispatcher", "act").await, ["UNAVAILABLE: the plugin x was unloaded"]);
    lab.unmount("x").await;
    assert_eq!(lab.read("dispatcher", "act").await, ["default:go"]);
    lab.tree.shutdown().await;
}

#[tokio::test]
async fn an_injection_comes_and_goes_with_an_optional_service() {
    let lab = Lab::boot(&[follower()]).await;
    let effects = || lab.status("follower").unwrap().effects;
    let alone = effects();
    for _ in 0..2 {
        lab.mount(&journal()).await;
        assert_eq!(effects(), [&alone[..], &["listener acme:lab/shape".into()]].concat());
        let mut notes = Vec::new();
        while notes.len() < 2 {
            notes.extend(lab.read("journal", "take").await);
        }
        notes.sort();
        assert_eq!(notes, ["follower: entered", "follower: timer"]);
        lab.unmount("journal").await;
        assert_eq!(effects(), alone);
    }
    lab.tree.shutdown().await;
}

#[tokio::test]
async fn observers_are_notified_of_rows_and_services_and_can_block_a_dispatch() {
    let lab = Lab::boot(&[follower()]).await;
    lab.mount(&journal()).await;
    lab.mount(&dispatcher(&["emit@allowed 1", "serial@forbidden 2"])).await;
    assert_eq!(lab.read("dispatcher", "act").await, ["()", "BLOCKED: serial acme:lab/vote by dispatcher"]);
    lab.unmount("journal").await;
    let heard = lab.read("follower", "act").await.join(", ").replace("FiberState::", "");
    assert_eq!(
        heard,
        "mounted true, Loading, Active, provided true, Unloading, provided false, Pending, mounted false"
    );
    lab.tree.shutdown().await;
}

#[tokio::test]
async fn a_config_update_restarts_the_row_unless_it_takes_the_update_over() {
    let lab = Lab::boot(&[journal()]).await;
    let row = lab.row(&listener("x", json!({})));
    for (config, notes) in [
        (json!({"mark": "1"}), vec!["x: started 1"]),
        (json!({"mark": "1"}), vec![]),
        (json!({"mark": "2", "adapts": true}), vec!["x: unloading", "x: started 2"]),
        (json!({"mark": "3"}), vec![r#"x: {"mark":"3"}"#]),
    ] {
        lab.tree.kernel.mount(reconfigured(&row, &listener("x", config)));
        lab.tree.kernel.settled().await;
        assert_eq!(lab.read("journal", "take").await, notes);
    }
    lab.tree.kernel.restart("x");
    lab.tree.kernel.settled().await;
    assert_eq!(lab.read("journal", "take").await, ["x: unloading", "x: started 3"]);
    lab.tree.shutdown().await;
}

#[tokio::test]
async fn a_list_change_takes_effect_whole_or_not_at_all() {
    let lab = Lab::boot(&[]).await;
    let made = |spec: Value| Arc::new(lab.row(&spec));
    let [journal, dispatcher, x, y] =
        [journal(), dispatcher(&["waterfall go"]), listener("x", json!({})), listener("y", json!({}))].map(made);
    let list = |listeners: &[&Arc<Row>]| [&[&journal, &dispatcher], listeners].concat().into_iter().cloned().collect();
    let (kernel, heard) = (&lab.tree.kernel, async || lab.read("dispatcher", "act").await.remove(0));
    kernel.reconcile(list(&[&x])).await.unwrap();

    let broken = made(listener("z", json!({"mark": "broken"})));
    let Err(ReconcileError::RolledBack(failed)) = kernel.reconcile(list(&[&y, &broken])).await else {
        panic!("it went through")
    };
    assert_eq!((&*failed[0].id, &failed[0].state), ("z", &FiberState::Failed("it is broken".into())));
    assert_eq!(heard().await, "x(default:go+x)");
    assert!(matches!(kernel.reconcile(list(&[&x, &x])).await, Err(ReconcileError::Invalid(id, _)) if id == "x"));

    lab.read("journal", "take").await;
    kernel.reconcile(list(&[&y, &x])).await.unwrap();
    assert_eq!(heard().await, "y(x(default:go+y+x))");
    assert_eq!(lab.read("journal", "take").await, ["y: started y"], "the unchanged row was left alone");
    lab.tree.shutdown().await;
}

#[tokio::test]
async fn a_child_works_in_its_parents_scope_and_goes_with_the_scope_or_the_parent() {
    let lab = Lab::boot(&[journal(), dispatcher(&["waterfall go"])]).await;
    let file = lab.user.file("child.wasm", std::fs::read(guest("lab/listener")).unwrap());
    let parent = |granted: &[&str]| {
        let config =
            json!({"file": file, "config": r#"{"mark": "c"}"#, "grants": json!({"listen": EVENTS}).to_string()});
        let grants =
            json!({"mount": true, "provide": [CONTROL], "listen": granted, "fs": [{"path": file, "access": "read"}]});
        row("lab/parent", json!({"isolate": {CONTROL: true}, "config": config, "grants": grants}))
    };
    lab.mount(&parent(&EVENTS[1..])).await;
    assert!(
        matches!(lab.status("parent").unwrap().state, FiberState::Failed(why) if why.contains("can't pass on what it lacks"))
    );

    lab.mount(&parent(&EVENTS)).await;
    assert!(lab.is_active("parent/child"));
    assert_eq!(lab.read("dispatcher", "act").await, ["default:go"], "the child listens in a scope");
    lab.crash("parent").await;
    lab.tree.kernel.settled().await;
    let notes = lab.read("journal", "take").await;
    assert_eq!(notes, ["parent/child: started c", "parent/child: unloading", "parent/child: started c"]);

    let mut fibers = lab.tree.kernel.watch();
    lab.read("parent", "act").await;
    while fibers.next().await.iter().any(|status| status.id == "parent/child") {}
    assert!(lab.is_active("parent"));
    lab.tree.shutdown().await;
}

#[tokio::test]
async fn a_policy_that_a_failing_change_removes_never_lets_an_event_pass() {
    let lab = Lab::boot(&[]).await;
    let policy = listener("policy", json!({}));
    let broken = listener("broken", json!({"mark": "broken", "slow": true}));
    let [journal, dispatcher, policy, broken] =
        [journal(), dispatcher(&["waterfall go"]), policy, broken].map(|row| Arc::new(lab.row(&row)));
    lab.tree.kernel.reconcile(vec![journal.clone(), dispatcher.clone(), policy]).await.unwrap();
    let probe = async {
        loop {
            assert_ne!(lab.read("dispatcher", "act").await, ["default:go"]);
        }
    };
    tokio::select! {
        outcome = lab.tree.kernel.reconcile(vec![journal, dispatcher, broken]) => assert!(outcome.is_err()),
        () = probe => {}
    }
    lab.tree.shutdown().await;
}

#[tokio::test]
async fn a_change_to_the_list_does_not_revive_a_row_that_must_not_restart() {
    let lab = Lab::boot(&[]).await;
    let fragile = Arc::new(Row { restart: false, optional: true, ..lab.row(&follower()) });
    let [journal, x] = [journal(), listener("x", json!({}))].map(|row| Arc::new(lab.row(&row)));
    lab.tree.kernel.reconcile(vec![journal.clone(), fragile.clone(), x]).await.unwrap();
    lab.crash("follower").await;
    lab.tree.kernel.reconcile(vec![journal, fragile]).await.unwrap();
    assert!(matches!(lab.status("follower").unwrap().state, FiberState::Failed(_)));
    lab.tree.shutdown().await;
}

#[tokio::test]
async fn an_optional_row_cannot_take_the_tool_name_of_an_unmounted_required_row() {
    let lab = Lab::boot(&registries()).await;
    let mut squatter = holder("squatter", "600.4");
    squatter["config"]["name"] = "held".into();
    lab.tree.kernel.mount(Row { optional: false, ..lab.row(&holder("held", "600.4")) });
    lab.tree.kernel.settled().await;
    lab.unmount("held").await;
    lab.mount(&squatter).await;
    assert!(
        matches!(lab.status("squatter").unwrap().state, FiberState::Failed(why) if why.contains("registered by held"))
    );
    lab.tree.shutdown().await;
}

#[tokio::test]
async fn a_refused_provider_does_not_close_an_open_service() {
    let impostor = row("agent/closed-registry", json!({"optional": true}));
    let lab = Lab::boot(&[registries(), vec![impostor, holder("held", "600.5")]].concat()).await;
    assert!(lab.is_active("held") && !lab.is_active("closed-registry"));
    lab.tree.shutdown().await;
}

#[tokio::test]
async fn a_plugin_cannot_keep_the_tree_from_settling() {
    let lab = Lab::boot(&registries()).await;
    for (how, why) in [("calls", "`apply` of `kernel/plugin` took over"), ("injections", "never came to rest")] {
        let mut endless = lab.row(&row("agent/endless-start", json!({"optional": true, "config": {"how": how}})));
        (endless.limits.call_timeout_ms, endless.restart) = (1000, false);
        lab.tree.kernel.mount(endless);
        lab.tree.kernel.settled().await;
        let state = lab.status("endless-start").unwrap().state;
        assert!(matches!(&state, FiberState::Failed(message) if message.contains(why)), "{state:?}");
    }
    lab.tree.shutdown().await;
}
