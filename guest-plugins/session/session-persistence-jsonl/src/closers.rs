//! The events that end a turn which a crash left open.

use crate::scan::Scan;
use dsh_sdk::Result;
use dsh_sdk::llm::{Block, Content, Message, Role, Source, ToolCallBlock, ToolResultBlock};
use dsh_sdk::session::format::{self, Line};
use dsh_sdk::session::{Draft, ErrorInfo, Event, EventData, Position, SeqRange, SurfaceOp};
use dsh_sdk::session::{ToolCall, ToolResult, TurnEnd, TurnEndReason};
use dsh_session_rules::order::TOOL_NOT_STARTED;

const MAY_HAVE_RUN: &str = "The run stopped after this call began, so it may or may not have taken effect. \
    Repeat it only if that can do no harm; otherwise check what happened first, or ask the user.";
const NEVER_BEGAN: &str = "The run stopped before this call began. Make it again if you still need it.";

/// A call that the model asked for, and the seq of its `tool/call` if it has one.
struct UnansweredCall {
    call: ToolCallBlock,
    call_seq: Option<u64>,
}

/// The closing events as lines, and the seq after them. They take the time of the last event, so a log always gets the
/// same ones.
pub fn of(scan: &Scan) -> Result<(String, u64)> {
    let (Some(turn), Some(last)) = (scan.open_turn, scan.lines.lines().next_back()) else {
        return Ok((String::new(), scan.next));
    };
    let mut drafts: Vec<Draft> = Vec::new();
    if let Some((at, calls)) = scan.open_step.map(|start| unanswered(&scan.lines[start..])).transpose()? {
        for unanswered in calls {
            // deepseek-harness wants every result to follow its call, even if that never began.
            if unanswered.call_seq.is_none() {
                drafts.push(EventData::ToolCall(ToolCall { at, call: unanswered.call.clone() }).into());
            }
            drafts.push(result(at, scan.next + drafts.len() as u64, unanswered));
        }
        drafts.push(EventData::StepEnd(at).into());
    }
    drafts.push(EventData::TurnEnd(TurnEnd { turn, reason: TurnEndReason::Interrupted }).into());
    let (time, next) = (last_time(last)?, scan.next + drafts.len() as u64);
    let events = (scan.next..).zip(drafts);
    let lines = events.map(|(seq, Draft { data, surface, sources, extra })| {
        format::encode(&Event { seq, time, data, surface, sources, extra })
    });
    Ok((lines.collect::<Result<_>>()?, next))
}

fn last_time(line: &str) -> Result<u64> {
    Ok(format::decode(format::unpack(line)?.lines().next_back().unwrap_or(line))?.time)
}

fn unanswered(step: &str) -> Result<(Position, Vec<UnansweredCall>)> {
    let (mut position, mut calls) = (Position { turn: 0, step: 0 }, Vec::<UnansweredCall>::new());
    for text in step.lines() {
        let line = Line::parse(text)?;
        if line.event_type() == "assistant/chunk" {
            continue;
        }
        let Event { seq, data, surface, .. } = line.event()?;
        match data {
            EventData::StepStart(at) => position = at,
            EventData::AssistantMessage(reply) => {
                calls.extend(
                    reply.message.tool_calls().map(|call| UnansweredCall { call: call.clone(), call_seq: None }),
                );
            }
            EventData::ToolCall(logged) => {
                let is_it = |open: &&mut UnansweredCall| open.call.id == logged.call.id && open.call_seq.is_none();
                if let Some(open) = calls.iter_mut().find(is_it) {
                    open.call_seq = Some(seq);
                }
            }
            EventData::ToolResult(result) if surface == Some(SurfaceOp::Append) => {
                let answers =
                    |open: &UnansweredCall| matches!(&result.message.source, Source::Tool(id) if *id == open.call.id);
                if let Some(index) = calls.iter().position(answers) {
                    calls.remove(index);
                }
            }
            _ => {}
        }
    }
    Ok((position, calls))
}

