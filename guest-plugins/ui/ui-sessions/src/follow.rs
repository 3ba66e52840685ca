//! Serves a log page by page. The client pulls, so a slow or closed client costs the agent nothing.

use crate::Sessions;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::StoredLog;
use dsh_sdk::session::format::Line;
use dsh_sdk::session::{self, Header, LogText, archive, log};
use dsh_sdk::task;
use dsh_sdk::ui::LogPage;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

/// How long to collect events before a read: about a frame or two. Each read of a streaming reply also ends a packed
/// row of its log.
const DEBOUNCE: Duration = Duration::from_millis(30);
/// How often to check a log that another process may be writing.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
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
            lines: worth_showing(lines_from(&lines, start), &session.header),
            next,
            notices: notices.collect(),
            extra: None,
        }))
    }
}

async fn live(cx: &Context, id: &str, start: Option<u64>) -> Result<LogPage> {
    let header = log::header_of(cx, id.into()).await?;
    if let Some(start) = start {
        log::reached(cx, id.into(), start).await?;
        task::sleep(DEBOUNCE).await;
    }
    let LogText { lines, next } = session::read_all_lines(cx, id, start.unwrap_or(0)).await?;
    Ok(LogPage { lines: worth_showing(&lines, &header), next, notices: Vec::new(), extra: None })
}

fn lines_from(lines: &str, start: Option<u64>) -> &str {
    let Some(start) = start else { return lines };
    let is_new = |line: &&str| Line::parse(line).and_then(|line| line.seqs()).is_ok_and(|seqs| seqs.start >= start);
    &lines[lines.len() - lines.split_inclusive('\n').rev().take_while(is_new).map(str::len).sum::<usize>()..]
}

/// Drops the chunks of finished replies. Chunks are most of a log, and the message that ends a reply repeats them. It also
/// drops the queue that a fork copied, which its agent never had. A line that does not start the way dsh writes it is
/// kept.
fn worth_showing(lines: &str, header: &Header) -> String {
    let is_own = |line: &str| {
        Line::parse(line).and_then(|line| line.seqs()).is_ok_and(|seqs| Some(seqs.start) >= header.seed_length)
    };
    fn type_of(line: &str) -> Option<&str> {
        Some(line.strip_prefix(r#"{"type":""#)?.split_once('"')?.0)
    }
    let mut has_ended = false;
    let is_wanted = |line: &&str| match type_of(line) {
        Some(kind) if kind == "assistant/chunk" || kind.ends_with("-chunks") => !has_ended,
        Some("agent/inbox/spliced") => is_own(line),
        Some(kind @ ("assistant/message" | "llm/retry" | "step/end")) => {
            // Reading backwards, a step's end comes before the message that makes its chunks needless.
            has_ended = kind != "step/end";
            true
        }
        _ => true,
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
    fn only_a_reply_without_a_message_keeps_its_chunks() {
        let header = Header { seed_length: None, ..header() };
        let finished = ["text-chunks", "llm/retry", "assistant/chunk", "assistant/message", "step/end"];
        let whole = log(&[&["assistant/chunk", "step/end"], &finished[..], &["assistant/chunk"]].concat());
        assert_eq!(seqs(&worth_showing(&whole, &header)), [0, 1, 3, 5, 6, 7]);
        assert_eq!((seqs(lines_from(&whole, Some(6))), lines_from(&whole, Some(9))), (vec![6, 7], ""));
    }

    #[test]
    fn a_fork_shows_only_its_own_queue() {
        let whole = log(&["agent/inbox/spliced", "turn/end", "agent/inbox/spliced"]);
        assert_eq!(seqs(&worth_showing(&whole, &header())), [1, 2]);
    }

    fn header() -> Header {
        let line = r#"{"type":"session","version":0,"id":"s","createdAt":1,"delegationDepth":0,"seedLength":2}"#;
        dsh_sdk::session::format::decode_header(line).unwrap()
    }

    fn seqs(lines: &str) -> Vec<u64> {
        lines
            .lines()
            .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["seq"].as_u64().unwrap())
            .collect()
    }
}
