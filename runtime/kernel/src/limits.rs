//! The limits on an instance's memory, time and handles.

use crate::Error;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

pub(crate) use crate::api::bindings::dsh::kernel::workers::Limit;

/// What one instance may use. The defaults suit a stranger's plugin. Passing a limit ends the instance.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    /// The total size of the instance's linear memories and tables.
    pub memory_mb: u32,
    /// The time that the guest may run without returning or awaiting. 0 is no limit.
    pub busy_ms: u64,
    /// The time for one call, not counting waits on another plugin or a person. 0 is no limit.
    pub call_timeout_ms: u64,
    /// The time for a call to return once it is cancelled, counted in the same way. 0 is no limit.
    pub cancel_grace_ms: u64,
    /// The size of one call's arguments or result. If a message is too large for its receiver, the sender gets the
    /// error.
    pub message_mb: u32,
    /// The number of open handles and registrations.
    pub handles: u32,
    /// The number of calls into the instance that run at once, and of its emits that are not yet delivered. Further
    /// ones wait. Its open calls and timers are limited in proportion.
    pub queued_calls: u32,
    /// The size of the warnings and errors that it logs in any ten seconds.
    pub log_kb: u32,
    /// The host memory that is held on its behalf, for blobs and messages in transit.
    pub host_memory_mb: u32,
    /// The size of its private data folder.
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

    /// Applies each limit in `asked`, a JSON object, that is tighter than the current one.
    pub(crate) fn tightened_by(&self, asked: &str) -> serde_json::Result<Self> {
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

/// An instance tried to pass a limit. As a trap this ends the instance; as an [`Error`] it is `TOO_LARGE`.
#[derive(Debug)]
pub struct LimitExceeded {
    pub(crate) limit: Limit,
    pub(crate) message: String,
}

impl Limit {
    pub(crate) fn exceeded(self, message: String) -> LimitExceeded {
        LimitExceeded { limit: self, message }
    }
}

impl fmt::Display for LimitExceeded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for LimitExceeded {}

impl From<LimitExceeded> for Error {
    fn from(exceeded: LimitExceeded) -> Self {
        Self::new("TOO_LARGE", exceeded.message)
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
        assert_eq!(held.tightened_by(asked).unwrap(), Limits { memory_mb: 8, call_timeout_ms: 5, ..Limits::default() });
        assert!(held.tightened_by(r#"{"memory": 1}"#).unwrap_err().to_string().contains("unknown field `memory`"));
    }
}
