//! What commands may read and write, and that the file rules say the same.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use dsh_sandbox::{Mode, Reason};

use crate::lab::{Lab, SECRET};

scenarios!(
    an_older_landlock_lets_only_a_writer_truncate,
    writes_stay_in_the_roots,
    read_only_writes_nothing,
    full_access_is_unconfined,
    exceptions_show_once_they_exist,
    the_workspace_can_be_the_home,
    the_home_can_lie_in_tmp_or_shared_memory,
    the_workspace_can_be_tmp_or_everything,
    a_root_opens_the_harness_home_but_never_the_cache,
    planted_links_grant_nothing,
    calls_and_rules_share_the_temp_folder,
    loaded_files_are_read_only,
    devices_are_harmless,
);

/// Checks a command and the rules against the same expectation. `Ok` means readable and writable, and `Err` says why
/// not.
async fn expect(lab: &Lab, cases: &[(&str, Result<(), Reason>)]) {
    for &(name, expected) in cases {
        let (path, rules) = (lab.path(name), lab.sandbox.rules(&lab.confinement));
        let real = rules.resolve(&path).unwrap();
        assert_eq!(rules.check_write(&real).map(drop).map_err(|denial| denial.reason), expected, "{name}");
        let readable = matches!(expected, Ok(()) | Err(Reason::ReadOnlyMode | Reason::OutsideRoots | Reason::Loaded));
        assert_eq!(rules.check_read(&real).is_ok(), readable, "{name}");
        let reading = lab.sandbox.rules_for_reading(&lab.confinement);
        assert_eq!(reading.resolve(&path).unwrap(), real, "{name}");
        assert_eq!(reading.check_read(&real), rules.check_read(&real), "{name}");
        assert!(expected.is_ok() || reading.check_write(&real).is_err(), "{name}");
        let script = format!("cat '{0}' >/dev/null && echo -n r; : >>'{0}' && echo -n w", path.display());
        let granted = if expected.is_ok() {
            "rw"
        } else if readable {
            "r"
        } else {
            ""
        };
        assert_eq!(lab.run(&script).await.stdout, granted, "{name}");
    }
}

const SECRETS: [(&str, Result<(), Reason>); 4] = [
    ("harness/key", Err(Reason::Hidden)),
    (".cache/dsh/code", Err(Reason::Sealed)),
    (".ssh/id", Err(Reason::Credentials)),
    (".netrc", Err(Reason::Credentials)),
];

async fn writes_stay_in_the_roots(mut lab: Lab) {
    lab.write("extra/file", "");
    lab.confinement.roots.extend([lab.path("extra"), lab.path("missing")]);
    symlink("../outside", lab.path("ws/out")).unwrap();
    symlink("../.ssh", lab.path("ws/keys")).unwrap();
    expect(&lab, &SECRETS).await;
    let outside = Err(Reason::OutsideRoots);
    expect(&lab, &[("ws/file", Ok(())), ("extra/file", Ok(())), ("outside/file", outside), ("ws/out/file", outside)])
        .await;
    expect(&lab, &[("ws/keys/id", Err(Reason::Credentials))]).await;
    lab.ok("mkdir -p a/b; echo x >a/b/c; ln a/b/c hard; mkfifo a/pipe; mv a/b/c ../extra; rm -r a").await;
    for script in ["touch out/new", "rm out/file", "mv out/file .", "ln out/file linked", "ln keys/id linked"] {
        lab.denied(script).await;
    }
    if lab.has_namespaces() {
        for script in ["chmod 777 out/file", "ls ~/.ssh", "ls /run", "mv ~/ws ~/moved"] {
            lab.denied(script).await;
        }
    }
}

async fn read_only_writes_nothing(mut lab: Lab) {
    lab.ok("echo kept >$TMPDIR/note").await;
    lab.confinement.mode = Mode::ReadOnly;
    expect(&lab, &SECRETS).await;
    expect(&lab, &[("ws/file", Err(Reason::ReadOnlyMode))]).await;
    assert_eq!(lab.ok("cat $TMPDIR/note").await, "kept");
    for script in ["touch new", "mktemp", "mktemp -p /dev/shm"] {
        lab.denied(script).await;
    }
}

