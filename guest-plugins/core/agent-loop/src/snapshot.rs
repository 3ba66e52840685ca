//! The prompt's contexts reach the model as a message, and only when they change, so that the system text stays
//! cacheable.

use dsh_sdk::llm::{Block, Message, PluginSource, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session;
use dsh_sdk::system_prompt::NamedText;
use serde_json::json;
use std::cell::{Cell, RefCell};

/// The reference's name for this source, so that either can resume the other's sessions.
const PLUGIN: &str = "@deepseek-ai/dsh-system-prompt";
const HEADING: &str = "State of this session, in place of any earlier such note:";
const CLEARED: &str = "The earlier notes on the state of this session no longer apply.";

/// The last snapshot in an agent's history.
#[derive(Default)]
pub struct Seen {
    text: RefCell<Option<String>>,
    /// Of the history that `text` was found in. Compaction starts another, which may lack it.
    generation: Cell<Option<u64>>,
}

impl Seen {
    pub fn note(&self, message: &Message) {
        if matches!(&message.source, Source::Plugin(source) if source.plugin == PLUGIN) {
            self.text.replace(Some(message.text()));
        }
    }

    /// The message that brings the model up to date, if it needs one.
    pub async fn update(&self, cx: &Context, agent: String, contexts: &[NamedText]) -> Result<Option<Message>> {
        let prompts = session::watched::prompts(cx, &agent).await?;
        if self.generation.get() != Some(prompts.generation) {
            self.text.take();
            prompts.for_each(cx, |message| self.note(&message)).await?;
            self.generation.set(Some(prompts.generation));
        }
        let Some(text) = news(self.text.borrow().as_deref(), contexts) else { return Ok(None) };
        let sections: Vec<_> =
            contexts.iter().map(|context| json!({"name": context.name, "text": context.text})).collect();
        let extra = Some(json!({"sections": sections}).to_string());
        let source = Source::Plugin(PluginSource { plugin: PLUGIN.into(), form: Some("snapshot".into()), extra });
        Ok(Some(Message::new(Role::User, source, vec![Block::Text(text)])))
    }
}

fn news(last: Option<&str>, contexts: &[NamedText]) -> Option<String> {
    let text = match contexts {
        [] => CLEARED.into(),
        _ => contexts.iter().fold(HEADING.to_string(), |text, context| text + "\n\n" + &context.text),
    };
    (last.unwrap_or(CLEARED) != text).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_is_news_and_clearing_is_said_once() {
        let contexts = [NamedText { name: "mode".into(), text: "read-only".into() }];
        let first = news(None, &contexts).unwrap();
        assert!(first.ends_with("\n\nread-only"));
        assert_eq!(news(Some(&first), &contexts), None);
        assert_eq!(news(Some(&first), &[]).as_deref(), Some(CLEARED));
        assert_eq!((news(Some(CLEARED), &[]), news(None, &[])), (None, None));
    }
}
