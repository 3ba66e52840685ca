//! Keeps commands from leaving behind anything that makes git run a program, which it would do outside the sandbox.
//!
//! Commands may change a repository's config, and the guard takes back what is not known to be harmless. It checks
//! before a command starts and when the command's last process has ended. A change that it finds while no command can
//! have written is the user's, and becomes part of the baseline. The guard only reads files, and never runs git.

mod config;
mod disk;
mod harmless;
mod inspection;
mod lease;
mod ledger;
mod notifier;
mod records;
mod review;
mod scope;
mod search;
mod sleepers;
mod watch;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};
use std::{env, thread};

use parking_lot::Mutex;
use tokio::sync::RwLock;

pub(crate) use disk::is_git_dir;
use inspection::{Inspection, User};
pub(crate) use lease::Lease;
use ledger::Ledger;
pub use ledger::TakenBack;
use records::{Baseline, RecordFile, Records, Writer};
pub(crate) use scope::Scope;
use sleepers::Sleepers;
use watch::Watch;

/// How many scopes without commands keep what they know of their trees.
const MAX_IDLE_WATCHES: usize = 8;

pub(crate) struct Guard {
    user: User,
    records: OnceLock<Records>,
    /// The most recently used is last. This lock is never held for long.
    watches: Mutex<Vec<Arc<Watch>>>,
    /// This stays locked for the whole of a check.
    state: Mutex<State>,
    /// What nobody has collected yet, each with its workspace.
    taken_back: Mutex<Vec<(OsString, TakenBack)>>,
    /// Shared by the leases that are being ended on other threads.
    endings: Arc<RwLock<()>>,
}

#[derive(Default)]
struct State {
    baseline: Baseline,
    record: Option<RecordFile>,
}

impl Guard {
    pub fn new(home: Option<PathBuf>) -> Self {
        let (records, watches, state, taken_back, endings) = Default::default();
        Self { user: User::new(home, |name| env::var_os(name)), records, watches, state, taken_back, endings }
    }

    pub fn store_in(&self, folder: &Path) {
        self.records.get_or_init(|| Records::new(folder));
    }

    /// Takes the baseline for a confined command, or for a write by this process.
    pub fn begin(self: &Arc<Self>, scope: Scope) -> Lease {
        let recovered = self.recover();
        let (watch, is_new) = self.watch_for(scope);
        if is_new {
            // The first search reads the whole tree, and must not hold up the checks of other scopes.
            watch.candidates(true);
        }
        let mut took_back = !recovered.is_empty();
        self.report(&watch, recovered);
        let mut number = 0;
        took_back |= self.check(&mut self.state.lock(), &watch, &[], || number = watch.begin());
        Lease::confined(self.clone(), watch, number, took_back)
    }

    /// Lets the changes of an unconfined command last, although confined processes are alive in these roots.
    pub fn begin_unconfined(self: &Arc<Self>, roots: &[PathBuf]) -> Lease {
        let roots: Vec<_> = roots.iter().filter_map(|root| root.canonicalize().ok()).collect();
        let watches = self.active(|scope| roots.iter().any(|root| scope.overlaps(root)));
        let mut state = self.state.lock();
        watches.iter().for_each(|watch| _ = self.check(&mut state, watch, &[], || ()));
        Lease::unconfined(self.clone(), watches.into_iter().map(|watch| (watch.begin_unconfined(), watch)).collect())
    }

    /// Whether any confined command may have a process left. This never waits for a check.
    pub fn has_commands(&self) -> bool {
        self.watches.lock().iter().any(|watch| watch.is_active())
    }

    /// Waits for the checks of the commands that have just ended.
    pub async fn wait_for_endings(&self) {
        drop(self.endings.write().await);
    }

    /// Checks the scopes of a workspace that have commands.
    pub fn check_workspace(self: &Arc<Self>, workspace: &Path) {
        let mut state = self.state.lock();
        for watch in self.active(|scope| scope.workspace == workspace) {
            self.check(&mut state, &watch, &[], || ());
            self.look_for_sleepers(watch);
        }
    }

    /// Returns what was taken back in a workspace, or else in any, since the last call.
    pub fn collect(&self, workspace: Option<&Path>) -> Vec<TakenBack> {
        let mut all = self.taken_back.lock();
        let wanted = all.extract_if(.., |(own, _)| workspace.is_none_or(|workspace| own == workspace));
        wanted.map(|(_, change)| change).collect()
    }

    /// Checks for the last time the scopes with this temp folder, or else all. Their processes must be gone.
    pub fn close(&self, temp: Option<&Path>) {
        let is_closing = |scope: &Scope| temp.is_none_or(|temp| scope.temp.as_ref().is_some_and(|own| own == temp));
        let mut state = self.state.lock();
        for watch in self.active(is_closing) {
            watch.all_exited();
            self.check(&mut state, &watch, &[], || watch.close());
        }
    }

    pub fn has_abandoned_records(&self) -> bool {
        self.records.get().is_some_and(Records::has_abandoned)
    }

