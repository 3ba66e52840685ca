use crate::log::Log;
use dsh_sdk::Result;
use dsh_sdk::llm::*;
use dsh_sdk::session::{
    AssistantChunk, AssistantMessage, Draft, Event, EventData, HeaderChange, HeaderReason, Position, RequestHeader,
    SeqRange, SurfaceOp, ToolResult, format,
};
use dsh_session_rules::shape::MAX_LINE_BYTES;
use dsh_session_rules::stored::Seed;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use std::rc::Rc;

const AT: Position = Position { turn: 1, step: 1 };

fn message(id: &str, role: Role, source: Source, content: Vec<Block>) -> Message {
    Message { id: id.into(), role, content, source, extra: None }
}

fn user(id: &str) -> Draft {
    EventData::UserMessage(message(id, Role::User, Source::User, vec![Block::Text(id.into())])).into()
}

fn assistant(model: &str, content: Vec<Block>) -> Draft {
    let source =
        Source::Model(ModelSource { provider: "p".into(), model: model.into(), replay_state: None, extra: None });
    let message = message("reply", Role::Assistant, source, content);
    EventData::AssistantMessage(AssistantMessage { at: AT, message, usage: None, interrupted: false }).into()
}

fn result(id: &str, call_id: &str, text: &str) -> Draft {
    let block = ToolResultBlock { call_id: call_id.into(), content: vec![Content::Text(text.into())], is_error: false };
    let message = message(id, Role::User, Source::Tool("call".into()), vec![Block::ToolResult(block)]);
    EventData::ToolResult(ToolResult { at: AT, message, error: None, meta: None }).into()
}

fn delta(text: &str) -> Draft {
    EventData::AssistantChunk(AssistantChunk { at: AT, chunk: Chunk::TextDeltas(Deltas::new(0, text)) }).into()
}

fn replacing(draft: Draft, first: u64, last: u64, sources: &[u64]) -> Draft {
    let sources = sources.iter().copied().map(SeqRange::one).collect();
    Draft { surface: Some(SurfaceOp::Replace(SeqRange { first, last })), sources, ..draft }
}

fn append(log: &mut Log, drafts: Vec<Draft>) -> Result<Vec<Event>> {
    let (batch, events) = log.prepare(drafts, 100 + log.next())?;
    log.commit(batch);
    Ok(events)
}

fn log_of(drafts: Vec<Draft>) -> Log {
    let mut log = Log::default();
    append(&mut log, drafts).unwrap();
    log
}

fn seeded(text: &str, time: u64) -> Result<Log> {
    let bytes = text.as_bytes().to_vec();
    let read = move |offset, length| bytes.iter().skip(offset as usize).take(length as usize).copied().collect();
    Log::seeded(Seed::new(read), time)
}

fn ids(log: &Log) -> Vec<String> {
    let conversation = log.conversation();
    conversation.read(0, conversation.len()).unwrap().into_iter().map(|message| message.id).collect()
}

fn lines(log: &mut Log) -> String {
    log.read_lines(0).unwrap().lines
}

