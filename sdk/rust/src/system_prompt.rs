//! The system prompt.

pub use crate::wit::system_prompt::{types::*, *};
use crate::{Callback, Context, Effect, Plugin, Result, extra};
use futures::future::LocalBoxFuture;
use std::rc::Rc;

type Source = Box<dyn for<'a> Fn(&'a Context, Option<String>) -> LocalBoxFuture<'a, Result<String>>>;

impl Part {
    pub fn section(name: &str, order: i32) -> Self {
        Self { kind: PartKind::Section, name: name.into(), order, text: None, extra: None }
    }

    pub fn context(name: &str, order: i32) -> Self {
        Self { kind: PartKind::Context, ..Self::section(name, order) }
    }

    /// Leaves the part out unless the model is offered this tool.
    pub fn only_with_tool(mut self, name: &str) -> Self {
        extra::set(&mut self.extra, "onlyWithTool", name);
        self
    }

    /// Says that the part is empty until the agent's log has an event of this type, so that it need not be asked for.
    pub fn only_after_event(mut self, event_type: &str) -> Self {
        extra::set(&mut self.extra, "onlyAfterEvent", event_type);
        self
    }

    /// Registers the part with a fixed text, in the scope of `cx`.
    pub async fn register(self, cx: &Context, text: impl Into<String>) -> Result<Effect> {
        Self { text: Some(text.into()), ..self }.register_with(cx, Callback::lifetime(cx)?).await
    }

    /// Registers the part with a text that is computed for each step from the agent's id. Export `system_prompt::text`.
    pub async fn register_computed(
        self,
        cx: &Context,
        text: impl AsyncFn(&Context, Option<String>) -> Result<String> + 'static,
    ) -> Result<Effect> {
        let text = Rc::new(text);
        let source: Source = Box::new(move |cx, agent| {
            let text = text.clone();
            Box::pin(async move { text(cx, agent).await })
        });
        self.register_with(cx, Callback::new(cx, text::NAME, source)?).await
    }

    async fn register_with(self, cx: &Context, source: Callback) -> Result<Effect> {
        let effect = source.effect();
        registry::register(cx, self, source).await.map(|()| effect)
    }
}

impl<P: Plugin> text::Guest for P {
    async fn get(via: &Callback, cx: &Context, agent: Option<String>) -> Result<String> {
        via.target::<Source>()?(cx, agent).await
    }
}
