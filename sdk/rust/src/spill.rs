//! Keeping output that is too long to show, where the agent's tools can read it.

pub use crate::wit::spill::*;
use crate::{Blob, Context, Result, text};

/// Saves `text` whole in a new file of `agent` whose name begins with `label`, and returns its path.
pub async fn save(cx: &Context, agent: Option<&str>, label: &str, text: &str) -> Result<String> {
    let file = spill::create(cx, agent.map(Into::into), label.into()).await?;
    writer::append(&file, cx, &Blob::new(text.as_bytes())).await?;
    writer::finish(&file, cx).await
}

/// Saves `long` as [`save`] does, and returns its start and its end around a notice that names the file.
pub async fn shorten(cx: &Context, agent: Option<&str>, label: &str, long: &str, max_bytes: usize) -> Result<String> {
    let path = save(cx, agent, label, long).await?;
    let notice = format!("\n\n[Cut here. All {} bytes are in {path} for read or grep.]\n\n", long.len());
    Ok(text::both_ends(long, &notice, max_bytes))
}
