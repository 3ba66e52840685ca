//! Reads, searches, exports and renames sessions that need not be live.

use dsh_sdk::extra;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Header, archive, custody, format, log, store};
use dsh_sdk::title::titles;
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
    let mut hits = Vec::<SearchHit>::new();
    for stored in archive::list_sessions(cx, None).await?.sessions {
        cx.check()?;
        let Ok((header, lines)) = read(cx, &stored.header.id).await else { continue };
        let Some(first) = search::matches_in(&Transcript::read(header, &lines), text).into_iter().next() else {
            continue;
        };
        if let Some(last) = hits.get_mut(MAX_HITS - 1) {
            extra::set(&mut last.extra, "hasMore", true);
            break;
        }
        hits.push(SearchHit { session: stored.header.id, text: first.text, extra: None });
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

/// A stored session is opened without an agent, which would need its model and its folder, and is closed again.
pub async fn rename(cx: &Context, id: &str, title: String) -> Result<()> {
    if log::header_of(cx, id.into()).await.is_ok() {
        return titles::rename(cx, id.into(), title).await.map(drop);
    }
    let claim = Callback::lifetime(cx)?;
    let renamed = async {
        let loaded = custody::load(cx, id.into(), claim.clone()).await?;
        store::create(cx, loaded.session.header, Some(loaded.seed), claim.clone()).await?;
        let renamed = titles::rename(cx, id.into(), title).await;
        renamed.and(store::close(cx, id.into()).await)
    };
    let renamed = renamed.await;
    claim.effect().dispose();
    renamed
}
