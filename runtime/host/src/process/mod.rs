//! Programs, started inside the caller's confinement.

mod blame;
mod environment;
mod grant;
mod network;
mod private_temp;
mod running;
mod signals;

pub(crate) use environment::for_child;
pub(crate) use environment::{is_secret, withheld, words};
pub(crate) use grant::ProcessGrant;
pub(crate) use network::Forwards;

use crate::hosts::Openings;
use crate::http::{Redactor, missing_credential};
use crate::machine::for_sandbox;
use crate::secrets::{SecretRules, Secrets};
use crate::view::{context, pure_view, without_side_effect};
use crate::{HasView, Machine, Question, View, view};
use bindings::dsh::host::process::{self, Host, HostChild, HostChildWithStore, HostWithStore};
use bindings::dsh::host::process_types::{Command, Enforcement, ExitStatus, Failure, Output};
use dsh_config::Credentials;
use dsh_kernel::{Blob, Context, Effect, Error, State};
use dsh_sandbox::{Exit, Limits, Mode, Stdin};
use grant::Privileges;
use network::Gateway;
use private_temp::PrivateTemp;
use running::{Progress, Running};
use std::sync::Arc;
use std::time::Duration;
use wasmtime::component::{Accessor, Linker, Resource};
use wasmtime::{Result, StoreContextMut};

bindings!("import dsh:host/process@1.1.0;", "dsh:host/process.child" => crate::process::Child);

pub struct Child {
    running: Arc<Running>,
    effect: Effect,
}

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    process::add_to_linker::<_, HasView>(linker, view)?;
    let own_cwd = |mut store: StoreContextMut<State>, ()| Ok((pure_view(store.data_mut()).own_cwd()?,));
    without_side_effect(linker, "dsh:host/process@1.1.0", "own-cwd", own_cwd)
}

impl Host for View<'_> {
    fn own_id(&mut self) -> Result<u32> {
        Ok(std::process::id())
    }

    fn own_cwd(&mut self) -> Result<String> {
        Question::WorkingFolder.ask(self)
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn spawn(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        command: Command,
    ) -> Result<Result<Resource<Child>, Error>> {
        let cx = context(accessor, &cx)?;
        let program = command.argv.first().cloned().unwrap_or_default();
        let permitted = accessor.with(|mut access| {
            let view = access.get();
            let checked = view.granted.process.check(&command.argv, command.env.iter().map(|(name, _)| name.as_str()));
            view.instance.audit("process", &program, checked.is_ok());
            for name in checked.iter().flat_map(|privileges| &privileges.secrets) {
                view.instance.audit("secret", name, true);
            }
            checked.map(|privileges| (view.machine().clone(), privileges)).map_err(Error::denied)
        });
        let running = match cx
            .until_cancelled(async {
                let (machine, privileges) = permitted?;
                start(machine, privileges, &cx, command).await
            })
            .await
        {
            Ok(running) => Arc::new(running),
            Err(error) => return Ok(Err(error)),
        };
        accessor.with(|mut access| {
            let (view, to_kill) = (access.get(), running.clone());
            let effect = view.instance.effect(format!("process {program}"), async move { to_kill.kill().await });
            Ok(Ok(view.table.push(Child { running, effect })?))
        })
    }

    async fn probe(accessor: &Accessor<T, Self>, cx: Resource<Context>) -> Result<Result<Enforcement, Error>> {
        let confinement = for_sandbox(context(accessor, &cx)?.confinement());
        let machine = accessor.with(|mut access| access.get().machine().clone());
        Ok(machine.sandbox.enforcement(&confinement).await.map_err(sandbox_error).map(
            |enforcement| match enforcement {
                dsh_sandbox::Enforcement::Full => Enforcement::Full,
                dsh_sandbox::Enforcement::Partial(gaps) => Enforcement::Partial(gaps),
                dsh_sandbox::Enforcement::Unconfined => Enforcement::Unconfined,
            },
        ))
    }

    async fn causes(accessor: &Accessor<T, Self>, cx: Resource<Context>, failures: Vec<Failure>) -> Result<bool> {
        let confinement = for_sandbox(context(accessor, &cx)?.confinement());
        let machine = accessor.with(|mut access| access.get().machine().clone());
        Ok(tokio::task::spawn_blocking(move || blame::causes(&machine, &confinement, &failures)).await?)
    }
}

