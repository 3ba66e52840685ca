//! Reads, searches and exports whole logs.

use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Header, archive, format, log};
use dsh_sdk::ui::{ExportFormat, SearchHit};
use dsh_transcript::{Transcript, html, markdown, search};

const MAX_HITS: usize = 50;

/// Returns the header and the lines of a live or stored session.
pub async fn read(cx: &Context, id: &str) -> Result<(Header, String)> {
    if let Ok(header) = log::header_of(cx, id.into()).await {
        return Ok((header, session::read_all_lines(cx, id, 0).await?.lines));
    }
    let stored = archive::inspect(cx, id.into()).await?;
    Ok((stored.session.header, stored.lines + &stored.closers))
}

pub async fn search(cx: &Context, text: &str) -> Result<Vec<SearchHit>> {
    let mut hits = Vec::new();
    for stored in archive::list_sessions(cx, None).await?.sessions {
        cx.check()?;
        if hits.len() == MAX_HITS {
            break;
        }
        let Ok((header, lines)) = read(cx, &stored.header.id).await else { continue };
        let first = search::matches_in(&Transcript::read(header, &lines), text).into_iter().next();
        hits.extend(first.map(|found| SearchHit { session: stored.header.id, text: found.text, extra: None }));
    }
    Ok(hits)
}

pub async fn write_out(cx: &Context, id: &str, format: ExportFormat) -> Result<String> {
    let (header, lines) = read(cx, id).await?;
    Ok(match format {
        ExportFormat::Jsonl => format::encode_header(&header)? + &lines,
        ExportFormat::Markdown => markdown::write(&Transcript::read(header, &lines)),
        ExportFormat::Html => html::write(&Transcript::read(header, &lines)),
    })
}
