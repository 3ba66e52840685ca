//! Asking the user, or holding a script to the grants that it spelled out.

use super::arguments::Answer;
use crate::log;
use anyhow::{Result, bail, ensure};
use dsh_install::Grant;
use rustix::termios::{QueueSelector, tcflush};
use std::io::{IsTerminal, stderr, stdin};

/// `page` describes the offer, and `wanted` are the grants in it that the user has not allowed before.
pub fn obtain(page: &str, wanted: &[Grant], answer: &Answer) -> Result<()> {
    eprint!("{}", log::harmless(page));
    let flags = String::from_iter(wanted.iter().map(|grant| format!(" {}", grant.flag().replace('\n', "\\n"))));
    if answer.yes {
        let is_spelled_out = wanted.iter().all(|grant| answer.grant.contains(grant));
        ensure!(
            is_spelled_out,
            "nothing was installed, since --yes allows only what --grant names. It asks for:{flags}"
        );
        return Ok(());
    }
    if !stdin().is_terminal() || !stderr().is_terminal() {
        bail!("nothing was installed, since there is no terminal to ask at. To agree, add: --yes{flags}");
    }
    // What was typed before the grants were shown is no answer to them.
    tcflush(stdin(), QueueSelector::IFlush)?;
    eprint!("\nInstall it? [y/N] ");
    let mut line = String::new();
    stdin().read_line(&mut line)?;
    ensure!(["y", "yes"].contains(&line.trim().to_lowercase().as_str()), "nothing was installed");
    Ok(())
}
