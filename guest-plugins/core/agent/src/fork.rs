//! Where a fork cuts its source's log.

use dsh_sdk::agent::ForkPoint;
use dsh_sdk::session::EventData;
use dsh_sdk::session::format::Line;
use dsh_sdk::{Error, Result};

/// Cuts `lines` at `point`, and gives how many events are left.
pub fn cut(source: &str, lines: &mut String, point: ForkPoint) -> Result<u64> {
    lines.truncate(boundary(source, lines, point)?);
    lines.lines().next_back().map_or(Ok(0), |last| Ok(Line::parse(last)?.seqs()?.end))
}

fn boundary(source: &str, lines: &str, point: ForkPoint) -> Result<usize> {
    let (mut end, mut last_turn) = (lines.len(), None);
    // Reading backwards, a turn's start is met before its end only if the turn has not ended.
    for text in lines.split_inclusive('\n').rev() {
        let line = Line::parse(text)?;
        let mark = line.event_type().starts_with("turn/").then(|| line.data()).transpose()?;
        match (mark, point) {
            (Some(EventData::TurnEnd(_)), ForkPoint::End) => return Ok(lines.len()),
            (Some(EventData::TurnEnd(_)), ForkPoint::LastEndedTurn) => return Ok(end),
            (Some(EventData::TurnEnd(ended)), ForkPoint::Turn(turn)) if ended.turn == turn => return Ok(end),
            (Some(EventData::TurnStart(open)), _) if point == ForkPoint::End || point == ForkPoint::Turn(open) => {
                let message =
                    format!("turn {open} of {source} is still running; wait for it, or fork at an earlier turn");
                return Err(Error::new("OPEN_TURN", message));
            }
            (Some(EventData::TurnStart(turn)), _) => _ = last_turn.get_or_insert(turn),
            _ => {}
        }
        end -= text.len();
    }
    match point {
        ForkPoint::End => Ok(lines.len()),
        ForkPoint::LastEndedTurn => Ok(0),
        ForkPoint::Turn(turn) => {
            let known = last_turn.map_or("it has no turns".into(), |last| format!("its turns are 1 to {last}"));
            Err(Error::new("INVALID_BOUNDARY", format!("{source} has no turn {turn}; {known}")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ForkPoint::{End, LastEndedTurn, Turn};

    /// The seed lengths of forks of the first `events` of two turns with an event after each.
    fn lengths<const N: usize>(events: usize, points: [ForkPoint; N]) -> [String; N] {
        let types = ["turn/start", "turn/end", "plan/mode"].repeat(2);
        let line = |(seq, name): (usize, &str)| {
            let data = format!(r#"{{"turn":{},"reason":{{"kind":"completed"}}}}"#, seq / 3 + 1);
            format!("{{\"type\":\"{name}\",\"seq\":{seq},\"time\":1,\"data\":{data}}}\n")
        };
        let log: String = types.into_iter().take(events).enumerate().map(line).collect();
        points
            .map(|point| cut("s", &mut log.clone(), point).map_or_else(|error| error.code, |length| length.to_string()))
    }

    #[test]
    fn a_fork_ends_between_turns_and_is_never_clipped() {
        let points = [End, LastEndedTurn, Turn(1), Turn(2), Turn(0)];
        let none = "INVALID_BOUNDARY";
        assert_eq!(lengths(6, points), ["6", "5", "2", "5", none]);
        assert_eq!(lengths(4, points), ["OPEN_TURN", "2", "2", "OPEN_TURN", none]);
        assert_eq!(lengths(1, points), ["OPEN_TURN", "0", "OPEN_TURN", none, none]);
        assert_eq!(lengths(0, points), ["0", "0", none, none, none]);
    }
}
