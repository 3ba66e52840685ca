//! The entry points, and the manifest that the build stamps on a component.

use crate::wit::kernel::{basics, cleanup, plugin};
use crate::{Context, Error, Result, schema, tokens};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// Implement this for a unit struct, and name that in [`export!`](crate::export).
#[allow(async_fn_in_trait, reason = "guests have one thread, so futures need not be Send")]
pub trait Plugin: 'static {
    /// Its schema goes into the manifest, so the row's config is checked before the plugin runs.
    type Config: DeserializeOwned + JsonSchema;

    /// Registers things. They are undone when the plugin unloads or dies.
    async fn apply(cx: Context, config: Self::Config) -> Result<()>;

    /// Runs before an orderly unload, while injected services still answer.
    async fn unload() {}

    fn describe(_manifest: &mut Manifest) {}
}

/// The config of a plugin that takes none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoConfig {}

/// What the kernel knows of a plugin without running it, beyond its type.
#[derive(Default)]
pub struct Manifest {
    optional: Vec<&'static str>,
    services: Map<String, Value>,
}

impl Manifest {
    /// The plugin starts without a provider of this service; see [`available`](crate::available).
    pub fn optional(&mut self, service: &'static str) -> &mut Self {
        self.optional.push(service);
        self
    }

    /// What `inject` and `!!js ctx.name` call a service that the plugin provides.
    pub fn name(&mut self, service: &str, name: &str) -> &mut Self {
        self.services.entry(service).or_insert(json!({}))["name"] = name.into();
        self
    }

    /// Every plugin may call this service without a grant.
    pub fn open(&mut self, service: &str) -> &mut Self {
        self.services.entry(service).or_insert(json!({}))["open"] = true.into();
        self
    }

    /// The web app's clients may call this service.
    pub fn remote(&mut self, service: &str) -> &mut Self {
        self.services.entry(service).or_insert(json!({}))["remote"] = true.into();
        self
    }

    /// Like [`Manifest::remote`], for clients on this machine only.
    pub fn remote_on_loopback(&mut self, service: &str) -> &mut Self {
        self.remote(service).services[service]["loopbackOnly"] = true.into();
        self
    }
}

/// The manifest's address in the high half and its length in the low one.
pub fn leak_manifest<P: Plugin>(description: &str) -> u64 {
    let mut manifest = Manifest::default();
    P::describe(&mut manifest);
    let json = json!({
        "description": description,
        "config": schema::of_config::<P::Config>(),
        "optional": manifest.optional,
        "services": manifest.services,
    });
    let text = json.to_string().leak();
    (text.as_ptr() as u64) << 32 | text.len() as u64
}

impl<P: Plugin> plugin::Guest for P {
    async fn apply(cx: Context, config: String) -> Result<()> {
        std::panic::set_hook(Box::new(|panic| basics::report_panic(&panic.to_string())));
        let config = serde_json::from_str(&config).map_err(|error| Error::config(format!("bad config: {error}")))?;
        P::apply(cx, config).await
    }
}

impl<P: Plugin> cleanup::Guest for P {
    async fn release(token: u32) {
        tokens::remove(token);
    }

    async fn unload() {
        P::unload().await;
    }
}

/// Makes a [`Plugin`] the component's entry point, and exports the listed interfaces: the services that it
/// provides, the events that it listens to, the waterfalls that it dispatches and the callbacks that it hands out.
#[macro_export]
macro_rules! export {
    ($plugin:ident $(: $($($interface:ident)::+),+ $(,)?)?) => {
        $crate::wit::kernel::plugin::export!($plugin);
        $crate::wit::kernel::cleanup::export!($plugin);
        $($($($interface)::+::export!($plugin);)+)?

        #[unsafe(no_mangle)]
        extern "C" fn dsh_manifest() -> u64 {
            $crate::plugin::leak_manifest::<$plugin>(env!("CARGO_PKG_DESCRIPTION"))
        }
    };
}
