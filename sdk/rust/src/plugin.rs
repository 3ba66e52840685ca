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
    /// The schema of this type goes into the manifest, so the row's config is checked before the plugin runs.
    type Config: DeserializeOwned + JsonSchema;

    /// Starts the plugin. Whatever it registers is undone when the plugin unloads or dies.
    async fn apply(cx: Context, config: Self::Config) -> Result<()>;

    /// Runs before an orderly unload, while injected services still answer.
    async fn unload() {}

    /// Adds to the manifest. This runs once during the build, so it can't call any import.
    fn describe(_manifest: &mut Manifest) {}
}

/// The config of a plugin that takes none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoConfig {}

/// What dsh knows of a plugin without running it, in addition to its imports and exports.
#[derive(Default)]
pub struct Manifest {
    optional: Vec<&'static str>,
    if_granted: Vec<&'static str>,
    services: Map<String, Value>,
    apps: Map<String, Value>,
}

impl Manifest {
    /// The plugin starts without a provider of this service; see [`available`](crate::available).
    pub fn optional(&mut self, service: &'static str) -> &mut Self {
        self.optional.push(service);
        self
    }

    /// Like [`Manifest::optional`], and the plugin also starts if its row does not grant the service.
    pub fn if_granted(&mut self, service: &'static str) -> &mut Self {
        self.if_granted.push(service);
        self.optional(service)
    }

    /// Sets the name by which `inject` and `!!js ctx.name` refer to a service that the plugin provides.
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

    /// Describes a command line that the plugin reads. A profile refers to it by `name`, in its `app`.
    ///
    /// `help` is what the plugin prints for `--help`. `dsh man` shows it, and `dsh completions` takes the flags from
    /// its indented lines such as `--limit <N>  Text` and `-a, --all  Text`, where two spaces precede the text.
    pub fn app(&mut self, name: &str, help: &str) -> AppManifest<'_> {
        let app = self.apps.entry(name).or_insert(json!({}));
        app["help"] = help.into();
        AppManifest(app)
    }
}

/// What the launcher knows of an app's command line without running it; see [`Manifest::app`].
pub struct AppManifest<'a>(&'a mut Value);

impl AppManifest<'_> {
    /// The words that the shell offers for the app's operands, such as `list` and `show`. Without them it offers files.
    pub fn actions(self, actions: &[&str]) -> Self {
        self.0["actions"] = actions.into();
        self
    }

    /// Arguments with which the app starts without an error. `dsh plugin graph` passes them, and never signals `ready`.
    pub fn idle_arguments(self, arguments: &[&str]) -> Self {
        self.0["idleArguments"] = arguments.into();
        self
    }

    /// If `flag` is on the command line and the run fails before the app has called `launch::report`, the launcher
    /// prints the object `blank` as the report, with the cause added.
    pub fn report(self, flag: &str, blank: Value) -> Self {
        self.0["report"] = json!({"flag": flag, "blank": blank});
        self
    }
}

/// Builds the manifest's JSON. Gives its address in the high 32 bits and its length in the low 32 bits.
pub fn leak_manifest<P: Plugin>(description: &str) -> u64 {
    let mut manifest = Manifest::default();
    P::describe(&mut manifest);
    let mut json = json!({
        "description": description,
        "config": schema::of_config::<P::Config>(),
        "optional": manifest.optional,
        "services": manifest.services,
    });
    if !manifest.if_granted.is_empty() {
        json["ifGranted"] = manifest.if_granted.into();
    }
    if !manifest.apps.is_empty() {
        json["apps"] = manifest.apps.into();
    }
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
