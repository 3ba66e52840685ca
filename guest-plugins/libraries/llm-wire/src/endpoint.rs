use crate::{Encoding, failure};
use dsh_model_catalogue::Prices;
use dsh_sdk::host::http::{self, Response};
use dsh_sdk::llm::Failure;
use dsh_sdk::{Blob, Context};

pub const DEFAULT_IDLE_TIMEOUT_MS: u64 = 300_000;
const MAX_ERROR_BYTES: usize = 64 << 10;

/// The URL, key and headers with which requests are sent.
#[derive(Clone)]
pub struct Endpoint {
    url: String,
    /// The name of the secret that the host adds.
    key: Option<String>,
    key_header: &'static str,
    idle_timeout_ms: u64,
    pub headers: Vec<(String, String)>,
    /// Whether the model accepts images. If it does not, it is only told that an image was there.
    pub takes_images: bool,
    /// Empty if they are not known.
    pub prices: Vec<Prices>,
    /// What to tell the user if the server reads only part of a request. Only local servers do that in silence.
    pub truncation_remedy: Option<&'static str>,
}

impl Endpoint {
    pub fn new<E: Encoding>(base_url: &str, key: Option<&str>, idle_timeout_ms: u64) -> Self {
        let headers = [("content-type", "application/json"), ("accept", "text/event-stream")];
        Self {
            url: with_path(base_url, E::PATH),
            key_header: E::KEY_HEADER,
            key: key.filter(|name| !name.is_empty()).map(String::from),
            idle_timeout_ms,
            takes_images: false,
            prices: Vec::new(),
            truncation_remedy: None,
            headers: headers.map(|(name, value)| (name.into(), value.into())).into(),
        }
    }

    /// Posts `body`, and returns the response if the server accepts the request.
    pub(crate) async fn post(&self, cx: &Context, body: &Blob) -> Result<Response, Failure> {
        let request = http::Request {
            method: "POST".into(),
            url: self.url.clone(),
            headers: self.headers.clone(),
            body: Vec::new(),
            // The secret is always set, even if empty. Otherwise a provider without a key would get the key of another
            // provider on the same origin.
            secret: Some(self.key.as_ref().map(|key| format!("{key} {}", self.key_header)).unwrap_or_default()),
            idle_timeout_ms: Some(self.idle_timeout_ms),
            follow_redirects: true,
            extra: None,
        };
        let response = http::send_blob(cx, request, body).await.map_err(|error| {
            let extra = error.is("TRANSPORT").then(|| r#"{"unreachable":true}"#.into());
            Failure { extra, ..error.into() }
        })?;
        let status = response.status();
        if (200..300).contains(&status) {
            return Ok(response);
        }
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BYTES {
            match response.read(cx).await {
                Ok(bytes) if !bytes.is_empty() => body.extend(bytes),
                _ => break,
            }
        }
        cx.check()?;
        Err(self.explain(failure::reported(Some(status), &body), &response.headers()))
    }

    /// Adds to a failure what the response's headers say, where the failure came from, and what to do about it.
    pub(crate) fn explain(&self, mut failure: Failure, headers: &[(String, String)]) -> Failure {
        let header = |name: &str| headers.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, v)| v);
        failure.request_id =
            ["x-request-id", "request-id", "x-deepseek-request-id"].into_iter().find_map(header).cloned();
        let wait = header("retry-after").and_then(|value| failure::retry_after_ms(value, dsh_sdk::now()));
        failure.retry_after_ms = wait.or(failure.retry_after_ms);

        let remedy = match (failure.code.as_str(), &self.key, failure.retry_after_ms) {
            // The host's own messages name the URL.
            ("ABORTED" | "TIMEOUT" | "TRANSPORT", ..) if failure.status.is_none() => return failure,
            ("AUTH", Some(key), _) => format!("; check the key in {key}"),
            ("AUTH", None, _) => "; no key was sent, so set the provider's apiKeyEnv".into(),
            ("QUOTA", ..) => "; check the account's balance and limits, or choose another provider".into(),
            ("REFUSAL" | "CONTENT_FILTER", ..) => "; word the request differently, or choose another model".into(),
            ("HTTP_404" | "HTTP_405", ..) => "; check the model's id, and the base URL, which often ends in /v1".into(),
            (.., Some(wait)) => format!("; it asks for a wait of {} s", wait.div_ceil(1000)),
            _ => String::new(),
        };
        let status = failure.status.map(|status| format!("HTTP {status} ")).unwrap_or_default();
        let url = self.url.split('?').next().unwrap_or_default();
        failure.message += &format!(" ({status}from {url}{remedy})");
        failure
    }
}

/// Names `key` in a model's `extra` if the row may send that secret to the server, and it is not set.
pub fn note_missing_key(extra: &mut Option<String>, base_url: &str, key: &str) {
    if http::check(base_url.trim(), Some(key)).is_err_and(|error| error.is("MISSING_CREDENTIAL")) {
        dsh_sdk::extra::set(extra, "missingKey", key);
    }
}

/// Appends `path` to the base URL. People write the base with or without the path, and with or without the `/v1` that a
/// path starts with.
fn with_path(base_url: &str, path: &str) -> String {
    let base_url = base_url.trim();
    let (base, query) = base_url.split_at(base_url.find(['?', '#']).unwrap_or(base_url.len()));
    let base = base.trim_end_matches('/').trim_end_matches(path);
    let base = if path.starts_with("/v1/") { base.trim_end_matches("/v1") } else { base };
    format!("{base}{path}{query}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base_urls_as_people_write_them() {
        for base in ["http://h/v1", "http://h/v1/", " http://h/v1//\n", "http://h/v1/chat/completions/"] {
            assert_eq!(with_path(base, "/chat/completions"), "http://h/v1/chat/completions");
        }
        for base in ["http://h", "http://h/v1/", "http://h/v1/messages"] {
            assert_eq!(with_path(base, "/v1/messages"), "http://h/v1/messages");
        }
        assert_eq!(with_path("http://h/?version=1", "/responses"), "http://h/responses?version=1");
    }
}
