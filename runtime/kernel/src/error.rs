//! Constructors for the error record that guests receive.

use crate::Error;

impl Error {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self::new("DENIED", message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new("INVALID", message)
    }

    pub fn aborted() -> Self {
        Self::new("ABORTED", "the call was cancelled")
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new("UNAVAILABLE", message)
    }
}
