//! What each grant means, and what it risks.

use crate::Grant;
use crate::consent::quoted;
use serde_json::Value;
use std::sync::LazyLock;

static INTERFACES: LazyLock<Value> = LazyLock::new(|| {
    dsh_config::parse_yaml(include_str!("../../../profiles/grants.yml"), "grants.yml").expect("it parses")
});

pub const READS: &str = "reads";
pub const SENDS: &str = "sends";
pub const SHELL: &str = "shell";
pub const POLICY: &str = "policy";

pub struct Explanation {
    /// The words that finish the sentence "It may …". Any text that a plugin wrote is in quotes.
    pub action: String,
    pub risks: Vec<&'static str>,
}

pub fn explain(Grant { key, value }: &Grant) -> Explanation {
    let shown = |value: &Value| value.as_str().map_or_else(|| quoted(&value.to_string()), quoted);
    let (action, risks) = match key.as_str() {
        "call" | "provide" | "listen" | "dispatch" => {
            return explain_interface(key, value.as_str().unwrap_or_default());
        }
        "http" => {
            let origin = match value["origin"].as_str().map(str::trim) {
                Some("*") => "any public site".into(),
                Some("loopback") => "any server on this machine".into(),
                _ => shown(&value["origin"]),
            };
            let secret = value["secret"].get("name").map(|name| format!(", with your secret {}", shown(name)));
            let login = value.get("login").map(|name| format!(", with your login {}", shown(name)));
            let secret = [secret, login].into_iter().flatten().reduce(|secret, login| secret + &login);
            let risks = if secret.is_some() { vec![SENDS, "secret"] } else { vec![SENDS] };
            (format!("send requests to {origin}{}", secret.unwrap_or_default()), risks)
        }
        "fs" if value["access"] == "read" => (format!("read files in {}", shown(&value["path"])), vec![READS]),
        // A changed file may be one that is run later.
        "fs" => (format!("read and change files in {}", shown(&value["path"])), vec![SHELL]),
        "storage" => (format!("read and change files in {}, even in dsh's home", shown(value)), vec![SHELL]),
        "env" => (format!("read the variable {}", shown(value)), vec![READS]),
        "rows" => (format!("read rows from {}, and your variables through them", shown(value)), vec![READS]),
        "process" if value["program"] == "*" => ("run any program".into(), vec![SHELL]),
        "process" => {
            let extras = [
                ("secrets", ", with your secrets"),
                ("network", ", with the network"),
                ("unconfined", ", outside the sandbox"),
            ];
            let extras = extras.into_iter().filter(|(field, _)| value.get(field).is_some_and(|given| *given != false));
            (format!("run {}{}", shown(&value["program"]), String::from_iter(extras.map(|extra| extra.1))), vec![SHELL])
        }
        "serve" => (format!("answer requests at {}", shown(value)), vec![SENDS]),
        "remote" => ("do all that the web app can".into(), vec![SHELL]),
        "operator" => {
            ("see, reload and disable plugins, and change your settings, keys and logins".into(), vec![SHELL])
        }
        "confine" => ("lift the sandbox".into(), vec![SHELL]),
        "mount" => ("start other plugins, with no more than its own grants".into(), vec![]),
        "console" => ("read what you type and write to your terminal".into(), vec![READS]),
        "terminal" => ("take over your terminal, and open your editor".into(), vec![SHELL]),
        "app" => ("read the command line and the files named on it, and end the run".into(), vec![READS]),
        Grant::PATCH => ("change any row, grant anything and read your variables".into(), vec![SHELL]),
        _ => (format!("use the unknown grant {}", quoted(key)), vec![SHELL]),
    };
    Explanation { action, risks }
}

fn explain_interface(key: &str, name: &str) -> Explanation {
    if let Some(entry) = INTERFACES[key][name].as_array() {
        let mut texts = entry.iter().filter_map(Value::as_str);
        return Explanation { action: texts.next().unwrap_or_default().into(), risks: texts.collect() };
    }
    let verb = match key {
        "call" => "call the service",
        "provide" => "provide the service",
        "listen" => "listen to the event",
        _ => "send the event",
    };
    // Another plugin's interface may carry data either way.
    let risks = match key {
        _ if !name.contains(':') => vec![SHELL],
        "call" | "dispatch" => vec![SENDS],
        _ => vec![READS],
    };
    Explanation { action: format!("{verb} {}", quoted(name)), risks }
}
