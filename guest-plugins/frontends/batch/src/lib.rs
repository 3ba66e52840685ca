//! `dsh batch`. A task is finished once its line is in the results, so a run that is killed repeats only the rest.

mod progress;
mod queue;
mod rate_limit;
mod results;
mod run;
mod tasks;
mod workspace;

use dsh_agent_control::{AgentManager, USAGE, meter};
use dsh_sdk::host::{app, console};
use dsh_sdk::llm::{self, Chunk};
use dsh_sdk::prelude::*;
use dsh_sdk::surface::{Batch, startup};
use dsh_sdk::{Canceller, agent, task, text};
use futures::future::join_all;
use progress::Progress;
use queue::{Attempt, Queue};
use results::Results;
use std::cell::{OnceCell, RefCell};

/// This exit code differs from 1, so that a scheduler can tell that another try would change nothing.
const SOME_NOT_COMPLETED: u8 = 3;

struct Runner {
    manager: AgentManager,
    batch: Batch,
    /// Cancelling this ends the running tasks, and leaves them without a result.
    stop: Canceller,
    /// The error that stopped the batch, because it would fail every other task too.
    fatal_error: OnceCell<Error>,
}
impl State for Runner {}
export!(Runner: llm::stream, llm::chunks, agent::request_error);

impl Plugin for Runner {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let batch =
            startup::given(&cx).await?.batch.ok_or_else(|| Error::config("this row is for the profile batch"))?;
        let this = Self {
            manager: AgentManager::new(&cx).await?,
            batch,
            stop: Canceller::new(&cx),
            fatal_error: OnceCell::new(),
        }
        .install();
        rate_limit::install(&cx)?;
        task::spawn(async {
            app::stop_requested().await;
            this.stop.cancel();
        });
        task::spawn(async {
            app::ready().await;
            app::exit(this.run_all().await.unwrap_or_else(|error| {
                console::print_error(&format!("dsh: {}\n", text::escape_controls(&error.message)));
                if error.is(USAGE) { 2 } else { 1 }
            }));
        });
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        AgentManager::describe(manifest);
    }
}

impl llm::chunks::Guest for Runner {
    async fn next(via: &Callback, cx: &Context) -> Result<Vec<Chunk>> {
        meter::next(via, cx).await
    }
}

impl Runner {
    /// Returns the exit code.
    async fn run_all(&self) -> Result<u8> {
        let Batch { shard, shards, jobs, .. } = self.batch;
        let all = tasks::load(&self.manager.cx, &self.batch).await?;
        let own: Vec<_> = all.into_iter().skip(shard as usize).step_by(shards as usize).collect();
        let (results, finished) = Results::open(&self.batch).await?;
        let progress = Progress::new(own.len(), own.iter().filter_map(|task| finished.get(&task.id).copied()));
        let queue = RefCell::new(Queue::new(own.iter().filter(|task| !finished.contains_key(&task.id)), jobs as usize));
        let (cx, outage) = (self.stop.context(), RefCell::new(String::new()));
        let work = async || {
            while let Some(Attempt { task, is_last }) = { queue.borrow_mut().next().filter(|_| !cx.is_cancelled()) } {
                let recorded = async {
                    let outcome = run::run(self, task).await?;
                    match &outcome.outage {
                        Some(why) if !is_last => {
                            outage.replace(why.clone());
                            queue.borrow_mut().park(task);
                            return Ok(());
                        }
                        None if outcome.steps > 0 => queue.borrow_mut().server_is_up(),
                        _ => {}
                    }
                    results.add(&outcome).await.map(|is_completed| progress.add(is_completed))
                };
                match recorded.await {
                    Ok(()) => {}
                    Err(_) if cx.is_cancelled() => {}
                    Err(error) => {
                        _ = self.fatal_error.set(error);
                        self.stop.cancel();
                    }
                }
            }
        };
        join_all((0..jobs).map(|_| work())).await;
        if queue.borrow().is_stalled() && !cx.is_cancelled() {
            let why =
                format!("the model's server seems to be down: {}. Run the same command again to go on", outage.take());
            _ = self.fatal_error.set(Error::new("OUTAGE", why));
        }
        let all_completed = progress.finish(&results.path);
        self.fatal_error.get().cloned().map_or(Ok(if all_completed { 0 } else { SOME_NOT_COMPLETED }), Err)
    }
}
