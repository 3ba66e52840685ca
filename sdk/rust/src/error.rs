pub use crate::wit::kernel::types::Error;

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }

    /// The error for work that stopped because its context was cancelled.
    pub fn aborted() -> Self {
        Self::new("ABORTED", "the call was cancelled")
    }

    /// The error for config that fits the schema but makes no sense.
    pub fn config(message: impl Into<String>) -> Self {
        Self::new("INVALID_CONFIG", message)
    }

    pub fn is(&self, code: &str) -> bool {
        self.code == code
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new("INVALID_JSON", error.to_string())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_error_displays_as_its_message() {
        assert_eq!(super::Error::new("CODE", "the cause").to_string(), "the cause");
    }
}
