//! The tool registry, and the pipeline that guards every call.

mod arguments;
mod catalog;
mod pipeline;
mod presentation;

use catalog::{Catalog, Privileges};
use dsh_sdk::approval::approval;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Definition, Filter, Mode, Outcome, RUN_CODE, admitted, executor, registry, scoping};
use pipeline::Execution;
use presentation::{Config, Presentation};
use std::cell::Cell;

struct Tools;
export!(Tools: registry, scoping, tools::catalog, tools::presentation, executor, admitted, tools::pre_execute, tools::execute, tools::post_execute);

impl Plugin for Tools {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        Presentation::new(config).install();
        Catalog::new(cx).install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(registry::NAME, "tools").open(registry::NAME).open(tools::catalog::NAME).optional(approval::NAME);
    }
}

impl registry::Guest for Tools {
    async fn register(cx: &Context, definition: Definition, tool: Callback) -> Result<()> {
        Catalog::get().check_unused(cx, &definition.name)?;
        Catalog::get().add(cx, definition, tool, Privileges::default()).await
    }
}

impl scoping::Guest for Tools {
    async fn shadow(cx: &Context, definition: Definition, tool: Callback, hooks: Option<Callback>) -> Result<()> {
        Catalog::get().add(cx, definition, tool, Privileges { hooks, may_conclude: true }).await
    }

    async fn restrict(cx: &Context, filter: Filter, lifetime: Callback) -> Result<()> {
        Catalog::get().restrict(cx, filter, lifetime).await
    }
}

impl tools::presentation::Guest for Tools {
    async fn present(cx: &Context, mode: Mode, lifetime: Callback) -> Result<()> {
        let announce = || Catalog::get().announce(vec![RUN_CODE.into()]);
        Presentation::get().set(cx, mode, lifetime, announce())?;
        announce().await;
        Ok(())
    }

    async fn current(cx: &Context) -> Result<Mode> {
        Presentation::get().track(cx)?;
        cx.allow_caching(None);
        Ok(Presentation::get().mode(&cx.scopes()))
    }

    async fn max_parallel_calls(_: &Context) -> Result<u32> {
        Ok(Presentation::get().max_parallel_calls)
    }
}

impl tools::catalog::Guest for Tools {
    async fn definitions(cx: &Context) -> Result<Vec<Definition>> {
        Catalog::get().allow_caching(cx)?;
        Ok(Catalog::get().visible(cx).iter().map(|tool| tool.value.definition.clone()).collect())
    }

    async fn owners(cx: &Context) -> Result<Vec<(String, String)>> {
        Ok(Catalog::get().visible(cx).iter().map(|tool| (tool.name.clone(), tool.handle.owner())).collect())
    }

    async fn schemas(cx: &Context) -> Result<String> {
        let tools = match (Presentation::get().mode(&cx.scopes()), Catalog::get().find(cx, RUN_CODE)) {
            (Mode::Code, Some(run_code)) => vec![run_code],
            (Mode::Code | Mode::Both, None) => {
                let why = "Code Mode is on, but no plugin offers run_code; enable the row tool-code";
                return Err(Error::new("INVALID_PRESENTATION", why));
            }
            _ => Catalog::get().visible(cx),
        };
        Catalog::get().allow_caching(cx)?;
        Ok(["[", &Vec::from_iter(tools.iter().map(|tool| tool.value.list_item.as_str())).join(","), "]"].concat())
    }
}

impl executor::Guest for Tools {
    async fn execute(cx: &Context, call: Call) -> Result<Outcome> {
        Ok(Execution::admit(cx, call).await.run(cx).await.finish(cx).await)
    }

    async fn is_parallel(cx: &Context, call: Call) -> Result<bool> {
        Ok(pipeline::is_parallel(cx, call).await)
    }

    async fn admit(cx: &Context, call: Call) -> Result<Callback> {
        Callback::new(cx, admitted::NAME, Admitted::new(Some(Execution::admit(cx, call).await)))
    }
}

/// Empty while a stage runs, and after the last.
type Admitted = Cell<Option<Execution>>;

fn take(admitted: &Admitted) -> Result<Execution> {
    admitted.take().ok_or_else(|| Error::new("INVALID", "call `run` and then `finish`, once each"))
}

impl admitted::Guest for Tools {
    async fn run(via: &Callback, cx: &Context) -> Result<()> {
        let admitted = via.target::<Admitted>()?;
        admitted.set(Some(take(&admitted)?.run(cx).await));
        Ok(())
    }

    async fn finish(via: &Callback, cx: &Context) -> Result<Outcome> {
        Ok(take(&*via.target::<Admitted>()?)?.finish(cx).await)
    }
}
