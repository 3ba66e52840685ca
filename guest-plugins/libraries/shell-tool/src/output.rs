//! The result of a call: a finished command, or the id of a background job.

use crate::finished::FinishedCommand;
use dsh_sdk::prelude::*;
use dsh_sdk::shell::{self, Captured, ShellResult};
use dsh_sdk::text::add_line;
use dsh_sdk::tools::Output;
use serde_json::{Value, json};

#[derive(Serialize, JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum CommandOutput {
    Foreground(FinishedCommand),
    Background {
        kind: Kind,
        job_id: String,
        /// What the model is told of a command that became a job because it was slow.
        #[serde(skip)]
        report: Option<String>,
    },
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Background,
}

impl CommandOutput {
    pub fn job(job_id: String) -> Self {
        Self::Background { kind: Kind::Background, job_id, report: None }
    }

    pub fn still_running(job_id: String, ShellResult { stdout, stderr, timeout_ms, .. }: ShellResult) -> Self {
        // The file with the whole output is named when the job ends.
        let [stdout, stderr] = [stdout, stderr].map(|stream| Captured { truncated: false, ..stream });
        let mut report = shell::render(&stdout, &stderr);
        let advice =
            "Wait for it with job_output before you rely on it or give your final answer, or end it with job_kill";
        add_line(
            &mut report,
            &format!("[still running after {timeout_ms}ms, now as background job {job_id}. {advice}]"),
        );
        Self::Background { kind: Kind::Background, job_id, report: Some(report) }
    }
}

impl Output for CommandOutput {
    fn render(&self) -> String {
        match self {
            Self::Foreground(finished) => finished.render(),
            Self::Background { report: Some(report), .. } => report.clone(),
            Self::Background { job_id, .. } => format!("started background job {job_id}"),
        }
    }

    fn meta(&self) -> Option<Value> {
        match self {
            Self::Foreground(finished) => finished.meta(),
            Self::Background { job_id, .. } => {
                Some(json!({"status": format!("runs as job {job_id}"), "failed": false}))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::schema;

    #[test]
    fn a_job_has_its_documented_shape_and_fits_the_schema() {
        let mut value = json!(CommandOutput::job("bash-1".into()));
        assert_eq!(schema::conform(&schema::of_output::<CommandOutput>(), &mut value), Ok(()));
        assert_eq!(value, json!({"kind": "background", "jobId": "bash-1"}));
    }
}
