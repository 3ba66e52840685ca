//! Pseudo-terminals that commands open.

use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};

use crate::lab::Lab;

scenarios!(a_command_opens_its_own_terminals_and_not_the_users);

async fn a_command_opens_its_own_terminals_and_not_the_users(lab: Lab) {
    assert_eq!(lab.ok("script -qec 'test -t 0 && echo inside' /dev/null").await, "inside");
    let users = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    unlockpt(&users).unwrap();
    let name = ptsname(&users, Vec::new()).unwrap().into_string().unwrap();
    lab.denied(&format!("perl -MFcntl -e 'exit !sysopen F, shift, O_RDWR | O_NOCTTY' {name}")).await;
}
