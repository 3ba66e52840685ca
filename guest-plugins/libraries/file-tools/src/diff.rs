//! The diff that is logged for display. Its size and the time to compute it are bounded, however large the files are.

use crate::alignment::Alignment;
use dsh_sdk::text;
use serde_json::{Value, json};
use similar::DiffOp;

const CONTEXT_LINES: usize = 3;
const MAX_BYTES: usize = 32 << 10;

/// Returns `{diffs: [{path, oldText, newText}], truncated?}`, with one entry for each hunk.
pub fn meta(path: &str, before: &[u8], after: &[u8]) -> Value {
    let Alignment { old, new, hunks, is_cut: mut truncated, .. } =
        Alignment::of(lines(before), lines(after), CONTEXT_LINES);
    let (mut diffs, mut budget) = (Vec::new(), MAX_BYTES);
    for hunk in hunks {
        let (old_lines, new_lines) =
            (hunk_lines(&hunk, DiffOp::old_range, &old), hunk_lines(&hunk, DiffOp::new_range, &new));
        let (old_text, new_text) = (join_lines(&old_lines, budget), join_lines(&new_lines, budget));
        let fits = path.len() + old_text.len() + new_text.len() <= budget;
        if fits || diffs.is_empty() {
            let share = if fits { budget } else { budget / 2 };
            let old_text = (!old_lines.is_empty()).then(|| text::head(&old_text, share));
            diffs.push(json!({"path": path, "oldText": old_text, "newText": text::head(&new_text, share)}));
        }
        if !fits {
            truncated = true;
            break;
        }
        budget -= path.len() + old_text.len() + new_text.len();
    }
    if truncated { json!({"diffs": diffs, "truncated": true}) } else { json!({"diffs": diffs}) }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    bytes.split_inclusive(|byte| *byte == b'\n').map(|line| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    })
}

fn hunk_lines<'a>(hunk: &[DiffOp], range: fn(&DiffOp) -> std::ops::Range<usize>, lines: &[&'a [u8]]) -> Vec<&'a [u8]> {
    hunk.iter().flat_map(|operation| &lines[range(operation)]).copied().collect()
}

/// Joins the lines, and stops once the text is longer than `budget`.
fn join_lines(lines: &[&[u8]], budget: usize) -> String {
    let bytes = lines.iter().flat_map(|line| b"\n".iter().chain(*line)).skip(1).take(budget + 1);
    String::from_utf8_lossy(&bytes.copied().collect::<Vec<_>>()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(count: usize) -> String {
        (1..=count).map(|number| format!("{number}\r\n")).collect()
    }

    fn diff(before: &str, after: &str) -> Value {
        meta("f", before.as_bytes(), after.as_bytes())
    }

    #[test]
    fn each_hunk_has_its_context() {
        let after = numbered(20).replacen("1\r\n", "", 1).replace("\n15\r", "\nx\r");
        let hunks = json!([
            {"path": "f", "oldText": "1\n2\n3\n4", "newText": "2\n3\n4"},
            {"path": "f", "oldText": "12\n13\n14\n15\n16\n17\n18", "newText": "12\n13\n14\nx\n16\n17\n18"},
        ]);
        assert_eq!(diff(&numbered(20), &after), json!({"diffs": hunks}));
        assert_eq!(diff("", "a\n"), json!({"diffs": [{"path": "f", "oldText": null, "newText": "a"}]}));
        assert_eq!(diff("a\n", "a\n"), json!({"diffs": []}));
    }

    #[test]
    fn a_small_change_to_a_long_file_is_whole() {
        let after = numbered(9000).replace("\n5000\r\n", "\n");
        let (old, new) = ("4997\n4998\n4999\n5000\n5001\n5002\n5003", "4997\n4998\n4999\n5001\n5002\n5003");
        assert_eq!(diff(&numbered(9000), &after), json!({"diffs": [{"path": "f", "oldText": old, "newText": new}]}));
    }

    #[test]
    fn a_large_change_is_cut_and_says_so() {
        for (before, after) in [
            (numbered(9000), numbered(9000).replace("00\r", "x\r")),
            ("a".repeat(999_999), "b".repeat(999_999)),
            (String::new(), numbered(9000)),
        ] {
            let meta = diff(&before, &after);
            assert!(meta["truncated"] == true && meta["diffs"][0].is_object());
            assert!(meta.to_string().len() < 2 * MAX_BYTES);
        }
    }
}
