//! What each instance has used and been denied, for people to look at.

use crate::{Instance, Link, Status};
use serde_json::{Map, Value};
use std::collections::VecDeque;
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
    pub denials: VecDeque<Denial>,
}

#[derive(Clone)]
pub struct Denial {
    pub time: SystemTime,
    pub capability: String,
    pub subject: String,
}

pub struct Report {
    pub status: Status,
    pub description: Option<String>,
    /// The usage and the grants of the row's instance, if it has one.
    pub running: Option<(Usage, Map<String, Value>)>,
}

impl Usage {
    pub(crate) fn starting_now() -> Self {
        let (memory_bytes, calls, call_time, slowest_call, denials) = Default::default();
        Self { started_at: SystemTime::now(), memory_bytes, calls, call_time, slowest_call, denials }
    }

    pub(crate) fn add_call(&mut self, took: Duration) {
        self.calls += 1;
        self.call_time += took;
        self.slowest_call = self.slowest_call.max(took);
    }

    pub(crate) fn add_denial(&mut self, capability: &str, subject: &str) {
        if self.denials.len() == DENIALS_KEPT {
            self.denials.pop_front();
        }
        let (capability, subject) = (capability.into(), subject.into());
        self.denials.push_back(Denial { time: SystemTime::now(), capability, subject });
    }
}

impl Instance {
    /// Reports on all the rows of this instance's kernel, in order, and lists the links between them.
    pub fn reports(&self) -> (Vec<Report>, Vec<Link>) {
        let wiring = self.kernel.wiring.lock();
        let report = |status: Status| {
            let slot = &wiring.slots[&wiring.find(&status.id)?];
            let running = slot.instance.as_ref().map(|it| (it.usage.lock().clone(), it.grants.written.clone()));
            Some(Report { status, description: slot.row.plugin.manifest.description.clone(), running })
        };
        (wiring.statuses().into_iter().filter_map(report).collect(), wiring.links())
    }
}
