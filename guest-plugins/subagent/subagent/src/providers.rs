//! The providers, and whether one can honour a request.

use crate::Subagents;
use crate::descriptor::Mode;
use dsh_sdk::prelude::*;
use dsh_sdk::structured_output::structured_output;
use dsh_sdk::subagent::{self as api, Capabilities, ProviderInfo, Request};
use dsh_sdk::{Registry, available};

/// The providers whose children are agents of this process, and whether each passes on the parent's history.
const LOCAL: [(&str, bool); 2] = [("fork", true), ("spawn", false)];

pub struct Providers {
    cx: Context,
    external: Registry<ProviderInfo>,
}
impl State for Providers {}

pub struct Provider {
    pub info: ProviderInfo,
    /// `None` for a local provider.
    pub handle: Option<Callback>,
}

impl Providers {
    pub fn new(cx: Context) -> Self {
        Self { cx, external: Registry::default() }
    }

    pub fn visible(&self, cx: &Context) -> Vec<Provider> {
        let local = LOCAL.map(|(name, inherits_context)| {
            let capabilities = Capabilities {
                output_schema: available(structured_output::NAME),
                depth_limit: true,
                tool_filter: true,
                persona: true,
                continuable: true,
                extra: None,
            };
            let info = ProviderInfo { name: name.into(), capabilities, inherits_context, extra: None };
            Provider { info, handle: None }
        });
        let external = self.external.visible(&cx.scopes()).into_iter();
        let external = external.map(|entry| Provider { info: entry.value.clone(), handle: Some(entry.handle.clone()) });
        local.into_iter().chain(external).collect()
    }

    pub fn choose(&self, cx: &Context, name: &str, request: &Request, mode: Mode) -> Result<Provider> {
        let Some(provider) = self.visible(cx).into_iter().find(|provider| provider.info.name == name) else {
            let names: Vec<_> = self.visible(cx).into_iter().map(|provider| provider.info.name).collect();
            let message = format!("there is no subagent provider `{name}`; there are {}", names.join(", "));
            return Err(Error::new("NO_PROVIDER", message));
        };
        match missing_capability(&provider.info.capabilities, request, mode) {
            Some(what) => Err(unsupported(name, what)),
            None => Ok(provider),
        }
    }
}

fn unsupported(provider: &str, what: &str) -> Error {
    Error::new("UNSUPPORTED_CAPABILITY", format!("the subagent provider `{provider}` does not support {what}"))
}

/// Returns the first capability that the request needs and the provider lacks.
fn missing_capability(has: &Capabilities, request: &Request, mode: Mode) -> Option<&'static str> {
    let (is_continuable, has_schema) = (mode == Mode::Continuable, request.output_schema.is_some());
    let needs = [
        (is_continuable, has.continuable, "continuable children; set `backgroundMode: one-shot`"),
        (has_schema, has.output_schema, "an output schema"),
        (has_schema, !is_continuable, "an output schema for a continuable child"),
        (request.max_depth.is_some(), has.depth_limit, "a depth limit; set `maxDepth: provider-managed`"),
        (request.tool_filter.is_some(), has.tool_filter, "a tool filter; leave out `toolFilter`"),
        (request.persona.is_some(), has.persona, "a persona; leave out `persona`"),
    ];
    needs.into_iter().find(|(needed, met, _)| *needed && !met).map(|(.., what)| what)
}

impl api::registry::Guest for Subagents {
    async fn register(_: &Context, info: ProviderInfo, provider: Callback) -> Result<()> {
        let (this, name) = (Providers::get(), info.name.clone());
        let duplicate = |holder: &str| {
            Error::new("DUPLICATE_PROVIDER", format!("{holder} provides `{name}` already; choose another name"))
        };
        if info.capabilities.continuable {
            return Err(unsupported(&name, "continuable children: only agents of this process can be continued"));
        }
        if LOCAL.iter().any(|(local, _)| *local == name) {
            return Err(duplicate(&this.cx.caller()));
        }
        let gone = name.clone();
        let removed = async move { _ = api::provider_removed::dispatch(&this.cx, None, || gone).await };
        let inserted = this.external.insert(&name, provider, info.clone(), removed);
        inserted.map_err(|holder| duplicate(&holder.handle.owner()))?;
        api::provider_added::dispatch(&this.cx, None, || info).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::tools::Filter;

    fn all(has: bool) -> Capabilities {
        let (output_schema, depth_limit, tool_filter, persona, continuable) = (has, has, has, has, has);
        Capabilities { output_schema, depth_limit, tool_filter, persona, continuable, extra: None }
    }

    #[test]
    fn nothing_that_a_request_asks_for_is_dropped_silently() {
        let plain = || Request::new("parent", "task");
        let filter = Filter { allow: Some(Vec::new()), deny: None };
        let with_schema = Request { output_schema: Some("{}".into()), ..plain() };
        assert_eq!(missing_capability(&all(false), &plain(), Mode::OneShot), None);
        assert!(missing_capability(&all(true), &with_schema, Mode::Continuable).is_some());
        for (request, mode, what) in [
            (plain(), Mode::Continuable, "continuable"),
            (with_schema, Mode::OneShot, "schema"),
            (Request { max_depth: Some(0), ..plain() }, Mode::OneShot, "depth"),
            (Request { tool_filter: Some(filter), ..plain() }, Mode::OneShot, "filter"),
            (Request { persona: Some(String::new()), ..plain() }, Mode::OneShot, "persona"),
        ] {
            assert!(missing_capability(&all(false), &request, mode).unwrap().contains(what));
            assert_eq!(missing_capability(&all(true), &request, mode), None);
        }
    }
}
