//! Finds out whether the sandbox blocked a command that failed. The OS does not report that, so the errors in the
//! command's output are collected, and the sandbox is asked whether it causes any of them.

use dsh_sdk::host::process_types::{ExitStatus, Failure};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{Denial, sandbox};
use dsh_sdk::shell::{Captured, ShellRequest};
use dsh_sdk::text;

/// This much of the end of stdout is searched too, because commands are often run with `2>&1`.
const STDOUT_BYTES: usize = 4096;

/// The status with which bash exits for a file that is not executable. Bash reports that as "Permission denied" too.
const NOT_EXECUTABLE: ExitStatus = ExitStatus::Code(126);

/// Some programs name the path a few lines away from the error.
const NEARBY_LINES: usize = 3;
const MAX_FAILURES: usize = 1000;
const MAX_PORTS: usize = 32;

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

/// `has_denied_hosts` says that the sandbox has named the hosts that it refused, which explains a lack of network.
pub async fn find(
    cx: &Context,
    request: &ShellRequest,
    status: &ExitStatus,
    output: &[Captured; 2],
    has_denied_hosts: bool,
) -> Option<Denial> {
    let output = format!("{}\n{}", text::tail(&output[0].text, STDOUT_BYTES), output[1].text);
    let Errors { lacks_network, files, ports } = Errors::read(&request.command, &request.cwd, status, &output);
    let is_offline = !cx.confinement().is_some_and(|confinement| confinement.network);
    // If the provider can't tell, the model had better know of the sandbox.
    let is_cause = async |failures: Vec<Failure>| sandbox::causes(cx, failures).await.unwrap_or(true);
    // The network comes first, because a package manager that is offline often complains about its cache too.
    if is_offline && lacks_network && !has_denied_hosts {
        return Some(Denial::Network);
    }
    if !files.is_empty() && is_cause(files).await {
        return Some(Denial::File);
    }
    for port in ports.into_iter().filter(|_| is_offline) {
        if is_cause(vec![Failure::Refused(port)]).await {
            return Some(Denial::Loopback(Some(port)));
        }
    }
    None
}

/// What the output of a command complains of.
#[derive(Default)]
struct Errors {
    lacks_network: bool,
    files: Vec<Failure>,
    /// The ports that may have refused a connection.
    ports: Vec<u16>,
}

impl Errors {
    fn read(command: &str, cwd: &str, status: &ExitStatus, output: &str) -> Self {
        let (mut errors, lines, folders) = (Self::default(), Vec::from_iter(output.lines()), folders(command, cwd));
        for (index, line) in lines.iter().enumerate().rev() {
            let lowered = line.to_ascii_lowercase();
            let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| has_phrase(&lowered, phrase));
            // A failed test quotes the error that it was waiting for.
            if mentions(&["assertionerror", "assert", "expected"]) || errors.files.len() > MAX_FAILURES {
                continue;
            }
            errors.lacks_network |= mentions(OFFLINE) || mentions(FORBIDDEN) && mentions(SOCKET_CALLS);
            if mentions(REFUSED) {
                for port in ports(line).chain(ports(command)) {
                    if errors.ports.len() < MAX_PORTS && !errors.ports.contains(&port) {
                        errors.ports.push(port);
                    }
                }
            }
            let code = match () {
                () if mentions(READ_ONLY) => "EROFS",
                () if mentions(FORBIDDEN) && *status != NOT_EXECUTABLE => "EACCES",
                () if mentions(BUSY) => "EBUSY",
                () => continue,
            };
            let reach = if code == "EROFS" && !line.contains('/') { NEARBY_LINES } else { 0 };
            let nearby = &lines[index.saturating_sub(reach)..lines.len().min(index + reach + 1)];
            let paths = nearby
                .iter()
                .flat_map(|line| words(line))
                .flat_map(|word| folders.iter().map(|folder| join(folder, word)));
            errors.files.extend(paths.take(MAX_FAILURES).map(|path| Failure::File((path, code.into()))));
        }
        errors
    }
}

/// The words of a line that may be paths. The program's name, at the line's start, is not one of them.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let message = line.split_once(": ").map(|(_, rest)| rest).filter(|rest| rest.contains(": ")).unwrap_or(line);
    message.split(|c: char| c.is_whitespace() || "'\"`‘’“”:,()[]".contains(c)).filter(|word| !word.is_empty())
}

/// The folders in which the command may have worked.
fn folders(command: &str, cwd: &str) -> Vec<String> {
    let words = Vec::from_iter(
        command.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c)).filter(|word| !word.is_empty()),
    );
    let entered = words.windows(2).filter(|pair| ["cd", "pushd", "-C"].contains(&pair[0]));
    entered.map(|pair| join(cwd, &pair[1].replace("$HOME", "~"))).chain([cwd.into()]).collect()
}

fn join(folder: &str, path: &str) -> String {
    if path.starts_with(['/', '~']) { path.into() } else { format!("{folder}/{path}") }
}

/// The numbers in `text` that are neither part of an address nor an error's.
fn ports(text: &str) -> impl Iterator<Item = u16> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').map(|word| word.trim_end_matches('.'));
    let previous = [""].into_iter().chain(words.clone());
    let is_error = |word: &str| ["errno", "error"].iter().any(|name| word.eq_ignore_ascii_case(name));
    words.zip(previous).filter(move |(_, previous)| !is_error(previous)).filter_map(|(word, _)| word.parse().ok())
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

    fn read(command: &str, output: &str) -> Errors {
        Errors::read(command, "/ws", &ExitStatus::Code(1), output)
    }

    #[test]
    fn a_missing_network_is_recognised() {
        for (output, expected) in [
            ("curl: (6) Could not resolve host: example.com", true),
            ("npm error code EAI_AGAIN", true),
            ("bash: socket: Permission denied", true),
            ("AssertionError: expected 'Could not resolve host'", false),
            ("ModuleNotFoundError: No module named 'x'", false),
        ] {
            assert_eq!(read("", output).lacks_network, expected, "{output}");
        }
    }

    #[test]
    fn the_paths_of_an_error_are_found() {
        for (command, output, path, code) in [
            ("", "/bin/touch: cannot touch '/etc/x': Read-only file system", "/etc/x", "EROFS"),
            ("", "Error: EACCES: permission denied, open '/x'", "/x", "EACCES"),
            ("", "error: could not write .git/config: Device or resource busy", "/ws/.git/config", "EBUSY"),
            ("", "failed to create `/opt/a`\n\nCaused by:\n  Read-only file system (os error 30)", "/opt/a", "EROFS"),
            ("cd $HOME/lib && touch x", "touch: x: Read-only file system", "~/lib/x", "EROFS"),
        ] {
            let files = read(command, output).files;
            assert!(files.contains(&Failure::File((path.into(), code.into()))), "{files:?}");
            assert!(!files.contains(&Failure::File(("/bin/touch".into(), code.into()))));
        }
        assert_eq!(Errors::read("", "/ws", &NOT_EXECUTABLE, "bash: /opt/a.sh: Permission denied").files, []);
    }

    #[test]
    fn the_ports_of_a_refusal_come_from_its_line_and_the_command() {
        let errors = read("psql -p 5433", "[Errno 111] Connection refused: 127.0.0.1:8080.");
        assert_eq!(errors.ports, [8080, 5433]);
    }
}
