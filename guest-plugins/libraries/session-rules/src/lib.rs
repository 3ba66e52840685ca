//! What makes a session log valid. The store enforces [`shape`] and [`history`], the invariants plugin [`order`],
//! and [`verify`] checks a finished log against all three.

pub mod history;
pub mod order;
pub mod shape;
pub mod skim;
pub mod stored;
#[cfg(test)]
mod tests;

use dsh_sdk::session::format;
use history::{Change, History};
use order::Order;

/// An error says which rule is broken, as a clause about the event.
pub type CheckResult = Result<(), String>;

fn require(holds: bool, otherwise: &str) -> CheckResult {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

#[derive(Debug, PartialEq)]
pub struct Violation {
    pub seq: u64,
    pub message: String,
}

/// Every broken rule in a log's lines after its header, up to the first line that is not the next event.
pub fn verify(lines: &str) -> Vec<Violation> {
    let (history, mut change, mut order) = (History::default(), Change::default(), Order::default());
    let (mut violations, mut seq) = (Vec::new(), 0);
    for line in lines.lines() {
        let event = match format::decode(line) {
            Ok(event) if event.seq == seq => event,
            other => {
                let message = other.map_or_else(|error| error.message, |event| format!("it has seq {}", event.seq));
                violations.push(Violation { seq, message });
                break;
            }
        };
        let verdicts = [
            shape::line(line).and_then(|()| shape::event(&event)),
            history.stage(&mut change, &event, &line.into()),
            order.advance(&event.data, event.surface),
        ];
        let broken = verdicts.into_iter().filter_map(Result::err);
        violations.extend(broken.map(|why| Violation { seq, message: format!("{}: {why}", event.data.event_type()) }));
        seq += event.data.seq_count();
    }
    violations
}
