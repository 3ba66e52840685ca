//! `dsh sessions verify`: checks that logs can be read to their end and follow the rules of the format.
//! It repairs nothing.

use crate::list::list_sessions;
use crate::options::Options;
use crate::output::print;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive;
use dsh_sdk::session::archive_types::StoredLog;
use dsh_session_rules::{Violation, shape};
use dsh_transcript::humanize::{count, one_line};
use dsh_transcript::terminal::{RED, Style};

/// These notices are no faults: a crash or another writer causes them, and the session can still be resumed.
const HARMLESS_NOTICES: [&str; 4] = ["TORN_TAIL", "INTERRUPTED_TURN", "IN_USE", "CONTINUED_ELSEWHERE"];
const SHOWN_FAULTS: usize = 10;

#[derive(Default)]
struct Findings {
    faults: Vec<String>,
    notes: Vec<String>,
}

pub async fn run(cx: &Context, options: &Options) -> Result<bool> {
    let mut ids = Vec::new();
    for name in &options.words {
        ids.push(archive::resolve(cx, name.clone()).await?.header.id);
    }
    let (mut checked, mut faulty) = (0, 0);
    let mut tally = |id: &str, findings: Findings| {
        (checked, faulty) = (checked + 1, faulty + u64::from(!findings.faults.is_empty()));
        report(id, findings)
    };
    if ids.is_empty() {
        let listing = list_sessions(cx, options).await?;
        listing.unreadable.into_iter().try_for_each(|log| tally(&log.id, unreadable(log.error)))?;
        ids.extend(listing.sessions.into_iter().map(|session| session.header.id));
    }
    for id in ids {
        tally(&id, archive::inspect(cx, id.clone()).await.map_or_else(unreadable, check_log))?;
    }
    print(&format!("{} checked, {faulty} faulty\n", count(checked, "session"))).map(|()| faulty == 0)
}

fn unreadable(error: Error) -> Findings {
    Findings { faults: vec![error.message], ..Findings::default() }
}

fn check_log(log: StoredLog) -> Findings {
    let mut findings = Findings::default();
    for notice in log.notices {
        let is_harmless = HARMLESS_NOTICES.contains(&notice.code.as_str());
        if is_harmless { &mut findings.notes } else { &mut findings.faults }.push(notice.message);
    }
    findings.faults.extend(shape::header(&log.session.header).err().map(|error| error.message));
    let violations = dsh_session_rules::verify(&log.lines).into_iter();
    findings.faults.extend(violations.map(|Violation { seq, message }| format!("event {seq}, {message}")));
    findings
}

fn report(id: &str, Findings { mut faults, notes }: Findings) -> Result<()> {
    let verdict = if faults.is_empty() { "ok    ".into() } else { Style::of_stdout(false).paint(RED, "faulty") };
    if let more @ 1.. = faults.len().saturating_sub(SHOWN_FAULTS) {
        faults.splice(SHOWN_FAULTS.., [format!("and {more} more")]);
    }
    let details: String =
        faults.iter().chain(&notes).map(|text| format!("  {}\n", one_line(text, usize::MAX))).collect();
    print(&format!("{verdict} {}\n{details}", one_line(id, usize::MAX)))
}
