//! Changes the lines of a YAML map whose values differ, and no others. The caller checks the result by parsing it.

use crate::Object;
use serde_json::Value;

/// `text`, which means `former`, made to mean `wanted`.
pub fn rewrite(text: &str, former: &Object, wanted: &Object) -> String {
    let bare = text.trim_start_matches('\u{feff}');
    let mut lines: Vec<&str> = bare.lines().collect();
    let mut former = former;
    let nothing = Object::new();
    // A map in braces has no lines to keep.
    if lines.iter().find(|line| is_content(line)).is_some_and(|line| line.trim_start().starts_with('{')) {
        lines.retain(|line| !is_content(line));
        former = &nothing;
    }
    let mut out = Vec::new();
    rewrite_map(&lines, 0, former, wanted, &mut out);
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    text[..text.len() - bare.len()].to_string() + &out.join(newline) + newline
}

fn rewrite_map(lines: &[&str], default_indent: usize, former: &Object, wanted: &Object, out: &mut Vec<String>) {
    let indent = lines.iter().find(|line| is_content(line)).map_or(default_indent, |line| indent_of(line));
    let mut next = 0;
    while let Some(line) = lines.get(next) {
        let Some((key, rest)) = split_key(line).filter(|_| is_content(line)) else {
            out.push(line.to_string());
            next += 1;
            continue;
        };
        let body = body_of(&lines[next + 1..], indent);
        next += 1 + body.len();
        let (written, comment) = split_comment(rest);
        match (former.get(&key), wanted.get(&key)) {
            (was, is) if was == is => out.extend([line].into_iter().chain(body).map(|line| line.to_string())),
            (_, None) => {}
            (Some(Value::Object(was)), Some(Value::Object(is))) if is_block(written, body) && !is.is_empty() => {
                out.push(line.to_string());
                rewrite_map(body, indent + 2, was, is, out);
            }
            (_, Some(value)) => {
                let first = out.len();
                emit(indent, &key, value, out);
                out[first] += comment;
            }
        }
    }
    wanted.iter().filter(|(key, _)| !former.contains_key(*key)).for_each(|(key, value)| emit(indent, key, value, out));
}

