//! One run of the process, from its arguments to its exit code.

use crate::arguments::Arguments;
use crate::report::Report;
use crate::signals::{GRACE_PERIOD, Signals};
use crate::tree::{ProfileSpec, Tree};
use crate::watch::Watcher;
use crate::{auth, doctor, index, log, workspace};
use anyhow::{Context, Result};
use dsh_config::Profile;

pub const FAILED: u8 = 1;

pub fn launch(mut arguments: Arguments, report: &mut Report) -> Result<u8> {
    let filter = std::env::var("DSH_LOG").ok();
    log::install(arguments.verbose, filter.as_deref(), arguments.audit.as_deref(), arguments.trace.as_deref())?;
    let environment = workspace::environment(&mut arguments)?;
    environment.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    if let Some(request) = arguments.auth {
        let (text, code) = auth::run(request, &environment)?;
        return print(&log::escape_controls(&text)).map(|()| code);
    }
    let spec = ProfileSpec {
        profile: arguments.profile,
        patches: arguments.patch,
        command: arguments.command,
        ..ProfileSpec::default()
    };
    if arguments.doctor {
        let findings = doctor::check(environment, spec);
        return print(&log::escape_controls(&findings.text)).map(|()| if findings.has_problem { FAILED } else { 0 });
    }
    if arguments.dump_default_config {
        return dump(&Profile::load_default(&index::BUILTINS, &environment, &spec.profile)?);
    }
    if arguments.dump_config {
        return dump(&spec.load(&environment)?);
    }
    dsh_sandbox::reserve_open_files();
    block_on(async {
        let signals = Signals::catch()?;
        let tree = Tree::prefetched(environment, spec, arguments.app)?;
        if let Some(audit) = &arguments.audit {
            tree.machine.sandbox.add_read_only(std::path::absolute(audit)?);
        }
        if arguments.cwd.is_some() {
            _ = tree.machine.app.start_dir.set(workspace::start_dir()?);
        }
        let watcher = (arguments.watch || tree.plan.hot_reload).then(|| Watcher::new(&tree.plan.files)).transpose()?;
        run(tree, watcher, signals, report).await
    })
}

pub(crate) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let done = runtime.block_on(work);
    // Don't wait for the blocking threads, since one may still be reading stdin or compiling.
    runtime.shutdown_background();
    done
}

fn dump(profile: &Profile) -> Result<u8> {
    profile.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    print(&profile.dump()).map(|()| 0)
}

pub(crate) fn print(text: &str) -> Result<()> {
    dsh_host::stdio::print(text).context("can't write to stdout")
}

pub(crate) async fn run(
    mut tree: Tree,
    watcher: Option<Watcher>,
    mut signals: Signals,
    report: &mut Report,
) -> Result<u8> {
    let machine = tree.machine.clone();
    let supervised = async {
        tree.boot().await?;
        if !machine.app.set_ready() {
            tracing::warn!("no plugin is waiting to run, so dsh has nothing to do until it is stopped");
        }
        Err(tree.supervise(watcher).await)
    };
    let code = tokio::select! {
        biased;
        code = machine.app.exit_code() => Ok(code),
        failure = supervised => failure,
        (signal, code) = signals.next() => {
            report.set_cause("aborted", "SIGNAL", "a signal ended the run");
            if machine.app.request_stop(signal) {
                within_grace(&mut signals, machine.app.exit_code()).await;
            }
            Ok(code)
        }
    };
    if !within_grace(&mut signals, tree.shutdown()).await {
        dsh_host::terminal::release();
        tree.end_processes().await;
    }
    report.fields = std::mem::take(&mut machine.app.report.lock());
    // The process is about to end, which frees the compiled code sooner than unmapping it piece by piece.
    std::mem::forget(tree);
    code
}

/// Waits for `work`. Gives false if the grace period ran out, or another signal came, before it was done.
async fn within_grace<T>(signals: &mut Signals, work: impl Future<Output = T>) -> bool {
    tokio::select! {
        done = tokio::time::timeout(GRACE_PERIOD, work) => done.is_ok(),
        _ = signals.next() => false,
    }
}
