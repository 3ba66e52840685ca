//! Writes a session's sandbox mode and approval policy into its log, so that a changed default never alters it.

mod command;
mod presets;

use dsh_sdk::approval::approval;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::session::{self, EventData, Header, log, store};
use dsh_sdk::{commands, injection};
use presets::{Config, Settings};
use serde_json::json;

const PRESET: &str = "permission/preset";
const MODE: &str = "sandbox/mode";
const POLICY: &str = "approval/policy";

struct PermissionPresets;
export!(PermissionPresets: session::created, commands::command, injection);
impl State for Config {}

impl Plugin for PermissionPresets {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.check().map_err(Error::config)?;
        let config = config.install();
        injection::inject(&cx, &[commands::registry::NAME], command::register)?;
        session::created::listen(&cx, async move |cx, header: Header| pin(cx, config, &header.id).await).map(drop)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(commands::registry::NAME);
    }
}

async fn settings_of(cx: &Context, session: &str) -> Result<Settings> {
    let sandbox = policy::mode_of(cx, session.into()).await?;
    Ok(Settings { sandbox, approval: approval::policy_of(cx, session.into()).await? })
}

/// Logs whichever of the three events the session lacks.
async fn pin(cx: &Context, config: &Config, session: &str) -> Result<()> {
    let mut logged = Vec::new();
    for event_type in [PRESET, MODE, POLICY, "session/end-seed"] {
        logged.extend(log::latest(cx, session.into(), event_type.into()).await?.map(|_| event_type));
    }
    let (preset, settings) = match config.default_preset().filter(|_| logged.is_empty()) {
        Some((name, settings)) => (Some(name), settings),
        None => {
            let settings = settings_of(cx, session).await?;
            (config.name_of(settings), settings)
        }
    };
    let preset = preset.map(|name| (PRESET, json!({"preset": name})));
    let settings = [(MODE, json!({"mode": settings.sandbox})), (POLICY, json!({"policy": settings.approval}))];
    let missing = preset.into_iter().chain(settings).filter(|(event_type, _)| !logged.contains(event_type));
    let drafts = missing.map(|(event_type, data)| Ok(EventData::other(event_type, &data)?.into()));
    let drafts = drafts.collect::<Result<Vec<_>>>()?;
    if !drafts.is_empty() {
        store::append(cx, session.into(), drafts).await?;
    }
    Ok(())
}
