//! The event in a child's log that records how it was set up. Resuming the child needs nothing else.

use dsh_sdk::llm::CallConfig;
use dsh_sdk::prelude::*;
use dsh_sdk::subagent::{ModelOptions, Request};
use dsh_sdk::text;
use dsh_sdk::tools::Filter;
use serde_json::Value;

pub const EVENT: &str = "subagent/descriptor";
const VERSION: u32 = 2;
const MAX_LABEL_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    OneShot,
    Continuable,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::OneShot => "one-shot",
            Self::Continuable => "continuable",
        }
    }
}

/// An unknown field may be a restriction, so it is refused rather than skipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Descriptor {
    version: u32,
    pub mode: Mode,
    pub provider: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub persona: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_filter: Option<ToolFilter>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolFilter {
    #[serde(skip_serializing_if = "Option::is_none")]
    allow: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deny: Option<Vec<String>>,
}

impl Descriptor {
    pub fn new(mode: Mode, provider: &str, request: &Request) -> Self {
        let label = request.label.as_deref().map(one_line);
        Self {
            version: VERSION,
            mode,
            provider: provider.into(),
            label: label.or_else(|| (mode == Mode::Continuable).then(String::new)),
            agent_provider: None,
            agent_model: None,
            persona: request.persona.clone(),
            tool_filter: request.tool_filter.clone().map(|Filter { allow, deny }| ToolFilter { allow, deny }),
        }
    }

    /// Returns the form that is logged. The format has no place for the setup of a one-shot child, which is never
    /// resumed.
    pub fn logged(&self, config: &CallConfig) -> Self {
        let (provider, model) = (config.provider.clone(), config.model.clone());
        match self.mode {
            Mode::OneShot => Self { persona: None, tool_filter: None, ..self.clone() },
            Mode::Continuable => Self { agent_provider: Some(provider), agent_model: Some(model), ..self.clone() },
        }
    }

    pub fn parse(data: &str) -> Result<Self> {
        let data: Value = serde_json::from_str(data)?;
        if data["version"] != VERSION {
            let message = format!("its descriptor has version {}, and dsh reads version {VERSION}", data["version"]);
            return Err(Error::new("UNSUPPORTED_LOG", message));
        }
        serde_json::from_value(data).map_err(|why| Error::new("CORRUPT_LOG", format!("its descriptor is bad: {why}")))
    }

    pub fn model(&self) -> ModelOptions {
        let (provider, model) = (self.agent_provider.clone(), self.agent_model.clone());
        ModelOptions { provider, model, max_tokens: None, extra: None }
    }

    pub fn tool_filter(&self) -> Option<Filter> {
        self.tool_filter.clone().map(|ToolFilter { allow, deny }| Filter { allow, deny })
    }
}

/// Labels are shown in lists, where a line break could be mistaken for the start of another entry.
fn one_line(label: &str) -> String {
    let words: Vec<_> = text::head(label.trim(), MAX_LABEL_BYTES).split_whitespace().collect();
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn logged(mode: Mode) -> Value {
        let request = Request {
            label: Some(" fix\r\n  it ".into()),
            persona: Some("terse".into()),
            tool_filter: Some(Filter { allow: None, deny: Some(vec!["bash".into()]) }),
            ..Request::new("parent", "task")
        };
        json!(Descriptor::new(mode, "spawn", &request).logged(&CallConfig::new("p", "m")))
    }

    #[test]
    fn only_a_continuable_child_logs_its_setup() {
        let one_shot = json!({"version": 2, "mode": "one-shot", "provider": "spawn", "label": "fix it"});
        assert_eq!(logged(Mode::OneShot), one_shot);
        let read = Descriptor::parse(&logged(Mode::Continuable).to_string()).unwrap();
        assert_eq!((read.persona.as_deref(), read.model().model.as_deref()), (Some("terse"), Some("m")));
        assert_eq!(read.tool_filter().unwrap().deny.unwrap(), ["bash"]);
    }

    #[test]
    fn another_version_or_an_unknown_field_is_refused() {
        let code = |field: &str, value: Value| {
            let mut data = logged(Mode::Continuable);
            data[field] = value;
            Descriptor::parse(&data.to_string()).unwrap_err().code
        };
        assert_eq!(code("version", json!(3)), "UNSUPPORTED_LOG");
        assert_eq!(code("network", json!(false)), "CORRUPT_LOG");
        assert_eq!(code("toolFilter", json!({"only": []})), "CORRUPT_LOG");
    }
}
