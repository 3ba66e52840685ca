//! Starts a log with stored lines. The next request needs nothing from before the oldest message that is still in the
//! history, so most lines there are only skimmed, and are checked if somebody reads them.

use super::{CHUNK, Log, Record};
use dsh_sdk::session::format::{self, Line};
use dsh_sdk::session::{Event, EventData};
use dsh_sdk::{Error, Result};
use dsh_session_rules::history::{Change, is_blank};
use dsh_session_rules::skim::{Skimmed, skim};
use dsh_session_rules::stored::{Seed, StoredLine};
use dsh_session_rules::{CheckResult, shape};
use std::io::BufRead;

#[derive(Default)]
struct Seeding {
    log: Log,
    change: Change,
    /// Indexes into the log's records.
    skimmed: Vec<u32>,
}

impl Log {
    /// A log that begins with the lines of `seed`, as they are, and the event that marks their end.
    pub fn seeded(seed: Seed, time: u64) -> Result<Self> {
        let mut seeding = Seeding::default();
        // A skimmed line that is not valid can make a later one look so, and is the better one to report.
        let added = seeding.add_all(&seed);
        seeding.check_needed().and(added)?;
        let Seeding { mut log, change, .. } = seeding;
        log.change_history(change);
        if log.latest(EventData::EndSeed.event_type())?.is_none_or(|mark| mark.seq + 1 < log.next) {
            log.commit(log.prepare(vec![EventData::EndSeed.into()], time)?.0);
        }
        Ok(log)
    }
}

impl Seeding {
    fn add_all(&mut self, seed: &Seed) -> Result<()> {
        let (mut reader, mut offset, mut text) = (seed.reader(), 0, String::new());
        let unreadable = |error| Error::new("INVALID_SEED", format!("it is not text: {error}"));
        while reader.read_line(&mut text).map_err(unreadable)? > 0 {
            self.add(&text, seed.line(offset, &text)).map_err(|why| invalid(self.log.next, &why))?;
            offset += text.len() as u64;
            text.clear();
        }
        Ok(())
    }

    fn add(&mut self, raw_line: &str, mut line: StoredLine) -> CheckResult {
        let (log, text) = (&mut self.log, raw_line.trim_end_matches(['\r', '\n']));
        shape::line(text)?;
        if raw_line[text.len()..] != *"\n" {
            line = [text, "\n"].concat().as_str().into();
        }
        if let Some(Skimmed { event_type, seqs, is_message }) = skim(text).filter(|line| line.seqs.start == log.next) {
            if is_message {
                self.change.append_unread(seqs.start, &line);
            }
            self.skimmed.push(log.records.len() as u32);
            log.push(event_type, Record { seq: seqs.start, line });
            log.next = seqs.end;
            return Ok(());
        }
        let parsed = Line::parse(text).map_err(|error| error.message)?;
        let seqs = parsed.seqs().map_err(|error| error.message)?;
        if seqs.start != log.next {
            return Err(format!("it has seq {}", seqs.start));
        }
        if let Some(event) = checked_event(&parsed)? {
            if !parsed.is_supported() {
                line = format::encode(&event).map_err(|error| error.message)?.as_str().into();
            }
            log.history.stage(&mut self.change, &event, &line)?;
        }
        log.push(parsed.event_type(), Record { seq: seqs.start, line });
        log.next = seqs.end;
        Ok(())
    }

    fn check_needed(&mut self) -> Result<()> {
        let (oldest, mut blank) = (self.change.oldest_kept(), Vec::new());
        let skimmed = self.skimmed.iter().map(|index| &self.log.records[*index as usize]);
        for Record { seq, line } in skimmed.skip_while(|record| record.seq < oldest) {
            let text = line.text();
            let parsed = Line::parse(&text).and_then(|parsed| parsed.seqs().map(|_| parsed));
            let event = parsed.map_err(|error| error.message).and_then(|parsed| checked_event(&parsed));
            blank.extend(event.map_err(|why| invalid(*seq, &why))?.filter(is_blank).map(|reply| reply.seq));
        }
        self.change.hide(&blank);
        Ok(())
    }
}

/// `None` for a chunk. Those are most of a log, and nothing derives from them.
fn checked_event(line: &Line) -> Result<Option<Event>, String> {
    if line.event_type() == CHUNK && !line.has_surface_fields() {
        return Ok(None);
    }
    let event = line.event().map_err(|error| error.message)?;
    shape::event(&event).map(|()| Some(event))
}

fn invalid(seq: u64, why: &str) -> Error {
    Error::new("INVALID_SEED", format!("the session's history is not valid at event {seq}: {why}"))
}
