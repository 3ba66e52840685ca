//! The Streamable HTTP transport, presented as a `Program`: each line of input is posted, and each message received is
//! a line of output. Losing the session counts as the program's exit.

use crate::config::Config;
use dsh_jsonrpc::framing::{Framing, MAX_MESSAGE_BYTES};
use dsh_jsonrpc::{Program, message};
use dsh_sdk::host::http::{self, Request, Response};
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::Output;
use dsh_sdk::task::{self, Signal};
use dsh_sdk::{Blob, Canceller, debug, sse, text};
use serde_json::Value;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

const PAUSE_BETWEEN_STREAMS: Duration = Duration::from_secs(1);
const DELETE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct HttpTransport(Rc<Session>);

struct Session {
    config: &'static Config,
    canceller: Canceller,
    /// The headers with the session id and the protocol version, once the server has sent those.
    headers: RefCell<BTreeMap<&'static str, String>>,
    /// The cancellers of the open requests, by request id, so that a cancelled request releases its connection.
    open: RefCell<BTreeMap<String, Canceller>>,
    received: RefCell<String>,
    lost: OnceCell<Error>,
    changed: Signal,
}

impl HttpTransport {
    pub fn new(cx: &Context, config: &'static Config) -> Self {
        let (headers, open, received, lost, changed) = Default::default();
        Self(Rc::new(Session {
            config,
            canceller: Canceller::new(&cx.detach()),
            headers,
            open,
            received,
            lost,
            changed,
        }))
    }
}

impl Program for HttpTransport {
    async fn output(&self, _: &Context) -> Result<Vec<Output>> {
        let session = &self.0;
        session.changed.until(|| !session.received.borrow().is_empty() || session.lost.get().is_some()).await;
        match (session.received.take(), session.lost.get()) {
            (lines, Some(error)) if lines.is_empty() => Err(error.clone()),
            (lines, _) => Ok(vec![Output::Stdout(Blob::new(lines.as_bytes()))]),
        }
    }

    async fn input(&self, _: &Context, bytes: Vec<u8>) -> Result<()> {
        let (session, sent) = (self.0.clone(), serde_json::from_slice::<Value>(&bytes)?);
        if sent["method"].is_string() && !sent["id"].is_null() {
            task::spawn(async move { session.request(&sent["id"], bytes).await });
            return Ok(());
        }
        // Other messages are sent in order, since the server must get `initialized` before the next request.
        let posted = session.send(&session.canceller.context(), session.post(bytes)).await;
        if let Some(request) = session.open.borrow().get(&sent["params"]["requestId"].to_string()) {
            request.cancel();
        }
        if sent["method"] == "notifications/initialized" {
            task::spawn(session.listen());
        }
        posted.map(drop)
    }

    async fn end(&self, cx: &Context, _: u64) -> Result<()> {
        self.0.canceller.cancel();
        let delete = Request { method: "DELETE".into(), ..Request::get(self.0.url()) };
        if self.0.headers.borrow().contains_key("mcp-session-id") {
            _ = cx.with_timeout(DELETE_TIMEOUT, async |cx| self.0.send(cx, delete).await).await;
        }
        Ok(())
    }
}

impl Session {
    fn url(&self) -> &str {
        self.config.url.as_deref().unwrap_or_default()
    }

    fn post(&self, body: Vec<u8>) -> Request {
        Request::post(self.url(), body).header("accept", "application/json, text/event-stream")
    }

    fn mark_lost(&self, error: &Error) {
        self.lost.get_or_init(|| error.clone());
        self.changed.notify();
    }

    /// Sends a request and returns the response if its status is a success.
    async fn send(&self, cx: &Context, mut request: Request) -> Result<Response> {
        request.headers.extend(self.config.headers.clone());
        request.headers.extend(self.headers.borrow().iter().map(|(name, value)| (name.to_string(), value.clone())));
        let is_post = request.method == "POST";
        let response = http::send(cx, Request { follow_redirects: true, ..request }).await;
        let response = response.inspect_err(|error| {
            if !error.is("ABORTED") {
                self.mark_lost(error)
            }
        })?;
        if let status @ 300.. = response.status() {
            let (body, _) = response.read_up_to(cx, 1000).await.unwrap_or_default();
            let error = Error::new(
                "MCP_HTTP",
                format!("it answered HTTP {status}: {}", text::head(&String::from_utf8_lossy(&body), 300)),
            );
            // The protocol specifies 404 for a session that is gone, but the example servers in its SDKs answer 400.
            if is_post && matches!(status, 400 | 404) {
                self.mark_lost(&error);
            }
            return Err(error);
        }
        self.headers.borrow_mut().extend(response.header("mcp-session-id").map(|id| ("mcp-session-id", id)));
        Ok(response)
    }

    async fn request(&self, id: &Value, body: Vec<u8>) {
        let canceller = Canceller::new(&self.canceller.context());
        let cx = canceller.context();
        self.open.borrow_mut().insert(id.to_string(), canceller);
        let exchange = async { self.read(&cx, self.send(&cx, self.post(body)).await?).await };
        let failure = exchange.await.err().unwrap_or_else(|| Error::new("MCP_HTTP", "its response held no answer"));
        self.open.borrow_mut().remove(&id.to_string());
        // If the answer has already arrived, no request waits for this id and the failure is ignored.
        self.deliver(&message::response(id, Err(failure)));
    }

    /// Receives the messages that the server sends on its own. A server that never sends any refuses the request.
    async fn listen(self: Rc<Self>) {
        let cx = self.canceller.context();
        while let Ok(stream) = self.send(&cx, Request::get(self.url()).header("accept", "text/event-stream")).await {
            _ = self.read(&cx, stream).await.inspect_err(|error| debug!("the stream of notifications broke: {error}"));
            task::sleep(PAUSE_BETWEEN_STREAMS).await;
        }
    }

    async fn read(&self, cx: &Context, response: Response) -> Result<()> {
        let too_large = || Error::new("MCP_HTTP", "it sent a message of over 100 MiB");
        if !response.header("content-type").is_some_and(|kind| kind.contains("text/event-stream")) {
            let (body, is_cut) = response.read_up_to(cx, MAX_MESSAGE_BYTES).await?;
            return if is_cut { Err(too_large()) } else { self.receive(&body) };
        }
        let mut events = sse::Events::default();
        while events.pending() <= MAX_MESSAGE_BYTES {
            match response.read(cx).await? {
                bytes if bytes.is_empty() => return Ok(()),
                bytes => events.feed(&bytes, &mut |_, data| self.receive(data))?,
            }
        }
        Err(too_large())
    }

    fn receive(&self, json: &[u8]) -> Result<()> {
        let message: Value =
            dsh_jsonrpc::json::parse(json).map_err(|_| Error::new("MCP_HTTP", "it did not answer in JSON"))?;
        if let Some(version) = message["result"]["protocolVersion"].as_str() {
            self.headers.borrow_mut().entry("mcp-protocol-version").or_insert(version.into());
        }
        self.deliver(&message);
        Ok(())
    }

    fn deliver(&self, message: &Value) {
        *self.received.borrow_mut() += &Framing::Lines.wrap(message);
        self.changed.notify();
    }
}
