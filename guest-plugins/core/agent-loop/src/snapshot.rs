//! The prompt's contexts reach the model as a message, and only when they change, so that the system text stays
//! cacheable.

use dsh_sdk::llm::{Block, Message, PluginSource, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session;
use dsh_sdk::system_prompt::NamedText;
use serde_json::json;
use std::cell::{Cell, RefCell};

/// The reference harness uses this source name too, so each can resume the other's sessions.
const PLUGIN: &str = "@deepseek-ai/dsh-system-prompt";
const HEADING: &str = "State of this session, in place of any earlier such note:";
const CLEARED: &str = "The earlier notes on the state of this session no longer apply.";

/// The last snapshot in an agent's history.
#[derive(Default)]
pub struct LastSnapshot {
    text: RefCell<Option<String>>,
    /// The generation of the history that `text` was found in. Compaction starts a new one, which may lack the
    /// snapshot.
    generation: Cell<Option<u64>>,
}

impl LastSnapshot {
    pub fn observe(&self, message: &Message) {
        if matches!(&message.source, Source::Plugin(source) if source.plugin == PLUGIN) {
            self.text.replace(Some(message.text()));
        }
    }

    /// The message that brings the model up to date, if it needs one.
    pub async fn update(&self, cx: &Context, agent: String, contexts: &[NamedText]) -> Result<Option<Message>> {
        let prompts = session::watched::prompts(cx, &agent).await?;
        if self.generation.get() != Some(prompts.generation) {
            self.text.take();
            prompts.for_each(cx, |message| self.observe(&message)).await?;
            self.generation.set(Some(prompts.generation));
        }
        let Some(text) = changed_text(self.text.borrow().as_deref(), contexts) else { return Ok(None) };
        let sections: Vec<_> =
            contexts.iter().map(|context| json!({"name": context.name, "text": context.text})).collect();
        let extra = Some(json!({"sections": sections}).to_string());
        let source = Source::Plugin(PluginSource { plugin: PLUGIN.into(), form: Some("snapshot".into()), extra });
        Ok(Some(Message::new(Role::User, source, vec![Block::Text(text)])))
    }
}

fn changed_text(last: Option<&str>, contexts: &[NamedText]) -> Option<String> {
    let text = match contexts {
        [] => CLEARED.into(),
        _ => note(contexts),
    };
    (last.unwrap_or(CLEARED) != text).then_some(text)
}

/// The note is bracketed, and short facts share a line. After loose paragraphs, a small model takes the task for a
/// tool's result. A text of several lines, such as a server's instructions, stands apart.
fn note(contexts: &[NamedText]) -> String {
    let (mut note, mut was_long) = (format!("[{HEADING}"), false);
    for NamedText { text, .. } in contexts {
        let is_long = text.contains('\n');
        note.extend([if is_long || was_long { "\n\n" } else { " " }, text.as_str()]);
        was_long = is_long;
    }
    note + "]"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_facts_share_a_line_and_a_long_text_stands_apart() {
        let contexts = ["A.", "B.", "C\nD", "E."].map(|text| NamedText { name: "n".into(), text: text.into() });
        assert_eq!(note(&contexts), format!("[{HEADING} A. B.\n\nC\nD\n\nE.]"));
    }

    #[test]
    fn only_a_change_is_sent_and_clearing_is_sent_once() {
        let contexts = [NamedText { name: "mode".into(), text: "read-only".into() }];
        let first = changed_text(None, &contexts).unwrap();
        assert_eq!(first, format!("[{HEADING} read-only]"));
        assert_eq!(changed_text(Some(&first), &contexts), None);
        assert_eq!(changed_text(Some(&first), &[]).as_deref(), Some(CLEARED));
        assert_eq!((changed_text(Some(CLEARED), &[]), changed_text(None, &[])), (None, None));
    }
}
