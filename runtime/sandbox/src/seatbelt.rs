//! Confinement on macOS, which turns the zones into a profile for `sandbox-exec`.

use std::ffi::OsString;
use std::path::Path;

use crate::paths::Access;
use crate::wire::Plan;

/// The start of every profile. Its first lines stop a command from having an unconfined process do its work, and from
/// reading the harness's environment.
const BASE: &str = r#"(version 1)
(allow default)
(deny appleevent-send lsopen job-creation)
(deny signal process-info*)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(deny network*)
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

const DEVICES: &str =
    r#"(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|fd/[0-9]+)$"))"#;

/// The resolver's socket lies in the hidden `/var/run`.
const NETWORK: &str = r#"(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))"#;

/// Returns the arguments that go before the program. Paths are passed as parameters, so none needs quoting. In a
/// profile the last matching rule decides, which suits the outer-to-inner order of the zones.
fn arguments(plan: &Plan) -> Vec<OsString> {
    let mut arguments = Vec::new();
    let mut parameter = |path: &Path| {
        let name = format!("P{}", arguments.len() / 2);
        let mut definition = OsString::from(format!("{name}="));
        definition.push(path);
        arguments.extend(["-D".into(), definition]);
        format!("(param \"{name}\")")
    };
    let mut rules = Vec::new();
    for zone in plan.zones.iter() {
        let path = parameter(&zone.path);
        let (read, write) = match zone.access {
            Access::Hidden(_) => ("deny", "deny"),
            Access::Read(_) => ("allow", "deny"),
            Access::Write => ("allow", "allow"),
        };
        // Metadata stays readable, or no path could be resolved through a hidden folder to a zone inside it.
        rules.push(format!("({read} file-read-data file-read-xattr network-outbound (subpath {path}))"));
        rules.push(format!("({write} file-write* network-bind (subpath {path}))"));
    }
    // Seatbelt matches paths by name, so a link or a renamed parent would get round a rule.
    for pin in &plan.pins {
        rules.push(format!("(deny file-write-unlink (literal {}))", parameter(pin.as_ref())));
    }
    rules.push(DEVICES.into());
    rules.extend(plan.network.then(|| NETWORK.into()));
    arguments.extend(["-p".into(), format!("{BASE}{}", rules.join("\n")).into(), "--".into()]);
    arguments
}

#[cfg(target_os = "macos")]
pub(crate) fn wrapper(plan: &Plan) -> std::process::Command {
    let mut command = std::process::Command::new("/usr/bin/sandbox-exec");
    command.args(arguments(plan));
    command
}

/// Runs a real profile once, so that a profile that this system rejects is not mistaken for each command's own failure.
#[cfg(target_os = "macos")]
pub(crate) fn check() -> std::io::Result<()> {
    let zones = crate::paths::Zones::new(Access::Read(crate::Reason::ReadOnlyMode), Vec::new());
    let plan = Plan { pins: vec!["/private".into()], network: true, ..Plan::of(zones) };
    let output = wrapper(&plan).arg("/usr/bin/true").output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    if output.status.success() { Ok(()) } else { Err(std::io::Error::other(stderr.trim())) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Reason;
    use crate::paths::{PathRule, Zones};

    const WORKSPACE: &str = "/u/a \"b\")";

    fn arguments_with(network: bool) -> Vec<String> {
        let path_rules = vec![
            (Path::new(WORKSPACE).join("x/key"), PathRule::Hide(Reason::Hidden)),
            (WORKSPACE.into(), PathRule::Open),
        ];
        let zones = Zones::new(Access::Read(Reason::OutsideRoots), path_rules);
        let plan = Plan { pins: vec![format!("{WORKSPACE}/x").into()], writes: true, network, ..Plan::of(zones) };
        arguments(&plan).into_iter().map(|argument| argument.into_string().unwrap()).collect()
    }

    #[test]
    fn inner_zones_come_last_and_paths_stay_out_of_the_profile() {
        let arguments = arguments_with(false);
        let [definitions @ .., flag, profile, end] = &arguments[..] else { panic!("{arguments:?}") };
        assert_eq!([flag, end], ["-p", "--"]);
        assert_eq!(
            definitions.join(" "),
            format!("-D P0=/ -D P1={WORKSPACE} -D P2={WORKSPACE}/x/key -D P3={WORKSPACE}/x")
        );
        let rules: Vec<_> = profile.strip_prefix(BASE).unwrap().lines().collect();
        let expected = [
            r#"(allow file-read-data file-read-xattr network-outbound (subpath (param "P0")))"#,
            r#"(deny file-write* network-bind (subpath (param "P0")))"#,
            r#"(allow file-read-data file-read-xattr network-outbound (subpath (param "P1")))"#,
            r#"(allow file-write* network-bind (subpath (param "P1")))"#,
            r#"(deny file-read-data file-read-xattr network-outbound (subpath (param "P2")))"#,
            r#"(deny file-write* network-bind (subpath (param "P2")))"#,
            r#"(deny file-write-unlink (literal (param "P3")))"#,
            DEVICES,
        ];
        assert_eq!(rules, expected);
    }

    #[test]
    fn the_network_opens_only_when_asked() {
        let opens = |network| arguments_with(network).iter().any(|argument| argument.contains("(remote ip)"));
        assert!(opens(true) && !opens(false));
    }
}
