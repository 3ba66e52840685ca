//! A tool call: a heading, and the sections of its card.

use crate::log::Call;
use crate::log::card::{Card, list, text};
use crate::text::{
    ACCENT, BAD, BOLD, DIM, GOOD, Line, PLAIN, Span, clip, diff, hang, highlight, last, lines, markdown, span, table,
    wrap,
};
use dsh_transcript::humanize::{count, duration};
use serde_json::Value;

const MARGIN: &str = "  ";
/// How many rows a folded section keeps.
const FOLDED_ROWS: usize = 10;
const FOLDED_DIFF_ROWS: usize = 60;
const FOLDED_TITLE_ROWS: usize = 3;
const LIVE_ROWS: usize = 5;
/// The time of a quicker call is not worth the room.
const NOTABLE_MS: u64 = 1000;

pub fn finished(call: &Call, width: usize, is_folded: bool) -> Vec<Line> {
    let (card, mut facts) = (Card::of(call), Vec::new());
    let has_failed = call.outcome.as_ref().is_none_or(|outcome| outcome.is_error || outcome.meta["failed"] == true);
    let is_hidden = is_folded && !has_failed && (card.is_brief || call.is_nested);
    let shown = if is_hidden { &[][..] } else { &card.sections };
    let body = sections(shown, &card.title, width.saturating_sub(MARGIN.len()), is_folded);
    if body.added + body.removed > 0 {
        facts.extend([span(&format!(" +{}", body.added), GOOD), span(&format!(" -{}", body.removed), BAD)]);
    }
    let fact = |text: &str, style| span(&format!(" · {text}"), style);
    match &call.outcome {
        Some(outcome) => {
            let elapsed = outcome.time.saturating_sub(call.began);
            facts.extend(has_failed.then(|| fact(outcome.meta["status"].as_str().unwrap_or("failed"), BAD)));
            facts.extend((elapsed >= NOTABLE_MS).then(|| fact(&duration(elapsed), DIM)));
        }
        None => facts.push(fact("no result", BAD)),
    }
    let marker = if has_failed { span("✗ ", BAD) } else { span("● ", GOOD) };
    let heading = heading(marker, call, &card.title, facts, width);
    [if is_folded { fold(heading, FOLDED_TITLE_ROWS) } else { heading }, indent(body.lines)].concat()
}

pub fn running(call: &Call, width: usize) -> Vec<Line> {
    let heading = heading(span("○ ", ACCENT), call, &Card::of(call).title, Vec::new(), width);
    [fold(heading, FOLDED_TITLE_ROWS), live_output(&call.output)].concat()
}

pub fn live_output(output: &str) -> Vec<Line> {
    let start = output.trim_end().rmatch_indices('\n').nth(LIVE_ROWS - 1).map_or(0, |(at, _)| at + 1);
    indent(lines(&output[start..], DIM))
}

/// It always has the tool's real name, so that no card can pass for another tool's.
fn heading(marker: Span, call: &Call, title: &str, facts: Vec<Span>, width: usize) -> Vec<Line> {
    let mut rows = lines(title, PLAIN);
    rows.resize(rows.len().max(1), Line::default());
    rows[0].spans.splice(..0, [span(&call.name, BOLD), " ".into()]);
    let last = rows.len() - 1;
    rows[last].extend(facts);
    match call.is_nested {
        true => indent(hang(marker, rows, width.saturating_sub(MARGIN.len()))),
        false => hang(marker, rows, width),
    }
}

/// `title` is the path that the heading shows, which a diff need not repeat.
pub fn sections(sections: &[Value], title: &str, width: usize, is_folded: bool) -> diff::Changes {
    let (mut body, mut path) = (diff::Changes::default(), None);
    for section in sections {
        if section["type"] == "diff" {
            let [own, old, new] = ["path", "oldText", "newText"].map(|key| text(&section[key]));
            match path.replace(own.clone()) {
                Some(last) if last == own => body.lines.push(span("⋮", DIM).into()),
                None if !title.is_empty() && own.ends_with(title) => {}
                _ => body.lines.extend(wrap(&span(&own, BOLD).into(), width)),
            }
            let changes = diff::between(&old, &new);
            (body.added, body.removed) = (body.added + changes.added, body.removed + changes.removed);
            body.lines.extend(changes.lines.iter().flat_map(|line| wrap(line, width)));
        } else {
            let (lines, is_prose) = other_section(section, width);
            let rows = match is_folded && !is_prose && lines.len() > FOLDED_ROWS {
                true => lines.into_iter().map(|line| clip(line, width)).collect(),
                false => lines.iter().flat_map(|line| wrap(line, width)).collect(),
            };
            body.lines.extend(if is_folded { fold(rows, FOLDED_ROWS) } else { rows });
        }
    }
    diff::Changes { lines: if is_folded { fold(body.lines, FOLDED_DIFF_ROWS) } else { body.lines }, ..body }
}

