//! Holds a lock while it waits, through the tool pipeline, for a call that needs the lock.

use std::rc::Rc;
use test_guests_misdeeds::*;

tool!(misdeed);

thread_local!(static LOCK: Rc<task::Mutex<()>> = Rc::default());

async fn misdeed(cx: &Context, _: String) -> Result<String> {
    let lock = LOCK.with(Rc::clone);
    let _held = lock.lock().await;
    tools::executor::execute(cx, call("misdeed", "{}".into())).await.map(|_| "returned".into())
}
