//! Serves a log page by page. The client pulls, so a slow or closed client costs the agent nothing.

use crate::Sessions;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::StoredLog;
use dsh_sdk::session::format::Line;
use dsh_sdk::session::{self, LogText, archive, log};
use dsh_sdk::task;
use dsh_sdk::ui::LogPage;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

/// How long to collect events before a read: about a frame or two. Each read of a streaming reply also ends a packed
/// row of its log.
const DEBOUNCE: Duration = Duration::from_millis(30);
/// How often to check a log that another process may be writing.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
const NOT_FOUND: &str = "SESSION_NOT_FOUND";

#[derive(Default)]
pub struct Follower {
    /// The size of each stored log when it was last read, and the seq after it.
    extents: RefCell<BTreeMap<String, (u64, u64)>>,
}

impl Follower {
    pub async fn page(&self, cx: &Context, id: &str, start: Option<u64>) -> Result<LogPage> {
        let revision = &Sessions::get().revision;
        loop {
            let seen = revision.current();
            match live(cx, id, start).await {
                Err(error) if error.is(NOT_FOUND) => {}
                page => return page,
            }
            if let Some(page) = self.stored(cx, id, start).await? {
                return Ok(page);
            }
            cx.until_cancelled(task::race(revision.changed_since(seen), task::sleep(POLL_INTERVAL))).await?;
        }
    }

    /// Returns `None` if the stored log has nothing from `start` on.
    async fn stored(&self, cx: &Context, id: &str, start: Option<u64>) -> Result<Option<LogPage>> {
        let known = self.extents.borrow().get(id).copied();
        if let (Some(start), Some((bytes, next))) = (start, known)
            && start >= next
            && archive::resolve(cx, id.into()).await?.bytes == bytes
        {
            return Ok(None);
        }
        let StoredLog { session, lines, closers, notices } = archive::inspect(cx, id.into()).await?;
        let lines = lines + &closers;
        let next = lines.lines().next_back().map_or(Ok(0), |line| Line::parse(line)?.seqs().map(|seqs| seqs.end))?;
        self.extents.borrow_mut().insert(id.into(), (session.bytes, next));
        if start.is_some_and(|start| start >= next) {
            return Ok(None);
        }
        // The log itself shows an interrupted turn.
        let notices = notices.into_iter().filter(|notice| notice.code != "INTERRUPTED_TURN").map(|it| it.message);
        Ok(Some(LogPage {
            lines: without_finished_chunks(lines_from(&lines, start)),
            next,
            notices: notices.collect(),
            extra: None,
        }))
    }
}

async fn live(cx: &Context, id: &str, start: Option<u64>) -> Result<LogPage> {
    if let Some(start) = start {
        log::reached(cx, id.into(), start).await?;
        task::sleep(DEBOUNCE).await;
    }
    let LogText { lines, next } = session::read_all_lines(cx, id, start.unwrap_or(0)).await?;
    Ok(LogPage { lines: without_finished_chunks(&lines), next, notices: Vec::new(), extra: None })
}

fn lines_from(lines: &str, start: Option<u64>) -> &str {
    let Some(start) = start else { return lines };
    let is_new = |line: &&str| Line::parse(line).and_then(|line| line.seqs()).is_ok_and(|seqs| seqs.start >= start);
    &lines[lines.len() - lines.split_inclusive('\n').rev().take_while(is_new).map(str::len).sum::<usize>()..]
}

/// Drops the chunks of finished replies. Chunks are most of a log, and the message that ends a reply repeats them. A
/// line that does not start the way dsh writes it is kept.
fn without_finished_chunks(lines: &str) -> String {
    fn type_of(line: &str) -> Option<&str> {
        Some(line.strip_prefix(r#"{"type":""#)?.split_once('"')?.0)
    }
    let mut has_ended = false;
    let is_wanted = |line: &&str| match type_of(line) {
        Some(kind) if kind == "assistant/chunk" || kind.ends_with("-chunks") => !has_ended,
        kind => {
            has_ended |= matches!(kind, Some("assistant/message" | "step/end"));
            true
        }
    };
    let mut kept: Vec<_> = lines.split_inclusive('\n').rev().filter(is_wanted).collect();
    kept.reverse();
    kept.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(types: &[&str]) -> String {
        (0..)
            .zip(types)
            .map(|(seq, kind)| format!("{{\"type\":\"{kind}\",\"seq\":{seq},\"time\":1,\"data\":{{}}}}\n"))
            .collect()
    }

    #[test]
    fn only_the_open_reply_keeps_its_chunks() {
        let whole = log(&["text-chunks", "assistant/chunk", "assistant/message", "step/start", "assistant/chunk"]);
        assert_eq!(without_finished_chunks(&whole), lines_from(&whole, Some(2)));
        assert_eq!((lines_from(&whole, Some(2)).lines().count(), lines_from(&whole, Some(9))), (3, ""));
    }
}
