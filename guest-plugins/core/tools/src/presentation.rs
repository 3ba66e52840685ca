//! Whether a scope's tools are offered as functions, through `run_code`, or both.

use dsh_sdk::Registry;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{Mode, RUN_CODE};
use std::num::NonZero;

/// Every mode is registered under one name, so that the nearest hides the rest.
const KEY: &str = "mode";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// How tools are offered to the model. By default, `native`.
    mode: Option<ModeName>,
    /// How many of one program's calls may overlap. By default, 10.
    max_parallel_sub_calls: Option<NonZero<u32>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ModeName {
    Native,
    Code,
    Both,
}

pub struct Presentation {
    pub max_parallel_calls: u32,
    default: Mode,
    scoped: Registry<Mode>,
}

impl State for Presentation {}

impl Presentation {
    pub fn new(config: Config) -> Self {
        let default = match config.mode {
            None | Some(ModeName::Native) => Mode::Native,
            Some(ModeName::Code) => Mode::Code,
            Some(ModeName::Both) => Mode::Both,
        };
        let max_parallel_calls = config.max_parallel_sub_calls.map_or(10, NonZero::get);
        Self { max_parallel_calls, default, scoped: Registry::default() }
    }

    pub fn mode(&self, scopes: &[u64]) -> Mode {
        self.scoped.get(scopes, KEY).map_or(self.default, |entry| entry.value)
    }

    pub fn track(&self, cx: &Context) -> Result<()> {
        self.scoped.track(cx)
    }

    /// `ended` runs once the mode has gone.
    pub fn set(
        &self,
        cx: &Context,
        mode: Mode,
        lifetime: Callback,
        ended: impl Future<Output = ()> + 'static,
    ) -> Result<()> {
        let invalid = |why: String| Error::new("INVALID_PRESENTATION", why);
        if cx.scopes().first() != lifetime.scope().as_ref() {
            return Err(invalid("a mode must be set in the scope that its lifetime was made in".into()));
        }
        let taken = |owner| invalid(format!("{owner} has set the mode of this scope already"));
        self.scoped.insert(KEY, lifetime, mode, ended).map_err(|holder| taken(holder.handle.owner()))
    }

    /// Whether the model itself may call a tool of this name, rather than only from a program.
    pub fn is_direct(&self, scopes: &[u64], name: &str) -> bool {
        name == RUN_CODE || self.mode(scopes) != Mode::Code
    }
}
