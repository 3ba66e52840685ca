//! Calls from JavaScript to dsh, and from dsh to JavaScript. The build generates the part for each interface.

use crate::Runner;
use crate::engine::{self, Arguments, enter, function};
use crate::values::{Js, Value, field, object};
use dsh_sdk::host::file_types::Precondition;
use dsh_sdk::prelude::*;
use dsh_sdk::{Effect, ListenOptions, Next, fs, task};
use futures::channel::oneshot;
use futures::future::{AbortHandle, LocalBoxFuture, abortable, pending};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

type Reply = LocalBoxFuture<'static, Result<Value>>;

thread_local!(static DEADLINE: Cell<Option<Duration>> = const { Cell::new(None) });

include!(concat!(env!("OUT_DIR"), "/bridge.rs"));

fn unknown(name: &str) -> Error {
    Error::new("INVALID", format!("{name:?} is not known here"))
}

/// The events that a plugin may send, which are those of a file tool.
fn dispatch(name: &str, mut args: Arguments) -> Result<Reply> {
    let (cx, any) = (args.next::<Rc<Context>>()?, async |_: &Context, _| Ok(Precondition::Any));
    let event = args.next()?;
    Ok(match name {
        "fs/write-intent" => {
            Box::pin(async move { fs::write_intent::dispatch(&cx, None, Js::from_js(event)?, any).await?.into_js() })
        }
        "fs/edit-intent" => {
            Box::pin(async move { fs::edit_intent::dispatch(&cx, None, Js::from_js(event)?, any).await?.into_js() })
        }
        "fs/observed" => {
            let event = Js::from_js(event)?;
            Box::pin(async move { fs::observed::dispatch(&cx, None, || event).await?.into_js() })
        }
        _ => return Err(unknown(name)),
    })
}

/// Calls a function that takes an error and a value.
fn settle(done: &Value, result: Result<Value>) {
    let args = match result {
        Ok(value) => ().into_js().map(|none| vec![none, value]),
        Err(error) => error.into_js().map(|error| vec![error]),
    };
    enter(done, args.unwrap_or_default());
}

/// Starts a call, whose result goes to `done` unless the call is abandoned.
pub fn start(name: &str, args: Arguments, done: Value) -> Rc<AbortHandle> {
    let reply = import(name, args);
    let (call, handle) = abortable(async move { reply?.await });
    task::spawn(async move { _ = call.await.map(|result| settle(&done, result)) });
    Rc::new(handle)
}

/// Makes a call and waits for it. No other call enters the instance meanwhile.
pub fn block(name: &str, args: Arguments) -> Result<Value> {
    let reply = import(name, args)?;
    let Some(deadline) = DEADLINE.get() else { return wit_bindgen::block_on(reply) };
    wit_bindgen::block_on(task::race(reply, async move {
        task::sleep(deadline.saturating_sub(dsh_sdk::monotonic())).await;
        Err(Error::new("ETIMEDOUT", "the time limit has passed"))
    }))
}

pub fn set_deadline(milliseconds: Option<u64>) {
    DEADLINE
        .set(milliseconds.filter(|limit| *limit > 0).map(|limit| dsh_sdk::monotonic() + Duration::from_millis(limit)));
}

/// The JavaScript object behind a callback or a listener.
pub struct Target(pub Value);

impl Target {
    pub async fn invoke<T: Js + 'static>(&self, method: &str, cx: &Context, args: Vec<Value>) -> Result<T> {
        let (sender, answer) = oneshot::channel();
        let sender = Cell::new(Some(sender));
        let done = function(move |mut args| {
            let result = args.next::<Option<Error>>()?.map_or_else(|| args.next(), Err);
            _ = sender.take().map(|sender| sender.send(result));
            ().into_js()
        })?;
        let args = vec![self.0.clone(), method.to_string().into_js()?, cx.copy().into_js()?, args.into_js()?, done];
        enter(&engine::hook_named("invoke")?, args);
        answer.await.unwrap_or_else(|_| Err(Error::new("PLUGIN_ERROR", "it awaits a promise that nothing can settle")))
    }

    async fn hear<P: Js, R: Js + 'static>(&self, cx: &Context, event: P) -> Result<R> {
        self.invoke("on", cx, vec![event.into_js()?]).await
    }

    /// The rest of a waterfall is only borrowed, so it runs here when the listener asks for it.
    async fn wrap<P: Js, R: Js + 'static>(&self, cx: &Context, event: P, next: Next<'_, P, R>) -> Result<R> {
        let (sender, asked) = oneshot::channel();
        let sender = Cell::new(Some(sender));
        let ask = function(move |mut args| {
            let request: (Context, Value, Value) = (args.next()?, args.next()?, args.next()?);
            let sent = sender.take().and_then(|sender| sender.send(request).ok());
            sent.ok_or_else(|| Error::new("INVALID", "`next` can be called once, before the listener returns"))?
                .into_js()
        })?;
        let rest = async {
            if let Ok((cx, event, done)) = asked.await {
                settle(&done, async { next.run(&cx, P::from_js(event)?).await?.into_js() }.await);
            }
            pending().await
        };
        task::race(self.invoke("on", cx, vec![event.into_js()?, ask]), rest).await
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        if let Ok(Some(release)) = field::<Option<Value>>(&self.0, "release") {
            // This may be inside a call from JavaScript.
            task::spawn(async move { enter(&release, Vec::new()) });
        }
    }
}
