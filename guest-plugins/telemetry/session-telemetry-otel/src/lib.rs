//! Sends session events to the user's own OTLP collector. It reads the logs on a timer, so the loop never waits for it.

mod config;
mod follower;
mod otlp;
mod queue;
mod redact;

use config::Config;
use dsh_sdk::agent::{self, TurnFailure};
use dsh_sdk::host::env;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, FlushRequest, Header, log};
use dsh_sdk::session_telemetry::{Channel, Severity, SharingMode, TelemetryRecord, record, sharing};
use dsh_sdk::task::{self, Mutex};
use dsh_sdk::{debug, now};
use follower::Follower;
use queue::ExportQueue;
use redact::Redactor;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::Duration;

impl State for Config {}

struct Telemetry {
    cx: Context,
    mode: SharingMode,
    redactor: Redactor,
    followers: Mutex<BTreeMap<String, Follower>>,
    queue: ExportQueue,
}
impl State for Telemetry {}
export!(Telemetry: sharing, record, session::created, session::flush, agent::error);

impl Plugin for Telemetry {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let is_disabled = env::get("DSH_TELEMETRY_DISABLED").is_some_and(|value| !value.is_empty());
        let mode = if is_disabled { SharingMode::Disabled } else { config.mode()? };
        let (redactor, config) = (Redactor::new(&config.redact)?, config.install());
        let this = Self { cx, mode, redactor, followers: Mutex::default(), queue: ExportQueue::default() }.install();
        if mode == SharingMode::Disabled {
            return Ok(());
        }
        let cx = &this.cx;
        session::created::listen(cx, async move |_, header| this.follow(header).await)?;
        session::flush::listen(cx, async move |_, FlushRequest { session, closing, .. }| {
            if closing {
                this.close_session(&session).await;
            }
            Ok(())
        })?;
        agent::error::listen(cx, async move |_, TurnFailure { agent, failure, .. }| {
            let body = json!({"code": failure.code, "message": failure.message});
            this.emit_ops_event("agent-error", &agent, Severity::Error, body).await;
            Ok(())
        })?;
        for header in log::sessions(cx).await? {
            this.follow(header).await?;
        }
        let pause = Duration::from_millis(config.processor.scheduled_delay_millis.get());
        task::every(cx, pause, async move || this.export(cx).await);
        Ok(())
    }

    async fn unload() {
        let this = Self::get();
        let limit = Duration::from_millis(Config::get().shutdown_timeout_millis);
        let timeout = async {
            task::sleep(limit).await;
            this.queue.report_loss(&format!("the collector did not answer within {limit:?} of the end"));
        };
        task::race(this.export(&this.cx), timeout).await;
    }
}

impl sharing::Guest for Telemetry {
    async fn mode(_: &Context) -> Result<SharingMode> {
        Ok(Self::get().mode)
    }
}

impl Telemetry {
    async fn follow(&self, header: Header) -> Result<()> {
        let (id, follower) = (header.id.clone(), Follower::new(&self.cx, header, self.mode).await?);
        self.followers.lock().await.entry(id).or_insert(follower);
        Ok(())
    }

    async fn export(&self, cx: &Context) {
        for follower in self.followers.lock().await.values_mut() {
            self.collect(follower).await;
        }
        self.queue.send(cx).await;
    }

    /// Collects a closing session's remaining events, since its log can't be read afterwards.
    async fn close_session(&self, session: &str) {
        let Some(mut follower) = self.followers.lock().await.remove(session) else { return };
        self.collect(&mut follower).await;
        self.emit_ops_event("shutdown", session, Severity::Info, json!({})).await;
    }

    async fn collect(&self, follower: &mut Follower) {
        match follower.advance(&self.cx).await {
            Ok(records) => {
                for (topic, record) in records {
                    self.enqueue(&topic, record).await;
                }
            }
            Err(error) => self.queue.report_loss(&error.message),
        }
    }

    async fn emit_ops_event(&self, name: &str, session: &str, severity: Severity, body: Value) {
        if self.mode == SharingMode::Full {
            let (attributes, body) =
                (json!({"telemetry.op": name, "session.id": session}).to_string(), body.to_string());
            let record =
                TelemetryRecord { channel: Channel::Ops, time: now(), severity, attributes, body, extra: None };
            self.enqueue(name, record).await;
        }
    }

    async fn enqueue(&self, topic: &str, original: TelemetryRecord) {
        let redact = async |_: &Context, record: TelemetryRecord| {
            let redactor = &Self::get().redactor;
            Ok(TelemetryRecord {
                body: redactor.json(&record.body)?,
                attributes: redactor.json(&record.attributes)?,
                ..record
            })
        };
        match record::dispatch(&self.cx, Some(topic), original, redact).await {
            Ok(record) => self.queue.push(record),
            Err(error) => debug!("a record of {topic} is withheld: {error}"),
        }
    }
}
