//! The `llm` seam. It only finds a request's adapter: chunks then go from the adapter straight to the caller.

use dsh_sdk::llm::{self, CallConfig, Chunk, ModelInfo, ProviderInfo, Request};
use dsh_sdk::prelude::*;
use dsh_sdk::{Entry, Registry, debug};
use std::cell::Cell;
use std::rc::Rc;

struct Llm {
    cx: Context,
    adapters: Registry<ProviderInfo>,
}
impl State for Llm {}
export!(Llm: llm::llm, llm::registry, llm::stream, llm::chunks);

impl Plugin for Llm {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Self { cx, adapters: Registry::default() }.install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.remote(llm::llm::NAME);
    }
}

impl Llm {
    fn adapter(&self, cx: &Context, provider: &str) -> Result<Rc<Entry<ProviderInfo>>> {
        let scopes = cx.scopes();
        self.adapters.get(&scopes, provider).ok_or_else(|| {
            let registered = self.adapters.visible(&scopes);
            no_adapter(provider, &registered.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>())
        })
    }

    async fn announce(&self, provider: String) {
        if let Err(error) = llm::adapters_updated::dispatch(&self.cx, None, || provider).await {
            debug!("could not announce a change of adapters: {error}");
        }
    }
}

fn no_adapter(provider: &str, registered: &[&str]) -> Error {
    let remedy = match registered {
        [] => "none is registered; enable an adapter's row, such as llm-deepseek".into(),
        names => format!("use one of {}, or add it to the row llm-pi-ai", names.join(", ")),
    };
    Error::new("NO_ADAPTER", format!("there is no model provider named {provider:?}: {remedy}"))
}

impl llm::llm::Guest for Llm {
    async fn providers(cx: &Context) -> Result<Vec<ProviderInfo>> {
        Ok(Self::get().adapters.visible(&cx.scopes()).iter().map(|entry| entry.value.clone()).collect())
    }

    async fn describe(cx: &Context, config: CallConfig) -> Result<ModelInfo> {
        let adapter = Self::get().adapter(cx, &config.provider)?;
        llm::adapter::describe(&adapter.handle, cx, config).await
    }

    async fn open(cx: &Context, request: Request) -> Result<Callback> {
        let provider = request.config.provider.clone();
        llm::stream::dispatch(cx, Some(&provider), request, async |cx, request| {
            open_adapter(cx, request).await.or_else(|error| FailedReply::open(cx, error))
        })
        .await
    }
}

async fn open_adapter(cx: &Context, request: Request) -> Result<Callback> {
    let adapter = Llm::get().adapter(cx, &request.config.provider)?;
    llm::adapter::open(&adapter.handle, cx, request).await
}

impl llm::registry::Guest for Llm {
    async fn register(_: &Context, provider: ProviderInfo, adapter: Callback) -> Result<()> {
        let (llm, name) = (Self::get(), provider.name.clone());
        llm.adapters.insert(&name, adapter, provider, llm.announce(name.clone())).map_err(|holder| {
            let owner = holder.handle.owner();
            Error::new("DUPLICATE_ADAPTER", format!("the row {owner} has the provider {name:?}; pick another name"))
        })?;
        llm.announce(name).await;
        Ok(())
    }
}

/// A reply whose one chunk says why it could not be opened.
struct FailedReply(Cell<Option<Chunk>>);

impl FailedReply {
    fn open(cx: &Context, error: Error) -> Result<Callback> {
        Callback::new(cx, llm::chunks::NAME, Self(Cell::new(Some(Chunk::failed(error.into())))))
    }
}

impl llm::chunks::Guest for Llm {
    async fn next(via: &Callback, _: &Context) -> Result<Vec<Chunk>> {
        Ok(via.target::<FailedReply>()?.0.take().into_iter().collect())
    }
}
