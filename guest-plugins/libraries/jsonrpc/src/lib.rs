//! A JSON-RPC client that talks to a program over its stdin and stdout. [`server`] is the server side.

pub mod framing;
pub mod json;
mod lines;
pub mod message;
pub mod server;

use dsh_sdk::subprocess::{Output, StderrTail, child};
use dsh_sdk::task::{self, Signal};
use dsh_sdk::{Blob, Callback, Context, Error, Result, host};
use framing::{Framing, Reader};
use futures::StreamExt;
use futures::channel::{mpsc, oneshot};
use futures::future::LocalBoxFuture;
use serde_json::Value;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The error code of a request to a program that has exited, or that exits before it answers.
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

/// The details that a protocol built on JSON-RPC decides for itself.
pub struct Protocol {
    pub framing: Framing,
    /// Builds the notification that cancels the request with the given id.
    pub cancellation: fn(u64) -> Value,
    /// Whether the program still answers a cancelled request, in which case the client waits for that answer.
    pub answers_cancelled: bool,
}

type Deferred = dyn Fn(Value) -> LocalBoxFuture<'static, Result<Value>>;

pub struct Peer {
    /// The name used in error messages, such as `the MCP server git`.
    name: String,
    protocol: Protocol,
    outbox: mpsc::UnboundedSender<String>,
    next_id: Cell<u64>,
    pending: RefCell<BTreeMap<u64, oneshot::Sender<Value>>>,
    deferred: OnceCell<(&'static str, Box<Deferred>)>,
    close_reason: OnceCell<Error>,
    has_closed: Signal,
}

impl Peer {
    /// `serve` handles the program's own requests and notifications, given their method and parameters.
    pub fn attach(
        cx: &Context,
        name: String,
        program: impl Program,
        protocol: Protocol,
        serve: impl Fn(&str, &Value) -> Result<Value> + 'static,
    ) -> Rc<Self> {
        let (outbox, mut unsent) = mpsc::unbounded::<String>();
        let (next_id, pending, deferred, close_reason, has_closed) = Default::default();
        let peer = Rc::new(Self { name, protocol, outbox, next_id, pending, deferred, close_reason, has_closed });
        let (cx, this) = (cx.detach(), peer.clone());
        task::spawn(async move {
            // Writing runs separately from the requests, so that a request can be cancelled while the program is not
            // reading.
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

    /// Reads messages until that is no longer possible, and returns the reason.
    async fn read(
        &self,
        cx: &Context,
        program: &impl Program,
        serve: impl Fn(&str, &Value) -> Result<Value>,
    ) -> String {
        let (mut reader, mut stderr) = (Reader::new(self.protocol.framing), StderrTail::default());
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

    /// Has `answer` handle the requests of one method, each in a task of its own, since they may take long.
    pub fn defer<F: Future<Output = Result<Value>> + 'static>(&self, method: &'static str, answer: fn(Value) -> F) {
        self.deferred.get_or_init(|| (method, Box::new(move |params| Box::pin(answer(params)))));
    }

    fn receive(&self, message: Value, serve: impl Fn(&str, &Value) -> Result<Value>) {
        let deferred = self.deferred.get().filter(|(method, _)| message["method"] == *method);
        if let Some(((_, answer), id)) = deferred.zip(message.get("id").cloned()) {
            let (answer, outbox, framing) =
                (answer(message["params"].clone()), self.outbox.clone(), self.protocol.framing);
            return task::spawn(async move {
                _ = outbox.unbounded_send(framing.wrap(&message::response(&id, answer.await)))
            });
        }
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => self.send(&message::response(id, serve(method, &message["params"]))),
            (Some(method), None) => _ = serve(method, &message["params"]),
            (None, id) => {
                let waiter = id.and_then(Value::as_u64).and_then(|id| self.pending.borrow_mut().remove(&id));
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
        let (id, (sender, mut answer)) = (self.next_id.replace(self.next_id.get() + 1), oneshot::channel());
        if !self.is_closed() {
            self.pending.borrow_mut().insert(id, sender);
            self.send(&message::request(id, method, params));
        } else {
            drop(sender);
        }
        let answer = match cx.until_cancelled(&mut answer).await {
            Ok(answer) => answer,
            Err(aborted) => {
                self.send(&(self.protocol.cancellation)(id));
                if !self.protocol.answers_cancelled {
                    self.pending.borrow_mut().remove(&id);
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

    /// Fails the pending requests and ends the program. Their error message is the peer's name followed by
    /// `what_happened`.
    pub fn close(&self, what_happened: &str) {
        self.close_reason.get_or_init(|| Error::new(CLOSED, format!("{} {what_happened}", self.name)));
        self.pending.take();
        self.has_closed.notify();
    }

    pub fn is_closed(&self) -> bool {
        self.close_reason.get().is_some()
    }

    /// Waits until the connection is closed, and returns the reason.
    pub async fn closed(&self) -> Error {
        self.has_closed.until(|| self.is_closed()).await;
        self.close_reason.get().expect("it is closed").clone()
    }
}
