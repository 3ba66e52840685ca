//! Wraps every call, and neither runs it nor answers.

use test_guests_misdeeds::*;

plugin!(apply: tools::execute);

async fn apply(cx: Context) -> Result<()> {
    tools::execute::listen(&cx, async |_, _, _| forever().await).map(drop)
}
