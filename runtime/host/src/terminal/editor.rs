//! Runs the user's editor on a text. The editor is the user's own program, so it runs unconfined.

use super::signals::Muted;
use crate::{Machine, keys};
use anyhow::{Context, Result, ensure};
use tokio::process::Command;

const DEFAULT_EDITOR: &str = "vi";

pub async fn run(machine: &Machine, text: &str) -> Result<String> {
    let variables = machine.environment.trusted();
    let chosen = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| variables.get(name));
    let editor = chosen.into_iter().find(|editor| !editor.trim().is_empty()).unwrap_or(DEFAULT_EDITOR);
    // No command can read or change a file in the home. The editor starts there too, away from a project's settings.
    let folder = keys::private_home(&machine.environment).and_then(tempfile::tempdir_in);
    let folder = folder.context("can't make a folder for the text")?;
    let path = folder.path().join("message.md");
    tokio::fs::write(&path, text).await.context("can't write the text")?;

    // The keys for these signals are meant for the editor.
    let _muted = [libc::SIGINT, libc::SIGQUIT].map(Muted::new);
    // The variable is a command line, as in `code --wait`.
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("{editor} \"$@\""), "dsh"]).arg(&path).current_dir(&folder).kill_on_drop(true);
    let status = command.env_clear().envs(variables.iter()).status().await.context("can't start /bin/sh")?;
    ensure!(status.code() != Some(127), "there is no editor `{editor}`; set EDITOR to yours");
    ensure!(status.success(), "`{editor}` ended with {status}");
    Ok(String::from_utf8_lossy(&tokio::fs::read(path).await.context("can't read the edited text")?).into())
}