#[test]
fn a_refused_batch_changes_nothing() {
    let header = |adapter_default: &str| {
        let (config, adapter_defaults) = (CallConfig::new("p", "m"), vec![adapter_default.into()]);
        let header = RequestHeader { config, adapter_defaults, system: None, tools: dsh_sdk::llm::NO_TOOLS.into() };
        EventData::RequestHeader(HeaderChange { header, reason: HeaderReason::Initial }).into()
    };
    let cases = [
        (Draft { surface: None, ..user("u") }, "must say where it goes"),
        (Draft { surface: Some(SurfaceOp::Append), ..delta("d") }, "only an event with a message"),
        (user(""), "has no id"),
        (EventData::UserMessage(message("u", Role::System, Source::User, Vec::new())).into(), "wrong role"),
        (assistant("", Vec::new()), "a provider and a model"),
        (result("r", "another", "text"), "the same call id"),
        (header("maxTokens"), "does not have"),
        (user("u").citing(vec![SeqRange::one(4)]), "must be earlier"),
        (user("u").citing(vec![SeqRange::one(1), SeqRange { first: 0, last: 2 }]), "twice"),
        (replacing(user("u"), 0, 1, &[0, 1]), "event 1, which is not on the surface"),
        (replacing(user("u"), 2, 0, &[0, 2]), "ends before it starts"),
        (replacing(user("u"), 0, 3, &[0, 3]), "event 2 without naming it"),
        (replacing(result("r", "call", "short"), 0, 0, &[0]), "only one tool/result"),
        (replacing(result("r", "call", "short"), 2, 3, &[2, 3]), "only one tool/result"),
        (replacing(result("new-id", "call", "short"), 2, 2, &[2]), "change only its content"),
        (result("r", "call", &"x".repeat(MAX_LINE_BYTES)), "32 MiB"),
    ];
    let mut log = log_of(vec![user("first"), EventData::TurnStart(1).into(), result("r", "call", "long")]);
    let before = (lines(&mut log), ids(&log));
    for (draft, why) in cases {
        let error = append(&mut log, vec![user("fine"), draft]).unwrap_err();
        assert!(error.is("INVALID_EVENT") && error.message.contains(why), "{error} lacks {why:?}");
        assert_eq!((lines(&mut log), ids(&log)), before);
    }
}

#[test]
fn a_replacement_starts_a_new_conversation_and_leaves_the_old_one_readable() {
    let mut log = log_of(vec![user("a"), assistant("m", Vec::new()), user("b")]);
    let old = log.conversation();
    append(&mut log, vec![result("r", "call", "long")]).unwrap();
    assert!(Rc::ptr_eq(&old, &log.conversation()));

    let pruned = replacing(result("r", "call", "short"), 3, 3, &[3]);
    append(&mut log, vec![pruned.clone(), replacing(user("summary"), 0, 1, &[0, 1])]).unwrap();
    assert_eq!(ids(&log), ["summary", "b", "r"]);
    assert_eq!(log.conversation().read(2, 3).unwrap().first(), pruned.data.message());
    assert_eq!(old.read(0, 3).unwrap().iter().map(|message| &message.id).collect::<Vec<_>>(), ["a", "b", "r"]);
    assert!(old.read(0, 4).is_err());
}

#[test]
fn deltas_appended_one_by_one_share_a_row_until_someone_reads_them() {
    let mut log = log_of(vec![user("u")]);
    for text in ["a", "b", "c"] {
        append(&mut log, vec![delta(text)]).unwrap();
        assert!(log.read(1, &["user/message".into()]).unwrap().events.is_empty());
    }
    let row = log.read_lines(1).unwrap();
    assert!(row.lines.ends_with("\"dt\":[1,1],\"texts\":[\"a\",\"b\",\"c\"]}}\n"), "{}", row.lines);
    append(&mut log, vec![delta("d")]).unwrap();
    assert_eq!(log.read_lines(row.next).unwrap().next, 5);
    assert!(log.read_lines(2).is_err());
}

#[test]
fn large_logs_come_in_pages() {
    let mut log = log_of([600_000, 600_000, 2_000_000, 1].map(|size| result("r", "call", &"x".repeat(size))).into());
    assert_eq!([0, 1, 2, 3, 4].map(|start| log.read_lines(start).unwrap().next), [1, 2, 3, 4, 4]);
    assert_eq!([2, 3].map(|start| log.read(start, &[]).unwrap().more), [true, false]);
    assert_eq!((log.read(2, &[]).unwrap().events.len(), log.conversation().read(0, 4).unwrap().len()), (1, 1));
}

