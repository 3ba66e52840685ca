//! The result of a call: a finished command, or the id of a background job.

use crate::finished::FinishedCommand;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::Output;

#[derive(Serialize, JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum CommandOutput {
    Foreground(FinishedCommand),
    Background { kind: Kind, job_id: String },
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Background,
}

impl CommandOutput {
    pub fn job(job_id: String) -> Self {
        Self::Background { kind: Kind::Background, job_id }
    }
}

impl Output for CommandOutput {
    fn render(&self) -> String {
        match self {
            Self::Foreground(finished) => finished.render(),
            Self::Background { job_id, .. } => format!("started background job {job_id}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::schema;
    use serde_json::json;

    #[test]
    fn a_job_has_its_documented_shape_and_fits_the_schema() {
        let mut value = json!(CommandOutput::job("bash-1".into()));
        assert_eq!(schema::conform(&schema::of_output::<CommandOutput>(), &mut value), Ok(()));
        assert_eq!(value, json!({"kind": "background", "jobId": "bash-1"}));
    }
}
