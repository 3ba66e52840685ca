use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;
use std::time::Duration;

/// What one instance may use. The defaults suit a stranger's plugin. Passing a limit ends the instance.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    /// All of its linear memories and tables.
    pub memory_mb: u32,
    /// Time that it may run without returning or awaiting. 0 is no limit.
    pub busy_ms: u64,
    /// Time for one call, not counting waits on another plugin or a person. 0 is no limit.
    pub call_timeout_ms: u64,
    /// Time for a call to return once it is cancelled, counted likewise. 0 is no limit.
    pub cancel_grace_ms: u64,
    /// One call's arguments or result. A message too large to receive is the sender's error.
    pub message_mb: u32,
    /// Open handles and registrations.
    pub handles: u32,
    /// Calls into it that run at once, and emits from it that are undelivered; more have to wait. Its open calls
    /// and timers are bounded in proportion.
    pub queued_calls: u32,
    /// Warnings and errors in any ten seconds.
    pub log_kb: u32,
    /// Host memory held on its behalf: blobs and messages in transit.
    pub host_memory_mb: u32,
    /// Its private data folder.
    pub storage_mb: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory_mb: 128,
            busy_ms: 2_000,
            call_timeout_ms: 30_000,
            cancel_grace_ms: 3_000,
            message_mb: 16,
            handles: 1_000,
            queued_calls: 1_000,
            log_kb: 16,
            host_memory_mb: 64,
            storage_mb: 64,
        }
    }
}

impl Limits {
    pub fn message_bytes(&self) -> usize {
        megabytes(self.message_mb)
    }

    /// With those of `asked`, a JSON object, that are tighter.
    pub(crate) fn tightened(&self, asked: &str) -> serde_json::Result<Self> {
        let mut limits = json!(self);
        for (name, asked) in serde_json::from_str::<BTreeMap<String, u64>>(asked)? {
            let room = |limit| if limit == 0 && name.ends_with("Ms") { u64::MAX } else { limit };
            if limits[&name].as_u64().is_none_or(|held| room(asked) < room(held)) {
                limits[&name] = asked.into();
            }
        }
        serde_json::from_value(limits)
    }
}

pub(crate) fn megabytes(count: u32) -> usize {
    (count as usize) << 20
}

/// Whether `spent` passes a limit in milliseconds, where 0 is none.
pub(crate) fn exceeds(spent: Duration, limit_ms: u64) -> bool {
    limit_ms != 0 && spent > Duration::from_millis(limit_ms)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_can_only_be_tightened() {
        let held = Limits { call_timeout_ms: 0, ..Limits::default() };
        let asked = r#"{"memoryMb": 8, "handles": 99999, "busyMs": 0, "callTimeoutMs": 5}"#;
        assert_eq!(held.tightened(asked).unwrap(), Limits { memory_mb: 8, call_timeout_ms: 5, ..Limits::default() });
        assert!(held.tightened(r#"{"memory": 1}"#).unwrap_err().to_string().contains("unknown field `memory`"));
    }
}
