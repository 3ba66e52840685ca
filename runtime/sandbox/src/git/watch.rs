//! One scope, with its searches and the state of its commands.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::records::Writer;
use super::scope::Scope;
use super::search::Search;
use super::sleepers::Sleepers;

pub(super) struct Watch {
    pub scope: Scope,
    trees: Vec<Arc<Tree>>,
    temp: Option<Arc<Tree>>,
    commands: Mutex<Commands>,
}

/// Scopes share a tree, so that a second session in a workspace does not search it anew.
struct Tree {
    root: PathBuf,
    holes: Vec<PathBuf>,
    search: Mutex<Search>,
}

#[derive(Default)]
struct Commands {
    /// How many have ever begun, unconfined ones too.
    begun: u64,
    /// How many have no process yet.
    starting: usize,
    /// The numbers of those whose program has not exited.
    programs: BTreeSet<u64>,
    /// How many may have a process left.
    unfinished: usize,
    /// The process that all of them descend from.
    supervisor: Option<i32>,
    sleepers: Option<Sleepers>,
    is_looking: bool,
    /// Whether some may have processes that no monitor keeps track of.
    has_strays: bool,
    checks: u64,
}

impl Watch {
    pub fn new(scope: Scope, others: &[Arc<Self>]) -> Self {
        let tree = |root: &OsString| {
            let (root, holes) = (PathBuf::from(root), scope.holes_in(root.as_ref()));
            let mut shared = others.iter().flat_map(|other| other.trees.iter().chain(&other.temp));
            shared.find(|tree| tree.root == root && tree.holes == holes).cloned().unwrap_or_else(|| {
                Arc::new(Tree { search: Mutex::new(Search::new(root.clone(), holes.clone())), root, holes })
            })
        };
        let (trees, temp) = (scope.trees.iter().map(tree).collect(), scope.temp.as_ref().map(tree));
        Self { scope, trees, temp, commands: Mutex::default() }
    }

    /// The folders that may be a work tree or a git directory. A repository around a root may name files in it.
    pub fn candidates(&self, with_temp: bool) -> BTreeSet<PathBuf> {
        let mut folders: BTreeSet<_> =
            self.trees.iter().flat_map(|tree| tree.root.ancestors()).map(Path::to_owned).collect();
        for tree in self.trees.iter().chain(self.temp.iter().filter(|_| with_temp)) {
            folders.extend(tree.search.lock().candidates().iter().cloned());
        }
        folders
    }

    pub fn writer(&self) -> Writer {
        let commands = self.commands.lock();
        Writer { scope: self.scope.clone(), sleepers: commands.sleepers.clone().filter(|_| !commands.has_strays) }
    }

    pub fn is_active(&self) -> bool {
        self.commands.lock().unfinished > 0
    }

    pub fn has_programs(&self) -> bool {
        !self.commands.lock().programs.is_empty()
    }

    pub fn checks(&self) -> u64 {
        self.commands.lock().checks
    }

    pub fn count_check(&self) {
        self.commands.lock().checks += 1;
    }

    /// Returns the command's number.
    pub fn begin(&self) -> u64 {
        let commands = &mut *self.commands.lock();
        commands.begun += 1;
        commands.starting += 1;
        commands.programs.insert(commands.begun);
        commands.unfinished += 1;
        commands.sleepers = None;
        commands.begun
    }

    /// Returns the count of checks.
    pub fn begin_unconfined(&self) -> u64 {
        let mut commands = self.commands.lock();
        commands.begun += 1;
        commands.checks
    }

    /// `supervisor` is absent if the command got no process.
    pub fn started(&self, supervisor: Option<i32>) {
        let mut commands = self.commands.lock();
        commands.starting = commands.starting.saturating_sub(1);
        commands.supervisor = supervisor.or(commands.supervisor);
    }

    /// Returns how many commands have begun.
    pub fn exited(&self, number: u64) -> u64 {
        let mut commands = self.commands.lock();
        commands.programs.remove(&number);
        commands.begun
    }

    /// Whether a program runs whose command has a higher number.
    pub fn has_program_after(&self, number: u64) -> bool {
        self.commands.lock().programs.last().is_some_and(|last| *last > number)
    }

    pub fn all_exited(&self) {
        self.commands.lock().programs.clear();
    }

    pub fn end(&self) {
        let mut commands = self.commands.lock();
        commands.unfinished = commands.unfinished.saturating_sub(1);
    }

    pub fn lose_track(&self) {
        let mut commands = self.commands.lock();
        commands.has_strays = commands.unfinished > 0;
    }

    pub fn close(&self) {
        let mut commands = self.commands.lock();
        (commands.has_strays, commands.unfinished) = (false, 0);
    }

    /// Returns the supervisor and the count of commands, if there are processes that are not known to sleep.
    pub fn start_looking(&self) -> Option<(i32, u64)> {
        let mut commands = self.commands.lock();
        let is_due = commands.unfinished > 0 && commands.starting == 0 && !commands.is_looking;
        let supervisor = commands.supervisor.filter(|_| is_due)?;
        commands.is_looking = !commands.sleepers.as_ref().is_some_and(Sleepers::still_sleep);
        commands.is_looking.then_some((supervisor, commands.begun))
    }

    /// Returns whether what was seen since [`Watch::start_looking`] still covers every command.
    pub fn stop_looking(&self, begun: u64) -> bool {
        let mut commands = self.commands.lock();
        commands.is_looking = false;
        commands.begun == begun && commands.unfinished > 0
    }

    pub fn set_sleepers(&self, sleepers: Option<Sleepers>) {
        self.commands.lock().sleepers = sleepers;
    }
}
