//! Telling an agent that a job has ended. Wakes are counted, or one that restarts a failing job would never rest.

use crate::shown::Shown;
use dsh_sdk::ListenOptions;
use dsh_sdk::agent::{Activity, InboxNotice, agents, disposed, inbox};
use dsh_sdk::jobs::{Job, done};
use dsh_sdk::llm::{Message, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::InboxQueue;
use std::cell::RefCell;
use std::collections::BTreeMap;

struct Wakes {
    most: u32,
    /// By agent, since a person last spoke to it.
    spent: RefCell<BTreeMap<String, u32>>,
}
impl State for Wakes {}

pub fn start(cx: &Context, most: u32) -> Result<()> {
    let wakes = Wakes { most, spent: RefCell::default() }.install();
    done::listen(cx, notify)?;
    inbox::listen_with(cx, ListenOptions::topics(["claimed"]), async |_, InboxNotice { agent, message, .. }| {
        if matches!(message.source, Source::User) {
            wakes.spent.borrow_mut().remove(&agent);
        }
        Ok(())
    })?;
    disposed::listen(cx, async |_, agent| {
        wakes.spent.borrow_mut().remove(&agent);
        Ok(())
    })?;
    Ok(())
}

async fn notify(cx: &Context, job: Job) -> Result<()> {
    if job.reported {
        return Ok(());
    }
    let agent = job.spec.agent.clone();
    let summary = Shown::from(job).ending();
    let notice = Message::notice("tool-jobs", &summary, format!("{summary}. job_output has what it wrote."));
    let sent = async {
        let is_idle = agents::status(cx, agent.clone()).await? == Activity::Idle;
        let wake = Wakes::get().allow(&agent, is_idle);
        agents::send(cx, agent, notice, InboxQueue::NextStep, wake).await
    };
    match sent.await {
        Err(error) if error.is("AGENT_NOT_FOUND") => Ok(()),
        sent => sent,
    }
}

impl Wakes {
    /// A busy agent may be woken too, at no cost, in case its turn ends before the notice arrives.
    fn allow(&self, agent: &str, is_idle: bool) -> bool {
        let mut spent = self.spent.borrow_mut();
        let spent = spent.entry(agent.into()).or_default();
        let is_allowed = *spent < self.most;
        *spent += u32::from(is_allowed && is_idle);
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_waking_an_idle_agent_counts_and_each_has_its_own_count() {
        let wakes = Wakes { most: 2, spent: RefCell::default() };
        let asked = [("a", false), ("a", true), ("a", true), ("a", true), ("a", false), ("b", true)];
        assert_eq!(asked.map(|(agent, is_idle)| wakes.allow(agent, is_idle)), [true, true, true, false, false, true]);
    }
}
