//! Starts a plugin once when it is installed, so that one which can't start is refused then, and not at every run.

use crate::app::App;
use crate::tree::{ProfileSpec, Tree};
use crate::{load, log};
use anyhow::{Result, bail};
use dsh_config::{Environment, Row};
use dsh_kernel::FiberState;

/// `ids` are the plugin's rows, which are in the profile already.
pub async fn start(environment: &Environment, spec: &ProfileSpec, ids: &[&str]) -> Result<()> {
    let is_new = |row: &Row| ids.contains(&row.id.as_str());
    let mut unconfigured = Vec::new();
    // A run goes on without an optional row, so the user may configure that afterwards.
    for row in spec.compose(environment)?.enabled().filter(|row| is_new(row) && row.optional) {
        if let Err(why) = load::check_config(row, environment) {
            log::show(&format!("{} is skipped until it has its config: {why}", row.id));
            unconfigured.push(row.id.clone());
        }
    }
    let is_tried = |row: &Row| if is_new(row) { !unconfigured.contains(&row.id) } else { is_quiet(row) };
    let mut failed = failures(environment, spec, is_tried).await?;
    // Of two rows that want one name, the other may be the one that fails.
    if failed.iter().any(|(id, _)| !ids.contains(&id.as_str())) {
        let anyway = failures(environment, spec, |row| !is_new(row) && is_quiet(row)).await?;
        failed.retain(|(id, _)| anyway.iter().all(|(other, _)| other != id));
    }
    let Some((id, why)) = failed.first() else { return Ok(()) };
    let remedies = "--config KEY=VALUE and --grant KEY=VALUE give it more, and --no-start installs it as it is";
    bail!("nothing was installed, since {id} would not start: {why}\n{remedies}")
}

/// Whether the row starts without taking the terminal or a port, and without starting someone's server.
fn is_quiet(row: &Row) -> bool {
    let reaches_out = row.optional && (row.has_grant("process") || row.has_grant("http"));
    !row.has_grant("terminal") && !row.has_grant("serve") && !reaches_out
}

/// Mounts these rows without letting the app begin work, and returns each that failed with the reason.
async fn failures(
    environment: &Environment,
    spec: &ProfileSpec,
    is_wanted: impl Fn(&Row) -> bool,
) -> Result<Vec<(String, String)>> {
    let idle = App::of_profile(&spec.profile)?.unwrap_or_default().idle_arguments;
    let mut tree = Tree::new(environment.clone(), spec.clone(), idle)?;
    // A row whose file is missing is no fault of the new plugin.
    tree.plan.rows.retain(|row| is_wanted(row) && load::source(&row.plugin).is_ok());
    let statuses = tree.mount().await.map(|()| tree.kernel.statuses());
    tree.shutdown().await;
    let failure = |status: dsh_kernel::Status| match status.state {
        FiberState::Failed(why) => Some((status.id, why)),
        _ => None,
    };
    Ok(statuses?.into_iter().filter_map(failure).collect())
}
