//! Signals by name, since their numbers differ between systems.

use dsh_sandbox::Signal;

const NAMES: &[(&str, Signal)] = &[
    ("SIGABRT", Signal::ABORT),
    ("SIGALRM", Signal::ALARM),
    ("SIGBUS", Signal::BUS),
    ("SIGCONT", Signal::CONT),
    ("SIGFPE", Signal::FPE),
    ("SIGHUP", Signal::HUP),
    ("SIGILL", Signal::ILL),
    ("SIGINT", Signal::INT),
    ("SIGKILL", Signal::KILL),
    ("SIGPIPE", Signal::PIPE),
    ("SIGPROF", Signal::PROF),
    ("SIGQUIT", Signal::QUIT),
    ("SIGSEGV", Signal::SEGV),
    ("SIGSTOP", Signal::STOP),
    ("SIGSYS", Signal::SYS),
    ("SIGTERM", Signal::TERM),
    ("SIGTRAP", Signal::TRAP),
    ("SIGTSTP", Signal::TSTP),
    ("SIGUSR1", Signal::USR1),
    ("SIGUSR2", Signal::USR2),
    ("SIGVTALRM", Signal::VTALARM),
    ("SIGWINCH", Signal::WINCH),
    ("SIGXCPU", Signal::XCPU),
    ("SIGXFSZ", Signal::XFSZ),
];

pub(super) fn by_name(name: &str) -> Result<Signal, &'static str> {
    let found = NAMES.iter().find(|(known, _)| *known == name);
    found.map(|(_, signal)| *signal).ok_or("there is no such signal; give a name such as SIGINT")
}

pub(super) fn name_of(number: i32) -> String {
    let found = NAMES.iter().find(|(_, signal)| signal.as_raw() == number);
    found.map_or_else(|| format!("SIG{number}"), |(name, _)| (*name).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_numbers_agree() {
        assert!(NAMES.iter().all(|(name, _)| name_of(by_name(name).unwrap().as_raw()) == *name));
        assert_eq!([9, 15, 40].map(name_of), ["SIGKILL", "SIGTERM", "SIG40"]);
        assert!(by_name("TERM").is_err());
    }
}
