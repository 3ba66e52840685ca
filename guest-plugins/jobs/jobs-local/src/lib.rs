//! The `jobs` seam, in memory.

mod history;
mod job;
mod owner;

use dsh_sdk::agent::{StepDecision, StepProposal, agents, pre_step};
use dsh_sdk::background::{StopRequest, Target, ending, pending, stopping};
use dsh_sdk::jobs::{Job, JobOutput, JobSpec, JobStatus, jobs, launcher};
use dsh_sdk::prelude::*;
use dsh_sdk::tools::catalog;
use dsh_sdk::{ListenOptions, Next, PerAgent, task, warn};
use job::LocalJob;
use owner::Owner;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::Duration;

const DEFAULT_MAX_RUNNING: usize = 10;

struct Jobs {
    max_running: usize,
    owners: PerAgent<Rc<Owner>>,
}
impl State for Jobs {}
export!(Jobs: jobs, launcher, pending, ending, stopping, pre_step);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    /// How many jobs one agent may have running or stopping; 10 by default.
    max_concurrent_jobs_per_owner: Option<NonZeroUsize>,
}

impl Plugin for Jobs {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let max_running = config.max_concurrent_jobs_per_owner.map_or(DEFAULT_MAX_RUNNING, NonZeroUsize::get);
        Self { max_running, owners: PerAgent::default() }.install();
        pre_step::listen_with(&cx, ListenOptions::topics(["input"]).and_unless("first"), name_lost_jobs)?;
        pending::listen_with(&cx, ListenOptions::default().once_used(), wait_for_awaited)?;
        ending::listen_with(&cx, ListenOptions::default().once_used(), end_with_run)?;
        stopping::listen(&cx, stop_for_user)?;
        Ok(())
    }

    async fn unload() {
        kill_and_wait(&Self::get().owners.filter_map(|_, owner| Some(owner.jobs())).concat()).await;
    }

    fn describe(manifest: &mut Manifest) {
        // Optional, so that jobs outlast a reload of the tool registry.
        manifest.name(jobs::NAME, "jobs").remote(jobs::NAME).optional(catalog::NAME);
    }
}

impl Jobs {
    async fn owner(&self, cx: &Context, agent: &str) -> Result<Rc<Owner>> {
        if let Some(owner) = self.owners.get(agent) {
            return Ok(owner);
        }
        let (cx, used_ids) = (agents::context_of(cx, agent.into()).await?, history::used_ids(cx, agent).await?);
        // Another call may have made the owner meanwhile.
        if let Some(owner) = self.owners.get(agent) {
            return Ok(owner);
        }
        let owner = Rc::new(Owner::new(cx, &used_ids));
        self.owners.insert_scoped(&owner.cx, agent, owner.clone());
        let watched = owner.clone();
        task::spawn(async move {
            watched.cx.cancelled().await;
            kill_and_wait(&watched.jobs()).await;
        });
        Ok(owner)
    }

    fn of_agent(agent: &str) -> Vec<Rc<LocalJob>> {
        Self::get().owners.get(agent).map(|owner| owner.jobs()).unwrap_or_default()
    }

    fn find(agent: &str, id: &str) -> Result<Rc<LocalJob>> {
        Self::of_agent(agent).into_iter().find(|job| job.id().eq_ignore_ascii_case(id.trim())).ok_or_else(|| {
            let newest: Vec<_> = Self::of_agent(agent).iter().rev().take(10).map(|job| job.id()).collect();
            let known = match newest.is_empty() {
                true => "you have none, and jobs don't outlast the run that started them".into(),
                false => format!("your newest are {}", newest.join(", ")),
            };
            Error::new("JOB_NOT_FOUND", format!("there is no job `{id}`; {known}"))
        })
    }

    /// The jobs of `root`, in whose scope `cx` is, and of its descendants.
    fn of_agent_and_descendants(cx: &Context, root: &str) -> Vec<Rc<LocalJob>> {
        let scope = cx.scopes().first().copied();
        let is_beneath = |owner: &Owner| scope.is_some_and(|scope| owner.cx.scopes().contains(&scope));
        Self::get()
            .owners
            .filter_map(|agent, owner| (agent == root || is_beneath(owner)).then(|| owner.jobs()))
            .concat()
    }
}

