//! Provides `settings.yaml` to plugins that read or change it. Merging it into rows' configs is the launcher's job.

mod edits;
mod file;

use dsh_sdk::prelude::*;
use dsh_sdk::settings::{Edit, Section, settings, store, updated, updating};
use dsh_sdk::{task, warn};
use file::File;
use serde_json::{Map, Value};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

type Object = Map<String, Value>;

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    #[schemars(extend("format" = "path"))]
    dsh_home: String,
    /// Whether to look for changes to the file unasked.
    watch: bool,
    /// How often.
    #[schemars(range(min = 10))]
    debounce_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { dsh_home: "$DSH_HOME".into(), watch: true, debounce_ms: 100 }
    }
}

struct Settings {
    cx: Context,
    file: File,
    /// This lock is held while the file is read or written, so that changes are announced in order.
    lock: task::Mutex<()>,
    /// The result of the last read of the file, whether or not its text is valid.
    last_read: RefCell<Result<String>>,
    /// The last content that was valid.
    document: RefCell<Object>,
}

impl State for Settings {}
export!(Settings: settings, store);

impl Plugin for Settings {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let file = File::in_folder(&config.dsh_home);
        let text = file.read().await?;
        let (document, last_read) = (file.parse(&text)?.into(), Ok(text).into());
        let this = Self { cx, file, lock: task::Mutex::new(()), last_read, document }.install();
        if config.watch {
            task::every(&this.cx, Duration::from_millis(config.debounce_ms), async move || this.refresh().await);
        }
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(settings::NAME, "settings");
        manifest.remote_on_loopback(settings::NAME).remote_on_loopback(store::NAME);
    }
}

impl Settings {
    /// Reads the file again, unless a write is under way. Waiting could deadlock, since the caller may be one of that
    /// write's listeners.
    async fn refresh(&self) {
        let Some(_guard) = self.lock.try_lock() else { return };
        let text = self.file.read().await;
        if self.last_read.replace(text.clone()) != text {
            match text.and_then(|text| self.file.parse(&text)) {
                Ok(document) => self.publish(document).await,
                Err(error) => warn!("keeping the settings as they were: {error}"),
            }
        }
    }

    async fn publish(&self, document: Object) {
        let former = self.document.replace(document.clone());
        for namespace in BTreeSet::from_iter(former.keys().chain(document.keys())) {
            if former.get(namespace) != document.get(namespace) {
                _ = updated::dispatch(&self.cx, Some(namespace), || section(&document, namespace)).await;
            }
        }
    }

    async fn write(
        &self,
        cx: &Context,
        namespace: &str,
        expected: Option<String>,
        change: impl FnOnce(&mut Object) -> Result<()>,
    ) -> Result<Section> {
        check_namespace(namespace)?;
        let _guard = self.lock.lock().await;
        let edit = async |document: &mut Object| {
            if expected.is_some_and(|expected| section(document, namespace).revision != expected) {
                let message = format!("the settings of {namespace} have changed; read them again");
                return Err(Error::new("SETTINGS_CONFLICT", message));
            }
            change(edits::map_at(document, namespace))?;
            updating::dispatch(cx, Some(namespace), || section(document, namespace)).await
        };
        let document = self.file.change(namespace, edit).await?;
        let written = section(&document, namespace);
        self.publish(document).await;
        Ok(written)
    }
}

fn state() -> &'static Settings {
    State::get()
}

fn section(document: &Object, namespace: &str) -> Section {
    let value = document.get(namespace).filter(|value| value.is_object()).map_or("{}".into(), Value::to_string);
    let revision = sha1_smol::Sha1::from(&value).digest().to_string();
    Section { namespace: namespace.into(), value, revision, extra: None }
}

fn check_namespace(namespace: &str) -> Result<()> {
    match namespace.as_bytes() {
        [b'a'..=b'z', rest @ ..] if rest.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) => Ok(()),
        _ => Err(invalid("a namespace starts with a-z, and holds only a-z, 0-9 and -")),
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new("INVALID_SETTINGS", message)
}

fn object(json: &str) -> Result<Object> {
    serde_json::from_str(json).map_err(|_| invalid("a section must be a JSON object"))
}

impl settings::Guest for Settings {
    async fn all(_: &Context) -> Result<Vec<Section>> {
        state().refresh().await;
        let document = state().document.borrow();
        Ok(document.keys().map(|namespace| section(&document, namespace)).collect())
    }

    async fn get(_: &Context, namespace: String) -> Result<Section> {
        state().refresh().await;
        Ok(section(&state().document.borrow(), &namespace))
    }
}

impl store::Guest for Settings {
    async fn update(cx: &Context, namespace: String, patch: String, expected: Option<String>) -> Result<Section> {
        let change = |section: &mut Object| object(&patch).map(|patch| edits::merge(section, patch));
        state().write(cx, &namespace, expected, change).await
    }

    async fn replace(cx: &Context, namespace: String, value: String, expected: Option<String>) -> Result<Section> {
        let change = |section: &mut Object| object(&value).map(|value| *section = value);
        state().write(cx, &namespace, expected, change).await
    }

    async fn mutate(cx: &Context, namespace: String, edits: Vec<Edit>, expected: Option<String>) -> Result<Section> {
        let change = |section: &mut Object| edits.into_iter().try_for_each(|edit| edits::apply(section, edit));
        state().write(cx, &namespace, expected, change).await
    }
}