impl HostChild for View<'_> {
    fn signal(&mut self, child: Resource<Child>, name: String) -> Result<Result<(), Error>> {
        let running = &self.table.get(&child)?.running;
        Ok(signals::by_name(&name).map(|signal| running.signal(signal)).map_err(Error::invalid))
    }

    fn denied_hosts(&mut self, child: Resource<Child>) -> Result<Vec<String>> {
        Ok(self.table.get(&child)?.running.denied_hosts.list())
    }

    fn drop(&mut self, child: Resource<Child>) -> Result<()> {
        let Child { running, effect } = self.table.delete(child)?;
        if !running.has_exited() {
            // The effect stays registered until the process is dead, so that an unload meanwhile waits for it.
            tokio::spawn(async move {
                running.kill().await;
                drop(effect);
            });
        }
        Ok(())
    }
}

impl<T> HostChildWithStore<T> for HasView {
    async fn next(
        accessor: &Accessor<T, Self>,
        child: Resource<Child>,
        cx: Resource<Context>,
    ) -> Result<Result<Vec<Output>, Error>> {
        let (running, cx) = (running(accessor, &child)?, context(accessor, &cx)?);
        let read = async { running.next().await.map_err(|error| io_error("read a program's output", error)) };
        match cx.until_cancelled(read).await {
            Ok(progress) => accessor.with(|mut access| outputs(access.get(), progress).map(Ok)),
            Err(error) => Ok(Err(error)),
        }
    }

    async fn write(
        accessor: &Accessor<T, Self>,
        child: Resource<Child>,
        cx: Resource<Context>,
        bytes: Vec<u8>,
    ) -> Result<Result<(), Error>> {
        let (running, cx) = (running(accessor, &child)?, context(accessor, &cx)?);
        let _charge = accessor.with(|mut access| access.get().instance.charge(bytes.len()))?;
        let closed = |_| Error::new("STDIN_CLOSED", "the program takes no more input");
        Ok(cx.until_cancelled(async { running.write(&bytes).await.map_err(closed) }).await)
    }

    async fn terminate(
        accessor: &Accessor<T, Self>,
        child: Resource<Child>,
        grace_ms: u64,
    ) -> Result<Result<(), Error>> {
        running(accessor, &child)?.terminate(Duration::from_millis(grace_ms)).await;
        Ok(Ok(()))
    }
}

