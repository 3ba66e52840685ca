//! Has an agent answer with a value that fits a JSON Schema, through the tool `structured_output`.

mod keywords;
mod outline;
mod output_schema;
mod tool;

use dsh_sdk::agent::{self, agents};
use dsh_sdk::children::{self, ChildRow, Component};
use dsh_sdk::prelude::*;
use dsh_sdk::structured_output::{structured_output, validator};
use dsh_sdk::task::Mutex;
use dsh_sdk::{PerAgent, available, system_prompt, text, tools, warn};
use output_schema::OutputSchema;
use serde_json::Value;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use tool::Requirement;

const MAX_VIOLATIONS_BYTES: usize = 4096;

struct StructuredOutput {
    cx: Context,
    by_agent: PerAgent<Rc<Requirement>>,
    mounting: Mutex<()>,
    warned_keywords: RefCell<BTreeSet<String>>,
}

impl State for StructuredOutput {}
export!(StructuredOutput: structured_output, tools::tool, system_prompt::text, agent::created, agent::turn_stopping);

impl Plugin for StructuredOutput {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Self { cx, by_agent: PerAgent::default(), mounting: Mutex::new(()), warned_keywords: RefCell::default() }
            .install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(validator::NAME);
    }
}

impl StructuredOutput {
    async fn parse_schema(&self, cx: &Context, schema: &str) -> Result<OutputSchema> {
        let unusable =
            |why: String| Error::new("UNSUPPORTED_SCHEMA", format!("the output schema can't be used: {why}"));
        let output_schema = OutputSchema::parse(schema).map_err(unusable)?;
        self.validate(cx, &output_schema, &Value::Null).await.map_err(|error| unusable(error.message))?;
        for (keyword, place) in keywords::unknown(&output_schema.schema) {
            if self.warned_keywords.borrow_mut().insert(keyword.into()) {
                warn!("`{keyword}` at {place} in the output schema is no JSON Schema keyword, so it is not enforced");
            }
        }
        Ok(output_schema)
    }

    /// Validates a value that already matches the tool's parameters against the full schema, and returns any
    /// violations.
    async fn validate(&self, cx: &Context, output_schema: &OutputSchema, value: &Value) -> Result<Option<String>> {
        if output_schema.is_exact {
            return Ok(None);
        }
        self.mount_validator().await?;
        let violations = validator::misfits(cx, output_schema.schema.to_string(), value.to_string()).await?;
        Ok((!violations.is_empty()).then(|| text::head(&violations.join("\n"), MAX_VIOLATIONS_BYTES).into()))
    }

    async fn mount_validator(&self) -> Result<()> {
        let _mounting = self.mounting.lock().await;
        if available(validator::NAME) {
            return Ok(());
        }
        let child = ChildRow {
            name: "validator".into(),
            component: Component::Bundled("json-schema".into()),
            config: "{}".into(),
            grants: r#"{"provide": ["structured-output/validator"]}"#.into(),
            extra: None,
        };
        children::mount(&self.cx, child).await
    }
}

impl structured_output::Guest for StructuredOutput {
    async fn check(cx: &Context, schema: String) -> Result<()> {
        Self::get().parse_schema(cx, &schema).await.map(drop)
    }

    async fn require(cx: &Context, agent: String, schema: String) -> Result<()> {
        let this = Self::get();
        let (output_schema, scope) =
            (this.parse_schema(cx, &schema).await?, agents::context_of(cx, agent.clone()).await?);
        if this.by_agent.get(&agent).is_some() {
            return Err(Error::new("ALREADY_REQUIRED", format!("the agent {agent} has an output schema already")));
        }
        let requirement = Requirement::register(scope, agent.clone(), output_schema).await?;
        this.by_agent.insert_scoped(&requirement.scope, &agent, requirement.clone());
        Ok(())
    }

    async fn take(_: &Context, agent: String) -> Result<Option<String>> {
        Ok(Self::get().by_agent.get(&agent).and_then(|requirement| requirement.value.take()))
    }
}
