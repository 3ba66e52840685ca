use std::path::Path;

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::source::Source;

fn parse(text: &str) -> Result<Document> {
    Document::read(text.into(), Source::file(Path::new("/f.yml")).whole())
}

fn steps(path: &str) -> Vec<&str> {
    path.split_terminator('/').collect()
}

#[track_caller]
fn edited(text: &str, edit: impl FnOnce(&mut Document) -> Result<()>) -> String {
    let mut document = parse(text).unwrap();
    edit(&mut document).unwrap_or_else(|error| panic!("{error}\n{text}"));
    document.text
}

#[track_caller]
fn set(text: &str, path: &str, value: Json) -> String {
    edited(text, |document| document.set(&steps(path), &value))
}

#[track_caller]
fn append(text: &str, path: &str, item: Json) -> String {
    edited(text, |document| document.append(&steps(path), &item))
}

#[track_caller]
fn remove(text: &str, path: &str) -> String {
    edited(text, |document| document.remove(&steps(path)))
}

#[test]
fn only_the_values_that_differ_are_written_again() {
    let text =
        "# top\nb:\n    # why\n    x: 'a # b'  # note\n    same: 0x10\n    gone:\n    - k: 1\n\n# next\na: {k:   1}\n";
    assert_eq!(
        set(text, "", json!({"a": {"k": 1.0}, "b": {"x": "no", "same": 16, "z": {"l": [1]}}, "c": {}})),
        "# top\nb:\n    # why\n    x: 'no'  # note\n    same: 0x10\n    z:\n      l:\n        - 1\n\n# next\na: {k:   1}\nc: {}\n",
    );
    assert_eq!(set("a:   1\r", "a", json!(1)), "a:   1\r");
    assert_eq!(remove("a: [1]", "a/1/b"), "a: [1]");
}

#[test]
fn comments_outlast_the_values_that_they_were_in() {
    assert_eq!(
        remove("a: 1\n# above\nb: # beside\n  c: 2 # inside\nd: 3\n", "b"),
        "a: 1\n# above\n# beside\n# inside\nd: 3\n"
    );
    assert_eq!(set("a: # beside\n  - 1 # inside\n", "a", json!("x")), "a: x # beside\n  # inside\n");
    assert_eq!(set("a: # none yet\n", "a/b", json!(1)), "a: # none yet\n  b: 1\n");
    assert_eq!(append("- a: 1\n  # b: 2\n# end\n", "", json!("x")), "- a: 1\n  # b: 2\n- x\n# end\n");
}

#[test]
fn list_items_keep_their_comments_when_others_come_and_go() {
    let text = "- a # 1\n- b # 2\n";
    assert_eq!(set(text, "", json!(["x", "a", "b"])), "- x\n- a # 1\n- b # 2\n");
    assert_eq!(set(text, "", json!(["a", "x", "b"])), "- a # 1\n- x\n- b # 2\n");
    assert_eq!(set(text, "", json!(["b"])), "# 1\n- b # 2\n");
    assert_eq!(remove("- a: 1\n  b: 2\n", "0/a"), "- b: 2\n");
    assert_eq!(remove("l:\n- a\nb: 1\n", "l/0"), "l: []\nb: 1\n");
}

#[test]
fn files_keep_the_form_that_they_were_saved_in() {
    for (before, after) in [
        ("", "a: 1\n"),
        ("\u{feff}", "\u{feff}a: 1\n"),
        ("# only this", "# only this\na: 1\n"),
        ("\u{feff}é: 中\r\n\r\n# c\r\nb: 2", "\u{feff}é: 中\r\n\r\n# c\r\nb: 2\r\na: 1\r\n"),
        ("# old Mac\rb: 2\r", "# old Mac\nb: 2\na: 1\n"),
        ("  b: 2\n", "  b: 2\n  a: 1\n"),
        ("{} # none\n", "# none\na: 1\n"),
        ("~\n", "a: 1\n"),
        ("--- {}\n", "---\na: 1\n"),
        ("---\n# c\n...\n", "---\n# c\na: 1\n...\n"),
        ("%YAML 1.2\n--- # c\nb: 2\n...\n# end\n", "%YAML 1.2\n--- # c\nb: 2\na: 1\n...\n# end\n"),
        ("---\n---\nb: 2\n---\n", "---\n---\nb: 2\na: 1\n---\n"),
        ("? b\n: 2\n", "? b\n: 2\na: 1\n"),
    ] {
        assert_eq!(set(before, "a", json!(1)), after, "{before:?}");
    }
}

#[test]
fn flow_collections_stay_flow() {
    assert_eq!(
        set("m: {b: , a: 1} # c\n", "m", json!({"a": [2], "b": "x", "c": 3})),
        "m: {b: \"x\" , a: [2], \"c\": 3} # c\n"
    );
    assert_eq!(append("[{id: a}]", "", json!({"id": "b"})), "[{id: a}, {\"id\": \"b\"}]\n");
    assert_eq!(set("[b]\n", "", json!(["a", "b"])), "[\"a\", b]\n");
    for (index, after) in ["[ b, c ]\n", "[ a, c ]\n", "[ a, b ]\n"].into_iter().enumerate() {
        assert_eq!(remove("[ a, b, c ]\n", &index.to_string()), after);
    }
    assert_eq!(set("[a: 1, {b}]\n", "", json!([{"a": 2}, {"b": 3}])), "[{\"a\": 2}, {\"b\": 3}]\n");
}

