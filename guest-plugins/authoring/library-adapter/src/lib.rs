//! Offers the functions of a component that knows nothing of dsh as tools.

use dsh_sdk::library::{self, Function};
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Outcome, Tool};
use std::collections::BTreeMap;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Config {
    /// Goes before the name of each tool.
    prefix: String,
    /// What the model is told of each tool, by its name without the prefix. A component carries no comments.
    descriptions: BTreeMap<String, String>,
}

struct LibraryAdapter;
export!(LibraryAdapter: tools::tool);

impl Plugin for LibraryAdapter {
    type Config = Config;

    async fn apply(cx: Context, Config { prefix, mut descriptions }: Config) -> Result<()> {
        let functions = library::functions();
        let names: Vec<_> = functions.iter().map(|function| tool_name(function, &functions)).collect();
        if let Some(unknown) = descriptions.keys().find(|name| !names.contains(name)) {
            return Err(Error::config(format!("descriptions: there is no tool {unknown}, only {}", names.join(", "))));
        }
        for (index, (function, name)) in (0..).zip(functions.iter().zip(names)) {
            let owner = function.interface.clone().unwrap_or_else(|| cx.caller());
            let description = descriptions.remove(&name).unwrap_or(format!("Calls {} of {owner}.", function.name));
            let (parameters, output) =
                (serde_json::from_str(&function.parameters)?, serde_json::from_str(&function.output)?);
            let body = async move |_: &Context, call: Call| {
                let value = library::call(index, call.arguments).await?;
                let text = serde_json::from_str::<String>(&value).unwrap_or_else(|_| value.clone());
                Ok(Outcome { value: Some(value), ..Outcome::text(text) })
            };
            Tool::new(&format!("{prefix}{name}"), description).register_untyped(&cx, parameters, output, body).await?;
        }
        Ok(())
    }
}

/// A tool's name includes the interface only when two functions have the same name.
fn tool_name(function: &Function, all: &[Function]) -> String {
    let is_ambiguous = all.iter().filter(|other| other.name == function.name).count() > 1;
    let interface =
        function.interface.as_deref().and_then(|full| full.split(['/', '@']).nth(1)).filter(|_| is_ambiguous);
    interface.map_or(function.name.clone(), |interface| format!("{interface}-{}", function.name)).replace('-', "_")
}
