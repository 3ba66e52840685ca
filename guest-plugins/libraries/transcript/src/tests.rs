use crate::terminal::{self, Style};
use crate::{Transcript, html, humanize, markdown, title};
use dsh_sdk::session::format::decode_header;
use serde_json::{Value, json};

/// Returns the log of one turn that has `text` in every place where a log can hold text. Its events are 100 ms apart.
fn log(text: &str) -> String {
    let message =
        |role, source: Value, content: Value| json!({"id": "m", "role": role, "source": source, "content": content});
    let said = json!([{"type": "text", "text": text}]);
    let call = json!({"type": "tool-call", "id": "c", "name": text, "arguments": json!({"path": text}).to_string()});
    let blocks = json!([{"type": "reasoning", "text": text}, said[0], call]);
    let reply = message("assistant", json!({"kind": "model", "provider": "p", "model": text}), blocks);
    let result = json!([{"type": "tool-result", "toolCallId": "c", "content": said}]);
    let result = message("user", json!({"kind": "tool", "callId": "c"}), result);
    let usage = json!({"inputTokens": 200, "cacheReadTokens": 1000, "outputTokens": 7});
    let meta = json!({"diffs": [{"path": text, "oldText": "a\nb", "newText": format!("a\n{text}")}]});
    let events = [
        ("turn/start", json!({"turn": 1})),
        ("step/start", json!({"turn": 1, "step": 1})),
        ("user/message", message("user", json!({"kind": "plugin", "plugin": text}), said.clone())),
        ("user/message", message("user", json!({"kind": "user"}), said.clone())),
        ("assistant/message", json!({"turn": 1, "step": 1, "message": reply, "usage": usage})),
        ("tool/call", json!({"turn": 1, "step": 1, "callId": "c", "name": text, "arguments": "{}"})),
        ("tool/result", json!({"turn": 1, "step": 1, "message": result, "meta": meta})),
        ("command/run", json!({"name": text})),
        ("turn/end", json!({"turn": 1, "reason": {"kind": "error", "error": {"code": "E", "message": text}}})),
    ];
    let line =
        |(seq, (kind, data))| format!("{}\n", json!({"type": kind, "seq": seq, "time": seq * 100, "data": data}));
    (0u64..).zip(events).map(line).collect()
}

fn transcript(text: &str) -> Transcript {
    let header = json!({"type": "session", "version": 0, "id": "s", "createdAt": 0, "delegationDepth": 0, "cwd": text});
    Transcript::read(decode_header(&header.to_string()).unwrap(), &log(text))
}

const PLAIN: Style = Style { colour: false, full: false };

#[test]
fn a_turn_shows_its_diffs_tokens_and_times() {
    let expected = "x
Session     s
Folder      x
Started     1970-01-01 00:00 UTC
Model       p/x
Total       1 turn, 1 step, 1,200 tokens in (1,000 cached), 7 out, 800 ms

── Turn 1, 1970-01-01 00:00 UTC
· note from x: x
> x

step 1: 1,200 tokens in (1,000 cached), 7 out, 300 ms
  ┆ x
  x
• x x (100 ms)
  │ @@ x
  │  a
  │ -b
  │ +x
· /x

✗ failed (E: x): 1 step, 1,200 tokens in (1,000 cached), 7 out, 800 ms
";
    assert_eq!(terminal::write(&transcript("x"), PLAIN), expected);
}

#[test]
fn no_format_passes_on_control_codes() {
    let hostile = transcript("a\x1b[2J\rb\u{9b}\u{202e}\x07\n✓ completed");
    let full = Style { full: true, ..PLAIN };
    let texts = [terminal::write(&hostile, PLAIN), terminal::write(&hostile, full), markdown::write(&hostile)];
    for text in texts.iter().chain([&html::write(&hostile)]) {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{text}");
    }
    assert!(!texts[0].contains("\n✓") && !texts[1].contains("\n✓"));
}

#[test]
fn logged_text_adds_no_tag_to_the_page() {
    let tags = |text| html::write(&transcript(text)).matches('<').count();
    assert_eq!(tags("</title></pre><script>alert(1)</script>"), tags("plain"));
}

#[test]
fn logged_text_stays_inside_its_markdown_block() {
    let written = markdown::write(&transcript("````\n<b>![x](u)"));
    let mut is_fenced = false;
    for line in written.lines() {
        is_fenced ^= line.starts_with("`````");
        let bare = line.replace("\\<", "").replace("\\]", "");
        assert!(is_fenced || !bare.contains('<') && !bare.contains("]("), "{line}");
    }
    assert!(!is_fenced);
    assert!(markdown::write(&transcript("**a**\n```")).contains("**User**\n\n> **a**\n> ```\n\n"));
}

#[test]
fn the_last_title_wins_over_the_first_prompt() {
    let titled =
        |title| format!("{}\n", json!({"type": "session/title", "seq": 9, "time": 0, "data": {"title": title}}));
    assert_eq!(title(&log(" fix\n \"session/title\" ")).as_deref(), Some("fix \"session/title\""));
    assert_eq!(title(&(log("x") + &titled("first") + &titled("last"))).as_deref(), Some("last"));
    assert_eq!(title(""), None);
}

#[test]
fn numbers_and_times_are_formatted_at_their_boundaries() {
    assert_eq!(
        [999, 1000, 59_999, 61_000, 3_660_000].map(humanize::duration),
        ["999 ms", "1.0 s", "59.9 s", "1 min 1 s", "1 h 1 min"]
    );
    assert_eq!([0, 1_002_003].map(humanize::grouped), ["0", "1,002,003"]);
    assert_eq!([1_709_210_096_000, u64::MAX].map(humanize::date), ["2024-02-29 12:34 UTC", "9999-12-31 23:59 UTC"]);
    assert_eq!([humanize::one_line("é é é", 5), humanize::one_line("é é éé", 5)], ["é é é", "é é …"]);
}
