//! The Streamable HTTP transport, presented as a `Program`: each line of input is posted, and each message received is
//! a line of output.

use crate::config::Config;
use crate::inbox::Inbox;
use crate::mirror::Mirror;
use dsh_jsonrpc::framing::MAX_MESSAGE_BYTES;
use dsh_jsonrpc::{Program, message};
use dsh_sdk::host::http::{self, Request, Response};
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::Output;
use dsh_sdk::task;
use dsh_sdk::{Canceller, debug, sse, text};
use serde_json::Value;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

/// The code of a request that the server did not run, because it no longer knows the session.
pub const SESSION_EXPIRED: &str = "MCP_SESSION_EXPIRED";
/// The code of a refusal with which a server may say that it speaks another transport.
pub const NOT_HERE: &str = "MCP_HTTP_UNSUPPORTED";
pub const LOGIN_NEEDED: &str = "MCP_LOGIN_NEEDED";
/// The pause of a server that asks for none, and the shortest that one can ask for.
const PAUSE_BETWEEN_STREAMS: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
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
    mirror: RefCell<Mirror>,
    inbox: Inbox,
}

/// Where a stream of events can be resumed, and how soon.
#[derive(Default)]
struct Position {
    last_id: Option<String>,
    retry_ms: Option<u64>,
}

impl HttpTransport {
    pub fn new(cx: &Context, config: &'static Config) -> Self {
        let (headers, open, mirror, inbox) = Default::default();
        Self(Rc::new(Session { config, canceller: Canceller::new(&cx.detach()), headers, open, mirror, inbox }))
    }
}

impl Program for HttpTransport {
    async fn output(&self, _: &Context) -> Result<Vec<Output>> {
        self.0.inbox.next().await
    }

    async fn input(&self, _: &Context, bytes: Vec<u8>) -> Result<()> {
        let (session, sent) = (self.0.clone(), serde_json::from_slice::<Value>(&bytes)?);
        if sent["method"].is_string() && !sent["id"].is_null() {
            task::spawn(async move { session.request(&sent, bytes).await });
            return Ok(());
        }
        // Other messages are sent in order, since the server must get `initialized` before the next request.
        // A stateless server has no session to tell, and takes a closed connection as the cancellation.
        let is_stateless = !session.headers.borrow().contains_key("mcp-protocol-version");
        let posted = match is_stateless && sent["method"] == "notifications/cancelled" {
            true => Ok(()),
            false => session.send(&session.canceller.context(), session.post(bytes)).await.map(drop),
        };
        if let Some(request) = session.open.borrow().get(&sent["params"]["requestId"].to_string()) {
            request.cancel();
        }
        if sent["method"] == "notifications/initialized" {
            task::spawn(session.listen());
        }
        posted
    }

    async fn end(&self, cx: &Context, _: u64) -> Result<()> {
        self.0.canceller.cancel();
        let delete = Request { method: "DELETE".into(), ..Request::get(self.0.config.url()) };
        if self.0.headers.borrow().contains_key("mcp-session-id") {
            _ = cx.with_timeout(DELETE_TIMEOUT, async |cx| self.0.send(cx, delete).await).await;
        }
        Ok(())
    }
}

pub async fn send(cx: &Context, config: &Config, mut request: Request) -> Result<Response> {
    request.headers.extend(config.headers.clone());
    http::send(cx, Request { follow_redirects: true, ..request }).await
}

/// The result is absent if the status is a success.
pub async fn refusal(cx: &Context, config: &Config, response: &Response) -> Option<Error> {
    let status @ 300.. = response.status() else { return None };
    let (body, _) = response.read_up_to(cx, 1000).await.unwrap_or_default();
    let answer = format!("it answered HTTP {status}: {}", text::head(String::from_utf8_lossy(&body).trim(), 300));
    let lacks_scope = response.header("www-authenticate").is_some_and(|header| header.contains("insufficient_scope"));
    let login = format!("run `dsh mcp login {}`", config.server_name);
    Some(match status {
        // An editor's server is not one of `dsh mcp`.
        401 | 403 if config.session.is_some() => Error::new(LOGIN_NEEDED, answer),
        401 => Error::new(LOGIN_NEEDED, format!("{answer}; {login}, or check its key if it takes one")),
        403 if lacks_scope => {
            Error::new(LOGIN_NEEDED, format!("{answer}; {login} to give dsh the access that it lacks"))
        }
        400 | 404 | 405 => Error::new(NOT_HERE, answer),
        _ => Error::new("MCP_HTTP", answer),
    })
}

impl Session {
    fn post(&self, body: Vec<u8>) -> Request {
        Request::post(self.config.url(), body).header("accept", "application/json, text/event-stream")
    }