#[test]
fn a_drafts_unknown_fields_are_logged_where_its_data_has_room_for_them() {
    let with_extra = |draft| Draft { extra: Some(r#"{"mood":"calm"}"#.into()), ..draft };
    let mut log = log_of(vec![with_extra(result("r", "call", "x"))]);
    assert_eq!(log.latest("tool/result").unwrap().unwrap().extra.as_deref(), Some(r#"{"mood":"calm"}"#));
    assert!(append(&mut log, vec![with_extra(delta("a"))]).is_err());
}

#[test]
fn a_seed_is_checked_and_marked_once() {
    let seed = lines(&mut log_of(vec![user("a"), delta("1"), delta("2"), delta("3"), user("b")]));
    let once = lines(&mut seeded(&seed, 7).unwrap());
    assert_eq!(once, format!("{seed}{}\n", r#"{"type":"session/end-seed","seq":5,"time":7,"data":{}}"#));
    assert_eq!(lines(&mut seeded(&once, 8).unwrap()), once);
    assert_eq!(seeded("", 7).unwrap().next(), 1);

    let unknown = r#"{"type":"acme/note","seq":0,"time":1,"data":{}}"#;
    assert!(lines(&mut seeded(unknown, 7).unwrap()).contains(r#""ignorable":true"#));

    for (from, to, why) in [
        (r#""seq":4"#, r#""seq":2"#, "at event 4: it has seq 2"),
        (r#""id":"b""#, r#""id":"""#, "at event 4: its message has no id"),
        (r#","surfaceOp":"append""#, "", "at event 0: an event with a message"),
        ("\"texts\"", "texts", "at event 1: not an event"),
    ] {
        let error = seeded(&seed.replace(from, to), 7).err().unwrap();
        assert!(error.is("INVALID_SEED") && error.message.contains(why), "{error} lacks {why:?}");
    }
}

#[test]
fn a_seed_is_checked_from_its_oldest_kept_message_on() {
    let drafts = vec![
        result("old", "call", "x"),
        assistant("m", Vec::new()),
        result("kept", "call", "y"),
        replacing(user("summary"), 0, 0, &[0]),
        assistant("m", Vec::new()),
        result("new", "call", "z"),
    ];
    let seed = lines(&mut log_of(drafts));
    let broken = |id: &str| seeded(&seed.replace(&format!(r#""id":"{id}""#), r#""id":7"#), 7);
    let mut log = broken("old").unwrap();
    assert_eq!((ids(&log).join(" "), log.history_seqs()), ("summary kept new".into(), vec![3, 1, 2, 4, 5]));
    assert!(log.read(0, &[]).unwrap_err().is("INVALID_EVENT") && log.read(1, &[]).is_ok());
    for (id, why) in [("kept", "at event 2"), ("new", "at event 5")] {
        assert!(broken(id).err().unwrap().message.contains(why));
    }
}

fn unpacked(events: &[Event]) -> Vec<Event> {
    let lines: String = events.iter().map(|event| format::encode(event).unwrap()).collect();
    format::unpack(&lines).unwrap().lines().map(|line| format::decode(line).unwrap()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), cases: 64, failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn the_log_agrees_with_plain_lists(actions in prop::collection::vec((0..8, any::<[Index; 2]>()), 1..40)) {
        let (mut log, mut events, mut history) = (Log::default(), Vec::<Event>::new(), Vec::<u64>::new());
        for (action, [one, other]) in actions {
            let seq = log.next();
            let draft = match action {
                0 | 1 => {
                    history.push(seq);
                    user(&seq.to_string())
                }
                2 if !history.is_empty() => {
                    let first = one.index(history.len());
                    let last = first + other.index(history.len() - first);
                    let replaced: Vec<u64> = history.splice(first..=last, [seq]).collect();
                    replacing(user(&seq.to_string()), replaced[0], replaced[last - first], &replaced)
                }
                _ => delta(&seq.to_string()),
            };
            events.extend(unpacked(&append(&mut log, vec![draft]).unwrap()));

            let start = one.index(events.len() + 1);
            let users = events[start..].iter().filter(|event| event.surface.is_some()).cloned().collect::<Vec<_>>();
            prop_assert_eq!(log.read(start as u64, &["user/message".into()]).unwrap().events, users);
            if action == 3 {
                prop_assert_eq!(unpacked(&log.read(start as u64, &[]).unwrap().events), &events[start..]);
            }
        }
        let expected: Vec<String> = history.iter().map(u64::to_string).collect();
        prop_assert_eq!(&ids(&log), &expected);
        prop_assert_eq!(&ids(&seeded(&lines(&mut log), 0).unwrap()), &expected);
        prop_assert_eq!(log.latest("user/message").unwrap(), events.into_iter().rfind(|event| event.surface.is_some()));
    }
}
