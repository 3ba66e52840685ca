//! The results of the terminal tools, as values for programs and as text for the model.

use dsh_sdk::prelude::*;
use dsh_sdk::terminals::{Scrollback, Terminal, Viewport, WaitReason};
use dsh_sdk::tools::Output;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TerminalInfo {
    session_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<u32>,
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub motd: Option<String>,
}

fn status(terminal: &Terminal) -> String {
    terminal.exit.as_ref().map_or("running".into(), |exit| format!("ended with {}", exit.describe()))
}

impl From<Terminal> for TerminalInfo {
    fn from(terminal: Terminal) -> Self {
        let (status, Terminal { id, name, kind, pid, .. }) = (status(&terminal), terminal);
        Self { session_id: id, name, r#type: kind, pid, status, motd: None }
    }
}

impl Output for TerminalInfo {
    fn render(&self) -> String {
        let name = self.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let motd = self.motd.as_ref().map(|text| format!("\n{text}")).unwrap_or_default();
        format!("{}{name} [{}] {}{motd}", self.session_id, self.r#type, self.status)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct TerminalList(pub Vec<TerminalInfo>);

impl Output for TerminalList {
    fn render(&self) -> String {
        if self.0.is_empty() {
            "(no terminals)".into()
        } else {
            Vec::from_iter(self.0.iter().map(TerminalInfo::render)).join("\n")
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum SendOutput {
    Foreground { viewport: String, wait_reason: &'static str, session_status: String, truncated: bool },
    Background { job_id: String },
}

impl From<Viewport> for SendOutput {
    fn from(Viewport { terminal, text, truncated, reason, .. }: Viewport) -> Self {
        let wait_reason = match reason {
            WaitReason::StdinRead => "stdin_read",
            WaitReason::InferredIdle => "inferred_idle",
            WaitReason::Timeout => "timeout",
            WaitReason::SessionExit => "session_exit",
        };
        Self::Foreground { viewport: text, wait_reason, session_status: status(&terminal), truncated }
    }
}

impl Output for SendOutput {
    fn render(&self) -> String {
        match self {
            Self::Background { job_id } => format!("Started the job {job_id}."),
            Self::Foreground { viewport, wait_reason, session_status, truncated } => {
                let start = if *truncated { "[earlier output is cut]\n" } else { "" };
                format!("{start}{viewport}\n[wait: {wait_reason}; terminal: {session_status}]")
            }
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadOutput {
    text: String,
    total_lines: u32,
    line_begin: u32,
    line_end: u32,
    truncated: bool,
}

impl From<Scrollback> for ReadOutput {
    fn from(Scrollback { text, total, begin, end, truncated, .. }: Scrollback) -> Self {
        Self { text, total_lines: total, line_begin: begin, line_end: end, truncated }
    }
}

impl Output for ReadOutput {
    fn render(&self) -> String {
        format!(
            "{}\n[lines {}-{} of {}, back from the newest]",
            self.text, self.line_begin, self.line_end, self.total_lines
        )
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignalOutput {
    pub delivered: bool,
    pub target_pgid: u32,
}

impl Output for SignalOutput {
    fn render(&self) -> String {
        format!("Sent to the process group {}.", self.target_pgid)
    }
}
