//! Runs one JavaScript plugin that was written for deepseek-harness. The launcher mounts it for each row that names a
//! script or an npm package.
//!
//! This half holds QuickJS and passes calls between it and WIT. The half in `js/` has Node's modules and the
//! reference's services. Neither is trusted: the plugin shares their memory, and only the row's grants bind it.

#[macro_use]
mod values;

mod bridge;
mod cache;
mod config;
mod engine;
mod natives;
mod platform;
#[cfg(target_family = "wasm")]
mod sqlite;

use cache::Cache;
use config::Config;
use dsh_sdk::prelude::*;
use engine::Engine;

struct Runner;

impl Plugin for Runner {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        platform::set_time_zone(config.machine.get("timeZone").and_then(|name| name.as_str()));
        let cache = if config.check { Cache::default() } else { Cache::read(&config.revision).await }.install();
        Engine::boot(&cx, &config)?.hooks().invoke::<()>("start", &cx, Vec::new()).await?;
        if !config.check {
            cache.write(&config.revision).await;
        }
        Ok(())
    }

    async fn unload() {
        if let Some(engine) = Engine::running() {
            _ = engine.hooks().invoke::<()>("stop", &engine.cx, Vec::new()).await;
        }
    }

    fn describe(manifest: &mut Manifest) {
        bridge::SERVICES.iter().for_each(|service| _ = manifest.if_granted(service));
    }
}