async fn start(
    machine: Arc<Machine>,
    privileges: Privileges,
    cx: &Context,
    command: Command,
) -> Result<Running, Error> {
    let mut secrets = Vec::new();
    for name in privileges.secrets {
        let missing = || missing_credential(&name, &Credentials::path(&machine.environment));
        secrets.push((name.clone(), machine.credentials().get(&name).ok_or_else(missing)?.expose().to_string()));
    }
    let redactor = Redactor::new(secrets.iter().map(|(_, value)| value.as_str()));
    let mut confinement = for_sandbox(cx.confinement());
    // A command could plant code in the caches that it shares with a program that has more rights.
    confinement.has_own_caches &= secrets.is_empty() && !privileges.network;
    confinement.network |= privileges.network;
    if privileges.unconfined {
        confinement.mode = Mode::DangerFullAccess;
    }
    let private_temp = (!secrets.is_empty()).then(|| PrivateTemp::new(machine.clone())).transpose();
    let private_temp = private_temp.map_err(|error| io_error("make a temp folder", error))?;
    confinement.temp = private_temp.as_ref().map(|private_temp| private_temp.temp.clone()).or(confinement.temp);

    let is_masked = command.extra.as_deref().and_then(|extra| serde_json::from_str(extra).ok());
    let is_masked = is_masked.is_some_and(|extra: serde_json::Value| extra["masked"] == true);
    let masked = Secrets::of(&machine, cx.confinement())?.filter(|_| is_masked);
    if let Some(masked) = &masked {
        // The program may print a secret and then remove its file.
        masked.current().await?;
    }
    let passed = SecretRules::of(cx.confinement())?.pass_env;
    confinement.limits = limits_of(cx.confinement())?;
    let gateway = Gateway::open(&machine, &mut confinement, Openings::of(cx.confinement())?).await?;

    let added = command.env.into_iter().chain(secrets).collect();
    // The workspace's `.env` is left to the project's own loaders, which let a variable that is already set win.
    let env = environment::for_child(machine.environment.trusted(), &machine.secret_names.lock(), &passed, added);
    let stdin = match command.terminal {
        Some(size) => Stdin::Terminal { columns: size.columns, rows: size.rows },
        None if command.pipe_stdin => Stdin::Pipe,
        None => Stdin::Null,
    };
    let argv = command.argv.into_iter().map(Into::into).collect();
    let mut command = dsh_sandbox::Command { argv, cwd: machine.expand_home(&command.cwd), env, stdin };
    command.env.extend(gateway.iter().flat_map(Gateway::variables));
    let child = machine.sandbox.spawn(command, &confinement).await.map_err(sandbox_error)?;
    let all_gone = child.all_gone();
    let mut running = Running::new(child, redactor, private_temp).masking(masked);
    if let Some(gateway) = gateway {
        running.denied_hosts = gateway.denied.clone();
        // A server that the command leaves running keeps its network.
        tokio::spawn(async move {
            all_gone.await;
            drop(gateway);
        });
    }
    Ok(running)
}

fn limits_of(confinement: &dsh_kernel::Confinement) -> Result<Limits, Error> {
    #[derive(serde::Deserialize)]
    struct Extra {
        limits: Option<Limits>,
    }
    let extra = serde_json::from_str::<Extra>(confinement.extra.as_deref().unwrap_or("{}"));
    let invalid = |error| Error::invalid(format!("the sandbox's limits are not valid: {error}"));
    Ok(extra.map_err(invalid)?.limits.unwrap_or_default())
}

fn running<T>(accessor: &Accessor<T, HasView>, child: &Resource<Child>) -> Result<Arc<Running>> {
    crate::view::with_resource(accessor, child, |child| child.running.clone())
}

fn outputs(view: View<'_>, Progress { stdout, stderr, exit }: Progress) -> Result<Vec<Output>> {
    let mut outputs = Vec::new();
    for (bytes, output) in [(stdout, Output::Stdout as fn(_) -> _), (stderr, Output::Stderr)] {
        if !bytes.is_empty() {
            outputs.push(output(view.table.push(Blob::new(bytes, view.instance)?)?));
        }
    }
    outputs.extend(exit.map(|exit| match exit {
        Exit::Code(code) => Output::Exit(ExitStatus::Code(code)),
        Exit::Signal(number) => Output::Exit(ExitStatus::Signal(signals::name_of(number))),
    }));
    Ok(outputs)
}

fn sandbox_error(error: dsh_sandbox::Error) -> Error {
    use dsh_sandbox::Error::{Broken, Cwd, Invalid, Program, ShutDown, Unavailable};
    match error {
        Invalid(_) | Program { .. } | Cwd { .. } => Error::new("SPAWN_FAILED", error.to_string()),
        Broken(_) | ShutDown => Error::new("SANDBOX_UNAVAILABLE", error.to_string()),
        Unavailable(_) => Error::new(
            "SANDBOX_UNAVAILABLE",
            format!("{error}. The user can run commands unconfined with --permission danger-full-access"),
        ),
    }
}

fn io_error(action: &str, error: std::io::Error) -> Error {
    Error::new("IO_ERROR", format!("can't {action}: {error}"))
}
