//! Tells an agent that a job has ended. Wakes are limited, or an agent that keeps restarting a failing job would never
//! stop.

use crate::view::JobView;
use dsh_sdk::agent::{Activity, InboxNotice, agents, inbox};
use dsh_sdk::jobs::{Job, done};
use dsh_sdk::llm::{Message, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::InboxQueue;
use dsh_sdk::{ListenOptions, PerAgent, extra};

struct WakeBudget {
    max_wakes: u32,
    /// How often each agent has been woken since a person last sent it a message.
    spent: PerAgent<u32>,
}
impl State for WakeBudget {}

pub fn start(cx: &Context, max_wakes: u32) -> Result<()> {
    let budget = WakeBudget { max_wakes, spent: PerAgent::default() }.install();
    done::listen(cx, notify)?;
    let claimed = ListenOptions::topics(["claimed"]).once_used();
    inbox::listen_with(cx, claimed, async |_, InboxNotice { agent, message, .. }| {
        if matches!(message.source, Source::User) {
            budget.spent.remove(&agent);
        }
        Ok(())
    })?;
    budget.spent.forget_disposed_agents(cx)
}

async fn notify(cx: &Context, job: Job) -> Result<()> {
    if job.reported {
        return Ok(());
    }
    let agent = job.spec.agent.clone();
    let stopped_because = extra::get_as::<String>(&job.extra, "stoppedBecause");
    let summary = JobView::from(job).end_summary();
    let advice = stopped_because.as_deref().unwrap_or("job_output has what it wrote.");
    let notice = Message::notice("tool-jobs", &summary, format!("{summary}. {advice}"));
    let sent = async {
        let is_idle = agents::status(cx, agent.clone()).await? == Activity::Idle;
        let wake = stopped_because.is_none() && WakeBudget::get().allow(&agent, is_idle);
        agents::send(cx, agent, notice, InboxQueue::NextStep, wake).await
    };
    match sent.await {
        Err(error) if error.is("AGENT_NOT_FOUND") => Ok(()),
        sent => sent,
    }
}

impl WakeBudget {
    /// A busy agent may be woken too, at no cost, in case its turn ends before the notice arrives.
    fn allow(&self, agent: &str, is_idle: bool) -> bool {
        self.spent.with_or_default(agent, |spent| {
            let is_allowed = *spent < self.max_wakes;
            *spent += u32::from(is_allowed && is_idle);
            is_allowed
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_waking_an_idle_agent_counts_and_each_has_its_own_count() {
        let budget = WakeBudget { max_wakes: 2, spent: PerAgent::default() };
        let asked = [("a", false), ("a", true), ("a", true), ("a", true), ("a", false), ("b", true)];
        assert_eq!(asked.map(|(agent, is_idle)| budget.allow(agent, is_idle)), [true, true, true, false, false, true]);
    }
}
