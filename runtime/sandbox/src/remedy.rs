//! What a user can do to get namespaces on a machine that refuses them.

use std::{env, fs};

pub(crate) fn for_this_machine() -> String {
    let binary = env::current_exe().unwrap_or_default();
    choose(|path| fs::read_to_string(path).ok(), &binary.to_string_lossy())
}

fn choose(read: impl Fn(&str) -> Option<String>, binary: &str) -> String {
    let is = |setting: &str, value: &str| {
        read(&format!("/proc/sys/{}", setting.replace('.', "/"))).is_some_and(|text| text.trim() == value)
    };
    let advice = if read("/run/.containerenv").is_some() {
        "start the container with: --security-opt unmask=ALL".into()
    } else if read("/.dockerenv").is_some() {
        "start the container with: --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
         --security-opt systempaths=unconfined"
            .into()
    } else if is("kernel.apparmor_restrict_unprivileged_userns", "1") {
        format!(
            "save these lines as /etc/apparmor.d/dsh, and run `sudo apparmor_parser -r /etc/apparmor.d/dsh`:\n  \
             abi <abi/4.0>,\n  profile dsh {binary:?} flags=(unconfined) {{\n    userns,\n  }}"
        )
    } else if is("kernel.unprivileged_userns_clone", "0") {
        "run `sudo sysctl kernel.unprivileged_userns_clone=1`".into()
    } else if is("user.max_user_namespaces", "0") {
        "run `sudo sysctl user.max_user_namespaces=15000`".into()
    } else {
        "run dsh on Linux 5.12 or later, where it may create user namespaces and mount /proc".into()
    };
    format!("To get namespaces, {advice}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_remedy_fits_the_cause() {
        let apparmor = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
        for (files, expected) in [
            (&[(apparmor, "1\n")][..], "profile dsh \"/my bin/dsh\" flags=(unconfined) {\n    userns,"),
            (&[(apparmor, "1\n"), ("/.dockerenv", "")], "seccomp=unconfined"),
            (&[(apparmor, "0\n"), ("/proc/sys/user/max_user_namespaces", "0\n")], "sysctl user.max_user_namespaces"),
            (&[], "Linux 5.12"),
        ] {
            let read = |path: &str| files.iter().find(|(name, _)| *name == path).map(|(_, text)| text.to_string());
            let remedy = super::choose(read, "/my bin/dsh");
            assert!(remedy.contains(expected), "{remedy}");
        }
    }
}
