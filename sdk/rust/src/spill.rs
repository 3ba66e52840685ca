//! Keeping output that is too long to show, where the agent's tools can read it.

pub use crate::wit::spill::*;
use crate::{Blob, Context, Result};

/// Saves `text` whole in a new file of `agent` whose name begins with `label`, and returns its path.
pub async fn save(cx: &Context, agent: Option<&str>, label: &str, text: &str) -> Result<String> {
    let file = spill::create(cx, agent.map(Into::into), label.into()).await?;
    writer::append(&file, cx, &Blob::new(text.as_bytes())).await?;
    writer::finish(&file, cx).await
}