    /// Makes the last check that killed runs could not make.
    pub fn recover(&self) -> Vec<TakenBack> {
        let Some(records) = self.records.get() else { return Vec::new() };
        let mut taken_back = Vec::new();
        for (file, mut record) in records.abandoned() {
            for Writer { scope, .. } in &record.writers {
                let folders = Watch::new(scope.clone(), &[]).candidates(true);
                let _lock = records.lock();
                let others = records.others(Some(&file));
                let mut ledger = Ledger::new(scope, &mut record.baseline, &record.writers, &others, Some(records));
                Inspection::run(&mut ledger, &self.user, folders);
                taken_back.append(&mut ledger.taken_back);
            }
        }
        taken_back
    }

    /// `begun` is the count of commands when this one's program exited.
    fn end(self: &Arc<Self>, watch: Arc<Watch>, begun: u64) {
        let mut state = self.state.lock();
        if watch.has_program_after(begun) {
            // A check now could put back a file that the later command is removing. Its own end checks for both.
            watch.end();
        } else if watch.is_active() {
            self.check(&mut state, &watch, &[], || watch.end());
            self.look_for_sleepers(watch);
        }
    }

    /// Accepts what changed in each scope that had no other check meanwhile, as it would have had for a new command.
    fn end_unconfined(&self, watches: Vec<(u64, Arc<Watch>)>) {
        let mut state = self.state.lock();
        let undisturbed = watches.into_iter().filter(|(checks, watch)| *checks == watch.checks());
        let trusted: Vec<_> = undisturbed.map(|(_, watch)| watch).collect();
        trusted.iter().for_each(|watch| _ = self.check(&mut state, watch, &trusted, || ()));
    }

    /// Checks one scope, as if the `trusted` ones had no commands. Then runs `update`, and tells other runs the result.
    /// Returns whether it took anything back.
    fn check(&self, state: &mut State, watch: &Watch, trusted: &[Arc<Watch>], update: impl FnOnce()) -> bool {
        let writers = |except: &[Arc<Watch>]| -> Vec<Writer> {
            let active = self.active(|_| true).into_iter();
            active
                .filter(|watch| !except.iter().any(|other| Arc::ptr_eq(watch, other)))
                .map(|watch| watch.writer())
                .collect()
        };
        // Test suites make repositories with hooks in the temp folder, so that waits until no program runs.
        let folders = watch.candidates(!watch.has_programs() || !trusted.is_empty());
        let records = self.records.get();
        let _lock = records.map(Records::lock);
        let others = records.map(|records| records.others(state.record.as_ref())).unwrap_or_default();
        let suspects = writers(trusted);
        let mut ledger = Ledger::new(&watch.scope, &mut state.baseline, &suspects, &others, records);
        Inspection::run(&mut ledger, &self.user, folders);
        let took_back = !ledger.taken_back.is_empty();
        self.report(watch, ledger.taken_back);
        watch.count_check();
        update();

        let writers = writers(&[]);
        let record = records.filter(|_| !writers.is_empty()).map(|records| records.write(&writers, &state.baseline));
        match record.transpose() {
            Ok(record) => state.record = record,
            Err(error) => {
                static WARNED: Once = Once::new();
                WARNED.call_once(|| {
                    tracing::warn!(
                        "cannot record the state of git's hooks and config in dsh's home: {error}; if this run is \
                         killed, check them yourself"
                    );
                });
            }
        }
        took_back
    }

    fn report(&self, watch: &Watch, changes: Vec<TakenBack>) {
        self.taken_back.lock().extend(changes.into_iter().map(|change| (watch.scope.workspace.clone(), change)));
    }

    /// Finds out whether the processes that are left all sleep. That reads the list of all processes, so nothing waits
    /// for it.
    fn look_for_sleepers(self: &Arc<Self>, watch: Arc<Watch>) {
        let Some((supervisor, commands)) = watch.start_looking() else { return };
        let this = self.clone();
        let look = move || {
            let sleepers = Sleepers::beneath(supervisor);
            let mut state = this.state.lock();
            if watch.stop_looking(commands) && sleepers.is_some() {
                this.check(&mut state, &watch, &[], || watch.set_sleepers(sleepers));
            }
        };
        // Without the thread, every change counts as a command's.
        let _ = thread::Builder::new().spawn(look);
    }

    fn active(&self, is_wanted: impl Fn(&Scope) -> bool) -> Vec<Arc<Watch>> {
        self.watches.lock().iter().filter(|watch| watch.is_active() && is_wanted(&watch.scope)).cloned().collect()
    }

    /// Returns the watch of a scope, and whether it is new.
    fn watch_for(&self, scope: Scope) -> (Arc<Watch>, bool) {
        let mut state = self.state.lock();
        let mut watches = self.watches.lock();
        let known = watches.iter().position(|watch| watch.scope == scope).map(|index| watches.remove(index));
        let is_new = known.is_none();
        let watch = known.unwrap_or_else(|| Arc::new(Watch::new(scope, &watches)));
        watches.push(watch.clone());

        let is_idle = |watch: &Arc<Watch>| !watch.is_active() && Arc::strong_count(watch) == 1;
        if watches.iter().filter(|watch| is_idle(watch)).count() > MAX_IDLE_WATCHES
            && let Some(oldest) = watches.iter().position(is_idle)
        {
            watches.remove(oldest);
            let is_needed = |path: &OsString| watches.iter().any(|watch| watch.scope.is_writable(path.as_ref()));
            state.baseline.files.retain(|path, _| is_needed(path));
            state.baseline.git_dirs.retain(|path, _| is_needed(path));
        }
        (watch, is_new)
    }
}
