//! The `llm` seam. It only finds a request's adapter: chunks then go from the adapter straight to the caller.

use dsh_sdk::llm::{self, CallConfig, Chunk, ModelInfo, ProviderInfo, Request};
use dsh_sdk::prelude::*;
use dsh_sdk::{Registry, debug, extra};
use std::cell::Cell;

struct Llm {
    cx: Context,
    adapters: Registry<ProviderInfo>,
    /// The providers that serve while nobody has registered their name, by the row that offers them.
    defaults: Registry<Vec<ProviderInfo>>,
}
impl State for Llm {}
export!(Llm: llm::llm, llm::registry, llm::stream, llm::chunks);

impl Plugin for Llm {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Self { cx, adapters: Registry::default(), defaults: Registry::default() }.install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.remote(llm::llm::NAME);
    }
}

impl Llm {
    fn adapter(&self, cx: &Context, provider: &str) -> Result<Callback> {
        let scopes = cx.scopes();
        if let Some(entry) = self.adapters.get(&scopes, provider) {
            return Ok(entry.handle.clone());
        }
        let mut offers = self.defaults.visible(&scopes);
        offers.retain(|entry| entry.value.iter().any(|offered| offered.name == provider));
        // An optional row can't win a name from a required one.
        offers.iter().min_by_key(|entry| !entry.handle.is_required()).map(|entry| entry.handle.clone()).ok_or_else(
            || no_adapter(provider, &self.all(&scopes).iter().map(|known| known.name.as_str()).collect::<Vec<_>>()),
        )
    }

    fn all(&self, scopes: &[u64]) -> Vec<ProviderInfo> {
        let mut all = Vec::from_iter(self.adapters.visible(scopes).iter().map(|entry| entry.value.clone()));
        for offered in self.defaults.visible(scopes).iter().flat_map(|entry| &entry.value) {
            if all.iter().all(|known| known.name != offered.name) {
                all.push(offered.clone());
            }
        }
        all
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
        let mut all = Self::get().all(&cx.scopes());
        // A key can be stored or removed at any time, so the adapter is asked anew.
        for provider in all.iter_mut().filter(|provider| !extra::get(&provider.extra, "keyName").is_null()) {
            let model = provider.models.first().map_or("", String::as_str);
            let described = <Self as llm::llm::Guest>::describe(cx, CallConfig::new(&provider.name, model)).await;
            if let Some(key) = described.ok().and_then(|it| extra::get_as::<String>(&it.extra, "missingKey")) {
                extra::set(&mut provider.extra, "missingKey", key);
            }
        }
        Ok(all)
    }

    async fn describe(cx: &Context, config: CallConfig) -> Result<ModelInfo> {
        let this = Self::get();
        let adapter = this.adapter(cx, &config.provider)?;
        this.adapters.track(cx)?;
        this.defaults.track(cx)?;
        cx.allow_caching(None);
        llm::adapter::describe(&adapter, cx, config).await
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
    llm::adapter::open(&adapter, cx, request).await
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

    async fn register_defaults(_: &Context, providers: Vec<ProviderInfo>, adapter: Callback) -> Result<()> {
        let (llm, row) = (Self::get(), adapter.owner());
        let Some(first) = providers.first().map(|provider| provider.name.clone()) else { return Ok(()) };
        let taken = |_| Error::new("DUPLICATE_ADAPTER", format!("the row {row} has registered its defaults already"));
        llm.defaults.insert(&row, adapter, providers, llm.announce(first.clone())).map_err(taken)?;
        llm.announce(first).await;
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
