//! A JSON-RPC client of a program, over its stdin and stdout. [`server`] is the other end.

pub mod framing;
mod lines;
pub mod message;
pub mod server;

use dsh_sdk::subprocess::{LastWords, Output, child};
use dsh_sdk::task::{self, Signal};
use dsh_sdk::{Blob, Callback, Context, Error, Result, host};
use framing::{Framing, Reader};
use futures::StreamExt;
use futures::channel::{mpsc, oneshot};
use serde_json::Value;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The code of a request to a program that is gone, or that went before it answered.
pub const CLOSED: &str = "RPC_CLOSED";
const GRACE_MS: u64 = 1000;

/// A running program, such as one from the `subprocess` seam or one of the host's.
#[allow(async_fn_in_trait, reason = "guests have one thread, so futures need not be Send")]
pub trait Program: 'static {
    async fn output(&self, cx: &Context) -> Result<Vec<Output>>;
    async fn input(&self, cx: &Context, bytes: Vec<u8>) -> Result<()>;
    async fn end(&self, cx: &Context, grace_ms: u64) -> Result<()>;
}

impl Program for Callback {
    async fn output(&self, cx: &Context) -> Result<Vec<Output>> {
        child::next(self, cx).await
    }

    async fn input(&self, cx: &Context, bytes: Vec<u8>) -> Result<()> {
        child::write(self, cx, Some(Blob::new(&bytes))).await
    }

    async fn end(&self, cx: &Context, grace_ms: u64) -> Result<()> {
        child::terminate(self, cx, grace_ms).await
    }
}

impl Program for host::process::Child {
    async fn output(&self, cx: &Context) -> Result<Vec<Output>> {
        self.next(cx).await
    }

    async fn input(&self, cx: &Context, bytes: Vec<u8>) -> Result<()> {
        self.write(cx, bytes).await
    }

    async fn end(&self, _: &Context, grace_ms: u64) -> Result<()> {
        self.terminate(grace_ms).await
    }
}

/// What one protocol adds to JSON-RPC.
pub struct Protocol {
    pub framing: Framing,
    /// The notification that cancels the request with this id.
    pub cancellation: fn(u64) -> Value,
    /// Whether a cancelled request is still answered, and waited for.
    pub answers_cancelled: bool,
}

pub struct Peer {
    /// Such as `the MCP server git`.
    name: String,
    protocol: Protocol,
    outbox: mpsc::UnboundedSender<String>,
    requests: Cell<u64>,
    waiting: RefCell<BTreeMap<u64, oneshot::Sender<Value>>>,
    cause: OnceCell<Error>,
    has_closed: Signal,
}

impl Peer {
    /// `serve` gets the method and parameters of the program's own requests and notifications.
    pub fn attach(
        cx: &Context,
        name: String,
        program: impl Program,
        protocol: Protocol,
        serve: impl Fn(&str, &Value) -> Result<Value> + 'static,
    ) -> Rc<Self> {
        let (outbox, mut unsent) = mpsc::unbounded::<String>();
        let (requests, waiting, cause, has_closed) = Default::default();
        let peer = Rc::new(Self { name, protocol, outbox, requests, waiting, cause, has_closed });
        let (cx, this) = (cx.detach(), peer.clone());
        task::spawn(async move {
            // Apart from the requests, so that one can be given up while the program is not reading.
            let writing = async {
                while let Some(text) = unsent.next().await {
                    _ = program.input(&cx, text.into()).await;
                }
            };
            let reading = async { this.close(&this.read(&cx, &program, serve).await) };
            task::race(task::race(reading, writing), async { _ = this.closed().await }).await;
            _ = program.end(&cx, GRACE_MS).await;
        });
        peer
    }

    /// Gives why it can't go on.
    async fn read(
        &self,
        cx: &Context,
        program: &impl Program,
        serve: impl Fn(&str, &Value) -> Result<Value>,
    ) -> String {
        let (mut reader, mut stderr) = (Reader::new(self.protocol.framing), LastWords::default());
        loop {
            let outputs = match program.output(cx).await {
                Ok(outputs) => outputs,
                Err(error) => return format!("can't be reached: {error}"),
            };
            for output in outputs {
                match output {
                    Output::Stdout(bytes) => match reader.feed(&bytes.to_vec()) {
                        Ok(messages) => messages.into_iter().for_each(|message| self.receive(message, &serve)),
                        Err(junk) => return junk.into(),
                    },
                    Output::Stderr(bytes) => {
                        stderr.push(&bytes);
                    }
                    Output::Exit(status) if stderr.text().is_empty() => {
                        return format!("ended with {}", status.describe());
                    }
                    Output::Exit(status) => return format!("ended with {}: {}", status.describe(), stderr.text()),
                }
            }
        }
    }

    fn receive(&self, message: Value, serve: impl Fn(&str, &Value) -> Result<Value>) {
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => self.send(&message::response(id, serve(method, &message["params"]))),
            (Some(method), None) => _ = serve(method, &message["params"]),
            (None, id) => {
                let waiter = id.and_then(Value::as_u64).and_then(|id| self.waiting.borrow_mut().remove(&id));
                _ = waiter.map(|waiter| waiter.send(message));
            }
        }
    }

    fn send(&self, message: &Value) {
        _ = self.outbox.unbounded_send(self.protocol.framing.wrap(message));
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(&message::notification(method, params));
    }

    pub async fn request(&self, cx: &Context, method: &str, params: Value) -> Result<Value> {
        let (id, (sender, mut answer)) = (self.requests.replace(self.requests.get() + 1), oneshot::channel());
        if !self.is_closed() {
            self.waiting.borrow_mut().insert(id, sender);
            self.send(&message::request(id, method, params));
        } else {
            drop(sender);
        }
        let answer = match cx.until_cancelled(&mut answer).await {
            Ok(answer) => answer,
            Err(aborted) => {
                self.send(&(self.protocol.cancellation)(id));
                if !self.protocol.answers_cancelled {
                    self.waiting.borrow_mut().remove(&id);
                    return Err(aborted);
                }
                answer.await
            }
        };
        match answer {
            Ok(response) => message::result_of(response),
            Err(_) => Err(self.closed().await),
        }
    }

    /// Fails what is waiting, and ends the program. `what_happened` follows the peer's name.
    pub fn close(&self, what_happened: &str) {
        self.cause.get_or_init(|| Error::new(CLOSED, format!("{} {what_happened}", self.name)));
        self.waiting.take();
        self.has_closed.notify();
    }

    pub fn is_closed(&self) -> bool {
        self.cause.get().is_some()
    }

    /// Gives why, once it has closed.
    pub async fn closed(&self) -> Error {
        self.has_closed.until(|| self.is_closed()).await;
        self.cause.get().expect("it is closed").clone()
    }
}