/// The lines of a section, and whether they are prose.
fn other_section(section: &Value, width: usize) -> (Vec<Line>, bool) {
    let content = text(&section["text"]);
    let cells = |row: &Value| Vec::from_iter(list(row).map(|cell| Line::from(span(&text(cell), PLAIN))));
    match section["type"].as_str().unwrap_or_default() {
        "text" => (lines(&content, PLAIN), true),
        "markdown" => (markdown::lines(&content, width), true),
        "code" => {
            (highlight::lines(&text(&section["language"]), &Vec::from_iter(content.trim_end().lines()), 0), false)
        }
        "terminal" => {
            let command = section["command"].as_str().map(|command| lines(&format!("$ {command}"), PLAIN));
            ([command.unwrap_or_default(), lines(&content, DIM)].concat(), false)
        }
        "table" => {
            let rows = [&section["columns"]].into_iter().chain(list(&section["rows"])).map(cells);
            (table::layout(rows.collect(), &[], width), false)
        }
        "links" => {
            let link = |link: &Value| [span(&text(&link["title"]), PLAIN), " ".into(), span(&text(&link["url"]), DIM)];
            (list(&section["links"]).map(|it| Line::from_iter(link(it))).collect(), false)
        }
        _ => (lines(&text(section), PLAIN), true),
    }
}

/// Keeps both ends, since a command says at its end how it went. The notice is indented as the second row is.
pub fn fold(mut rows: Vec<Line>, kept: usize) -> Vec<Line> {
    if rows.len() <= kept + 1 {
        return rows;
    }
    let margin = rows[1..].iter().find_map(|row| row.spans.first()).filter(|span| span.content == MARGIN).cloned();
    let rest = rows.split_off(kept.div_ceil(3));
    let ending = kept - rows.len();
    let notice = span(&format!("… {} (Ctrl-O)", count((rest.len() - ending) as u64, "more line")), DIM.italic());
    rows.push(Line::from_iter(margin.into_iter().chain([notice])));
    [rows, last(rest, ending)].concat()
}

pub fn indent(rows: Vec<Line>) -> Vec<Line> {
    rows.into_iter().map(|row| Line::from_iter([MARGIN.into()].into_iter().chain(row.spans))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::Outcome;
    use crate::testing::shown;
    use serde_json::json;

    fn call(name: &str, arguments: Value, text: &str, meta: Value) -> Call {
        let outcome = Some(Outcome { text: text.into(), is_error: false, meta, time: 1500 });
        Call { outcome, ..Call::new("id".into(), name.into(), arguments, 0) }
    }

    #[test]
    fn long_output_keeps_its_ends_and_a_failure_is_marked() {
        let output = String::from_iter((1..=30).map(|line| format!("{line}\n")));
        let call = call("bash", json!({"command": "seq 30"}), &output, json!({"failed": true, "status": "exit 3"}));
        assert_eq!(
            shown(&finished(&call, 40, true)),
            "✗ bash seq 30 · exit 3 · 1.5 s\n  1\n  2\n  3\n  4\n  … 20 more lines (Ctrl-O)\n  25\n  26\n  27\n  28\n  29\n  30"
        );
        assert_eq!(finished(&call, 40, false).len(), 31);
    }

    #[test]
    fn a_plugins_card_has_its_sections_under_the_tools_name() {
        let sections = json!([
            {"type": "table", "columns": ["Day", "Sky"], "rows": [["Mon", 1]]},
            {"type": "diff", "path": "f", "oldText": "a", "newText": "b\x1b"},
            {"type": "new"},
        ]);
        let call =
            call("weather", json!({}), "for the model", json!({"card": {"title": "Oslo", "sections": sections}}));
        assert_eq!(
            shown(&finished(&call, 40, true)),
            "● weather Oslo +1 -1 · 1.5 s\n  Day │ Sky\n  ────┼────\n  Mon │ 1\n  f\n  -a\n  +b\\u{1b}\n  {\"type\":\"new\"}"
        );
    }
}