    /// Sends a request and returns the response if its status is a success.
    async fn send(&self, cx: &Context, mut request: Request) -> Result<Response> {
        request.headers.extend(self.headers.borrow().iter().map(|(name, value)| (name.to_string(), value.clone())));
        let has_session = self.headers.borrow().contains_key("mcp-session-id");
        let response = send(cx, self.config, request).await.inspect_err(|error| {
            if !error.is("ABORTED") {
                self.inbox.mark_lost(error)
            }
        })?;
        if let Some(error) = refusal(cx, self.config, &response).await {
            // The protocol specifies 404 for a session that is gone, but the example servers in its SDKs answer 400.
            let is_expired = has_session && matches!(response.status(), 400 | 404);
            return Err(if is_expired { Error::new(SESSION_EXPIRED, error.message) } else { error });
        }
        self.headers.borrow_mut().extend(response.header("mcp-session-id").map(|id| ("mcp-session-id", id)));
        Ok(response)
    }

    async fn request(&self, sent: &Value, body: Vec<u8>) {
        let (id, canceller) = (&sent["id"], Canceller::new(&self.canceller.context()));
        let cx = canceller.context();
        self.open.borrow_mut().insert(id.to_string(), canceller);
        let mut post = self.post(body);
        post.headers.extend(self.mirror.borrow().headers(sent));
        let failure = self.exchange(&cx, &id.to_string(), post).await.err();
        if self.open.borrow_mut().remove(&id.to_string()).is_some() {
            let failure = failure.unwrap_or_else(|| Error::new("MCP_HTTP", "its response held no answer"));
            self.inbox.deliver(&message::response(id, Err(failure)));
        }
    }

    /// A stream that ends before its answer is resumed, for as long as the server gives ids to its events.
    async fn exchange(&self, cx: &Context, id: &str, post: Request) -> Result<()> {
        let (mut response, mut position) = (self.send(cx, post).await?, Position::default());
        loop {
            let outcome = self.read(cx, response, &mut position).await;
            if !self.open.borrow().contains_key(id) || position.last_id.is_none() {
                return outcome;
            }
            // The request may have run, so its failure must not pass for one that can be repeated.
            let resumed = self.resume(cx, &position).await;
            response = resumed.map_err(|error| Error::new("MCP_HTTP", format!("its answer broke off: {error}")))?;
        }
    }

    async fn resume(&self, cx: &Context, position: &Position) -> Result<Response> {
        let pause = position.retry_ms.map_or(PAUSE_BETWEEN_STREAMS, Duration::from_millis);
        cx.until_cancelled(task::sleep(pause.max(SHORTEST_PAUSE))).await?;
        self.open_stream(cx, position).await
    }

    async fn open_stream(&self, cx: &Context, position: &Position) -> Result<Response> {
        let mut get = Request::get(self.config.url()).header("accept", "text/event-stream");
        get.headers.extend(position.last_id.clone().map(|id| ("last-event-id".into(), id)));
        self.send(cx, get).await
    }

    /// Receives the messages that the server sends on its own. A server that never sends any refuses the request.
    async fn listen(self: Rc<Self>) {
        let (cx, mut position) = (self.canceller.context(), Position::default());
        let mut opened = self.open_stream(&cx, &position).await;
        while let Ok(stream) = opened {
            let read = self.read(&cx, stream, &mut position).await;
            _ = read.inspect_err(|error| debug!("the stream of notifications broke: {error}"));
            opened = self.resume(&cx, &position).await;
        }
    }

    async fn read(&self, cx: &Context, response: Response, position: &mut Position) -> Result<()> {
        let too_large = || Error::new("MCP_HTTP", "it sent a message of over 100 MiB");
        if !response.header("content-type").is_some_and(|kind| kind.contains("text/event-stream")) {
            position.last_id = None;
            let (body, is_cut) = response.read_up_to(cx, MAX_MESSAGE_BYTES).await?;
            return if is_cut { Err(too_large()) } else { self.receive(&body) };
        }
        let mut events = sse::Events::default();
        while events.pending() <= MAX_MESSAGE_BYTES {
            match response.read(cx).await? {
                bytes if bytes.is_empty() => return Ok(()),
                bytes => events.feed(&bytes, &mut |_, data| self.receive(data))?,
            }
            position.last_id = events.last_id.take().or(position.last_id.take());
            position.retry_ms = events.retry_ms.or(position.retry_ms);
        }
        position.last_id = None;
        Err(too_large())
    }

    fn receive(&self, json: &[u8]) -> Result<()> {
        let message: Value =
            dsh_jsonrpc::json::parse(json).map_err(|_| Error::new("MCP_HTTP", "it did not answer in JSON"))?;
        if let Some(version) = message["result"]["protocolVersion"].as_str() {
            self.headers.borrow_mut().entry("mcp-protocol-version").or_insert(version.into());
        }
        self.mirror.borrow_mut().learn(&message["result"]);
        self.inbox.deliver(&message);
        // A server may keep a resumed stream open after the answer, so the request lets go of it.
        let answered =
            message.get("method").is_none().then(|| self.open.borrow_mut().remove(&message["id"].to_string()));
        answered.flatten().inspect(|request| request.cancel());
        Ok(())
    }
}
