//! Sends the client its notifications. Events arrive in order and no listener here waits, so the order is kept.

use dsh_jsonrpc::server::Server;
use dsh_sdk::agent::{self, Activity, StatusChange};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, LoggedEvent, format};
use dsh_sdk::subagent::{self, RunEnd, RunInfo, StopReason};
use serde_json::{Value, json};

pub fn forward(cx: &Context, server: &'static Server) -> Result<()> {
    session::event::listen(cx, async |_, LoggedEvent { session, event }| {
        let session = json!(session);
        for line in format::encode_unpacked(&event)?.lines() {
            server.notify("session.event", format_args!(r#"{{"sessionId":{session},"event":{line}}}"#));
        }
        Ok(())
    })?;
    agent::status::listen(cx, async |_, StatusChange { agent, status, .. }| {
        let status = if status == Activity::Idle { "idle" } else { "running" };
        server.notify("session.status", json!({"sessionId": agent, "status": status}));
        Ok(())
    })?;
    subagent::start::listen(cx, async |_, run| {
        session_ids(&run).inspect(|session_ids| server.notify("subagent.started", session_ids));
        Ok(())
    })?;
    let finished = async |_: &Context, RunEnd { run, outcome }| {
        let Some(mut params) = session_ids(&run) else { return Ok(()) };
        (params["provider"], params["agentId"]) = (run.provider.into(), run.child.into());
        params["status"] = if outcome.stop_reason == StopReason::Completed { "ok" } else { "error" }.into();
        params["stopReason"] = outcome.stop_reason.name().into();
        if !outcome.output.is_empty() {
            params["lastAssistantMessage"] = serde_json::from_str(&format::encode_content(&outcome.output)?)?;
        }
        server.notify("subagent.finished", params);
        Ok(())
    };
    subagent::end::listen(cx, finished).map(drop)
}

/// Returns `None` for a child that is another program, which has no session here.
fn session_ids(run: &RunInfo) -> Option<Value> {
    run.local.then(|| json!({"parentSessionId": run.parent, "childSessionId": run.child}))
}
