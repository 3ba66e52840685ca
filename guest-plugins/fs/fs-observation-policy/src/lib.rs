//! Enforces reading before writing: an agent may change a file only if the file is still as the agent last saw it. The
//! versions that an agent saw are in its session log, so they survive a resume.

use dsh_sdk::fs::{self, ChangeIntent, Observation};
use dsh_sdk::host::file_types::Precondition;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData, TurnEnd, TurnEndReason};
use dsh_sdk::{Next, PerAgent, agent};
use std::collections::BTreeMap;

const OBSERVED: &str = "fs/observed";
/// The key that calls without an agent share. No session has an empty id.
const NO_AGENT: &str = "";

struct ObservationPolicy;
export!(ObservationPolicy: fs::observed, fs::write_intent, fs::edit_intent, agent::disposed);

type NextListener<'a> = Next<'a, ChangeIntent, Precondition>;

impl Plugin for ObservationPolicy {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let observations = Observations::default().install();
        fs::observed::listen(&cx, async |cx, observation| observations.log(cx, observation).await)?;
        observations.by_agent.forget_disposed_agents(&cx)?;
        // Later listeners still run, so that they can refuse.
        fs::write_intent::listen(&cx, async |cx, intent, next: NextListener<'_>| {
            observations.load_from_log(cx, &intent.agent).await?;
            let expect = observations.before_write(&intent);
            next.run(cx, intent).await.and(Ok(expect))
        })?;
        fs::edit_intent::listen(&cx, async |cx, intent, next: NextListener<'_>| {
            observations.load_from_log(cx, &intent.agent).await?;
            let expect = observations.before_edit(&intent)?;
            next.run(cx, intent).await.and(Ok(expect))
        })?;
        Ok(())
    }
}

/// The version at which each path was last seen; `None` if it was missing.
type Versions = BTreeMap<String, Option<String>>;

#[derive(Default)]
struct AgentObservations {
    versions: Versions,
    /// Whether `versions` includes what earlier runs logged.
    is_loaded: bool,
}

#[derive(Serialize, Deserialize)]
struct ObservedEvent {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
}

#[derive(Default)]
struct Observations {
    by_agent: PerAgent<AgentObservations>,
}

impl State for Observations {}

impl Observations {
    async fn log(&self, cx: &Context, observation: Observation) -> Result<()> {
        if let Observation { agent: Some(agent), path, version, .. } = observation.clone() {
            session::append(cx, &agent, EventData::other(OBSERVED, &ObservedEvent { path, version })?).await?;
        }
        self.record(observation);
        Ok(())
    }

    /// Loads the versions in the agent's log. This happens once, and only for an agent that changes a file.
    async fn load_from_log(&self, cx: &Context, agent: &Option<String>) -> Result<()> {
        let is_loaded = |id| self.by_agent.with(id, |known| known.is_loaded) == Some(true);
        let Some(id) = agent.as_deref().filter(|id| !is_loaded(*id)) else { return Ok(()) };
        let events = session::read_all(cx, id, 0, &[OBSERVED, "step/start", "turn/end"]).await?;
        let mut versions = logged_versions(events.into_iter().map(|event| event.data));
        self.by_agent.with_or_default(id, |known| {
            versions.append(&mut known.versions);
            *known = AgentObservations { versions, is_loaded: true };
        });
        Ok(())
    }

    fn record(&self, Observation { agent, path, version, .. }: Observation) {
        self.by_agent
            .with_or_default(agent.as_deref().unwrap_or(NO_AGENT), |known| known.versions.insert(path, version));
    }

    fn last_version(&self, intent: &ChangeIntent) -> Option<Option<String>> {
        self.by_agent
            .with(intent.agent.as_deref().unwrap_or(NO_AGENT), |known| known.versions.get(&intent.path).cloned())?
    }

    fn before_write(&self, intent: &ChangeIntent) -> Precondition {
        self.last_version(intent).flatten().map_or(Precondition::Absent, Precondition::Version)
    }

    fn before_edit(&self, intent: &ChangeIntent) -> Result<Precondition> {
        let path = &intent.path;
        match self.last_version(intent) {
            Some(Some(version)) => Ok(Precondition::Version(version)),
            Some(None) => Err(Error::new(
                "FS_NOT_FOUND",
                format!("{path} did not exist when you last read it; create it with write, or read it again"),
            )),
            None => Err(Error::new("FS_NOT_OBSERVED", format!("you have not read {path}; read it, then edit it"))),
        }
    }
}

/// Collects the versions in a log. The last step before a crash does not count, since its results may never have been
/// logged for the model to see.
fn logged_versions(events: impl Iterator<Item = EventData>) -> Versions {
    let (mut versions, mut in_step) = (Versions::new(), Vec::new());
    for event in events {
        match event {
            EventData::Other(other) => {
                in_step
                    .extend(serde_json::from_str(&other.data).map(|ObservedEvent { path, version }| (path, version)));
            }
            EventData::TurnEnd(TurnEnd { reason: TurnEndReason::Interrupted, .. }) => in_step.clear(),
            _ => versions.extend(in_step.drain(..)),
        }
    }
    versions.extend(in_step);
    versions
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decisions(observations: &Observations, agent: &str, path: &str) -> (Precondition, Result<Precondition, String>) {
        let intent = ChangeIntent { agent: Some(agent.into()), path: path.into(), extra: None };
        (observations.before_write(&intent), observations.before_edit(&intent).map_err(|error| error.code))
    }

    #[test]
    fn a_log_gives_every_observation_except_those_of_a_crashed_step() {
        let saw = |path: &str| EventData::other(OBSERVED, &ObservedEvent { path: path.into(), version: None }).unwrap();
        let step = || EventData::StepStart(session::Position { turn: 1, step: 1 });
        let crash = EventData::TurnEnd(TurnEnd { turn: 1, reason: TurnEndReason::Interrupted });
        let versions = logged_versions([step(), saw("/a"), step(), saw("/b"), crash, step(), saw("/c")].into_iter());
        assert_eq!(versions.keys().collect::<Vec<_>>(), ["/a", "/c"]);
    }

    #[test]
    fn each_agent_is_held_to_what_it_saw_last() {
        let observations = Observations::default();
        for (path, version) in [("/a", Some("1")), ("/a", Some("2")), ("/gone", Some("1")), ("/gone", None)] {
            observations.record(Observation {
                agent: Some("me".into()),
                path: path.into(),
                version: version.map(Into::into),
                extra: None,
            });
        }
        let latest = Precondition::Version("2".into());
        let unseen = (Precondition::Absent, Err("FS_NOT_OBSERVED".into()));
        assert_eq!(decisions(&observations, "me", "/a"), (latest.clone(), Ok(latest)));
        assert_eq!(decisions(&observations, "me", "/gone"), (Precondition::Absent, Err("FS_NOT_FOUND".into())));
        assert_eq!(decisions(&observations, "me", "/b"), unseen);
        assert_eq!(decisions(&observations, "other", "/a"), unseen);
        observations.by_agent.remove("me");
        assert_eq!(decisions(&observations, "me", "/a"), unseen);
    }
}
