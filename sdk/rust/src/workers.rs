//! Child plugins for work that may hang or crash.

use crate::Result;
use crate::children::Component;
use crate::task::Mutex;
pub use crate::wit::kernel::workers::*;
use serde_json::{Value, json};

impl Limit {
    /// The limit that made a call to the worker `name` fail with `error`, if there was one. Ask before you [`kill`]
    /// the worker.
    pub fn from_error(name: &str, error: &crate::Error) -> Option<Self> {
        // An oversized argument or result fails the call without ending the worker.
        exceeded_limit(name).or_else(|| error.is("TOO_LARGE").then_some(Self::Message))
    }
}

/// A bundled plugin that provides one service and has no other grant. It is started for its first call, and again
/// after it has died. The row needs `mount: true`, and the service under `call` and `provide`.
pub struct OnDemand {
    cx: Context,
    plugin: &'static str,
    service: &'static str,
    limits: Value,
    /// Calls take turns, so that one which ends the worker fails no other.
    is_running: Mutex<bool>,
}

impl OnDemand {
    /// `cx` is the one from `apply`, and `service` is spelled as in a grant.
    pub fn new(cx: Context, plugin: &'static str, service: &'static str, limits: Value) -> Self {
        Self { cx, plugin, service, limits, is_running: Mutex::new(false) }
    }

    /// Awaits `call`, which calls the service, once the worker runs.
    pub async fn run<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let mut is_running = self.is_running.lock().await;
        if !*is_running {
            let (name, component) = (self.plugin.into(), Component::Bundled(self.plugin.into()));
            let grants = json!({"provide": [self.service]}).to_string();
            let child = ChildRow { name, component, config: "{}".into(), grants, extra: None };
            start(&self.cx, child, self.limits.to_string()).await?;
        }
        let result = call.await;
        *is_running = !result.as_ref().is_err_and(|error| error.is("DIED") || error.is("UNAVAILABLE"));
        if !*is_running {
            kill(self.plugin.into()).await;
        }
        result
    }
}
