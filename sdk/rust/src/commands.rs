//! Slash commands.

pub use crate::wit::commands::{types::*, *};
use crate::{Callback, Context, Plugin, Result};
use futures::future::LocalBoxFuture;
use std::rc::Rc;

type Body = Box<dyn for<'a> Fn(&'a Context, Invocation) -> LocalBoxFuture<'a, Result<Reply>>>;

/// Describes a command and registers it. Export `commands::command`.
pub struct Command(Definition);

impl Command {
    /// `name` has no slash.
    pub fn new(name: &str, description: impl Into<String>) -> Self {
        let description = description.into();
        Self(Definition { name: name.into(), description, input_hint: None, hides_input: false, extra: None })
    }

    /// Lets the command take text after its name, of the form that `hint` shows.
    pub fn input(self, hint: &str) -> Self {
        Self(Definition { input_hint: Some(hint.into()), ..self.0 })
    }

    /// Keeps the text after the command's name out of the log.
    pub fn hide_input(self) -> Self {
        Self(Definition { hides_input: true, ..self.0 })
    }

    /// Offers `body` in the scope of `cx`. It returns a [`Reply`] or just the text of one.
    pub async fn register<R: Into<Reply>>(
        self,
        cx: &Context,
        body: impl AsyncFn(&Context, Invocation) -> Result<R> + 'static,
    ) -> Result<()> {
        let (definition, callback) = self.define(cx, body)?;
        registry::register(cx, definition, callback).await
    }

    /// The arguments for [`registry::register`], for a caller that wants the callback's effect.
    pub fn define<R: Into<Reply>>(
        self,
        cx: &Context,
        body: impl AsyncFn(&Context, Invocation) -> Result<R> + 'static,
    ) -> Result<(Definition, Callback)> {
        let body = Rc::new(body);
        let erased: Body = Box::new(move |cx, invocation| {
            let body = body.clone();
            Box::pin(async move { body(cx, invocation).await.map(Into::into) })
        });
        Ok((self.0, Callback::new(cx, command::NAME, erased)?))
    }
}

impl<P: Plugin> command::Guest for P {
    async fn run(via: &Callback, cx: &Context, invocation: Invocation) -> Result<Reply> {
        via.target::<Body>()?(cx, invocation).await
    }
}

impl Reply {
    /// A reply that starts a turn with `text`.
    pub fn prompt(text: String) -> Self {
        let mut reply = Self::from(String::new());
        crate::extra::set(&mut reply.extra, "prompt", text);
        reply
    }

    /// A reply that shows `text`, and sends the command's input to the agent as the person's own message.
    pub fn sending_input(text: String) -> Self {
        let mut reply = Self::from(text);
        crate::extra::set(&mut reply.extra, "sendsInput", true);
        reply
    }
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self { text, source_seq: None, extra: None }
    }
}

/// The name and the trimmed input of a line that has the form of a command. A path such as `/etc/hosts` is not a
/// command.
pub fn parse(line: &str) -> Option<(String, &str)> {
    let line = line.trim_start_matches('\u{feff}').trim().strip_prefix('/')?;
    let (name, input) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let name = name.to_ascii_lowercase();
    is_name(&name).then(|| (name, input.trim()))
}

pub fn is_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '-';
    name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_a_slash_and_a_whole_word() {
        assert_eq!(parse("/goal  edit a\nb \r\n"), Some(("goal".into(), "edit a\nb")));
        assert_eq!(parse("\u{feff} /Compact\r\n"), Some(("compact".into(), "")));
        for line in ["", "/", "/ goal", "goal", "/etc/hosts is empty", "/2fast", "/a.txt", "see /goal"] {
            assert_eq!(parse(line), None, "{line:?}");
        }
    }
}
