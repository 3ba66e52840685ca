//! Asks the user to agree to grants. With `--yes`, checks instead that each one was given with `--grant`.

use super::arguments::InstallFlags;
use crate::log;
use anyhow::{Result, bail, ensure};
use dsh_install::Grant;
use rustix::termios::{QueueSelector, tcflush};
use std::io::{IsTerminal, stderr, stdin};

/// `page` describes the offer, and `wanted` are the grants in it that the user has not allowed before.
pub fn obtain(page: &str, wanted: &[Grant], flags: &InstallFlags) -> Result<()> {
    eprint!("{}", log::escape_controls(page));
    let grant_flags = String::from_iter(wanted.iter().map(|grant| format!(" {}", grant.flag().replace('\n', "\\n"))));
    if flags.yes {
        let are_all_given = wanted.iter().all(|grant| flags.grant.contains(grant));
        ensure!(
            are_all_given,
            "nothing was installed, since --yes allows only what --grant names. It asks for:{grant_flags}"
        );
        return Ok(());
    }
    if !stdin().is_terminal() || !stderr().is_terminal() {
        bail!("nothing was installed, since there is no terminal to ask at. To agree, add: --yes{grant_flags}");
    }
    // Discard what was typed before the grants were shown, since it is no answer to them.
    tcflush(stdin(), QueueSelector::IFlush)?;
    eprint!("\nInstall it? [y/N] ");
    let mut line = String::new();
    stdin().read_line(&mut line)?;
    ensure!(["y", "yes"].contains(&line.trim().to_lowercase().as_str()), "nothing was installed");
    Ok(())
}