fn result(at: Position, seq: u64, UnansweredCall { call, call_seq }: UnansweredCall) -> Draft {
    let id = call.id;
    let (name, code, text) = match call_seq {
        Some(_) => ("ToolOutcomeUnknownError", "TOOL_OUTCOME_UNKNOWN", MAY_HAVE_RUN),
        None => ("ToolNotStartedError", TOOL_NOT_STARTED, NEVER_BEGAN),
    };
    let block = ToolResultBlock { call_id: id.clone(), content: vec![Content::Text(text.into())], is_error: true };
    let message = Message {
        id: format!("interrupted-tool-result-{id}-{seq}"),
        role: Role::User,
        content: vec![Block::ToolResult(block)],
        source: Source::Tool(id),
        extra: None,
    };
    let error = Some(ErrorInfo { name: name.into(), code: code.into() });
    let result = EventData::ToolResult(ToolResult { at, message, error, meta: None });
    Draft::from(result).citing(call_seq.map(SeqRange::one).into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn closers(lines: &[Value]) -> Vec<Value> {
        let mut scan = Scan::new("s");
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        assert!(scan.feed(text.as_bytes()).unwrap().is_none());
        let (closers, next) = of(&scan).unwrap();
        assert_eq!(dsh_session_rules::verify(&(text + &closers)), []);
        assert_eq!(next, scan.next + closers.lines().count() as u64);
        closers.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[test]
    fn an_open_turn_is_closed_from_wherever_it_stopped() {
        let block = |id: &str| json!({"type": "tool-call", "id": id, "name": "bash", "arguments": "{}"});
        let source = json!({"kind": "model", "provider": "p", "model": "m"});
        let reply = json!({"id": "m", "role": "assistant", "content": [block("a"), block("b")], "source": source});
        let log = [
            json!({"type": "turn/start", "seq": 0, "time": 1, "data": {"turn": 1}}),
            json!({"type": "step/start", "seq": 1, "time": 2, "data": {"turn": 1, "step": 1}}),
            json!({"type": "text-chunks", "seq0": 2, "time0": 3,
                "data": {"turn": 1, "step": 1, "index": 0, "dt": [5, -1], "texts": ["a", "b", "c"]}}),
            json!({"type": "assistant/message", "seq": 5, "time": 8, "surfaceOp": "append",
                "data": {"turn": 1, "step": 1, "message": reply}}),
            json!({"type": "tool/call", "seq": 6, "time": 9,
                "data": {"turn": 1, "step": 1, "callId": "a", "name": "bash", "arguments": "{}"}}),
        ];
        assert_eq!([0, 1, 2, 3, 4, 5].map(|length| closers(&log[..length]).len()), [0, 1, 2, 2, 6, 5]);
        let end = json!({"turn": 1, "reason": {"kind": "interrupted"}});
        assert_eq!(closers(&log[..3])[1], json!({"type": "turn/end", "seq": 6, "time": 7, "data": end}));

        let all = closers(&log);
        let summary = |line: &Value| {
            json!([line["data"]["message"]["id"], line["data"]["error"]["code"], line["sourceEventSeqs"]])
        };
        assert_eq!(summary(&all[0]), json!(["interrupted-tool-result-a-7", "TOOL_OUTCOME_UNKNOWN", [6]]));
        assert_eq!(json!([all[1]["type"], all[1]["data"]["callId"]]), json!(["tool/call", "b"]));
        assert_eq!(summary(&all[2]), json!(["interrupted-tool-result-b-9", "TOOL_NOT_STARTED", null]));
        // A repair that is cut between a call and its result errs on the safe side.
        assert_eq!(closers(&[&log, &all[..2]].concat())[0]["data"]["error"]["code"], "TOOL_OUTCOME_UNKNOWN");
        for length in [1, 3, 4, 5] {
            assert_eq!(closers(&[&log, &all[..length]].concat()), all[length..], "a repair that was itself cut short");
        }
    }
}