async fn name_lost_jobs(
    cx: &Context,
    step: StepProposal,
    next: Next<'_, StepProposal, StepDecision>,
) -> Result<StepDecision> {
    // A session's first turn has no earlier run.
    let (agent, may_have_lost) = (step.agent.clone(), step.at.step == 1 && step.at.turn > 1);
    let mut decision = next.run(cx, step).await?;
    if let StepDecision::Enter(messages) = &mut decision
        && may_have_lost
        && !messages.is_empty()
    {
        let is_live = |id: &str| Jobs::of_agent(&agent).iter().any(|job| job.id() == id && !job.has_ended());
        messages.splice(..0, history::note_on_lost_jobs(cx, &agent, is_live).await?);
    }
    Ok(decision)
}

async fn wait_for_awaited(cx: &Context, root: String) -> Result<Option<String>> {
    let jobs = Jobs::of_agent_and_descendants(cx, &root);
    let Some(job) = jobs.iter().find(|job| job.is_awaited() && !job.is_settled()) else { return Ok(None) };
    _ = cx.until_cancelled(job.settled()).await;
    Ok(Some(format!("the job {}", job.title())))
}

async fn end_with_run(cx: &Context, root: String) -> Result<()> {
    let jobs = Jobs::of_agent_and_descendants(cx, &root);
    for job in jobs.iter().filter(|job| !job.is_awaited() && job.snapshot().status == JobStatus::Running) {
        warn!("ending the background job {}, which was still running", job.title());
    }
    kill_and_wait(&jobs).await;
    Ok(())
}

async fn stop_for_user(cx: &Context, StopRequest { agent, target, .. }: StopRequest) -> Result<()> {
    let mut jobs = Jobs::of_agent_and_descendants(cx, &agent);
    let mut reason = "The user stopped it, so don't start it again unless they ask.".to_string();
    match target {
        Target::Everything => {}
        Target::One(id) => jobs = Vec::from_iter(Jobs::find(&agent, &id)),
        Target::Beyond(mode) => {
            jobs.retain(|job| job.sandbox_mode() > mode);
            reason = format!("It was stopped because the user narrowed the sandbox to {}.", mode.name());
        }
        Target::Other(_) => jobs.clear(),
    }
    jobs.iter().for_each(|job| job.stop(&reason));
    for job in jobs {
        job.settled().await;
    }
    Ok(())
}

/// Every job is killed before any is awaited, so that their grace periods overlap.
async fn kill_and_wait(jobs: &[Rc<LocalJob>]) {
    jobs.iter().for_each(|job| job.abandon());
    for job in jobs {
        job.settled().await;
    }
}

impl launcher::Guest for Jobs {
    async fn start(cx: &Context, spec: JobSpec, work: Callback) -> Result<String> {
        if !catalog::definitions(cx).await?.iter().any(|tool| tool.traits.reads_jobs()) {
            let why = "this agent has no job_output tool to read a job with; leave out run_in_background";
            return Err(Error::new("JOB_TOOLS_UNAVAILABLE", why));
        }
        let this = Self::get();
        this.owner(cx, &spec.agent).await?.start(cx, spec, work, this.max_running).await
    }
}

impl jobs::Guest for Jobs {
    async fn all(_: &Context, agent: String) -> Result<Vec<Job>> {
        Ok(Self::of_agent(&agent).iter().map(|job| job.snapshot()).collect())
    }

    async fn read(cx: &Context, agent: String, id: String) -> Result<JobOutput> {
        Self::find(&agent, &id)?.read(cx).await
    }

    async fn wait(cx: &Context, agent: String, id: String, timeout_ms: u64) -> Result<Job> {
        Self::find(&agent, &id)?.wait(cx, Duration::from_millis(timeout_ms)).await
    }

    async fn kill(_: &Context, agent: String, id: String) -> Result<Job> {
        Ok(Self::find(&agent, &id)?.kill())
    }
}
