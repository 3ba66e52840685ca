//! Tools and the pipeline that guards them.

mod traits;

use crate::llm::Image;
pub use crate::wit::tools::{types::*, *};
use crate::{Callback, Context, Error, Plugin, Result, schema};
use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::rc::Rc;
use std::time::Duration;
pub use traits::{CommandArgument, ToolKind};

/// The tool through which the model calls the others in Code Mode. The registry reserves this name.
pub const RUN_CODE: &str = "run_code";

/// An outcome with at most this much text can have the tag `short` in `post-execute`.
pub const SHORT_BYTES: usize = 4096;

type Body = Box<dyn for<'a> Fn(&'a Context, Call) -> LocalBoxFuture<'a, Result<Outcome>>>;

/// What a typed tool returns. Programs get the value; the model gets it as `render` shows it.
pub trait Output: Serialize + JsonSchema {
    fn render(&self) -> String;

    /// What the model is shown after the text.
    fn images(&self) -> Vec<Image> {
        Vec::new()
    }

    /// Logged for display, such as a diff.
    fn meta(&self) -> Option<Value> {
        None
    }
}

impl Output for String {
    fn render(&self) -> String {
        self.clone()
    }
}

/// Describes a tool and registers it. Export `tools::tool`.
pub struct Tool {
    name: String,
    description: String,
    concurrency: Concurrency,
    traits: Traits,
    hidden_parameters: &'static [&'static str],
}

impl Tool {
    pub fn new(name: &str, description: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            concurrency: Concurrency::Exclusive,
            traits: Traits { read_only: false, timeout_ms: None, self_checking: false, extra: None },
            hidden_parameters: &[],
        }
    }

    /// Lets the tool's calls overlap others.
    pub fn parallel(mut self) -> Self {
        self.concurrency = Concurrency::Parallel;
        self
    }

    /// Declares that the tool changes nothing, so its calls may overlap, and need not wait for the log to reach the
    /// disk.
    pub fn read_only(mut self) -> Self {
        self.traits.read_only = true;
        self.parallel()
    }

    /// Cancels a call's context after `limit`. The call then fails with `TOOL_TIMEOUT`.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.traits.timeout_ms = Some(limit.as_millis() as u64);
        self
    }

    /// Declares that the tool checks its arguments itself, so its parameters may use all of JSON Schema.
    pub fn self_checking(mut self) -> Self {
        self.traits.self_checking = true;
        self
    }

    /// Leaves optional parameters out of the schema, such as those that this set-up can't honour.
    pub fn without(mut self, parameters: &'static [&'static str]) -> Self {
        self.hidden_parameters = parameters;
        self
    }

    /// Offers `body` in the scope of `cx`, with schemas derived from its types. Doc comments on the fields of
    /// `A` are what the model reads.
    pub async fn register<A: DeserializeOwned + JsonSchema, O: Output>(
        self,
        cx: &Context,
        body: impl AsyncFn(&Context, &Call, A) -> Result<O> + 'static,
    ) -> Result<()> {
        let typed = async move |cx: &Context, call: Call| {
            let arguments = serde_json::from_str(&call.arguments)
                .map_err(|error| Error::new("INVALID_ARGS", format!("invalid arguments: {error}")))?;
            let output = body(cx, &call, arguments).await?;
            let (value, meta) = (serde_json::to_string(&output)?, output.meta().map(|meta| meta.to_string()));
            let mut outcome = Outcome { value: Some(value), meta, ..Outcome::text(output.render()) };
            outcome.content.extend(output.images().into_iter().map(Content::Image));
            Ok(outcome)
        };
        self.register_untyped(cx, schema::of_parameters::<A>(), schema::of_output::<O>(), typed).await
    }

    /// Like [`Tool::register`], for a tool whose schemas are known only at run time, or that returns more than text.
    pub async fn register_untyped(
        self,
        cx: &Context,
        parameters: Value,
        output: Value,
        body: impl AsyncFn(&Context, Call) -> Result<Outcome> + 'static,
    ) -> Result<()> {
        let (definition, tool) = self.define(cx, parameters, output, body)?;
        registry::register(cx, definition, tool).await
    }

    /// The arguments for [`scoping::shadow`].
    pub fn define(
        self,
        cx: &Context,
        mut parameters: Value,
        output: Value,
        body: impl AsyncFn(&Context, Call) -> Result<Outcome> + 'static,
    ) -> Result<(Definition, Callback)> {
        let Self { name, description, concurrency, traits, hidden_parameters } = self;
        if let Some(Value::Object(properties)) = parameters.get_mut("properties") {
            properties.retain(|name, _| !hidden_parameters.contains(&name.as_str()));
        }
        let (parameters, output) = (parameters.to_string(), output.to_string());
        let definition = Definition { name, description, parameters, output, concurrency, traits, extra: None };
        let body = Rc::new(body);
        let erased: Body = Box::new(move |cx, call| {
            let body = body.clone();
            Box::pin(async move { body(cx, call).await })
        });
        Ok((definition, Callback::new(cx, tool::NAME, erased)?))
    }
}

impl<P: Plugin> tool::Guest for P {
    async fn run(via: &Callback, cx: &Context, call: Call) -> Result<Outcome> {
        via.target::<Body>()?(cx, call).await
    }
}

/// Shows the user more of a running call's output, in a profile that can. Mark [`progress::NAME`] optional in the
/// manifest.
pub async fn report_progress(cx: &Context, agent: &str, call_id: &str, bytes: &crate::Blob) {
    if crate::available(progress::NAME) {
        // The call's result does not depend on its being watched.
        _ = progress::report(cx, agent.into(), call_id.into(), bytes).await;
    }
}

impl Call {
    /// `path` made absolute from the caller's folder. One that starts at `~` stays so, since only the machine that
    /// has the files knows its home.
    pub fn absolute(&self, path: &str) -> Result<String> {
        match &self.cwd {
            _ if path.starts_with('/') || path == "~" || path.starts_with("~/") => Ok(path.into()),
            Some(cwd) => Ok(format!("{}/{path}", cwd.trim_end_matches('/'))),
            None => Err(Error::new("INVALID_ARGS", "this session has no working folder; give an absolute path")),
        }
    }

    /// The calling agent, for a tool that can't do without one.
    pub fn agent(&self) -> Result<&str> {
        self.agent.as_deref().ok_or_else(|| Error::new("NO_AGENT", format!("only an agent can call {}", self.name)))
    }
}

impl Outcome {
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            content: vec![Content::Text(text.into())],
            value: None,
            error: None,
            meta: None,
            contexts: Vec::new(),
            concludes_turn: false,
            extra: None,
        }
    }
}

impl From<Error> for Outcome {
    fn from(Error { code, message }: Error) -> Self {
        let name = if code.starts_with("ABORTED") { "AbortError" } else { "ToolError" };
        Self { error: Some(ErrorInfo { name: name.into(), code }), ..Self::text(format!("Error: {message}")) }
    }
}

impl Review {
    pub fn of(verdict: Verdict) -> Self {
        Self { verdict, contexts: Vec::new(), extra: None }
    }
}
