//! What the model is told of its confinement.

use dsh_sdk::{Confinement, SandboxMode, extra};

/// The same confinement gives the same text, so the model gets it again only after a change.
pub fn describe(confinement: &Confinement, is_planning: bool) -> String {
    let files = match confinement.mode {
        SandboxMode::DangerFullAccess => return "Sandbox mode: danger-full-access. Commands are not confined.".into(),
        SandboxMode::ReadOnly if is_planning => "In plan mode no call can change files, or ask to".into(),
        SandboxMode::ReadOnly => "Tools and commands can't change files; if the task needs it, try, and the denial \
                                  says how to ask"
            .into(),
        SandboxMode::WorkspaceWrite => {
            let places = confinement.roots.iter().map(|root| format!("\"{root}\"")).chain(["$TMPDIR".into()]);
            format!("Tools and commands can change files only in {}", places.collect::<Vec<_>>().join(", "))
        }
    };
    format!("Sandbox mode: {}. {files}. {}.", confinement.mode.name(), describe_network(confinement))
}

fn describe_network(confinement: &Confinement) -> String {
    let hosts = confinement.hosts();
    let ports: Vec<u16> = extra::get_as(&confinement.extra, "publish").unwrap_or_default();
    let outward = match () {
        () if confinement.network => return "Commands can use the network".into(),
        () if hosts.is_empty() => "Commands have no outside network".into(),
        () => format!("Of the outside network, only these hosts are open: {}", hosts.join(", ")),
    };
    if ports.is_empty() {
        return outward;
    }
    let ports = Vec::from_iter(ports.iter().map(u16::to_string)).join(", ");
    format!("{outward}. The user can reach a server that you start on 127.0.0.1 at these ports only: {ports}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(mode: SandboxMode, network: bool, temp: Option<&str>) -> String {
        let (roots, temp) = (vec!["/ws".into(), "/my lib".into()], temp.map(String::from));
        describe(&Confinement { mode, roots, temp, network, readable: Vec::new(), extra: None }, false)
    }

    #[test]
    fn names_the_mode_the_writable_folders_and_the_network() {
        let offline = text(SandboxMode::WorkspaceWrite, false, None);
        assert!(offline.contains(r#"only in "/ws", "/my lib", $TMPDIR. Commands have no outside network."#));
        assert!(text(SandboxMode::ReadOnly, true, None).ends_with("can use the network."));
        assert!(SandboxMode::ALL.iter().all(|mode| text(*mode, false, None).contains(mode.name())));
    }

    #[test]
    fn making_the_temp_folder_changes_nothing() {
        assert_eq!(
            text(SandboxMode::WorkspaceWrite, false, None),
            text(SandboxMode::WorkspaceWrite, false, Some("/t"))
        );
    }
}
