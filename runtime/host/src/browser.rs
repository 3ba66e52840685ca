//! Opens a URL in the user's browser.

use crate::Machine;
use crate::process::is_secret;
use std::process::Stdio;
use tokio::process::Command;

/// The browser is the user's own program: it runs unconfined and outlives dsh.
pub fn open(machine: &Machine, url: &str) -> bool {
    let variables = machine.environment.trusted();
    let is_set = |name: &str| variables.get(name).is_some_and(|value| !value.is_empty());
    let has_desktop = cfg!(target_os = "macos") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY");
    let program = match variables.get("BROWSER").filter(|program| !program.is_empty()) {
        Some(program) => program,
        None if !has_desktop || is_set("SSH_CONNECTION") || is_set("SSH_TTY") => return false,
        None if cfg!(target_os = "macos") => "open",
        None => "xdg-open",
    };
    let secrets = machine.secret_names.lock();
    let mut command = Command::new(program);
    command.arg(url).current_dir("/").process_group(0).env_clear();
    command.envs(
        variables
            .iter()
            .filter(|(name, value)| !is_secret(&name.to_string_lossy(), &value.to_string_lossy(), &secrets)),
    );
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_ok()
}
