//! `/model` and `/effort`.

use super::Driver;
use crate::text::DIM;
use crate::widgets::dialog::Dialog;
use crate::widgets::menu::Item;
use dsh_sdk::extra;
use dsh_sdk::llm::{CallConfig, ProviderInfo, llm};
use dsh_sdk::prelude::*;
use dsh_sdk::ui::sessions;

const DEFAULT_EFFORT: &str = "default";
const EFFORTS: [&str; 6] = [DEFAULT_EFFORT, "off", "low", "medium", "high", "max"];

pub fn missing_key(provider: &ProviderInfo) -> Option<String> {
    extra::get_as(&provider.extra, "missingKey")
}

/// Those that its config lists come first.
pub fn models_of(provider: &ProviderInfo) -> Vec<String> {
    let mut catalogue: Vec<String> = extra::get_as(&provider.extra, "catalogue").unwrap_or_default();
    catalogue.retain(|model| !provider.models.contains(model));
    [provider.models.clone(), catalogue].concat()
}

impl Driver {
    pub(super) fn model(&self) -> CallConfig {
        self.app.borrow().setup.model.clone().unwrap_or_else(|| CallConfig::new("", ""))
    }

    pub(super) async fn show_model(&'static self, model: CallConfig) {
        let window = llm::describe(&self.cx, model.clone()).await.ok().and_then(|info| info.context_window);
        self.update(|app| (app.setup.model, app.setup.context_window) = (Some(model), window));
    }

    pub(super) async fn show_default_model(&'static self) -> Result<()> {
        let chosen = self.chosen_model.borrow().clone();
        self.show_model(if let Some(chosen) = chosen { chosen } else { sessions::default_model(&self.cx).await? })
            .await;
        Ok(())
    }

    pub(super) async fn choose_model(&'static self, input: &str) -> Result<()> {
        let (mut providers, current) = (llm::providers(&self.cx).await?, self.model());
        providers.sort_by_key(|provider| provider.name != current.provider);
        let item = |provider: &ProviderInfo, model: String| {
            let note = if (&provider.name, &model) == (&current.provider, &current.model) { "in use" } else { "" };
            Item::new(format!("{}/{model}", provider.name), note)
        };
        let usable = providers.iter().filter(|provider| missing_key(provider).is_none());
        let items = usable.flat_map(|provider| models_of(provider).into_iter().map(move |model| item(provider, model)));
        let name = match input {
            "" => self.ask(Dialog::pick("Which model? /login adds a provider.", items.collect()).or_text()).await?,
            _ => input.into(),
        };
        let is_known = |name: &str| providers.iter().any(|provider| provider.name == name);
        let (provider, model) =
            name.split_once('/').filter(|(name, _)| is_known(name)).unwrap_or((&current.provider, &name));
        if let Some(key) = providers.iter().find(|known| known.name == provider).and_then(missing_key) {
            self.ask_for_key(provider, key).await?;
        }
        // Another provider may not know the effort.
        let reasoning_effort = current.reasoning_effort.clone().filter(|_| provider == current.provider);
        self.use_model(CallConfig { reasoning_effort, ..CallConfig::new(provider, model) }).await
    }

    pub(super) async fn choose_effort(&'static self, input: &str) -> Result<()> {
        let effort = match input {
            "" => {
                self.ask(Dialog::pick("How much should it reason?", EFFORTS.map(|it| Item::new(it, "")).into())).await?
            }
            _ => input.to_lowercase(),
        };
        let reasoning_effort = Some(effort).filter(|effort| effort != DEFAULT_EFFORT);
        self.use_model(CallConfig { reasoning_effort, ..self.model() }).await
    }

    pub(super) async fn use_model(&'static self, config: CallConfig) -> Result<()> {
        let CallConfig { provider, model, reasoning_effort, .. } = config.clone();
        let effort = reasoning_effort.as_ref().map(|effort| format!(", with the effort {effort}")).unwrap_or_default();
        let notice = format!("The model is now {provider}/{model}{effort}");
        match self.session() {
            Some(session) => sessions::set_model(&self.cx, session, provider, model, reasoning_effort).await?,
            None => _ = llm::describe(&self.cx, config.clone()).await?,
        }
        self.chosen_model.replace(Some(config.clone()));
        self.show_model(config).await;
        self.update(|app| app.notify(notice, DIM));
        Ok(())
    }
}
