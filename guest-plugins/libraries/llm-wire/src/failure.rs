//! Reads the errors that servers report, in an error response or inside a stream.

use dsh_sdk::llm::Failure;
use dsh_sdk::text;
use serde_json::Value;
use std::time::UNIX_EPOCH;

const MAX_MESSAGE_BYTES: usize = 2_000;
const MAX_EXCERPT_BYTES: usize = 200;

const OUT_OF_FUNDS: &[&str] = &[
    "insufficient quota",
    "insufficient balance",
    "insufficient credit",
    "quota exceeded",
    "quota exhausted",
    "quota reached",
    "exceeded your current quota",
    "usage limit exceeded",
    "usage limit reached",
    "balance exhausted",
    "balance is too low",
    "credits exhausted",
    "out of credit",
    "requires more credits",
];
const TOO_LONG: &[&str] = &[
    "context length",
    "context window",
    "context size",
    "context limit",
    "maximum model length",
    "maximum prompt length",
    "model token limit",
    "prompt is too long",
    "input is too long",
    "input tokens exceed",
    "reduce the length of the messages",
    "prompt too long",
    "prompt exceeds max length",
    "input token count",
    "range of input length",
    "maximum allowed input length",
    "too many tokens",
    "token limit exceeded",
    "request too large",
    "too many images",
    "too much media",
];

/// Returns the failure that `body` describes. An error inside a stream has no `status`, though its body may name one.
pub fn reported(status: Option<u16>, body: &[u8]) -> Failure {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let places = [&json["error"], &json[0]["error"], &json["choices"][0]["error"]];
    let error = places.into_iter().find(|error| !error.is_null()).unwrap_or(&json);
    let texts = [error, &error["message"], &error["detail"], &json["message"]];
    let mut message = match texts.into_iter().filter_map(Value::as_str).find(|text| !text.trim().is_empty()) {
        Some(message) => message.trim().to_owned(),
        None if body.trim_ascii().is_empty() => "the server gave no reason".into(),
        None => excerpt(body),
    };
    // A gateway's own message says only that the provider behind it failed, so the provider's message is added.
    if let Some(upstream) = error["metadata"]["raw"].as_str() {
        message = format!("{message}: {upstream}");
    }

    let named_status = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
    let status = status.or(named_status.filter(|code| (400..600).contains(code)).map(|code| code as u16));
    let labels = [&error["code"], &error["type"]].map(|label| label.as_str().unwrap_or_default()).join(" ");
    let words = format!("{labels} {message}").to_ascii_lowercase().replace(['_', '-'], " ");
    let (is_brief_limit, retry_after_ms) = google_limit(&error["details"]);
    let code = if is_brief_limit { "RATE_LIMIT".into() } else { classify(status, &words) };
    Failure { status, retry_after_ms, ..Failure::new(&code, text::head(&message, MAX_MESSAGE_BYTES)) }
}

/// Google words a limit for a minute like one for a day, and only the details differ. Returns whether the limit soon
/// passes, and the wait for such a limit.
fn google_limit(details: &Value) -> (bool, Option<u64>) {
    let details = || details.as_array().into_iter().flatten();
    let violations = details().flat_map(|detail| detail["violations"].as_array().into_iter().flatten());
    let quotas = Vec::from_iter(violations.filter_map(|violation| violation["quotaId"].as_str()));
    let is_brief = !quotas.is_empty() && quotas.iter().all(|quota| quota.contains("PerMinute"));
    let wait = details().find_map(|detail| retry_after_ms(detail["retryDelay"].as_str()?.strip_suffix('s')?, 0));
    (is_brief, wait.filter(|_| is_brief))
}

fn classify(status: Option<u16>, words: &str) -> String {
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let code = match status {
        Some(401 | 403) => "AUTH",
        Some(413) => "INVALID_REQUEST",
        _ if mentions(OUT_OF_FUNDS) => "QUOTA",
        Some(429) => "RATE_LIMIT",
        Some(408) => "TIMEOUT",
        Some(400 | 422 | 500) | None if mentions(TOO_LONG) => "CONTEXT_WINDOW_EXCEEDED",
        Some(400) => "INVALID_REQUEST",
        None if mentions(&["rate limit"]) => "RATE_LIMIT",
        None if mentions(&["invalid request", "invalid prompt"]) => "INVALID_REQUEST",
        Some(500..) | None => "SERVER",
        Some(other) => return format!("HTTP_{other}"),
    };
    code.into()
}

/// The failure of a reply that the server ended for a reason of its own, such as a content filter.
pub fn stopped_early(reason: &str) -> Failure {
    let code = match reason {
        "model_context_window_exceeded" => "CONTEXT_WINDOW_EXCEEDED".into(),
        "error" | "network_error" | "insufficient_system_resource" => "SERVER".into(),
        "model_length" => "CONTEXT_WINDOW_EXCEEDED".into(),
        other => other.to_ascii_uppercase(),
    };
    Failure::new(&code, format!("the model stopped early, with the reason {reason:?}"))
}

pub fn bad_event(cause: &serde_json::Error, data: &[u8]) -> Failure {
    Failure::new("MALFORMED_RESPONSE", format!("the stream has a bad event ({cause}): {}", excerpt(data)))
}

/// The failure of a body that is neither a stream nor the `expected` kind of JSON.
pub fn unexpected_body(expected: &str, body: &[u8]) -> Failure {
    let message = format!("the response is no {expected}, so check the base URL: {}", excerpt(body));
    Failure::new("MALFORMED_RESPONSE", message)
}

