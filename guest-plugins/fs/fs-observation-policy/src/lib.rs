//! Read before write: an agent may change a file only as it last saw it.

use dsh_sdk::Next;
use dsh_sdk::agent;
use dsh_sdk::fs::{self, ChangeIntent, Observation};
use dsh_sdk::host::file_types::Precondition;
use dsh_sdk::prelude::*;
use std::cell::RefCell;
use std::collections::BTreeMap;

struct ObservationPolicy;
export!(ObservationPolicy: fs::observed, fs::write_intent, fs::edit_intent, agent::disposed);

type Rest<'a> = Next<'a, ChangeIntent, Precondition>;

impl Plugin for ObservationPolicy {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let seen = Seen::default().install();
        fs::observed::listen(&cx, async |_, observation| {
            seen.record(observation);
            Ok(())
        })?;
        agent::disposed::listen(&cx, async |_, agent| {
            seen.forget(agent);
            Ok(())
        })?;
        // Later listeners still run, so that they can refuse.
        fs::write_intent::listen(&cx, async |cx, intent, rest: Rest<'_>| {
            let expect = seen.before_write(&intent);
            rest.run(cx, intent).await.and(Ok(expect))
        })?;
        fs::edit_intent::listen(&cx, async |cx, intent, rest: Rest<'_>| {
            let expect = seen.before_edit(&intent)?;
            rest.run(cx, intent).await.and(Ok(expect))
        })?;
        Ok(())
    }
}

/// The version at which each path was last seen; `None` if it was missing.
type Versions = BTreeMap<String, Option<String>>;

#[derive(Default)]
struct Seen {
    by_agent: RefCell<BTreeMap<Option<String>, Versions>>,
}

impl State for Seen {}

impl Seen {
    fn record(&self, Observation { agent, path, version }: Observation) {
        self.by_agent.borrow_mut().entry(agent).or_default().insert(path, version);
    }

    fn forget(&self, agent: String) {
        self.by_agent.borrow_mut().remove(&Some(agent));
    }

    fn last(&self, intent: &ChangeIntent) -> Option<Option<String>> {
        self.by_agent.borrow().get(&intent.agent)?.get(&intent.path).cloned()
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

#[cfg(test)]
mod tests {
    use super::*;

    fn decisions(seen: &Seen, agent: &str, path: &str) -> (Precondition, Result<Precondition, String>) {
        let intent = ChangeIntent { agent: Some(agent.into()), path: path.into() };
        (seen.before_write(&intent), seen.before_edit(&intent).map_err(|error| error.code))
    }

    #[test]
    fn each_agent_is_held_to_what_it_saw_last() {
        let seen = Seen::default();
        for (path, version) in [("/a", Some("1")), ("/a", Some("2")), ("/gone", Some("1")), ("/gone", None)] {
            seen.record(Observation { agent: Some("me".into()), path: path.into(), version: version.map(Into::into) });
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