async fn full_access_is_unconfined(mut lab: Lab) {
    lab.confinement.mode = Mode::DangerFullAccess;
    expect(&lab, &[("outside/file", Ok(())), (".ssh/id", Ok(())), ("harness/key", Ok(()))]).await;
    let rules = lab.sandbox.rules(&lab.confinement);
    assert_eq!(rules.check_write(&lab.path(".cache/dsh/new")).unwrap_err().reason, Reason::Sealed);
    assert_eq!(Path::new(&lab.ok("echo $TMPDIR").await), lab.temp());
}

async fn exceptions_show_once_they_exist(mut lab: Lab) {
    lab.confinement.readable =
        ["harness/sessions/own", "harness/note", ".cache/dsh/code"].map(|name| lab.path(name)).into();
    expect(&lab, &SECRETS).await;
    for name in ["harness/sessions/own/log", "harness/sessions/other/log", "harness/note"] {
        lab.write(name, "");
    }
    let shown = Err(Reason::OutsideRoots);
    expect(&lab, &[("harness/sessions/own/log", shown), ("harness/note", shown)]).await;
    expect(&lab, &[("harness/sessions/other/log", Err(Reason::Hidden))]).await;
    expect(&lab, &SECRETS).await;
}

async fn the_workspace_can_be_the_home(mut lab: Lab) {
    lab.write("dotfiles/aws/credentials", SECRET);
    symlink("dotfiles/aws", lab.path(".aws")).unwrap();
    lab.confinement.roots = vec![lab.home.clone()];
    expect(&lab, &SECRETS).await;
    expect(&lab, &[("outside/file", Ok(())), ("dotfiles/aws/credentials", Err(Reason::Credentials))]).await;
    for moved in [".ssh", ".netrc", ".cache", ".cache/dsh", "harness", "dotfiles", ".aws"] {
        lab.denied(&format!("mv {moved} moved")).await;
    }
    if lab.has_namespaces() {
        lab.ok("echo x >new; perl -e 'rename q(new), q(.cache/new) or die $!'").await;
    }

    // A command can neither create a missing cache nor reach a secret by unlocking its parent.
    fs::remove_dir_all(lab.path(".cache")).unwrap();
    lab.denied("mkdir -p .cache/dsh && touch .cache/dsh/planted").await;
    lab.ok("chmod 0 dotfiles").await;
    lab.denied("chmod 700 dotfiles; cat dotfiles/aws/credentials").await;
}

async fn the_home_can_lie_in_tmp_or_shared_memory(mut lab: Lab) {
    for parent in ["/tmp", "/dev/shm"] {
        lab = lab.moved_to(parent);
        lab.write("harness/log/1", "");
        lab.confinement.readable = vec![lab.path("harness/log")];
        expect(&lab, &[("ws/file", Ok(())), ("harness/log/1", Err(Reason::OutsideRoots))]).await;
        for secret in ["harness/key", ".ssh/id", ".cache/dsh/code"] {
            lab.denied(&format!("cat ~/{secret}")).await;
        }
        lab.confinement.mode = Mode::ReadOnly;
        expect(&lab, &[("ws/file", Err(Reason::ReadOnlyMode))]).await;
        lab.confinement.temp = None;
        expect(&lab, &[("ws/file", Err(Reason::ReadOnlyMode))]).await;
    }
}

async fn the_workspace_can_be_tmp_or_everything(lab: Lab) {
    let mut lab = lab.moved_to("/tmp");
    lab.sandbox = lab.sandbox.without_git_guard();
    for roots in [&["/tmp"][..], &["/", "/tmp"]] {
        lab.confinement.roots = roots.iter().map(Into::into).collect();
        expect(&lab, &[("outside/file", Ok(()))]).await;
        expect(&lab, &SECRETS).await;
        lab.ok("echo x >$TMPDIR/note").await;
        fs::remove_file(lab.temp().join("note")).unwrap();
    }
}

async fn a_root_opens_the_harness_home_but_never_the_cache(mut lab: Lab) {
    lab.write("harness/plugin/file", "");
    lab.write(".cache/dsh/inner/file", "");
    lab.confinement.roots.extend(["harness/plugin", ".cache/dsh/inner", ".cache/dsh"].map(|name| lab.path(name)));
    expect(&lab, &[("harness/plugin/file", Ok(())), (".cache/dsh/inner/file", Err(Reason::Sealed))]).await;
    expect(&lab, &SECRETS).await;
}

