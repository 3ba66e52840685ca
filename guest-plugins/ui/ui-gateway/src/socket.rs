//! Carries many calls over one WebSocket, since a browser gives a site only six connections and a page waits on several
//! calls.

use crate::calls::{self, BAD_REQUEST};
use dsh_sdk::host::server::Socket;
use dsh_sdk::prelude::*;
use dsh_sdk::{Canceller, task};
use serde_json::json;
use serde_json::value::RawValue;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// This includes calls whose answers the client has not read yet, so it also bounds what a slow client costs.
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

struct Connection {
    socket: Socket,
    cx: Context,
    open: RefCell<BTreeMap<u64, Canceller>>,
}

pub async fn serve(cx: &Context, socket: Socket, is_local: bool) {
    let canceller = Canceller::new(cx);
    let connection = Rc::new(Connection { socket, cx: canceller.context(), open: RefCell::default() });
    let refuse = async |id, why: String| connection.answer(id, Err(Error::new(BAD_REQUEST, why))).await;
    while let Ok(Some(text)) = connection.socket.receive(cx).await {
        match serde_json::from_str(&text) {
            Err(why) => refuse(None, format!("a frame is {{id, method, args}} or {{id, cancel}}: {why}")).await,
            Ok(Frame { id, cancel: true, .. }) => _ = connection.open.borrow().get(&id).map(Canceller::cancel),
            Ok(Frame { id, method: None, .. }) => refuse(Some(id), "the frame names no method".into()).await,
            Ok(Frame { id, .. }) if !connection.has_room_for(id) => {
                refuse(Some(id), format!("a socket may have {MAX_OPEN_CALLS} open calls, each with its own id")).await
            }
            Ok(Frame { id, method: Some(method), args, .. }) => {
                let cx = connection.open.borrow_mut().entry(id).or_insert(Canceller::new(&connection.cx)).context();
                let connection = connection.clone();
                task::spawn(async move {
                    connection.answer(Some(id), calls::call(&cx, method, args, is_local).await).await;
                    connection.open.borrow_mut().remove(&id);
                });
            }
        }
    }
    canceller.cancel();
}

impl Connection {
    fn has_room_for(&self, id: u64) -> bool {
        let open = self.open.borrow();
        open.len() < MAX_OPEN_CALLS && !open.contains_key(&id)
    }

    async fn answer(&self, id: Option<u64>, answer: Result<String>) {
        _ = self.socket.send(&self.cx, format!(r#"{{"id":{},{}}}"#, json!(id), calls::field(&answer))).await;
    }
}
