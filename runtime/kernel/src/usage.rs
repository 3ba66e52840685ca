//! What each row has used and been denied, for people to look at.

use crate::{Dependence, Error, Instance, Link, Status};
use serde_json::{Map, Value};
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, SystemTime};

const DENIALS_KEPT: usize = 20;

#[derive(Clone)]
pub struct Usage {
    pub started_at: SystemTime,
    pub memory_bytes: usize,
    pub calls: u64,
    /// The total time of the calls, each counted from when it was queued until it returned.
    pub call_time: Duration,
    pub slowest_call: Duration,
    /// What the plugin says keeps it from doing its job.
    pub trouble: Option<Error>,
}

#[derive(Clone)]
pub struct Denial {
    row: String,
    pub time: SystemTime,
    pub capability: String,
    pub subject: String,
}

pub struct Report {
    pub status: Status,
    pub description: Option<String>,
    pub denials: Vec<Denial>,
    pub dependence: Dependence,
    /// The usage and the grants of the row's instance, if it has one.
    pub running: Option<(Usage, Map<String, Value>)>,
}

impl Usage {
    pub(crate) fn starting_now() -> Self {
        let (memory_bytes, calls, call_time, slowest_call, trouble) = Default::default();
        Self { started_at: SystemTime::now(), memory_bytes, calls, call_time, slowest_call, trouble }
    }

    pub(crate) fn add_call(&mut self, took: Duration) {
        self.calls += 1;
        self.call_time += took;
        self.slowest_call = self.slowest_call.max(took);
    }
}

/// The latest denials of each top-level row and its children. They outlast the instance, which a denial may well end.
#[derive(Default)]
pub(crate) struct Denials(HashMap<String, VecDeque<Denial>>);

impl Denials {
    pub fn add(&mut self, row: &str, capability: &str, subject: &str) {
        let kept = self.0.entry(top_level(row).into()).or_default();
        if kept.len() == DENIALS_KEPT {
            kept.pop_front();
        }
        let (row, capability, subject) = (row.into(), capability.into(), subject.into());
        kept.push_back(Denial { row, time: SystemTime::now(), capability, subject });
    }

    fn of(&self, row: &str) -> Vec<Denial> {
        let kept = self.0.get(top_level(row)).into_iter().flatten();
        kept.filter(|denial| row == top_level(row) || denial.row == row).cloned().collect()
    }
}

pub(crate) fn top_level(id: &str) -> &str {
    id.split_once('/').map_or(id, |(parent, _)| parent)
}

impl Instance {
    /// Reports on all the rows of this instance's kernel, in order, and lists the links between them.
    pub fn reports(&self) -> (Vec<Report>, Vec<Link>) {
        let wiring = self.kernel.wiring.lock();
        let report = |status: Status| {
            let slot = &wiring.slots[&wiring.find(&status.id)?];
            Some(Report {
                description: slot.row.plugin.manifest.description.clone(),
                denials: self.denials_of(&status.id),
                dependence: wiring.dependence(&status.id),
                running: slot.instance.as_ref().map(|it| (it.usage.lock().clone(), it.grants.written.clone())),
                status,
            })
        };
        (wiring.statuses().into_iter().filter_map(report).collect(), wiring.links())
    }

    /// The latest denials of a row of this instance's kernel, which need not be mounted any more.
    pub fn denials_of(&self, row: &str) -> Vec<Denial> {
        self.kernel.denials.lock().of(row)
    }

    /// The config, as JSON, of a running row of this instance's kernel.
    pub fn config_of(&self, row: &str) -> Option<String> {
        let wiring = self.kernel.wiring.lock();
        Some(wiring.slots[&wiring.find(row)?].instance.as_ref()?.config.lock().clone())
    }

    pub fn set_trouble(&self, trouble: Option<Error>) {
        self.usage.lock().trouble = trouble;
    }
}
