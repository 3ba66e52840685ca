//! The hosts and paths that the user has opened for a session or a project.

use crate::opening::{Opening, check_path};
use dsh_sdk::approval::permissions;
use dsh_sdk::prelude::*;
use dsh_sdk::{Confinement, available, monotonic};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

/// Another run can add or remove a permission at any time. Calls that follow closely on each other share one look.
const MAX_AGE: Duration = Duration::from_secs(1);

/// Each agent's openings, and when they were read.
#[derive(Default)]
pub struct Remembered(RefCell<BTreeMap<String, (Duration, Vec<Opening>)>>);

impl Remembered {
    pub async fn add_to(&self, cx: &Context, agent: &str, confinement: &mut Confinement) -> Result<()> {
        for opening in self.of(cx, agent).await? {
            // A path is checked each time, since a link may have taken its place.
            if let Opening::Path(path) = &opening
                && check_path(cx, confinement, path).await != Ok(true)
            {
                continue;
            }
            opening.add_to(confinement);
        }
        Ok(())
    }

    /// Makes the next call read them again.
    pub fn expire(&self) {
        self.0.take();
    }

    async fn of(&self, cx: &Context, agent: &str) -> Result<Vec<Opening>> {
        let now = monotonic();
        self.0.borrow_mut().retain(|_, (read_at, _)| now < *read_at + MAX_AGE);
        if let Some((_, known)) = self.0.borrow().get(agent) {
            return Ok(known.clone());
        }
        let granted = if available(permissions::NAME) { permissions::granted(cx, agent.into()).await? } else { vec![] };
        let openings = Vec::from_iter(granted.into_iter().filter_map(Opening::from_permission));
        self.0.borrow_mut().insert(agent.into(), (now, openings.clone()));
        Ok(openings)
    }
}
