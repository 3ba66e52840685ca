//! The `web` seam.

use dsh_sdk::Registry;
use dsh_sdk::prelude::*;
use dsh_sdk::web::{Findings, Page, Query, fetcher, registry, searcher, web};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-dsh-trusted" = true))]
struct Config {
    /// If absent, the only provider that is available.
    search_provider: Option<String>,
    /// Likewise.
    fetch_provider: Option<String>,
}

struct Providers {
    /// The config key that chooses among these providers.
    key: &'static str,
    chosen: Option<String>,
    all: Registry<()>,
}

struct Web {
    searchers: Providers,
    fetchers: Providers,
}
impl State for Web {}
export!(Web: web, registry);

impl Plugin for Web {
    type Config = Config;

    async fn apply(_: Context, config: Config) -> Result<()> {
        let providers = |key, chosen| Providers { key, chosen, all: Registry::default() };
        let searchers = providers("searchProvider", config.search_provider);
        Self { searchers, fetchers: providers("fetchProvider", config.fetch_provider) }.install();
        Ok(())
    }
}

impl Providers {
    fn add(&self, id: &str, provider: Callback) -> Result<()> {
        self.all.insert(id, provider, (), async {}).map_err(|holder| {
            Error::new(
                "WEB_DUPLICATE_PROVIDER",
                format!("{} has the web provider {id:?} already", holder.handle.owner()),
            )
        })
    }

    async fn choose(&self, cx: &Context, is_available: impl AsyncFn(&Callback) -> Result<bool>) -> Result<Callback> {
        let (entries, mut known) = (self.all.visible(&cx.scopes()), Vec::new());
        for entry in &entries {
            known.push((entry.name.as_str(), is_available(&entry.handle).await == Ok(true)));
        }
        Ok(entries[pick(&known, self.chosen.as_deref(), self.key)?].handle.clone())
    }
}

/// Returns the index of the provider to use. `known` lists each provider's id and whether it is available.
fn pick(known: &[(&str, bool)], chosen: Option<&str>, key: &str) -> Result<usize> {
    let usable: Vec<_> = (0..known.len()).filter(|at| known[*at].1).collect();
    let (code, cause) = match (chosen.map(|id| (id, known.iter().position(|(other, _)| *other == id))), &usable[..]) {
        (Some((_, Some(at))), _) if known[at].1 => return Ok(at),
        (None, [only]) => return Ok(*only),
        (Some((id, Some(_))), _) => ("CONFIGURED_UNAVAILABLE", format!("the web provider {id:?} is not set up")),
        (Some((id, None)), _) => ("CONFIGURED_MISSING", format!("no row offers the web provider {id:?}")),
        (None, []) => ("UNAVAILABLE", "there is no web provider for that".into()),
        (None, _) => ("AMBIGUOUS", "there are several web providers".into()),
    };
    let choices =
        if usable.is_empty() { "none".into() } else { Vec::from_iter(usable.iter().map(|at| known[*at].0)).join(", ") };
    let remedy =
        format!("the user can enable a provider's row, and name it as `{key}` of the row web (available: {choices})");
    Err(Error::new(&format!("WEB_PROVIDER_{code}"), format!("{cause}; {remedy}")))
}

fn to_web_error(error: Error) -> Error {
    match error.code.as_str() {
        code if code.starts_with("WEB_") || code == "HOST_DENIED" => error,
        "ABORTED" => Error::new("WEB_ABORTED", error.message),
        "MISSING_CREDENTIAL" => Error::new("WEB_PROVIDER_CREDENTIAL_MISSING", error.message),
        _ => Error::new("WEB_PROVIDER_ERROR", error.message),
    }
}

impl web::Guest for Web {
    async fn search(cx: &Context, query: Query) -> Result<Findings> {
        let provider = Self::get().searchers.choose(cx, async |each| searcher::is_available(each, cx).await).await?;
        searcher::search(&provider, cx, query).await.map_err(to_web_error)
    }

    async fn fetch(cx: &Context, url: String) -> Result<Page> {
        let provider = Self::get().fetchers.choose(cx, async |each| fetcher::is_available(each, cx).await).await?;
        fetcher::fetch(&provider, cx, url).await.map_err(to_web_error)
    }
}

impl registry::Guest for Web {
    async fn add_searcher(_: &Context, id: String, searcher: Callback) -> Result<()> {
        Self::get().searchers.add(&id, searcher)
    }

    async fn add_fetcher(_: &Context, id: String, fetcher: Callback) -> Result<()> {
        Self::get().fetchers.add(&id, fetcher)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_configured_provider_or_the_only_usable_one_is_chosen() {
        let (mixed, both) = ([("a", false), ("b", true)], [("a", true), ("b", true)]);
        for (known, chosen, expected) in [
            (&both[..], Some("b"), Ok(1)),
            (&mixed, None, Ok(1)),
            (&mixed, Some("a"), Err("WEB_PROVIDER_CONFIGURED_UNAVAILABLE")),
            (&mixed, Some("c"), Err("WEB_PROVIDER_CONFIGURED_MISSING")),
            (&mixed[..1], None, Err("WEB_PROVIDER_UNAVAILABLE")),
            (&both, None, Err("WEB_PROVIDER_AMBIGUOUS")),
        ] {
            assert_eq!(super::pick(known, chosen, "key").map_err(|error| error.code), expected.map_err(String::from));
        }
    }
}
