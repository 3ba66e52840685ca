//! Offers each of the server's prompts as the command `/mcp__SERVER__PROMPT`.

use crate::{Client, catalog, outcome};
use dsh_sdk::commands::{Command, Invocation, Reply, registry};
use dsh_sdk::prelude::*;
use dsh_sdk::{Effect, text};
use serde_json::{Map, Value, json};

const MAX_HELP_BYTES: usize = 200;

#[derive(Deserialize)]
struct Prompt {
    name: String,
    description: Option<String>,
    arguments: Option<Vec<Argument>>,
}

#[derive(Deserialize)]
struct Argument {
    name: String,
    required: Option<bool>,
}

impl Client {
    pub async fn register_prompt(&'static self, listed: Value) -> Result<Effect> {
        let Prompt { name, description, arguments } = serde_json::from_value(listed)?;
        let (arguments, fallback) = (arguments.unwrap_or_default(), format!("A prompt of {}", self.config.title()));
        let help = description.as_deref().and_then(|text| text.trim().lines().next()).unwrap_or(&fallback);
        let public_name = catalog::public_name(&self.config.server_name, &name).to_lowercase();
        let mut command = Command::new(&public_name, text::head(help, MAX_HELP_BYTES));
        if !arguments.is_empty() {
            command = command.input(text::head(&hint(&arguments), MAX_HELP_BYTES));
        }
        let (definition, callback) =
            command.define(&self.cx, async move |cx: &Context, Invocation { agent, input, .. }| {
                let values = assign(&arguments, &input).map_err(|why| Error::new("INVALID_ARGS", why))?;
                let result =
                    self.request(cx, Some(&agent), "prompts/get", json!({"name": name, "arguments": values})).await?;
                let messages = result["messages"].as_array().into_iter().flatten();
                match Vec::from_iter(messages.map(|message| outcome::text_of(&message["content"]))).join("\n\n") {
                    text if text.trim().is_empty() => Err(Error::new("MCP_MALFORMED", "the server's prompt is empty")),
                    text => Ok(Reply::prompt(text)),
                }
            })?;
        let effect = callback.effect();
        registry::register(&self.cx, definition, callback).await.map(|()| effect)
    }
}

fn hint(arguments: &[Argument]) -> String {
    let word = |Argument { name, required }: &Argument| {
        if *required == Some(true) { format!("<{name}>") } else { format!("[{name}]") }
    };
    Vec::from_iter(arguments.iter().map(word)).join(" ")
}

/// Each argument takes one word, which may be quoted. The last takes all that is left.
fn assign(arguments: &[Argument], input: &str) -> Result<Map<String, Value>, String> {
    let mut words = match arguments.len() {
        1 => Vec::from_iter((!input.is_empty()).then(|| input.into())),
        _ => shlex::split(&input.replace('#', "\\#")).ok_or("a quote is not closed; close it, or put \\ before it")?,
    };
    let rest = words.split_off(words.len().min(arguments.len().saturating_sub(1)));
    words.extend((!rest.is_empty()).then(|| rest.join(" ")));
    if arguments.iter().skip(words.len()).any(|argument| argument.required == Some(true)) {
        return Err(format!("this prompt takes {}", hint(arguments)));
    }
    Ok(arguments.iter().zip(words).map(|(argument, word)| (argument.name.clone(), word.into())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_go_to_the_arguments_in_order() {
        let arguments = [("a", true), ("b", false)]
            .map(|(name, required)| Argument { name: name.into(), required: Some(required) });
        assert_eq!(json!(assign(&arguments, "'x y' #4 w").unwrap()), json!({"a": "x y", "b": "#4 w"}));
        assert_eq!(json!(assign(&arguments[..1], "it's so").unwrap()), json!({"a": "it's so"}));
        assert_eq!(assign(&arguments, ""), Err("this prompt takes <a> [b]".into()));
    }
}
