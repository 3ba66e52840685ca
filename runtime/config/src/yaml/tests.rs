use std::path::Path;

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::source::Source;

fn file() -> Position {
    Source::file(Path::new("/f.yml")).whole()
}

#[test]
fn reads_values() {
    for (text, expected) in [
        ("", json!(null)),
        ("# only a comment\r\n", json!(null)),
        ("---\na: 1\n---\n", json!({"a": 1})),
        ("a: 1\r\nb: |\r\n  x\r\n  y\r\nc:", json!({"a": 1, "b": "x\ny\n", "c": null})),
        ("[1e3, 1.5, 0x10, -2, '3', !!str 4, 1.2.3]", json!([1000, 1.5, 16, -2, "3", "4", "1.2.3"])),
        ("[yes, True, ~, inf, nan]", json!(["yes", true, null, "inf", "nan"])),
        ("[&a {x: 1, y: 2}, *a, {y: 3, <<: *a}]", json!([{"x": 1, "y": 2}, {"x": 1, "y": 2}, {"x": 1, "y": 3}])),
    ] {
        assert_eq!(read(text, &file()).unwrap().to_plain_json().unwrap(), expected, "{text:?}");
    }
}

#[test]
fn names_the_line_and_the_cause() {
    let bomb: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let tower: String = (1..99).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for (text, expected) in [
        ("a: 1\nb: 2\na: 3", "/f.yml:3: duplicate key \"a\", first set on line 1"),
        ("a: 1\nb: !js x", "/f.yml:2: unknown tag !js; write !!js"),
        ("a: !env X", "unknown tag !env"),
        ("a: !!binary eA==", "!!binary is not supported"),
        ("a: !!js [x]", "in double quotes"),
        ("a: !!js x ? 'b' : 'c'", "in double quotes"),
        ("- !!js x ? 'b' : 'c'", "in double quotes"),
        ("a:\n\tb: 1", "tab"),
        ("a: [1", "invalid YAML"),
        ("a: *nowhere", "anchor"),
        ("&a [*a]", "contains it"),
        ("a: 1\n---\nb: 2", "/f.yml:3: a second YAML document"),
        ("a: 1\n\0b: 2", "/f.yml:2: this line holds a NUL"),
        (&"- ".repeat(100_000), "limit of 64 levels"),
        (&format!("a0: &a0 x\n{bomb}"), "limit of 4 MiB"),
        (&format!("a0: &a0 x\n{tower}"), "limit of 64 levels"),
    ] {
        let error = read(text, &file()).unwrap_err().to_string();
        assert!(error.contains(expected), "{expected:?} is not in {error:?}");
    }
}

fn any_text() -> impl Strategy<Value = String> {
    prop_oneof![
        "(?s).{0,8}",
        "[a-c /:#'\"\\\\!&*?,\\[\\]{}|>%@`\n\t-]{0,6}",
        "true|null|no|~|1|1e3|0x1|<<|---|\\.\\.\\.|\u{feff}a|a\u{85}",
    ]
}

fn any_node() -> impl Strategy<Value = Node> {
    let node = |value| Node { value, at: file() };
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(|number| Value::Number(number.into())),
        any::<f64>().prop_filter_map("finite", json_number).prop_map(Value::Number),
        any_text().prop_map(Value::String),
        any_text().prop_map(Value::Js),
    ];
    scalar.prop_map(node).prop_recursive(4, 24, 4, move |inner| {
        let list = prop::collection::vec(inner.clone(), 0..4).prop_map(Value::List);
        let map = prop::collection::vec((any_text(), inner), 0..4).prop_map(|pairs| Value::Map(Map::from_iter(pairs)));
        prop_oneof![list, map].prop_map(node)
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn what_is_written_reads_back(node in any_node()) {
        let mut text = String::new();
        write_list_item(&mut text, &node);
        prop_assert_eq!(read(&text, &file()).unwrap().value, Value::List(vec![node]), "{}", text);
    }

    #[test]
    fn any_text_reads_or_names_a_line(text in "(- |: |\n| |a|é|&a |\\*a|!!js |<<|[\\[\\]{},'\"#|>?%!\t\r]|---){0,24}") {
        if let Err(error) = read(&text, &file()) {
            prop_assert!(!error.to_string().starts_with("/f.yml: "), "{}", error);
        }
    }
}
