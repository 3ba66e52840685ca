//! Writes a session's sandbox mode and approval policy into its log, so that a changed default never alters it.

mod command;
mod presets;

use dsh_sdk::approval::approval;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{self, PresetList, allowances, policy};
use dsh_sdk::session::{self, ApprovalPolicyEvent, Header, PluginEvent, SandboxModeEvent, log, store};
use dsh_sdk::{SandboxMode, available, commands, injection};
use presets::{Config, Settings};

/// Records which preset a session's settings came from.
#[derive(Serialize, Deserialize)]
struct PresetEvent {
    preset: String,
}

impl PluginEvent for PresetEvent {
    const TYPE: &'static str = "permission/preset";
}

struct PermissionPresets;
export!(PermissionPresets: sandbox::presets, session::created, commands::command, injection);
impl State for Config {}

impl Plugin for PermissionPresets {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.check().map_err(Error::config)?;
        let config = config.install();
        injection::inject(&cx, &[commands::registry::NAME], command::register)?;
        session::created::listen(&cx, async move |cx, header: Header| {
            log_missing_settings(cx, config, &header.id).await
        })
        .map(drop)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(commands::registry::NAME).optional(allowances::NAME).remote(sandbox::presets::NAME);
    }
}

impl sandbox::presets::Guest for PermissionPresets {
    async fn all(cx: &Context) -> Result<PresetList> {
        let (config, flagged) = (Config::get(), flagged_mode(cx).await?);
        let saved = config.default_preset().filter(|(_, saved)| flagged.is_none_or(|mode| mode == saved.sandbox));
        let (default_preset, default_mode) = match (saved, flagged) {
            (Some((name, settings)), _) => (Some(name.to_string()), settings.sandbox),
            (None, Some(mode)) => (None, mode),
            (None, None) => (None, policy::confine(cx, None).await?.sandbox_mode()),
        };
        let is_from_flag = flagged.is_some();
        Ok(PresetList { presets: config.list(), default_mode, default_preset, is_from_flag, extra: None })
    }
}

async fn settings_of(cx: &Context, session: &str) -> Result<Settings> {
    let sandbox = policy::mode_of(cx, session.into()).await?;
    Ok(Settings { sandbox, approval: approval::policy_of(cx, session.into()).await? })
}

/// The mode that the command line gives new sessions.
async fn flagged_mode(cx: &Context) -> Result<Option<SandboxMode>> {
    if !available(allowances::NAME) {
        return Ok(None);
    }
    allowances::mode(cx).await.or_else(|error| if error.is("UNIMPLEMENTED") { Ok(None) } else { Err(error) })
}

/// Logs whichever of the three events the session lacks.
async fn log_missing_settings(cx: &Context, config: &Config, session: &str) -> Result<()> {
    let mut logged = Vec::new();
    for event_type in [PresetEvent::TYPE, SandboxModeEvent::TYPE, ApprovalPolicyEvent::TYPE, "session/end-seed"] {
        logged.extend(log::latest(cx, session.into(), event_type.into()).await?.map(|_| event_type));
    }
    let (preset, settings) = match config.default_preset().filter(|_| logged.is_empty()) {
        Some((name, saved)) => match flagged_mode(cx).await?.filter(|mode| *mode != saved.sandbox) {
            None => (Some(name), saved),
            Some(mode) => {
                let settings = saved.with_mode(mode, approval::policy_of(cx, session.into()).await?);
                (config.name_of(settings), settings)
            }
        },
        None => {
            let settings = settings_of(cx, session).await?;
            (config.name_of(settings), settings)
        }
    };
    let mut drafts = Vec::from_iter(preset.map(|name| PresetEvent { preset: name.into() }.draft()).transpose()?);
    drafts.extend([
        SandboxModeEvent::new(settings.sandbox).draft()?,
        ApprovalPolicyEvent::new(settings.approval).draft()?,
    ]);
    drafts.retain(|draft| !logged.contains(&draft.data.event_type()));
    if !drafts.is_empty() {
        store::append(cx, session.into(), drafts).await?;
    }
    Ok(())
}
