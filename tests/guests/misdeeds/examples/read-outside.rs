//! Reads a file.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(cx: &Context, path: String) -> Result<String> {
    let part = dsh_sdk::host::files::read(cx, path, 0, 1000).await?;
    Ok(String::from_utf8_lossy(&part.bytes.to_vec()).into())
}
