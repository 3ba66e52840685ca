//! Provides the default model, which it reads from YAML. It does without the SDK, which needs the live WIT.

use dsh::host::yaml;
use dsh::kernel::types::{Context, Error};
use dsh::llm::types::CallConfig;
use exports::dsh::agent::default_model;
use exports::dsh::kernel::plugin;

wit_bindgen::generate!({
    path: "../../released-wit/1.0.0",
    inline: "
        package test:released;

        world old-provider {
            include dsh:plugin/plugin@1.0.0;
            import dsh:host/yaml@1.0.0;
            import dsh:kernel/workers@1.0.0;
            export dsh:agent/default-model@1.0.0;
        }
    ",
    world: "test:released/old-provider",
    generate_all,
});

struct OldProvider;
export!(OldProvider);

impl plugin::Guest for OldProvider {
    async fn apply(_: Context, _: String) -> Result<(), Error> {
        // There is no such worker. The call keeps the import of `workers`, which has also grown, in the component.
        dsh::kernel::workers::kill("none".into()).await;
        Ok(())
    }
}

impl default_model::Guest for OldProvider {
    async fn config(_: &Context) -> Result<CallConfig, Error> {
        let quoted = yaml::parse("from-yaml # A comment.", "the model")?;
        Ok(CallConfig {
            provider: "deepseek-official".into(),
            model: quoted.trim_matches('"').into(),
            reasoning_effort: None,
            temperature: None,
            max_tokens: None,
            stop: Vec::new(),
            extra: None,
        })
    }
}
