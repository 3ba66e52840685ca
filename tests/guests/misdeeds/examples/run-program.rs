//! Runs a program.

use dsh_sdk::host::process;
use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(cx: &Context, words: String) -> Result<String> {
    let child = process::spawn(cx, command(&Vec::from_iter(words.split(' ')), cx)).await?;
    while !child.next(cx).await?.is_empty() {}
    Ok("ran".into())
}
