//! Changes a workspace by recorded steps. All of it is planned, with a copy of what it replaces, before a file changes.

use crate::change::{Change, Node, Path};
use crate::merge;
use crate::pack::Pack;
use crate::record::{Record, Steps};
use crate::span::DRAFT;
use crate::workspace::Workspace;
use dsh_sdk::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

const OWNER_ACCESS: u32 = 0o700;

pub struct Plan {
    /// From what is at each path now to what will be.
    pub record: Record,
    /// The stamp of the file or link that each change replaces.
    stamps: Vec<Option<u64>>,
    /// The files in which later edits are kept.
    pub merged: BTreeSet<Path>,
    /// The paths that are left alone, since they have changed in a way that can't be merged.
    pub conflicts: Vec<Path>,
    /// The paths that are left alone, since what is there could not be copied.
    pub unreadable: Vec<Path>,
}

impl Plan {
    /// With `force`, a conflict is settled against what is in the workspace.
    pub async fn new(workspace: &Workspace, steps: Steps<'_>, force: bool) -> Result<Self> {
        workspace.require_existing().await?;
        let record = Record { pack: Pack::create(workspace.stored(DRAFT)).await?, changes: Vec::new() };
        let mut plan = Self { record, stamps: vec![], merged: BTreeSet::new(), conflicts: vec![], unreadable: vec![] };
        let paths = Vec::from_iter(steps.keys().copied());
        let mut rest = &paths[..];
        while !rest.is_empty() {
            let found = workspace.read_some(rest).await?;
            let batch;
            (batch, rest) = rest.split_at(found.len());
            for (&path, (current, stamp)) in batch.iter().zip(found) {
                if current.gap().is_some() {
                    plan.unreadable.push(path.clone());
                    continue;
                }
                let (mut wanted, mut is_merged) = (Some(current.clone()), false);
                for step in &steps[path] {
                    let Some(so_far) = wanted else { break };
                    let to = step.to.load().await?;
                    wanted = merge::apply(&so_far, &step.from.load().await?, &to);
                    is_merged = wanted.as_ref().is_some_and(|wanted| *wanted != to);
                    wanted = wanted.or(force.then_some(to));
                }
                match wanted {
                    None => plan.conflicts.push(path.clone()),
                    Some(wanted) if wanted == current => {}
                    Some(wanted) => {
                        let Record { pack, changes } = &mut plan.record;
                        let (before, after) = (pack.add(&current).await?, pack.add(&wanted).await?);
                        changes.push(Change { path: path.clone(), before, after, doubt: None });
                        plan.stamps.push(stamp);
                        plan.merged.extend(is_merged.then(|| path.clone()));
                    }
                }
            }
        }
        plan.record.pack.flush().await?;
        Ok(plan)
    }

    /// Returns the paths that could not be changed. It goes on after those, but not after a cancellation.
    pub async fn apply(&self, workspace: &Workspace) -> Result<BTreeMap<Path, Error>> {
        let changes = || self.record.changes.iter().zip(self.stamps.iter().copied());
        let opened = |node: Node| match node {
            Node::Folder { mode } => Node::Folder { mode: mode | OWNER_ACCESS },
            other => other,
        };
        let is_closed = |node: Node| opened(node) != node;
        // A folder comes before its content and goes after it, and is writable in between.
        let unlocking = changes().filter(|(it, _)| is_closed(it.before)).map(|(it, _)| (it, opened(it.before), None));
        let removals = changes().rev().filter(|(it, _)| it.after == Node::Absent).map(|(it, at)| (it, it.after, at));
        let writes = changes().filter(|(it, _)| it.after != Node::Absent).map(|(it, at)| (it, opened(it.after), at));
        let locking = changes().rev().filter(|(it, _)| is_closed(it.after)).map(|(it, _)| (it, it.after, None));

        let mut failures = BTreeMap::new();
        for (Change { path, .. }, node, stamp) in unlocking.chain(removals).chain(writes).chain(locking) {
            match workspace.put(path, self.record.pack.load(&node).await?, stamp).await {
                Err(error) if error.is("ABORTED") => return Err(error),
                Err(error) => _ = failures.entry(path.clone()).or_insert(error),
                Ok(()) => {}
            }
        }
        Ok(failures)
    }
}
