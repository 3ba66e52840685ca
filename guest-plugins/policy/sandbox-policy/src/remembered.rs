//! The hosts and paths that the user has opened for a session or a project.

use crate::opening::{Opening, check_path};
use dsh_sdk::approval::permissions;
use dsh_sdk::prelude::*;
use dsh_sdk::{Changes, Confinement, available, monotonic};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

/// Another run can add or remove a permission at any time. Calls that follow closely on each other share one look.
const MAX_AGE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Remembered {
    /// Each agent's openings, and when they were read.
    by_agent: RefCell<BTreeMap<String, (Duration, Vec<Opening>)>>,
    pub changes: Changes,
}

impl Remembered {
    /// `last` holds the openings that were last added for this agent.
    pub async fn add_to(
        &self,
        cx: &Context,
        agent: &str,
        last: &RefCell<Vec<Opening>>,
        confinement: &mut Confinement,
    ) -> Result<()> {
        let mut added = Vec::new();
        for opening in self.of(cx, agent).await? {
            // A path is checked each time, since a link may have taken its place.
            if let Opening::Path(path) = &opening
                && check_path(cx, confinement, path).await != Ok(true)
            {
                continue;
            }
            added.push(opening.clone());
            opening.add_to(confinement);
        }
        if *last.borrow() != added {
            last.replace(added);
            self.changes.notify();
        }
        Ok(())
    }

    /// Makes the next call read them again.
    pub fn expire(&self) {
        self.by_agent.take();
        self.changes.notify();
    }

    async fn of(&self, cx: &Context, agent: &str) -> Result<Vec<Opening>> {
        let now = monotonic();
        self.by_agent.borrow_mut().retain(|_, (read_at, _)| now < *read_at + MAX_AGE);
        if let Some((_, known)) = self.by_agent.borrow().get(agent) {
            return Ok(known.clone());
        }
        // `changes` answers for this call, so it is made without the caller's caching.
        let cx = &cx.detach();
        let granted = if available(permissions::NAME) { permissions::granted(cx, agent.into()).await? } else { vec![] };
        let openings = Vec::from_iter(granted.into_iter().filter_map(Opening::from_permission));
        self.by_agent.borrow_mut().insert(agent.into(), (now, openings.clone()));
        Ok(openings)
    }
}
