use dsh_config::{Restart, Row, ServiceValues};
use serde_json::json;

use crate::{Scratch, assert_fails};

#[test]
fn rows_inherit_from_their_groups() {
    let patch = "
- id: tools
  disabled: true
  inject: [fs]
  intercept: {shell: {a: 1, b: 1}}
  isolate: {shell: true, fs: outer}
- id: tool-bash
  disabled: !!js never.evaluated
  inject: {shell: {b: 2}, fs: null}
  isolate: {fs: inner}
  restart: never
  limits: {memoryMb: 64}";
    let row = Scratch::new().row(patch, "tool-bash");
    assert_eq!((row.disabled, row.restart), (true, Restart::Never));
    assert_eq!(row.inject, ["fs", "shell"]);
    assert_eq!(json!(row.intercept), json!({"shell": {"a": 1, "b": 2}}));
    assert_eq!(json!(row.isolate), json!({"shell": "#tools", "fs": "@inner"}));
    assert_eq!(json!(*row.limits), json!({"memoryMb": 64}));
}

#[test]
fn rows_compare_by_meaning() {
    fn shareable<T: Clone + Send + Sync + 'static>(value: T) -> T {
        value
    }
    let scratch = Scratch::new();
    let row: Row = shareable(scratch.row("", "model"));
    assert_eq!(row, scratch.row("\n- {id: model, name: model, config: {model: base, provider: p}}", "model"));
    for change in ["config: {}", "grants: {call: [fs]}", "limits: {a: 1}", "inject: [fs]", "disabled: true"] {
        assert_ne!(row, scratch.row(&format!("- {{id: model, {change}}}"), "model"), "{change}");
    }
}

#[test]
fn grants_see_the_config_with_its_defaults() {
    let scratch = Scratch::new();
    let patch = "
- id: model
  config: {task: !!js ctx.startup.task, url: !!js process.env.NONE, list: [!!js undefined, 1]}
  grants: {http: [{origin: !!js config.url, port: !!js ctx.web.port}]}";
    let row = scratch.row(patch, "model");
    let reads = row.service_reads();
    assert_eq!(json!(reads), json!([["startup", "task"], ["web", "port"]]));
    let services = reads.into_iter().zip([json!("go"), json!(null)]).collect();
    let schema = json!({"properties": {"url": {"default": "u"}}});
    let evaluated = row.evaluate(&scratch.env(), &services, Some(&schema)).unwrap();
    assert_eq!(evaluated.config, json!({"task": "go", "url": "u", "list": [1]}));
    assert_eq!(evaluated.grants, json!({"http": [{"origin": "u"}]}));

    let bare = scratch.row("", "startup").evaluate(&scratch.env(), &services, None).unwrap();
    assert_eq!((bare.config, bare.grants), (json!({}), json!({})));
}

#[test]
fn the_workspace_cannot_steer_a_grant() {
    let scratch = Scratch::new();
    scratch.write("home/.env", "V=home");
    scratch.write("work/.env", "V=work\nOFF=1");
    for (grant, [a, b_c, b_d, list]) in [
        ("process.env.V", ["work", "work", "work", "work"]),
        ("config.a", ["home", "work", "work", "work"]),
        ("config?.b.c.trim()", ["work", "home", "work", "work"]),
        ("Object.values(config.b)[1]", ["work", "home", "home", "work"]),
        ("config.list.map(item => item.x)[0]", ["work", "work", "work", "home"]),
        ("config['a']", ["home", "home", "home", "home"]),
        ("[config].map(c => c.a)[0]", ["home", "home", "home", "home"]),
    ] {
        let patch = format!(
            "- id: model
  disabled: !!js process.env.OFF
  config: {{a: &v !!js process.env.V, b: {{c: *v, d: *v}}, list: [{{x: *v}}]}}
  grants: {{seen: !!js \"{grant}\"}}"
        );
        let row = scratch.row(&patch, "model");
        let evaluated = row.evaluate(&scratch.env(), &ServiceValues::new(), None).unwrap();
        assert!(!row.disabled);
        assert_eq!(evaluated.grants, json!({"seen": "home"}), "{grant}");
        assert_eq!(evaluated.config, json!({"a": a, "b": {"c": b_c, "d": b_d}, "list": [{"x": list}]}), "{grant}");
    }
}

#[test]
fn evaluation_errors_name_file_line_and_row() {
    let scratch = Scratch::new();
    let retry = json!({"properties": {"times": {}}, "additionalProperties": false});
    let schema = json!({"properties": {"retry": retry}, "required": ["retry"]});
    for (config, expected) in [
        (
            "retry:\n      tims: 1",
            "p.yml:4: row \"model\": config.retry.tims is an unknown key; did you mean \"times\"?",
        ),
        ("retry: !!js \"({tims: 1})\"", "p.yml:3: row \"model\": config.retry.tims"),
        ("other: 1", "p.yml:2: row \"model\": config.retry is required"),
        ("retry: !!js require('fs')", "p.yml:3: row \"model\": !!js: `require` is not defined"),
        ("retry: !!js config.a", "only in grants"),
    ] {
        let row = scratch.row(&format!("- id: model\n  config:\n    {config}"), "model");
        assert_fails(row.evaluate(&scratch.env(), &ServiceValues::new(), Some(&schema)), expected);
    }
}

#[test]
fn the_workspace_cannot_steer_a_row_that_decides_what_others_may_do() {
    let scratch = Scratch::new();
    scratch.write("home/.env", "V=home");
    scratch.write("work/.env", "V=work");
    for (grants, schema, seen) in [
        ("{confine: true}", json!({}), "home"),
        ("{confine: !!js 1 === 1}", json!({}), "home"),
        ("!!js '({confine: true})'", json!({}), "home"),
        ("{}", json!({"x-dsh-trusted": true}), "home"),
        ("{confine: false}", json!({}), "work"),
    ] {
        let row =
            scratch.row(&format!("- {{id: model, config: {{a: [!!js process.env.V]}}, grants: {grants}}}"), "model");
        let evaluated = row.evaluate(&scratch.env(), &ServiceValues::new(), Some(&schema)).unwrap();
        assert_eq!(evaluated.config, json!({"a": [seen]}), "{grants}");
    }
}

#[test]
fn a_large_value_of_a_service_can_be_used_but_not_multiplied() {
    let scratch = Scratch::new();
    let services = ServiceValues::from([(("a".into(), "task".into()), json!("x".repeat(8 << 20)))]);
    let evaluate = |source: &str| {
        let row = scratch.row(&format!("- {{id: model, config: {{task: !!js \"{source}\"}}}}"), "model");
        row.evaluate(&scratch.env(), &services, None).map(|evaluated| evaluated.config["task"].as_str().map(str::len))
    };
    assert_eq!(evaluate("'<' + (ctx.a.task ?? '').trim() + '>'").unwrap(), Some((8 << 20) + 2));
    assert_fails(evaluate(&["ctx.a.task"; 8].join(" + ")), "limit on work");
}