pub fn truncated() -> Failure {
    Failure::new("STREAM_CLOSED", "the stream ended before the reply did")
}

pub fn empty() -> Failure {
    Failure::new("EMPTY_RESPONSE", "the model's reply had no text and no tool call")
}

/// Returns the start of a body, on one line.
fn excerpt(body: &[u8]) -> String {
    let start = String::from_utf8_lossy(&body[..body.len().min(MAX_EXCERPT_BYTES)]);
    let ellipsis = if body.len() > MAX_EXCERPT_BYTES { "…" } else { "" };
    start.split_whitespace().collect::<Vec<_>>().join(" ") + ellipsis
}

/// Returns the wait that a `Retry-After` header asks for, in seconds or as a date, unless that time has passed.
pub(crate) fn retry_after_ms(header: &str, now_ms: u64) -> Option<u64> {
    let wait = match header.trim().parse::<f64>() {
        Ok(seconds) => (seconds * 1000.0).ceil() as u64,
        Err(_) => {
            let date = httpdate::parse_http_date(header).ok()?.duration_since(UNIX_EPOCH).ok()?;
            (date.as_millis() as u64).saturating_sub(now_ms)
        }
    };
    // The wait is capped because the log holds only integers that a double represents exactly.
    (wait > 0).then_some(wait.min((1 << 53) - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_get_a_code_and_keep_their_message() {
        let cases = [
            (Some(401), r#"{"error":{"message":"insufficient balance"}}"#, "AUTH", "insufficient balance"),
            (Some(402), r#"{"error":{"message":"Insufficient Balance"}}"#, "QUOTA", "Insufficient Balance"),
            (Some(429), r#"{"error":{"message":"pay","code":"insufficient_quota"}}"#, "QUOTA", "pay"),
            (Some(429), r#"[{"error":{"message":"slow down"}}]"#, "RATE_LIMIT", "slow down"),
            (Some(413), "context length", "INVALID_REQUEST", "context length"),
            (
                Some(400),
                r#"{"error":{"message":"x","type":"exceed_context_size_error"}}"#,
                "CONTEXT_WINDOW_EXCEEDED",
                "x",
            ),
            (Some(400), r#"{"object":"error","message":"bad"}"#, "INVALID_REQUEST", "bad"),
            (Some(404), r#"{"error":"no such model"}"#, "HTTP_404", "no such model"),
            (Some(422), r#"{"detail":"bad field"}"#, "HTTP_422", "bad field"),
            (Some(502), "<h1>Bad\r\n  Gateway</h1>", "SERVER", "<h1>Bad Gateway</h1>"),
            (Some(503), "", "SERVER", "the server gave no reason"),
            (None, r#"{"error":{"code":429,"message":"a","metadata":{"raw":"b"}}}"#, "RATE_LIMIT", "a: b"),
            (None, r#"{"choices":[{"error":{"code":"400","message":"no"}}]}"#, "INVALID_REQUEST", "no"),
            (None, r#"{"error":{"code":"context_length_exceeded","message":"x"}}"#, "CONTEXT_WINDOW_EXCEEDED", "x"),
            (Some(529), r#"{"type":"error","error":{"type":"overloaded_error","message":"x"}}"#, "SERVER", "x"),
            (None, r#"{"type":"error","error":{"type":"rate_limit_error","message":"x"}}"#, "RATE_LIMIT", "x"),
            (None, r#"{"type":"error","code":"invalid_prompt","message":"x"}"#, "INVALID_REQUEST", "x"),
            (Some(400), "exceed context limit", "CONTEXT_WINDOW_EXCEEDED", "exceed context limit"),
            (Some(408), "late", "TIMEOUT", "late"),
            (Some(400), "Prompt too long", "CONTEXT_WINDOW_EXCEEDED", "Prompt too long"),
            (Some(429), "too many tokens", "RATE_LIMIT", "too many tokens"),
            (None, r#"{"error":{"code":7,"message":"crashed"}}"#, "SERVER", "crashed"),
        ];
        for (status, body, code, message) in cases {
            let failure = reported(status, body.as_bytes());
            assert_eq!((failure.code.as_str(), failure.message.as_str()), (code, message), "{body}");
        }
    }

    #[test]
    fn googles_limit_for_a_minute_passes_and_that_for_a_day_does_not() {
        for (quota, expected) in [("TokensPerMinute", ("RATE_LIMIT", Some(1500))), ("RequestsPerDay", ("QUOTA", None))]
        {
            let details = serde_json::json!([{"violations": [{"quotaId": quota}]}, {"retryDelay": "1.5s"}]);
            let body = serde_json::json!([{"error": {"message": "exceeded your current quota", "details": details}}]);
            let failure = reported(Some(429), body.to_string().as_bytes());
            assert_eq!((failure.code.as_str(), failure.retry_after_ms), expected);
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_to_come() {
        let cases = [
            ("120", Some(120_000)),
            (" 0.25 ", Some(250)),
            ("Thu, 01 Jan 1970 00:00:12 GMT", Some(2_000)),
            ("Thu, 01 Jan 1970 00:00:01 GMT", None),
            ("0", None),
            ("-3", None),
            ("NaN", None),
            ("soon", None),
        ];
        for (header, expected) in cases {
            assert_eq!(retry_after_ms(header, 10_000), expected, "{header}");
        }
    }
}
