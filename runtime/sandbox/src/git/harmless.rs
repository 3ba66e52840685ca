//! What is known to make git run no program of a command's choosing. Everything else counts as a program.

/// Which values of a key are harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Values {
    Any,
    OneOf(&'static [&'static str]),
    /// A remote's name, a path, or a URL that needs no helper but git's own.
    Location,
    /// A folder whose `.git` points back at this repository.
    WorkTree,
}

use Values::{Any, Location, OneOf, WorkTree};

/// Any other name runs the program `git-merge-NAME`.
pub(super) const STRATEGIES: &[&str] = &["octopus", "ort", "ours", "recursive", "resolve", "subtree"];

/// Sections, with the names of their keys in lower case. A `.*` stands for a subsection, and a `*` for every name.
const KEYS: &[(&str, &str, Values)] = &[
    ("advice", "*", Any),
    ("author", "email name", Any),
    ("branch", "autosetupmerge autosetuprebase sort", Any),
    ("branch.*", "description merge rebase", Any),
    ("branch.*", "gh-merge-base github-pr-base-branch github-pr-owner-number vscode-merge-base", Any),
    ("branch.*", "pushremote remote", Location),
    ("checkout", "defaultremote", Location),
    ("color", "*", Any),
    ("color.*", "*", Any),
    ("commit", "cleanup gpgsign status verbose", Any),
    ("committer", "email name", Any),
    ("core", "abbrev autocrlf bare checkstat commentchar commitgraph compression eol filemode ignorecase", Any),
    ("core", "logallrefupdates longpaths multipackindex precomposeunicode preloadindex quotepath", Any),
    ("core", "repositoryformatversion safecrlf sparsecheckout sparsecheckoutcone splitindex symlinks", Any),
    ("core", "trustctime untrackedcache whitespace", Any),
    ("core", "fsmonitor", OneOf(&["false"])),
    ("core", "worktree", WorkTree),
    ("diff", "algorithm colormoved context mnemonicprefix noprefix renamelimit renames", Any),
    ("extensions", "compatobjectformat objectformat preciousobjects relativeworktrees worktreeconfig", Any),
    ("extensions", "partialclone", Location),
    ("extensions", "refstorage", OneOf(&["files", "reftable"])),
    ("feature", "manyfiles", Any),
    ("fetch", "parallel prune prunetags recursesubmodules writecommitgraph", Any),
    ("gc", "auto autodetach autopacklimit", Any),
    ("http", "postbuffer version", Any),
    ("i18n", "commitencoding logoutputencoding", Any),
    ("index", "skiphash sparse threads version", Any),
    ("init", "defaultbranch", Any),
    ("lfs", "repositoryformatversion", Any),
    ("lfs.*", "access locksverify", Any),
    ("log", "abbrevcommit date decorate follow", Any),
    ("maintenance", "auto autodetach", Any),
    ("merge", "autostash conflictstyle ff log renamelimit renames", Any),
    // The state of a cherry-pick or a revert is a config file with this section.
    ("options", "allow-empty allow-empty-message allow-ff allow-rerere-auto default-msg-cleanup edit gpg-sign", Any),
    ("options", "drop-redundant-commits keep-redundant-commits mainline no-commit record-origin signoff", Any),
    ("options", "strategy-option", Any),
    ("options", "strategy", OneOf(STRATEGIES)),
    ("pull", "ff rebase", Any),
    ("push", "autosetupremote default followtags recursesubmodules", Any),
    ("rebase", "autosquash autostash updaterefs", Any),
    ("receive", "denycurrentbranch denydeletes denynonfastforwards", Any),
    ("remote", "pushdefault", Location),
    ("remote.*", "fetch followremotehead gh-resolved mirror partialclonefilter promisor prune prunetags push", Any),
    ("remote.*", "skipdefaultupdate skipfetchall tagopt", Any),
    ("remote.*", "pushurl url", Location),
    ("rerere", "autoupdate enabled", Any),
    ("status", "branch short showuntrackedfiles", Any),
    ("submodule", "active recurse", Any),
    ("submodule.*", "active branch fetchrecursesubmodules ignore shallow", Any),
    ("submodule.*", "update", OneOf(&["checkout", "merge", "none", "rebase"])),
    ("submodule.*", "url", Location),
    ("tag", "gpgsign sort", Any),
    ("user", "email name signingkey useconfigonly", Any),
];

const HOOKS: &str = "applypatch-msg commit-msg fsmonitor-watchman p4-changelist p4-post-changelist p4-pre-submit \
    p4-prepare-changelist post-applypatch post-checkout post-commit post-index-change post-merge post-receive \
    post-rewrite post-update pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase pre-receive \
    prepare-commit-msg proc-receive push-to-checkout reference-transaction sendemail-validate update";

/// Returns `None` for a key that is not known. The names are in lower case.
pub(super) fn values(section: &str, has_subsection: bool, name: &str) -> Option<Values> {
    let ending = if has_subsection { ".*" } else { "" };
    let of_section = KEYS.iter().filter(|(known, ..)| known.strip_suffix(ending) == Some(section));
    let mut of_key = of_section.filter(|(_, names, _)| *names == "*" || names.split(' ').any(|known| known == name));
    of_key.next().map(|(.., values)| *values)
}

/// `NAME::` and an unknown `NAME://` both run the program `git-remote-NAME`.
pub(super) fn is_location(value: &[u8]) -> bool {
    let length = value.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
    let (scheme, rest) = value.split_at(length);
    let is_plain = match (scheme, rest.strip_prefix(b"://")) {
        (b"http" | b"https" | b"git" | b"ssh" | b"git+ssh" | b"ssh+git", Some(host)) => !host.starts_with(b"-"),
        // The repository that a path names is checked too, so the path must be the one that git will use.
        (b"file", Some(path)) => path.starts_with(b"/") && !path.contains(&b'%'),
        (_, Some(_)) => false,
        (_, None) => !rest.starts_with(b"::"),
    };
    is_plain && !value.starts_with(b"-") && !value.iter().any(u8::is_ascii_control)
}

pub(super) fn is_hook_name(name: &str) -> bool {
    HOOKS.split(' ').any(|hook| hook.eq_ignore_ascii_case(name))
}

/// Whether a line of a rebase's to-do list may be `exec`, or `x` for short. No other command starts with either.
pub(super) fn is_exec_line(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    line.starts_with(b"exec") || line.starts_with(b"x")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_known_only_with_its_kind_of_section() {
        assert_eq!(values("remote", true, "url"), Some(Location));
        assert_eq!(values("color", true, "meta"), Some(Any));
        for (section, has_subsection, name) in [
            ("remote", false, "url"),
            ("remote", true, "uploadpack"),
            ("user", true, "name"),
            ("core", false, "hookspath"),
            ("branch", true, "mergeoptions"),
            ("pull", false, "twohead"),
            ("", false, "name"),
        ] {
            assert_eq!(values(section, has_subsection, name), None, "{section}.{name}");
        }
    }

    #[test]
    fn a_location_needs_no_helper() {
        for plain in
            ["origin", ".", "../a b.git", "https://a.example/b", "git@a.example:b", "ssh://[::1]/b", "file:///a"]
        {
            assert!(is_location(plain.as_bytes()), "{plain}");
        }
        for other in ["ext::sh -c x", "fd::3", "::x", "hg://a", "HTTPS://a", "-oProxyCommand=x:a", "ssh://-ox", "a\nb"]
        {
            assert!(!is_location(other.as_bytes()), "{other}");
        }
    }
}
