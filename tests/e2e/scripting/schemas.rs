use super::*;

const SIMPLE: &str = r#"{
  "type": "object",
  "properties": {"größe": {"type": "integer"}},
  "required": ["größe"]
}"#;

fn answer(arguments: Value) -> Reply {
    call("structured_output", arguments)
}

#[test]
fn stdout_is_the_one_value_that_fits() {
    let user = User::new();
    user.file("my schema.json", SIMPLE);
    let script = [say("It is 3."), answer(json!({"größe": "three"})), answer(json!({"größe": 3}))];
    let run = user.task(&["--output-schema", "my schema.json"], script).ok();
    assert_eq!((&*run.out, &*run.err, run.model.requests().len()), ("{\"größe\":3}\n", "", 3));
    assert_has(&run.results()[0], &["`größe` must be of type integer"]);
    assert!(!user.task(&["--continue"], [say("ok")]).ok().last_request().tools().contains(&"structured_output".into()));
}

#[test]
fn a_file_may_be_saved_in_any_usual_way() {
    let user = User::new();
    let windows = format!("\u{feff}{}\r\n", SIMPLE.replace('\n', "\r\n"));
    for saved in [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        user.file("schema.json", saved);
        let run = user.task(&["--output-schema=schema.json", "--cwd=../outside"], [answer(json!({"größe": 1}))]).ok();
        assert_eq!(run.out, "{\"größe\":1}\n");
    }
}

#[test]
fn references_and_bounds_are_enforced_under_a_root_of_any_type() {
    let tag = json!({"type": "string", "pattern": "^[a-z]+$", "maxlength": 2});
    let schema = json!({"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/tag"}, "$defs": {"tag": tag}});
    let script = [answer(json!({"value": ["ok", "NO"]})), answer(json!({"value": ["fine"]}))];
    let user = User::new();
    let run = user.task(&["--output-schema", &schema.to_string(), "--json"], script).ok();
    assert_eq!((&result(&run)["output"], &result(&run)["text"]), (&json!(["fine"]), &json!(r#"["fine"]"#)));
    assert_has(&run.results()[0], &["'/1'", "pattern"]);
    assert_has(&run.last_request().body, &["minItems"]);
    assert_has(&run.err, &["`maxlength` at #/$defs/tag"]);

    let dangling = user.task(&["--output-schema", r##"{"$ref": "#/$defs/gone"}"##], []).exits(2);
    assert_has(&dangling.err, &["#/$defs/gone"]);
}

#[test]
fn a_model_that_never_calls_the_tool_fails_the_run() {
    let model = Model::answering(|_, _| say(r#"{"größe": 3}"#));
    let run = User::new().start_task(&["--output-schema", SIMPLE], model).finish().exits(1);
    assert_eq!((&*run.out, run.model.requests().len()), ("", 3));
    assert_has(&run.err, &["structured_output"]);
}

#[test]
fn a_file_that_is_no_schema_is_refused_before_there_is_a_session() {
    let user = User::new();
    assert_has(&user.task(&["--output-schema", "schema.json"], []).exits(2).err, &["no file schema.json"]);
    for (content, cause) in [
        ("\r\n", "schema.json is empty"),
        ("{\n\"type\": \"object\",\n}", "line 3"),
        (r#"{"name": "Ada"}"#, "not an example"),
        (&" ".repeat(2 << 20), "1 MiB"),
    ] {
        user.file("schema.json", content);
        assert_has(&user.task(&["--output-schema", "schema.json"], []).exits(2).err, &[cause]);
    }
    assert!(user.session_logs().is_empty());
}