fn is_content(line: &str) -> bool {
    !matches!(line.trim().as_bytes(), [] | [b'#', ..] | b"---")
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_block(after_key: &str, body: &[&str]) -> bool {
    let opens_braces = |line: &&str| line.trim_start().starts_with('{');
    after_key.trim().is_empty() && !body.iter().find(|line| is_content(line)).is_some_and(opens_braces)
}

/// The lines that go on with a key's value. Comments after the last belong to what follows.
fn body_of<'a>(lines: &'a [&'a str], indent: usize) -> &'a [&'a str] {
    let continues = |line: &&&str| !is_content(line) || indent_of(line) > indent || split_key(line).is_none();
    let within = &lines[..lines.iter().take_while(continues).count()];
    &within[..within.iter().rposition(|line| is_content(line)).map_or(0, |last| last + 1)]
}

/// The key that a line starts with, and what follows its colon.
fn split_key(line: &str) -> Option<(String, &str)> {
    let line = line.trim_start();
    if line == "-" || line.starts_with("- ") {
        return None;
    }
    let ends_key = |rest: &str| rest.is_empty() || rest.starts_with([' ', '\t']);
    let mut cuts = line.match_indices(':').map(|(at, _)| (line[..at].trim_end(), &line[at + 1..]));
    cuts.find_map(|(key, rest)| {
        let key = match key.chars().next()? {
            '"' => serde_json::from_str(key).ok()?,
            '\'' => key[1..].strip_suffix('\'')?.replace("''", "'"),
            _ => key.into(),
        };
        ends_key(rest).then_some((key, rest))
    })
}

/// The comment keeps the spaces before it.
fn split_comment(rest: &str) -> (&str, &str) {
    let is_outside_quotes = |before: &str| {
        let quote = before.trim_start().chars().next().filter(|first| ['"', '\''].contains(first));
        quote.is_none_or(|quote| before.trim().len() > 1 && before.trim_end().ends_with(quote))
    };
    let start = rest.match_indices(" #").map(|(at, _)| at).find(|at| is_outside_quotes(&rest[..*at]));
    rest.split_at(start.map_or(rest.len(), |at| rest[..at].trim_end().len()))
}

fn emit(indent: usize, key: &str, value: &Value, out: &mut Vec<String>) {
    let key = format!("{:indent$}{}:", "", scalar(&key.into()));
    match value {
        Value::Object(map) if !map.is_empty() => {
            out.push(key);
            map.iter().for_each(|(key, value)| emit(indent + 2, key, value, out));
        }
        Value::Array(items) if !items.is_empty() => {
            out.push(key);
            out.extend(items.iter().map(|item| format!("{:indent$}  - {}", "", scalar(item))));
        }
        value => out.push(format!("{key} {}", scalar(value))),
    }
}

/// JSON is YAML, and quotes are left off only where they plainly make no difference.
fn scalar(value: &Value) -> String {
    let is_plain = |text: &&str| {
        let words = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
        text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte))
            && !words.iter().any(|word| word.eq_ignore_ascii_case(text))
    };
    value.as_str().filter(is_plain).map_or_else(|| value.to_string(), String::from)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    fn parse(text: &str) -> Object {
        serde_norway::from_str::<Option<Object>>(text.trim_start_matches('\u{feff}')).unwrap().unwrap_or_default()
    }

    #[track_caller]
    fn check(text: &str, wanted: Value, expected: &str) {
        assert_eq!(rewrite(text, &parse(text), wanted.as_object().unwrap()), expected);
        assert_eq!(Value::Object(parse(expected)), wanted);
    }

    #[test]
    fn comments_order_and_other_sections_stay() {
        check(
            "# top\nb:\n    # why\n    x: 'a # b'  # note\n    gone:\n    - k: 1\n\n# next\na: {k:   1}\n",
            json!({"a": {"k": 1}, "b": {"x": "no", "y": {"z": [1]}}, "c": {}}),
            "# top\nb:\n    # why\n    x: \"no\"  # note\n    \"y\":\n      z:\n        - 1\n\n# next\na: {k:   1}\nc: {}\n",
        );
    }

    #[test]
    fn files_keep_the_form_that_they_were_saved_in() {
        check("\u{feff}a:\r\n  b: 1", json!({"a": {"b": 2}}), "\u{feff}a:\r\n  b: 2\r\n");
        check("# only this", json!({"a": {"b": 2}}), "# only this\na:\n  b: 2\n");
        check("# c\n{\"a\": {}}\n", json!({"a": {}, "b": 1}), "# c\na: {}\nb: 1\n");
        check("---\n'a': # c\n  b: |\n    x: 1\n", json!({"a": {}}), "---\na: {} # c\n");
    }

    fn objects() -> impl Strategy<Value = Object> {
        let map = |values| prop::collection::vec(("[ab:# é\"-]{1,2}", values), 0..4).prop_map(Object::from_iter);
        let leaves = prop_oneof![any::<i8>().prop_map(Value::from), "[an:# \n'\"-]{0,4}".prop_map(Value::from)];
        let values = leaves.prop_recursive(3, 16, 3, move |inner| {
            prop_oneof![
                map(inner.clone()).prop_map(Value::Object),
                prop::collection::vec(inner, 0..3).prop_map(Value::from)
            ]
        });
        map(values.boxed())
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn any_document_can_become_any_other(first in objects(), second in objects()) {
            let ours = rewrite("# kept\n", &Object::new(), &first);
            let theirs = format!("# kept\n{}", serde_norway::to_string(&first).unwrap());
            for text in [ours, theirs].iter().filter(|text| !text.contains('|')) {
                let rewritten = rewrite(text, &first, &second);
                prop_assert_eq!(&parse(&rewritten), &second, "{}\nbecame\n{}", text, rewritten);
                prop_assert!(rewritten.starts_with("# kept\n"));
            }
        }
    }
}
