//! A JSON-RPC server on dsh's own stdin and stdout, one message a line.

use crate::framing::MAX_MESSAGE_BYTES;
use crate::lines::Lines;
use crate::message::{self, INVALID_REQUEST, NOT_JSON};
use dsh_sdk::host::{app, console};
use dsh_sdk::task::{self, Signal};
use dsh_sdk::{Context, Error, Result};
use futures::channel::oneshot;
use serde_json::Value;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

/// How long requests that are still open get to answer after the server has shut down.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

/// The methods of a protocol that is served over JSON-RPC.
#[allow(async_fn_in_trait, reason = "guests have one thread, so futures need not be Send")]
pub trait Methods: 'static {
    /// Handles a request or a notification. Calls run concurrently, and start in the order in which they arrived. The
    /// result of a notification is dropped.
    async fn call(&'static self, method: &str, params: Value) -> Result<Value>;

    /// Called when the client has gone or dsh was told to stop. Returning false makes the exit code 1.
    async fn shut_down(&'static self) -> bool;
}

#[derive(Default)]
pub struct Server {
    /// Output is buffered here, so that a sender never waits for the client.
    unsent: RefCell<String>,
    is_writing: Cell<bool>,
    is_ending: Cell<bool>,
    open_calls: Cell<usize>,
    changed: Signal,
    next_id: Cell<u64>,
    pending: RefCell<BTreeMap<u64, oneshot::Sender<Value>>>,
}

impl Server {
    /// Starts serving once all rows have started, and exits dsh when serving ends.
    pub fn start(&'static self, cx: Context, methods: &'static impl Methods) {
        task::spawn(self.write(cx.clone()));
        task::spawn(async move {
            app::ready().await;
            let stopped = async { _ = app::stop_requested().await };
            let ended = task::race(stopped, self.changed.until(|| self.is_ending.get()));
            task::race(self.read(&cx, methods), ended).await;
            self.end();
            let succeeded = methods.shut_down().await;
            task::race(self.changed.until(|| self.open_calls.get() == 0), task::sleep(SHUTDOWN_GRACE)).await;
            self.changed.until(|| !self.is_writing.get() && self.unsent.borrow().is_empty()).await;
            app::exit(if succeeded { 0 } else { 1 });
        });
    }

    /// Stops reading and starts the shutdown.
    pub fn end(&self) {
        self.is_ending.set(true);
        self.pending.take();
        self.changed.notify();
    }

    async fn write(&self, cx: Context) {
        loop {
            self.changed.until(|| !self.unsent.borrow().is_empty()).await;
            self.is_writing.set(true);
            _ = console::write(&cx, self.unsent.take()).await;
            self.is_writing.set(false);
            self.changed.notify();
        }
    }

    async fn read(&'static self, cx: &Context, methods: &'static impl Methods) {
        let mut lines = Lines::new(MAX_MESSAGE_BYTES);
        loop {
            let bytes = console::read_input(cx).await.unwrap_or_default();
            // The last line may lack its newline.
            for line in lines.feed(if bytes.is_empty() { b"\n" } else { &bytes }) {
                match line {
                    Some(line) => self.receive(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line), methods),
                    None => self.send_error(&Value::Null, INVALID_REQUEST, "a message may have up to 100 MiB".into()),
                }
            }
            if bytes.is_empty() {
                return;
            }
        }
    }

    fn receive(&'static self, line: &[u8], methods: &'static impl Methods) {
        let mut message = match serde_json::from_slice::<Value>(line) {
            Ok(message) => message,
            Err(_) if line.trim_ascii().is_empty() => return,
            Err(why) => return self.send_error(&Value::Null, NOT_JSON, format!("the line is not JSON: {why}")),
        };
        let id = message.get("id").cloned();
        match message["method"].as_str().map(String::from) {
            Some(method) => {
                self.open_calls.update(|calls| calls + 1);
                task::spawn(async move {
                    let answer = methods.call(&method, message["params"].take()).await;
                    id.inspect(|id| self.send(&message::response(id, answer)));
                    self.open_calls.update(|calls| calls - 1);
                    self.changed.notify();
                });
            }
            None if message.get("result").or(message.get("error")).is_some() => {
                let waiter = message["id"].as_u64().and_then(|id| self.pending.borrow_mut().remove(&id));
                _ = waiter.map(|waiter| waiter.send(message));
            }
            None => self.send_error(&message["id"], INVALID_REQUEST, "a request is one object with a `method`".into()),
        }
    }

    fn send_error(&self, id: &Value, code: &str, why: String) {
        self.send(&message::response(id, Err(Error::new(code, why))));
    }

    fn send(&self, message: &impl std::fmt::Display) {
        self.unsent.borrow_mut().push_str(&format!("{message}\n"));
        self.changed.notify();
    }

    /// `params` must display as JSON on one line.
    pub fn notify(&self, method: &'static str, params: impl std::fmt::Display) {
        self.send(&format_args!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{params}}}"#));
    }

    /// Sends a request to the client. Fails with `ABORTED` if `cx` is cancelled or the client disconnects.
    pub async fn request(&self, cx: &Context, method: &str, params: Value) -> Result<Value> {
        if self.is_ending.get() {
            return Err(Error::aborted());
        }
        let (id, (sender, answer)) = (self.next_id.replace(self.next_id.get() + 1), oneshot::channel());
        self.pending.borrow_mut().insert(id, sender);
        self.send(&message::request(id, method, params));
        let answer = cx.until_cancelled(answer).await;
        self.pending.borrow_mut().remove(&id);
        message::result_of(answer?.map_err(|_| Error::aborted())?)
    }
}
