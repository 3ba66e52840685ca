//! Leads a user from no key to a model that works.

use super::Driver;
use super::models::{missing_key, models_of};
use crate::text::{ATTENTION, GOOD};
use crate::widgets::dialog::Dialog;
use crate::widgets::menu::Item;
use dsh_sdk::extra;
use dsh_sdk::llm::{CallConfig, ProviderInfo, llm};
use dsh_sdk::prelude::*;
use dsh_sdk::settings::store;
use dsh_sdk::ui::operator;
use serde_json::json;

/// No provider has this name.
const OWN_SERVER: &str = "/server";
/// These fit on the first screen. The others follow in their own order.
const POPULAR: [&str; 6] = ["anthropic", "openai", OWN_SERVER, "gemini", "openrouter", "ollama"];

fn key_name(provider: &ProviderInfo) -> Option<String> {
    extra::get_as(&provider.extra, "keyName")
}

impl Driver {
    pub(super) async fn set_up_if_needed(&'static self) {
        let (providers, current) = (llm::providers(&self.cx).await.unwrap_or_default(), self.model().provider);
        if providers.iter().any(|provider| provider.name == current && missing_key(provider).is_some()) {
            match self.set_up(&format!("There is no key for {current} yet. Which provider should dsh use?")).await {
                Ok(()) => {}
                Err(error) if error.is("ABORTED") => {
                    self.update(|app| app.notify("/login sets up a provider", ATTENTION))
                }
                Err(error) => self.report(Error::new(&error.code, format!("{error}; /login starts again"))),
            }
        }
    }

    pub(super) async fn set_up(&'static self, question: &str) -> Result<()> {
        let (providers, current) = (llm::providers(&self.cx).await?, self.model());
        let item = |provider: &ProviderInfo| match (missing_key(provider), key_name(provider)) {
            (Some(key), _) => Item::new(&provider.name, format!("needs {key}")),
            (None, Some(key)) => Item::new(&provider.name, format!("has {key}")),
            (None, None) => Item::new(&provider.name, "a local server; needs no key"),
        };
        let own_server = Item::new(OWN_SERVER, "any that speaks OpenAI's API").labelled("a local server, by its URL");
        let mut items = Vec::from_iter(providers.iter().map(item).chain([own_server]));
        let has_key = |name: &str| {
            providers.iter().any(|it| it.name == name && key_name(it).is_some() && missing_key(it).is_none())
        };
        items.sort_by_key(|Item { value, .. }| {
            (
                !has_key(value),
                *value != current.provider,
                POPULAR.iter().position(|name| name == value).unwrap_or(usize::MAX),
            )
        });

        let mut name = self.ask(Dialog::pick(question, items)).await?;
        match providers.iter().find(|provider| provider.name == name) {
            Some(provider) if let Some(key) = missing_key(provider) => self.ask_for_key(&name, key).await?,
            // Whoever picks the provider that is in use may have a better key for it.
            Some(provider) if let Some(key) = key_name(provider).filter(|_| name == current.provider) => {
                self.ask_for_key(&name, key).await?;
            }
            Some(_) => {}
            None => name = self.add_server().await?,
        }
        if name == current.provider {
            return Ok(());
        }
        // A provider lists its catalogue only once it has its key.
        let provider = llm::providers(&self.cx).await?.into_iter().find(|provider| provider.name == name);
        let models = provider.iter().flat_map(models_of).map(|model| Item::new(model, "")).collect();
        let model = self.ask(Dialog::pick(format!("Which model of {name}? Give its name."), models).or_text()).await?;
        let default = json!({"provider": name, "model": model});
        store::replace(&self.cx, "agent-default-model".into(), default.to_string(), None).await?;
        self.use_model(CallConfig::new(name, model)).await
    }

    pub(super) async fn ask_for_key(&'static self, provider: &str, name: String) -> Result<()> {
        loop {
            let key =
                self.ask(Dialog::secret(format!("Paste your key for {provider}. It is stored as {name}."))).await?;
            match operator::set_key(&self.cx, name.clone(), Some(key)).await {
                Ok(()) => break,
                Err(error) => self.report(error),
            }
        }
        let keys = operator::keys(&self.cx).await?;
        let is_outranked = keys.iter().any(|key| key.name == name && extra::get(&key.extra, "isOutranked") == true);
        self.update(|app| match is_outranked {
            true => app.notify(format!("Stored {name}, but the variable of that name wins; unset it"), ATTENTION),
            false => app.notify(format!("Stored {name}"), GOOD),
        });
        Ok(())
    }

    /// Returns the name of its provider.
    async fn add_server(&'static self) -> Result<String> {
        let typed = self.ask(Dialog::line("What is the server's URL? For example, http://127.0.0.1:8080/v1")).await?;
        let url = if typed.contains("://") { typed } else { format!("http://{typed}") };
        let host = url.split('/').nth(2).unwrap_or_default().rsplit('@').next().unwrap_or_default();
        let name = format!("server-{}", dsh_sdk::skill::normal_name(host));
        let mut provider = json!({"baseURL": url});
        if self.ask(Dialog::pick("Does it need a key?", vec![Item::new("no", ""), Item::new("yes", "")])).await?
            == "yes"
        {
            let key = format!("{}_KEY", name.to_uppercase().replace('-', "_"));
            self.ask_for_key(&name, key.clone()).await?;
            provider["apiKeyEnv"] = key.into();
        }
        store::update(&self.cx, "llm-pi-ai".into(), json!({"providers": {&name: provider}}).to_string(), None).await?;
        Ok(name)
    }
}