#[test]
fn indented_json_stays_indented_json() {
    let rows = [json!({"id": "a", "args": ["x"]}), json!({"id": "b", "env": {"K": "\u{1f980}\n"}})];
    let text = |rows: &[Json]| format!("{:#}\n", json!(rows));
    assert_eq!(append(&text(&rows[..1]), "", rows[1].clone()), text(&rows));
    assert_eq!(remove(&text(&rows), "0"), text(&rows[1..]));
    assert_eq!(remove(&text(&rows), "1"), text(&rows[..1]));
    assert_eq!(append("[\n  1, # one\n  2 # two\n]\n", "", json!(3)), "[\n  1, # one\n  2, # two\n  3\n]\n");
}

#[test]
fn block_scalars_are_not_taken_for_comments_or_keys() {
    let text = "a: | # header\n  # text\n  b: text\n\nb: 1\n  # about b\n";
    assert_eq!(set(text, "a", json!(0)), "a: 0 # header\n\nb: 1\n  # about b\n");
    assert_eq!(remove(text, "b"), "a: | # header\n  # text\n  b: text\n\n# about b\n");
    assert_eq!(set("a: |+\n  x\n\n", "b", json!(1)), "a: |+\n  x\n\nb: 1\n");
}

#[test]
fn expressions_stay_and_json_never_becomes_one() {
    let text = "a: !!js process.cwd()\nb: {c: !!js \"x ? 1 : 2\", d: 1}\n";
    assert_eq!(set(text, "b/d", json!("!!js x")), text.replace("d: 1", "d: \"!!js x\""));
    assert_eq!(set(text, "a", json!("!!js x")), text.replace("!!js process.cwd()", "'!!js x'"));
    assert_eq!(parse(text).unwrap().to_unevaluated_json()["a"], "!!js process.cwd()");
}

#[test]
fn aliases_keep_their_values() {
    let text = "a: &x {k: !!js z, n: 1}\nb: *x\nc:\n  <<: *x\n  own: 1\n";
    let expanded = "b:\n  k: !!js z\n  'n': 1\nc:\n  own: 1\n  k: !!js z\n  'n': 1\n";
    assert_eq!(set(text, "d", json!(1)), format!("{text}d: 1\n"));
    assert_eq!(set(text, "c/n", json!(2)), format!("{text}  'n': 2\n"));
    assert_eq!(remove(text, "c/n"), "a: &x {k: !!js z, n: 1}\nb: *x\nc:\n  own: 1\n  k: !!js z\n");
    assert_eq!(set(text, "a/n", json!(2)), format!("a: &x {{k: !!js z, n: 2}}\n{expanded}"));
    assert_eq!(remove(text, "a"), expanded);
    assert_eq!(remove("- &x {a: 1, b: 1}\n- {<<: *x, a: 2}\n", "1/a"), "- &x {a: 1, b: 1}\n- b: 1\n");
}

#[test]
fn a_change_that_can_not_be_made_is_refused_and_changes_nothing() {
    for (text, path, value, cause) in [
        // The key is an alias of the value that changes.
        ("a: &x k\n*x : 1\n", "a", json!(2), "keep the rest as it is; use an editor"),
        // Without `b`, the blank line would become part of `a`.
        ("a: |+\n  x\nb: 1\n\nc: 2\n", "", json!({"a": "x\n", "c": 2}), "use an editor"),
        ("a: 1\n", "a/b", json!(2), "/f.yml:1: the value to change must be a map"),
        ("a: [1]\n", "a/1", json!(2), "a list that has the index \"1\""),
        ("", &"a/".repeat(65), json!(2), "limit of 64 steps"),
        ("", "a", json!("x".repeat(1 << 20)), "limit of 1 MiB"),
    ] {
        let mut document = parse(text).unwrap();
        let error = document.set(&steps(path), &value).unwrap_err().to_string();
        assert!(error.contains(cause), "{cause:?} is not in {error:?}");
        assert_eq!(document.text(), text);
    }
}

/// A small alphabet makes two values likely to share keys and items.
fn any_json() -> impl Strategy<Value = Json> {
    let text = prop_oneof![4 => "[ab]", 1 => "[aé:# \n'\",\\]-]{0,4}"];
    let scalar = prop_oneof![Just(Json::Null), (0..3).prop_map(Json::from), text.clone().prop_map(Json::from)];
    scalar.prop_recursive(3, 24, 4, move |inner| {
        let map = prop::collection::vec((text.clone(), inner.clone()), 0..4).prop_map(Json::from_iter);
        prop_oneof![map, prop::collection::vec(inner, 0..4).prop_map(Json::from)]
    })
}

