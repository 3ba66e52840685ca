//! Fetches a URL.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(cx: &Context, url: String) -> Result<String> {
    fetch(cx, url, None).await
}
