//! Wraps every call, and runs it twice.

use dsh_sdk::Next;
use test_guests_misdeeds::*;

plugin!(apply: tools::execute);

async fn apply(cx: Context) -> Result<()> {
    let twice = async |cx: &Context, call: Call, next: Next<'_, Call, Outcome>| {
        // SAFETY: `Next` is a reference and a function pointer. It is not `Copy` only to prevent this.
        let again = unsafe { std::ptr::read(&next) };
        let first = next.run(cx, call.clone()).await;
        again.run(cx, call).await.or(first)
    };
    tools::execute::listen(&cx, twice).map(drop)
}
