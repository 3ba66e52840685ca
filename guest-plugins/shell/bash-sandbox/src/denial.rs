//! Guesses from a failed command's output whether the sandbox blocked it, since the OS does not report that.

use dsh_sdk::host::process_types::ExitStatus;
use dsh_sdk::sandbox::Denial;
use dsh_sdk::text;

/// This much of the end of stdout is searched too, because commands are often run with `2>&1`.
const STDOUT_BYTES: usize = 4096;

/// The status with which bash exits for a file that is not executable. Bash reports that as "Permission denied" too.
const NOT_EXECUTABLE: ExitStatus = ExitStatus::Code(126);

const READ_ONLY: &[&str] = &["read-only file system", "erofs"];
const FORBIDDEN: &[&str] = &["permission denied", "operation not permitted", "eacces", "eperm"];
/// A protected file is a mount point, so replacing it fails as busy.
const BUSY: &[&str] = &["device or resource busy"];
const SOCKET_CALLS: &[&str] = &["socket", "connect", "listen"];
const OFFLINE: &[&str] = &[
    "could not resolve host",
    "could not resolve hostname",
    "could not resolve proxy",
    "couldn't resolve host",
    "temporary failure in name resolution",
    "temporary failure resolving",
    "name or service not known",
    "failed to lookup address",
    "unable to resolve host",
    "network is unreachable",
    "eai_again",
    "enetunreach",
    "enotfound",
];
const REFUSED: &[&str] = &["connection refused", "econnrefused", "couldn't connect to", "failed to connect to"];

/// `network` is true if the command was allowed to use the network.
pub fn infer(status: &ExitStatus, stdout: &str, stderr: &str, network: bool) -> Option<Denial> {
    let output = format!("{}\n{stderr}", text::tail(stdout, STDOUT_BYTES)).to_ascii_lowercase();
    let classify = |line: &str| {
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| has_phrase(line, phrase));
        if !network && (mentions(OFFLINE) || mentions(FORBIDDEN) && mentions(SOCKET_CALLS)) {
            Some(Denial::Network)
        } else if mentions(READ_ONLY)
            || mentions(FORBIDDEN) && *status != NOT_EXECUTABLE
            || mentions(BUSY) && mentions(&[".git"])
        {
            Some(Denial::File)
        } else {
            (!network && mentions(REFUSED)).then_some(Denial::Loopback)
        }
    };
    // A network denial ranks first, because a package manager that is offline often complains about its read-only cache
    // too.
    let rank = |denial: &Denial| [Denial::Network, Denial::File].iter().position(|first| first == denial).unwrap_or(2);
    output.lines().filter_map(classify).min_by_key(rank)
}

/// Matches whole words only, since `ModuleNotFoundError` contains `enotfound`.
fn has_phrase(line: &str, phrase: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphabetic();
    line.match_indices(phrase)
        .any(|(start, _)| !line[..start].ends_with(is_letter) && !line[start + phrase.len()..].starts_with(is_letter))
}

#[cfg(test)]
mod tests {
    use super::*;
    use Denial::{File, Loopback, Network};

    const FAILED: ExitStatus = ExitStatus::Code(1);

    #[test]
    fn error_messages_are_classified() {
        for (stderr, offline, online) in [
            ("touch: cannot touch '/etc/x': Read-only file system", Some(File), Some(File)),
            ("Error: EACCES: permission denied, open '/x'", Some(File), Some(File)),
            ("error: could not write config file .git/config: Device or resource busy", Some(File), Some(File)),
            ("curl: (6) Could not resolve host: example.com", Some(Network), None),
            ("ssh: Could not resolve hostname x: Temporary failure in name resolution", Some(Network), None),
            ("npm error code EAI_AGAIN", Some(Network), None),
            ("bash: socket: Permission denied", Some(Network), Some(File)),
            ("cache: Read-only file system\nconnect: Network is unreachable", Some(Network), Some(File)),
            ("ConnectionRefusedError: [Errno 111] Connection refused", Some(Loopback), None),
            ("ModuleNotFoundError: No module named 'x'", None, None),
            ("FileNotFoundError: [Errno 2] No such file or directory", None, None),
            ("umount: /mnt: Device or resource busy", None, None),
            ("", None, None),
        ] {
            assert_eq!([false, true].map(|network| infer(&FAILED, "", stderr, network)), [offline, online], "{stderr}");
        }
    }

    #[test]
    fn only_the_end_of_stdout_counts() {
        let message = "mkdir: Read-only file system\n";
        assert_eq!(infer(&FAILED, message, "", false), Some(File));
        assert_eq!(infer(&FAILED, &(message.to_owned() + &"fine\n".repeat(1000)), "", false), None);
    }

    #[test]
    fn a_script_that_is_not_executable_is_no_denial() {
        assert_eq!(infer(&NOT_EXECUTABLE, "", "bash: ./build.sh: Permission denied", false), None);
    }
}