/// Writes `value` as block YAML, as indented JSON or as compact JSON, with numbered comments beside and between lines.
fn with_comments(value: &Json, style: usize, places: &[u8]) -> String {
    let block = crate::yaml::write::block(&Node::from_json(value, &parse("").unwrap().file).value);
    let text = [block, format!("{value:#}"), value.to_string()][style].clone();
    let lines = text.lines().zip(places.iter().cycle()).enumerate().map(|(number, (line, place))| match place {
        0 => format!("{line} # c{number}.\n"),
        1 => format!("# c{number}.\n{line}\n"),
        2 => format!("{line}\n\n     # c{number}.\n"),
        _ => format!("{line}\n"),
    });
    lines.collect()
}

const ENTRIES: [&str; 10] = [
    "K: &K\n  a: [1, 2] # c1.\n  b: x\nKK: *K\n",
    "K: &K {a: 1}\nKK:\n  <<: *K # c2.\n  b: 2\n",
    "K: >- # c3.\n  folded\n  # text\n\n",
    "K: !!js \"a ? '#' : 1\" # c4.\n",
    "K:\n- - a\n  - b\n-\n- a: 1\n  b: 'it''s\n    long'\n",
    "K: [a, # c5.\n  {a: b c,\n   b: }, b: 1,\n  ]\n",
    "K: plain\n  and long\n",
    "K: !!map # c6.\n    a: !!str\n    b: |\n      x\n",
    "? K\n# c7.\n: - a\n  - b\n",
    "K: { a: 1 # c8.\n  , b: 2\n  }\n",
];

/// Every path in `value`, and one more below each map.
fn paths(value: &Json, path: Vec<String>, found: &mut Vec<Vec<String>>) {
    let below = |step: String| [&path[..], &[step]].concat();
    match value {
        Json::Object(map) => {
            map.iter().for_each(|(key, value)| paths(value, below(key.clone()), found));
            found.push(below("new".into()));
        }
        Json::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| paths(item, below(index.to_string()), found));
        }
        _ => {}
    }
    found.push(path);
}

fn comments(text: &str) -> Vec<&str> {
    text.split("# c").skip(1).filter_map(|rest| Some(rest.split_once('.')?.0)).collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_value_can_become_any_other(
        (old, new) in (any_json(), any_json()),
        style in 0..3usize,
        places in prop::collection::vec(0..6u8, 1..6),
        is_crlf: bool,
    ) {
        let before = with_comments(&old, style, &places).replace('\n', if is_crlf { "\r\n" } else { "\n" });
        let after = set(&before, "", new.clone());
        prop_assert_eq!(parse(&after).unwrap().to_unevaluated_json(), new);
        prop_assert_eq!(comments(&after), comments(&before));
        prop_assert_eq!(after.matches('\r').count(), if is_crlf { after.lines().count() } else { 0 });
    }

    #[test]
    fn any_part_of_a_handwritten_file_can_be_set_or_removed(
        entries in prop::collection::vec(prop::sample::select(&ENTRIES[..]), 1..4),
        edits in prop::collection::vec((any::<prop::sample::Index>(), prop::option::of(any_json())), 1..4),
    ) {
        let before: String = entries.iter().zip(["p", "q", "r"]).map(|(entry, key)| entry.replace('K', key)).collect();
        let mut document = parse(&before).unwrap();
        for (choice, value) in edits {
            let (mut expected, mut found) = (document.to_unevaluated_json(), Vec::new());
            paths(&expected, Vec::new(), &mut found);
            found.pop();
            let path = choice.get(&found);
            let (last, parent_path) = path.split_last().unwrap();
            let parent = parent_path.iter().fold(&mut expected, |json, step| match json {
                Json::Array(items) => &mut items[step.parse::<usize>().unwrap()],
                json => &mut json[step],
            });
            match (parent, value.clone()) {
                (Json::Array(items), Some(value)) => items[last.parse::<usize>().unwrap()] = value,
                (Json::Array(items), None) => _ = items.remove(last.parse().unwrap()),
                (map, Some(value)) => map[last] = value,
                (map, None) => _ = map.as_object_mut().unwrap().remove(last),
            }
            let result = match &value {
                Some(value) => document.set(path, value),
                None => document.remove(path),
            };
            prop_assert!(result.is_ok(), "{:?} = {:?} in\n{}", path, value, document.text());
            prop_assert_eq!(parse(document.text()).unwrap().to_unevaluated_json(), expected);
            prop_assert_eq!(comments(document.text()), comments(&before));
        }
    }

    #[test]
    fn odd_text_is_edited_or_refused(
        text in "(- |: |\n|\n  | |a|b|é|&a |\\*a|!!js |<<: |\\? | #|[\\[\\]{},'\"|>+%\t\r]|---|\\.\\.\\.){0,12}",
        new in any_json(),
    ) {
        if let Ok(mut document) = parse(&text) {
            match document.set(&steps(""), &new) {
                Ok(()) => prop_assert_eq!(parse(document.text()).unwrap().to_unevaluated_json(), new),
                Err(_) => prop_assert_eq!(document.text(), text),
            }
        }
    }
}
