//! The HTTP transport of the revision 2024-11-05: one stream brings all messages, and names where to post ours.

use crate::config::Config;
use crate::http::{refusal, send};
use crate::inbox::Inbox;
use dsh_jsonrpc::framing::MAX_MESSAGE_BYTES;
use dsh_jsonrpc::{Program, json, message};
use dsh_sdk::host::http::{Request, Response};
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::Output;
use dsh_sdk::task;
use dsh_sdk::{Canceller, sse};
use serde_json::Value;
use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Duration;

/// A server of a later revision may open a stream too, and say nothing on it.
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct SseTransport(Rc<Stream>);

struct Stream {
    config: &'static Config,
    canceller: Canceller,
    endpoint: OnceCell<String>,
    inbox: Inbox,
}

impl SseTransport {
    /// The result is absent if the server does not speak this transport.
    pub async fn open(cx: &Context, config: &'static Config) -> Option<Self> {
        let (canceller, (endpoint, inbox)) = (Canceller::new(&cx.detach()), Default::default());
        let this = Self(Rc::new(Stream { config, canceller, endpoint, inbox }));
        let stream = this.0.clone();
        task::spawn(async move {
            let Err(error) = stream.read().await;
            stream.inbox.mark_lost(&error);
        });
        let settled = this.0.inbox.changed.until(|| this.0.endpoint.get().is_some() || this.0.inbox.is_lost());
        _ = cx.until_cancelled(task::race(settled, task::sleep(ENDPOINT_TIMEOUT))).await;
        this.0.endpoint.get().is_some().then_some(this)
    }
}

impl Drop for SseTransport {
    fn drop(&mut self) {
        self.0.canceller.cancel();
    }
}

impl Program for SseTransport {
    async fn output(&self, _: &Context) -> Result<Vec<Output>> {
        self.0.inbox.next().await
    }

    async fn input(&self, _: &Context, bytes: Vec<u8>) -> Result<()> {
        let sent: Value = serde_json::from_slice(&bytes)?;
        let posted = self.0.send(Request::post(self.0.endpoint.get().expect("it is open"), bytes)).await.map(drop);
        if let (Err(error), Some(id)) = (&posted, sent.get("method").and(sent.get("id"))) {
            self.0.inbox.deliver(&message::response(id, Err(error.clone())));
        }
        posted
    }

    async fn end(&self, _: &Context, _: u64) -> Result<()> {
        self.0.canceller.cancel();
        Ok(())
    }
}

impl Stream {
    async fn send(&self, request: Request) -> Result<Response> {
        let cx = self.canceller.context();
        let response = send(&cx, self.config, request).await?;
        refusal(&cx, self.config, &response).await.map_or(Ok(response), Err)
    }

    async fn read(&self) -> Result<std::convert::Infallible> {
        let (cx, mut events) = (self.canceller.context(), sse::Events::default());
        let response = self.send(Request::get(self.config.url()).header("accept", "text/event-stream")).await?;
        while events.pending() <= MAX_MESSAGE_BYTES {
            match response.read(&cx).await? {
                bytes if bytes.is_empty() => return Err(Error::new("MCP_HTTP", "it closed the stream")),
                bytes => events.feed(&bytes, &mut |name, data| self.receive(name, data))?,
            }
        }
        Err(Error::new("MCP_HTTP", "it sent a message of over 100 MiB"))
    }

    fn receive(&self, event: &[u8], data: &[u8]) -> Result<()> {
        if event == b"endpoint" {
            let endpoint = resolve(self.config.url(), &String::from_utf8_lossy(data));
            _ = self.endpoint.set(endpoint.ok_or_else(|| Error::new("MCP_HTTP", "it named another origin"))?);
            self.inbox.changed.notify();
        } else if let Ok(message) = json::parse(data) {
            self.inbox.deliver(&message);
        }
        Ok(())
    }
}

/// The endpoint must be at the stream's origin, since it gets the same headers.
fn resolve(url: &str, endpoint: &str) -> Option<String> {
    let base = url.split(['?', '#']).next()?;
    let origin = base.match_indices('/').nth(2).map_or(base, |(path, _)| &base[..path]);
    let folder = base[origin.len()..].rsplit_once('/').map_or("", |(folder, _)| folder);
    match endpoint.chars().next()? {
        '/' => Some(format!("{origin}{endpoint}")),
        '?' => Some(format!("{base}{endpoint}")),
        _ if endpoint.split('?').next()?.contains("://") => {
            endpoint.starts_with(&format!("{origin}/")).then(|| endpoint.into())
        }
        _ => Some(format!("{origin}{folder}/{endpoint}")),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_endpoint_is_resolved_within_the_origin() {
        for (endpoint, expected) in [
            ("/m?s=1", Some("https://a.test/m?s=1")),
            ("?s=1", Some("https://a.test/v1/sse?s=1")),
            ("m", Some("https://a.test/v1/m")),
            ("https://a.test/m", Some("https://a.test/m")),
            ("https://a.test.b.test/m", None),
        ] {
            assert_eq!(super::resolve("https://a.test/v1/sse?k=/", endpoint).as_deref(), expected);
        }
    }
}
