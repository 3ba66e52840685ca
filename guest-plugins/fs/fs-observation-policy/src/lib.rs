//! Read before write: an agent may change a file only as it last saw it. What it saw is in its session's log, so
//! it survives a resume.

use dsh_sdk::Next;
use dsh_sdk::agent;
use dsh_sdk::fs::{self, ChangeIntent, Observation};
use dsh_sdk::host::file_types::Precondition;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData, TurnEnd, TurnEndReason};
use std::cell::RefCell;
use std::collections::BTreeMap;

const OBSERVED: &str = "fs/observed";

struct ObservationPolicy;
export!(ObservationPolicy: fs::observed, fs::write_intent, fs::edit_intent, agent::disposed);

type Rest<'a> = Next<'a, ChangeIntent, Precondition>;

impl Plugin for ObservationPolicy {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let seen = Seen::default().install();
        fs::observed::listen(&cx, async |cx, observation| seen.log(cx, observation).await)?;
        agent::disposed::listen(&cx, async |_, agent| {
            seen.forget(agent);
            Ok(())
        })?;
        // Later listeners still run, so that they can refuse.
        fs::write_intent::listen(&cx, async |cx, intent, rest: Rest<'_>| {
            seen.recall(cx, &intent.agent).await?;
            let expect = seen.before_write(&intent);
            rest.run(cx, intent).await.and(Ok(expect))
        })?;
        fs::edit_intent::listen(&cx, async |cx, intent, rest: Rest<'_>| {
            seen.recall(cx, &intent.agent).await?;
            let expect = seen.before_edit(&intent)?;
            rest.run(cx, intent).await.and(Ok(expect))
        })?;
        Ok(())
    }
}

/// The version at which each path was last seen; `None` if it was missing.
type Versions = BTreeMap<String, Option<String>>;

#[derive(Default)]
struct Knowledge {
    versions: Versions,
    /// Whether it includes what earlier runs logged.
    is_recalled: bool,
}

#[derive(Serialize, Deserialize)]
struct Observed {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
}

#[derive(Default)]
struct Seen {
    by_agent: RefCell<BTreeMap<Option<String>, Knowledge>>,
}

impl State for Seen {}

impl Seen {
    async fn log(&self, cx: &Context, observation: Observation) -> Result<()> {
        if let Observation { agent: Some(agent), path, version, .. } = observation.clone() {
            session::append(cx, &agent, EventData::other(OBSERVED, &Observed { path, version })?).await?;
        }
        self.record(observation);
        Ok(())
    }

    /// Reads the log once, and only for an agent that changes a file.
    async fn recall(&self, cx: &Context, agent: &Option<String>) -> Result<()> {
        let is_recalled = self.by_agent.borrow().get(agent).is_some_and(|known| known.is_recalled);
        let Some(id) = agent.as_ref().filter(|_| !is_recalled) else { return Ok(()) };
        let events = session::read_all(cx, id, 0, &[OBSERVED, "step/start", "turn/end"]).await?;
        let mut versions = logged_versions(events.into_iter().map(|event| event.data));
        let mut by_agent = self.by_agent.borrow_mut();
        let known = by_agent.entry(agent.clone()).or_default();
        versions.append(&mut known.versions);
        *known = Knowledge { versions, is_recalled: true };
        Ok(())
    }

    fn record(&self, Observation { agent, path, version, .. }: Observation) {
        self.by_agent.borrow_mut().entry(agent).or_default().versions.insert(path, version);
    }

    fn forget(&self, agent: String) {
        self.by_agent.borrow_mut().remove(&Some(agent));
    }

    fn last(&self, intent: &ChangeIntent) -> Option<Option<String>> {
        self.by_agent.borrow().get(&intent.agent)?.versions.get(&intent.path).cloned()
    }

    fn before_write(&self, intent: &ChangeIntent) -> Precondition {
        self.last(intent).flatten().map_or(Precondition::Absent, Precondition::Version)
    }

    fn before_edit(&self, intent: &ChangeIntent) -> Result<Precondition> {
        let path = &intent.path;
        match self.last(intent) {
            Some(Some(version)) => Ok(Precondition::Version(version)),
            Some(None) => Err(Error::new(
                "FS_NOT_FOUND",
                format!("{path} did not exist when you last read it; create it with write, or read it again"),
            )),
            None => Err(Error::new("FS_NOT_OBSERVED", format!("you have not read {path}; read it, then edit it"))),
        }
    }
}

/// The last step before a crash does not count, since its results may never have been logged for the model to see.
fn logged_versions(events: impl Iterator<Item = EventData>) -> Versions {
    let (mut versions, mut of_step) = (Versions::new(), Vec::new());
    for event in events {
        match event {
            EventData::Other(other) => {
                of_step.extend(serde_json::from_str(&other.data).map(|Observed { path, version }| (path, version)));
            }
            EventData::TurnEnd(TurnEnd { reason: TurnEndReason::Interrupted, .. }) => of_step.clear(),
            _ => versions.extend(of_step.drain(..)),
        }
    }
    versions.extend(of_step);
    versions
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decisions(seen: &Seen, agent: &str, path: &str) -> (Precondition, Result<Precondition, String>) {
        let intent = ChangeIntent { agent: Some(agent.into()), path: path.into(), extra: None };
        (seen.before_write(&intent), seen.before_edit(&intent).map_err(|error| error.code))
    }

    #[test]
    fn a_log_gives_all_that_was_seen_but_in_a_step_that_crashed() {
        let saw = |path: &str| EventData::other(OBSERVED, &Observed { path: path.into(), version: None }).unwrap();
        let step = || EventData::StepStart(session::Position { turn: 1, step: 1 });
        let crash = EventData::TurnEnd(TurnEnd { turn: 1, reason: TurnEndReason::Interrupted });
        let versions = logged_versions([step(), saw("/a"), step(), saw("/b"), crash, step(), saw("/c")].into_iter());
        assert_eq!(versions.keys().collect::<Vec<_>>(), ["/a", "/c"]);
    }

    #[test]
    fn each_agent_is_held_to_what_it_saw_last() {
        let seen = Seen::default();
        for (path, version) in [("/a", Some("1")), ("/a", Some("2")), ("/gone", Some("1")), ("/gone", None)] {
            seen.record(Observation {
                agent: Some("me".into()),
                path: path.into(),
                version: version.map(Into::into),
                extra: None,
            });
        }
        let latest = Precondition::Version("2".into());
        let unseen = (Precondition::Absent, Err("FS_NOT_OBSERVED".into()));
        assert_eq!(decisions(&seen, "me", "/a"), (latest.clone(), Ok(latest)));
        assert_eq!(decisions(&seen, "me", "/gone"), (Precondition::Absent, Err("FS_NOT_FOUND".into())));
        assert_eq!(decisions(&seen, "me", "/b"), unseen);
        assert_eq!(decisions(&seen, "other", "/a"), unseen);
        seen.forget("me".into());
        assert_eq!(decisions(&seen, "me", "/a"), unseen);
    }
}
