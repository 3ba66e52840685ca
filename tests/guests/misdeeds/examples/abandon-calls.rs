//! Queues large calls and drops each without waiting, so that they pile up in the host.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(cx: &Context, _: String) -> Result<String> {
    let handle = own_handle(cx, harmless)?;
    for _ in 0..64 {
        _ = tools::tool::run(&handle, cx, call("pile", "x".repeat(MEGABYTE))).now_or_never();
    }
    Ok("piled up".into())
}
