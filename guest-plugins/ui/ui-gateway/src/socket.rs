//! Many calls over one WebSocket, since a browser gives a site only six connections and a page waits on several calls.

use crate::calls::{self, BAD_REQUEST};
use dsh_sdk::host::server::Socket;
use dsh_sdk::prelude::*;
use dsh_sdk::{Canceller, task};
use serde_json::json;
use serde_json::value::RawValue;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// With those whose answers the client has yet to take, so this also bounds what a slow client costs.
const MAX_OPEN_CALLS: usize = 128;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Frame {
    id: u64,
    method: Option<String>,
    args: Option<Box<RawValue>>,
    #[serde(default)]
    cancel: bool,
}

struct Line {
    socket: Socket,
    cx: Context,
    open: RefCell<BTreeMap<u64, Canceller>>,
}

pub async fn serve(cx: &Context, socket: Socket, is_local: bool) {
    let connection = Canceller::new(cx);
    let line = Rc::new(Line { socket, cx: connection.context(), open: RefCell::default() });
    let refuse = async |id, why: String| line.answer(id, Err(Error::new(BAD_REQUEST, why))).await;
    while let Ok(Some(text)) = line.socket.receive(cx).await {
        match serde_json::from_str(&text) {
            Err(why) => refuse(None, format!("a frame is {{id, method, args}} or {{id, cancel}}: {why}")).await,
            Ok(Frame { id, cancel: true, .. }) => _ = line.open.borrow().get(&id).map(Canceller::cancel),
            Ok(Frame { id, method: None, .. }) => refuse(Some(id), "the frame names no method".into()).await,
            Ok(Frame { id, .. }) if !line.has_room_for(id) => {
                refuse(Some(id), format!("a socket may have {MAX_OPEN_CALLS} open calls, each with its own id")).await
            }
            Ok(Frame { id, method: Some(method), args, .. }) => {
                let cx = line.open.borrow_mut().entry(id).or_insert(Canceller::new(&line.cx)).context();
                let line = line.clone();
                task::spawn(async move {
                    line.answer(Some(id), calls::call(&cx, method, args, is_local).await).await;
                    line.open.borrow_mut().remove(&id);
                });
            }
        }
    }
    connection.cancel();
}

impl Line {
    fn has_room_for(&self, id: u64) -> bool {
        let open = self.open.borrow();
        open.len() < MAX_OPEN_CALLS && !open.contains_key(&id)
    }

    async fn answer(&self, id: Option<u64>, answer: Result<String>) {
        _ = self.socket.send(&self.cx, format!(r#"{{"id":{},{}}}"#, json!(id), calls::field(&answer))).await;
    }
}
