//! Tests of `--audit FILE`.

use super::*;

fn audited(user: &User, rows: &[Value], steps: &[Step]) -> String {
    let file = user.root.join("audit.jsonl");
    run_with_flags(user, &[&user.patch(&insert(rows)), &format!("--audit={}", file.display())], steps);
    std::fs::read_to_string(file).unwrap()
}

#[test]
fn uses_and_denials_are_listed_by_row_with_no_secret() {
    let (user, server, other) = (User::new(), Model::new([Reply::raw(KEY)]), Model::new([]));
    let grant = json!({"origin": server.url, "secret": {"name": "DEEPSEEK_API_KEY", "header": "authorization"}});
    let rows = [granted("ask-for-secret", json!({"http": [grant]})), guest_row("use-console", json!({}))];
    let steps = [misdeed(format!("{}/?token=in-the-query", server.url)), misdeed(&other.url)];
    let audit = audited(&user, &rows, &steps);
    let lines: Vec<Value> = audit.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["time"].is_u64()));
    let entry = |line: &Value| json!([line["row"], line["capability"], line["subject"], line["allowed"]]);
    for expected in [
        json!(["ask-for-secret", "http", server.url, true]),
        json!(["ask-for-secret", "http", other.url, false]),
        json!(["ask-for-secret", "secret", "DEEPSEEK_API_KEY", true]),
        json!(["use-console", "import", "console: true", false]),
        json!(["tool-bash", "call", "shell", true]),
        json!(["subprocess", "process", "bash", true]),
        json!(["sandbox-policy", "confine", "workspace-write", true]),
    ] {
        assert!(lines.iter().any(|line| entry(line) == expected), "{expected} is not in:\n{audit}");
    }
    assert_lacks(&audit, KEY);
    assert_lacks(&audit, "in-the-query");
}

#[test]
fn a_secret_that_is_refused_is_listed() {
    let (user, server) = (User::new(), Model::new([]));
    let row = granted("ask-for-secret", json!({"http": [{"origin": server.url}]}));
    let audit = audited(&user, &[row], &[misdeed(&server.url)]);
    assert_has(
        &audit,
        &[r#""row":"ask-for-secret","capability":"secret","subject":"DEEPSEEK_API_KEY","allowed":false"#],
    );
}

#[test]
fn a_plugin_cannot_write_at_length_or_forge_a_line() {
    let name = format!("\"}}\n{}", "x".repeat(100_000));
    let audit = audited(&User::new(), &[granted("read-env", json!({"env": []}))], &[misdeed(name)]);
    assert_has(&audit, &[r#""row":"read-env","capability":"env""#]);
    assert!(audit.lines().all(|line| line.len() < 5000 && serde_json::from_str::<Value>(line).is_ok()));
}