async fn planted_links_grant_nothing(mut lab: Lab) {
    lab.confinement.roots.push(lab.path("ws/extra"));
    lab.confinement.readable.push(lab.path("ws/skills"));
    lab.ok("ln -s ../outside extra; ln -s ../harness/key skills").await;
    expect(&lab, &[("outside/file", Err(Reason::OutsideRoots)), SECRETS[0]]).await;
}

async fn calls_and_rules_share_the_temp_folder(mut lab: Lab) {
    let on_host = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    lab.denied(&format!("cat {}", on_host.path().display())).await;

    let seen = lab.ok("echo one >$TMPDIR/note; ln -s $TMPDIR/note link; echo $TMPDIR/note").await;
    assert_eq!(seen == "/tmp/note", lab.has_namespaces());
    let (rules, real) = (lab.sandbox.rules(&lab.confinement), lab.temp().join("note"));
    assert_eq!(rules.resolve(seen.as_ref()).unwrap(), real);
    assert_eq!(rules.resolve(&lab.path("ws/link")).unwrap(), real);
    assert_eq!(rules.to_visible(&real), Path::new(&seen));
    assert_eq!(rules.check_write(&real), Ok(lab.temp()));
    fs::write(&real, SECRET).unwrap();
    assert_eq!(lab.ok("cat link").await, SECRET);

    lab.confinement.temp = Some(lab.sandbox.new_temp().unwrap());
    lab.denied(&format!("cat link || cat {}", real.display())).await;
    assert_eq!(lab.sandbox.rules(&lab.confinement).check_read(&real).unwrap_err().reason, Reason::HostRuntime);
}

async fn loaded_files_are_read_only(lab: Lab) {
    lab.write("ws/conf/patch.yml", "loaded");
    expect(&lab, &[("ws/conf/patch.yml", Ok(()))]).await;
    lab.sandbox.add_read_only(lab.path("ws/conf/patch.yml"));
    let denial = lab.sandbox.rules(&lab.confinement).check_write(&lab.path("ws/conf/patch.yml")).unwrap_err();
    assert_eq!(denial.reason, Reason::Loaded);
    lab.ok("touch beside conf/beside").await;
    if lab.has_namespaces() {
        expect(&lab, &[("ws/conf/patch.yml", Err(Reason::Loaded))]).await;
        for script in ["mv file conf/patch.yml", "rm conf/patch.yml", "mv conf old", "ln conf/patch.yml alias"] {
            lab.denied(script).await;
        }
        assert_eq!(lab.read("ws/conf/patch.yml"), "loaded");
    }
}

async fn devices_are_harmless(lab: Lab) {
    assert_eq!(lab.ok("head -c3 /dev/urandom | cat - <(head -c2 /dev/zero) | wc -c").await, "5");
    let shared = lab.ok("mktemp -p /dev/shm").await;
    assert_eq!(Path::new(&shared).exists(), !lab.has_namespaces());
    lab.ok(&format!("rm {shared}")).await;
    if lab.has_namespaces() {
        let listed = lab.ok("exec 3<>/dev/ptmx; echo $(ls /dev) $(ls /dev/pts)").await;
        assert_eq!(listed, "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero 0 ptmx");
        // A device node outside /dev is denied even when its mode is open to all.
        let node = lab.path("ws/zero");
        let zero = rustix::fs::makedev(1, 5);
        if rustix::fs::mknodat(rustix::fs::CWD, &node, rustix::fs::FileType::CharacterDevice, 0.into(), zero).is_ok() {
            fs::set_permissions(node, fs::Permissions::from_mode(0o666)).unwrap();
            lab.denied("head -c1 zero").await;
        }
    }
}

/// This kernel's Landlock may guard the files outside by itself, so the filter is shown to work inside.
async fn an_older_landlock_lets_only_a_writer_truncate(lab: Lab) {
    let lab = lab.with_older_landlock();
    let file = if lab.has_namespaces() { "outside/file" } else { "ws/file" };
    for attempt in ["truncate shift, 0", "sysopen F, shift, O_RDONLY | O_TRUNC", "sysopen F, shift, 3 | O_TRUNC"] {
        lab.denied(&format!("perl -MFcntl -e 'exit !{attempt}' ~/{file}")).await;
    }
    assert_eq!(lab.read(file), "plain");
    assert_eq!(lab.ok("echo new >file; truncate -s 1 file; cat file").await, "n");
}
