//! `settings.yaml`, merged over the config of the rows that name a section.

use dsh_config::{Evaluated, Result, ServiceValues};
use serde_json::json;

use crate::{Scratch, assert_fails};

const PATCH: &str = "
- id: model
  settings: llm
  config: {url: base, retry: {times: 1, codes: [a, b]}}
  grants: {http: [{origin: !!js config.url}]}
";

fn evaluate(settings: &str) -> Result<Evaluated> {
    let scratch = Scratch::new();
    scratch.write("home/settings.yaml", settings);
    let schema = json!({"properties": {"url": {"type": "string"}, "retry": {}}, "additionalProperties": false});
    scratch.compose(PATCH)?.rows[0].evaluate(&scratch.env(), &ServiceValues::default(), Some(&schema))
}

#[test]
fn a_section_merges_over_the_config_and_reaches_the_grants() {
    let evaluated = evaluate("llm:\n  url: mine\n  retry: {codes: [c], times: }\nother: [1]\n").unwrap();
    assert_eq!(evaluated.config, json!({"url": "mine", "retry": {"times": 1, "codes": ["c"]}}));
    assert_eq!(evaluated.grants, json!({"http": [{"origin": "mine"}]}));
}

#[test]
fn a_file_with_nothing_to_say_changes_nothing() {
    for settings in ["", "# none", "{}", "llm:", "\u{feff}llm: {}\r\n"] {
        assert_eq!(evaluate(settings).unwrap().config["url"], "base", "{settings:?}");
    }
}

#[test]
fn a_foreign_key_warns_and_a_typo_fails() {
    let Evaluated { config, warnings, .. } = evaluate("llm:\n  url: mine\n  transport: ws\n").unwrap();
    assert!(config["url"] == "mine" && config.get("transport").is_none());
    assert!(matches!(&warnings[..], [only] if only.contains("line 3: skipped a setting: config.transport")));
    assert_fails(evaluate("llm:\n  URL: mine\n"), "settings.yaml:2: row \"model\": config.URL is an unknown key");
}

#[test]
fn faults_name_their_line() {
    assert_fails(evaluate("\nllm:\n  url: 5\n"), "settings.yaml:3: row \"model\": config.url must be a string");
    assert_fails(evaluate("llm: fast"), "settings.yaml:1: the section \"llm\" must be a map");
    assert_fails(evaluate("LLM: {}"), "did you mean \"llm\"?");
    assert_fails(evaluate("- llm"), "a settings file must be a map");
    assert_fails(evaluate("llm: {url: !!js process.cwd()}"), "!!js is allowed only");
}
