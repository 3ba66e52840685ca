//! HTTP requests to the origins that the row's `http` grant names.

pub use crate::host::http::{Request, Response, send};
use crate::{Context, Result};

impl Request {
    /// A GET request that carries the origin's first granted secret, follows no redirect and has no time limit.
    pub fn get(url: impl Into<String>) -> Self {
        let (method, headers, body) = ("GET".into(), Vec::new(), Vec::new());
        Self {
            method,
            url: url.into(),
            headers,
            body,
            secret: None,
            idle_timeout_ms: None,
            follow_redirects: false,
            extra: None,
        }
    }

    /// Like [`Request::get`], with a body of JSON.
    pub fn post(url: impl Into<String>, json: impl Into<Vec<u8>>) -> Self {
        Self { method: "POST".into(), body: json.into(), ..Self::get(url) }.header("content-type", "application/json")
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

impl Response {
    /// The value of a header. `name` must be in lower case.
    pub fn header(&self, name: &str) -> Option<String> {
        self.headers().into_iter().find_map(|(other, value)| (other == name).then_some(value))
    }

    /// The rest of the body, as lossy UTF-8.
    pub async fn text(&self, cx: &Context) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read_up_to(cx, usize::MAX).await?.0).into())
    }

    /// The first `limit` bytes of the body, and whether there are more.
    pub async fn read_up_to(&self, cx: &Context, limit: usize) -> Result<(Vec<u8>, bool)> {
        let mut body = Vec::new();
        while body.len() <= limit {
            match self.read(cx).await? {
                bytes if bytes.is_empty() => return Ok((body, false)),
                bytes => body.extend(bytes),
            }
        }
        body.truncate(limit);
        Ok((body, true))
    }
}
