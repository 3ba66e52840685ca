//! Jobs as values for programs and as text for the model.

use dsh_sdk::jobs::{Job, JobOutput};
use dsh_sdk::prelude::*;
use dsh_sdk::text;
use dsh_sdk::tools::Output;
use serde_json::{Value, json};

const LABEL_BYTES: usize = 200;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobView {
    id: String,
    kind: String,
    label: String,
    #[schemars(extend("enum" = ["running", "stopping", "completed", "killed", "failed"]))]
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    started_at: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    finished_at: Option<u64>,
}

impl From<Job> for JobView {
    fn from(Job { id, spec, status, detail, started_at, finished_at, .. }: Job) -> Self {
        Self { id, kind: spec.kind, label: spec.label, status: status.name(), detail, started_at, finished_at }
    }
}

impl JobView {
    pub fn end_summary(&self) -> String {
        format!("Background job {} has ended {}: {}", self.id, self.status_line(), self.short_label())
    }

    fn status_line(&self) -> String {
        match &self.detail {
            Some(detail) => format!("[status: {}, {detail}]", self.status),
            None => format!("[status: {}]", self.status),
        }
    }

    /// A label may be a whole script.
    fn short_label(&self) -> String {
        let label = self.label.trim();
        let start = text::head(label.lines().next().unwrap_or_default(), LABEL_BYTES);
        if start.len() < label.len() { format!("{start}…") } else { start.into() }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ListOutput(Vec<JobView>);

impl From<Vec<Job>> for ListOutput {
    fn from(jobs: Vec<Job>) -> Self {
        Self(jobs.into_iter().map(JobView::from).collect())
    }
}

impl Output for ListOutput {
    fn render(&self) -> String {
        if self.0.is_empty() {
            return "(no background jobs)".into();
        }
        let line = |job: &JobView| format!("{} [{}] {}: {}", job.id, job.kind, job.status, job.short_label());
        self.0.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ReadOutput {
    text: String,
    job: JobView,
}

impl From<JobOutput> for ReadOutput {
    fn from(JobOutput { text, job }: JobOutput) -> Self {
        Self { text, job: job.into() }
    }
}

impl Output for ReadOutput {
    fn render(&self) -> String {
        let text = if self.text.is_empty() { "(no new output)" } else { &self.text };
        format!("{}\n{}", text.strip_suffix('\n').unwrap_or(text), self.job.status_line())
    }

    fn meta(&self) -> Option<Value> {
        let JobView { id, status, detail, .. } = &self.job;
        let is_well =
            ["running", "completed"].contains(status) && detail.as_ref().is_none_or(|detail| detail == "exit code: 0");
        Some(json!({"status": format!("{id}: {}", detail.as_deref().unwrap_or(status)), "failed": !is_well}))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct KillOutput {
    outcome: KillOutcome,
    job: JobView,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum KillOutcome {
    CancellationRequested,
    AlreadyFinished,
}

impl From<Job> for KillOutput {
    fn from(job: Job) -> Self {
        let outcome =
            if job.status.has_ended() { KillOutcome::AlreadyFinished } else { KillOutcome::CancellationRequested };
        Self { outcome, job: job.into() }
    }
}

impl Output for KillOutput {
    fn render(&self) -> String {
        match self.outcome {
            KillOutcome::CancellationRequested => format!("cancellation requested for {}", self.job.id),
            KillOutcome::AlreadyFinished => format!("{} already finished {}", self.job.id, self.job.status_line()),
        }
    }
}
