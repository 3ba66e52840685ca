//! The `codeRuntime` provider. Each program gets a `js-engine` of its own, which is compiled on first use.

mod config;
mod run;

use config::Config;
use dsh_sdk::children::{ChildRow, Component};
use dsh_sdk::code::{Completion, Failure, Program, engine, runtime, supervisor};
use dsh_sdk::prelude::*;
use dsh_sdk::task::{self, Signal, race};
use dsh_sdk::workers::{self, Limit};
use run::Run;
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

/// The kernel allows a plugin this many children. Further programs wait their turn.
const MAX_ENGINES: usize = 64;

struct CodeRuntime {
    row: String,
    config: Config,
    /// The programs that are running, by the id of their engine's row.
    runs: RefCell<BTreeMap<String, Rc<Run>>>,
    started: Cell<u64>,
    run_ended: Signal,
}

impl State for CodeRuntime {}
export!(CodeRuntime: runtime, supervisor);

impl Plugin for CodeRuntime {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        Self {
            row: cx.caller(),
            config,
            runs: RefCell::default(),
            started: Cell::new(0),
            run_ended: Signal::default(),
        }
        .install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        // The supervisor is open, so that an engine needs no grant at all.
        manifest.name(runtime::NAME, "codeRuntime").open(supervisor::NAME);
    }
}

impl runtime::Guest for CodeRuntime {
    async fn run(cx: &Context, program: Program, bindings: Callback) -> Result<Completion> {
        let this = Self::get();
        this.wait_for_free_engine(cx).await?;
        this.started.update(|started| started + 1);
        let (name, run) = (format!("engine-{}", this.started.get()), Rc::new(Run::new(this.config.max_output_bytes)));
        let id = format!("{}/{name}", this.row);
        this.runs.borrow_mut().insert(id.clone(), run.clone());
        let ended = this.supervise(cx, &name, &run, program, bindings).await;
        workers::kill(name).await;
        this.runs.borrow_mut().remove(&id);
        this.run_ended.notify();
        Ok(run.complete(ended?))
    }
}

impl CodeRuntime {
    /// The wait has a time limit, because every engine may be waiting for a subagent that needs an engine too.
    async fn wait_for_free_engine(&self, cx: &Context) -> Result<()> {
        let room = cx.until_cancelled(self.run_ended.until(|| self.runs.borrow().len() < MAX_ENGINES));
        race(room, async {
            task::sleep(Duration::from_millis(self.config.max_wall_ms.get())).await;
            Err(Error::new("UNAVAILABLE", format!("{MAX_ENGINES} programs are running already; run fewer at once")))
        })
        .await
    }

    async fn supervise(
        &self,
        cx: &Context,
        name: &str,
        run: &Run,
        program: Program,
        bindings: Callback,
    ) -> Result<Result<Option<String>, Failure>> {
        let (config, untimed) = (&self.config, program.untimed);
        let compute_ms = config.compute_ms.get();
        let busy_ms = program.busy_ms.map_or(compute_ms, |asked| asked.clamp(1, compute_ms));
        let limits = json!({"memoryMb": config.memory_mb, "busyMs": busy_ms, "callTimeoutMs": compute_ms});
        let component = Component::Bundled("js-engine".into());
        let child = ChildRow { name: name.into(), component, config: "{}".into(), grants: "{}".into(), extra: None };
        workers::start(cx, child, limits.to_string()).await?;
        let handle = run.engine.take().ok_or_else(|| Error::new("UNAVAILABLE", "the engine did not start"))?;

        // The clocks start only here, so compiling the engine costs the program nothing.
        let finished = async {
            match engine::run(&handle, cx, program, bindings).await {
                Ok(Completion { failure: Some(failure), .. }) => Err(failure),
                Ok(Completion { value, .. }) => value.map(|value| check_value(run, value)).transpose(),
                Err(error) => Err(self.explain(name, run, &error, busy_ms)),
            }
        };
        let overdue = async {
            if untimed {
                return pending().await;
            }
            task::sleep(Duration::from_millis(config.max_wall_ms.get())).await;
            run.failure_in_loop("timeout", format!("it took over {} ms in all; do less at a time", config.max_wall_ms))
        };
        let stopped = cx.until_cancelled(race(run.overflowed(), overdue));
        Ok(race(finished, async { Err(stopped.await.unwrap_or_else(|_| run::failure("abort", "it was cancelled"))) })
            .await)
    }

    /// Explains to the model why the engine `name` did not finish its program.
    fn explain(&self, name: &str, run: &Run, error: &Error, busy_ms: u64) -> Failure {
        let timeout =
            |ms| run.failure_in_loop("timeout", format!("it computed for over {ms} ms; does a loop never end?"));
        match Limit::from_error(name, error) {
            Some(Limit::Busy) => timeout(busy_ms),
            Some(Limit::CallTimeout) => timeout(self.config.compute_ms.get()),
            Some(Limit::Memory) => {
                let message = format!("it needed over {} MB of memory; keep less at a time", self.config.memory_mb);
                run.failure_in_loop("worker-exit", message)
            }
            Some(Limit::Message) => run.too_much_output(),
            _ => run::failure("worker-exit", &error.message),
        }
    }

    fn run_of(cx: &Context) -> Result<Rc<Run>> {
        let run = Self::get().runs.borrow().get(&cx.caller()).cloned();
        run.ok_or_else(|| Error::new("INVALID", "only the runtime's own engines may call its supervisor"))
    }
}

fn check_value(run: &Run, value: String) -> Result<String, Failure> {
    if !run.count_output(value.len()) {
        return Err(run.too_much_output());
    }
    match serde_json::from_str::<Value>(&value) {
        Ok(_) => Ok(value),
        Err(error) => Err(run::failure("invalid-output", format!("the returned value can't be passed on: {error}"))),
    }
}

impl supervisor::Guest for CodeRuntime {
    async fn attach(cx: &Context, engine: Callback) -> Result<()> {
        Self::run_of(cx).map(|run| run.engine.set(Some(engine)))
    }

    async fn log(cx: &Context, text: String) -> Result<()> {
        Self::run_of(cx).map(|run| run.log(text))
    }

    async fn looping(cx: &Context, line: u32) -> Result<()> {
        Self::run_of(cx).map(|run| run.loop_line.set(Some(line)))
    }
}
