//! Ordinary builds, offline. Each is skipped where the user has no such tool.

use std::env;
use std::path::{Path, PathBuf};

use dsh_sandbox::Exit;

use crate::lab::{Lab, SECRET, finish};

scenarios!(caches_move_unless_writable, cargo_builds, npm_installs_and_tests, python_makes_a_venv);

async fn has(lab: &Lab, check: &str) -> bool {
    let found = lab.run(check).await.exit == Exit::Code(0);
    if !found {
        eprintln!("skipped: `{check}` failed");
    }
    found
}

async fn caches_move_unless_writable(lab: Lab) {
    let mut command = lab.command("mkdir -p $npm_config_cache $GOCACHE $CARGO_HOME && echo -n $PIP_CACHE_DIR");
    command.env.push(("GOCACHE".into(), lab.path("outside/go").into()));
    command.env.push(("PIP_CACHE_DIR".into(), lab.path("ws/pip").into()));
    let run = finish(lab.sandbox.spawn(command, &lab.confinement).await.unwrap()).await;
    assert_eq!(Path::new(&run.stdout), lab.path("ws/pip"), "{run:?}");
    assert!(lab.temp().join(".cache/go-build").is_dir());
}

async fn cargo_builds(mut lab: Lab) {
    let toolchain = format!("PATH='{}':$PATH", Path::new(env!("CARGO")).parent().unwrap().display());
    let Some(home) = env::var_os("CARGO_HOME").map(PathBuf::from) else { return eprintln!("skipped: no cargo home") };
    if !has(&lab, &format!("{toolchain}; cargo -V && ls '{}/registry/cache'", home.display())).await {
        return;
    }
    lab.write("ws/src/main.rs", "fn main() { println!(\"built\") }");
    let manifest = "[package]\nname = 'a'\nedition = '2021'\n[workspace]\n[dependencies]\n";
    lab.write("ws/Cargo.toml", manifest);
    let build = format!("{toolchain}; cargo run -q --offline");
    assert_eq!(lab.ok(&build).await, "built");

    // This crate depends on scopeguard too, so the real cargo home has it.
    lab.write("ws/Cargo.toml", &format!("{manifest}scopeguard = '1'"));
    std::os::unix::fs::symlink(home, lab.path(".cargo")).unwrap();
    lab.confinement.temp = Some(lab.sandbox.new_temp().unwrap());
    assert_eq!(lab.ok(&build).await, "built");
    lab.confinement.network = true;
    assert_eq!(lab.ok(&format!("touch ${{CARGO_HOME:?}}/registry/cache/new; {build}")).await, "built");
    lab.confinement.network = false;
    lab.ok("test -e $CARGO_HOME/registry/cache/new").await;
}

async fn npm_installs_and_tests(lab: Lab) {
    lab.write(".npmrc", SECRET);
    if has(&lab, "type npm node").await {
        lab.write("ws/dep/package.json", r#"{"name": "dep", "version": "1.0.0"}"#);
        lab.write("ws/dep/index.js", "console.log('passed')");
        lab.write("ws/package.json", r#"{"scripts": {"test": "node -r dep -e 0"}}"#);
        let offline = "export npm_config_offline=true npm_config_update_notifier=false npm_config_audit=false";
        let script = format!("{offline}; npm pack ./dep >&2; npm install ./dep-1.0.0.tgz >&2; npm test -s");
        assert_eq!(lab.ok(&script).await, "passed");
    }
}

async fn python_makes_a_venv(lab: Lab) {
    if has(&lab, "python3 -c 'import ensurepip'").await {
        let pool = "python -c 'import multiprocessing as m; print(m.Pool(1).map(abs, [-1]))'";
        let script = format!("python3 -m venv v; . v/bin/activate; pip cache dir >&2; {pool}");
        assert_eq!(lab.ok(&script).await, "[1]");
    }
}
