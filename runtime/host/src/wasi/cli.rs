//! `wasi:cli`: granted variables, no arguments, no input, no terminal, and output that goes to the log.

use super::{HasWasi, Wasi, log_info, pure};
use crate::process::is_secret;
use dsh_kernel::State;
use wasmtime::component::{Linker, Resource};
use wasmtime::{Result, bail};
use wasmtime_wasi::cli::{WasiCli, WasiCliCtxView};
use wasmtime_wasi::p2::DynOutputStream;
use wasmtime_wasi::p2::bindings::cli::{self, environment, exit, stderr, stdout};

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    environment::add_to_linker::<_, HasWasi>(linker, pure)?;
    exit::add_to_linker::<_, HasWasi>(linker, pure)?;
    stdout::add_to_linker::<_, HasWasi>(linker, pure)?;
    stderr::add_to_linker::<_, HasWasi>(linker, pure)?;
    cli::stdin::add_to_linker::<_, WasiCli>(linker, empty)?;
    cli::terminal_input::add_to_linker::<_, WasiCli>(linker, empty)?;
    cli::terminal_output::add_to_linker::<_, WasiCli>(linker, empty)?;
    cli::terminal_stdin::add_to_linker::<_, WasiCli>(linker, empty)?;
    cli::terminal_stdout::add_to_linker::<_, WasiCli>(linker, empty)?;
    cli::terminal_stderr::add_to_linker::<_, WasiCli>(linker, empty)
}

fn empty(state: &mut State) -> WasiCliCtxView<'_> {
    let Wasi { ctx, table, .. } = pure(state);
    WasiCliCtxView { ctx: ctx.cli(), table }
}

impl environment::Host for Wasi {
    fn get_environment(&mut self) -> Result<Vec<(String, String)>> {
        let variable = |name: &String| {
            self.instance.note_side_effect("it read a variable");
            let allowed = !is_secret(
                name,
                self.machine.environment.trusted().get(name).unwrap_or_default(),
                &self.machine.secret_names.lock(),
            );
            self.instance.audit("env", name, allowed);
            if !allowed {
                log_info(
                    &self.instance,
                    &format!("{name} is withheld as a credential; make it an `http` grant's `secret`"),
                );
                return None;
            }
            Some((name.clone(), self.machine.environment.trusted().get(name)?.into()))
        };
        Ok(self.env.iter().filter_map(variable).collect())
    }

    fn get_arguments(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn initial_cwd(&mut self) -> Result<Option<String>> {
        Ok(None)
    }
}

impl exit::Host for Wasi {
    fn exit(&mut self, status: Result<(), ()>) -> Result<()> {
        self.exit_with_code(status.is_err().into())
    }

    fn exit_with_code(&mut self, code: u8) -> Result<()> {
        bail!("it called exit({code}) instead of returning; run with -v to see what it printed")
    }
}

impl stdout::Host for Wasi {
    fn get_stdout(&mut self) -> Result<Resource<DynOutputStream>> {
        Ok(self.table.push(Box::new(self.stdout.clone()) as DynOutputStream)?)
    }
}

impl stderr::Host for Wasi {
    fn get_stderr(&mut self) -> Result<Resource<DynOutputStream>> {
        Ok(self.table.push(Box::new(self.stderr.clone()) as DynOutputStream)?)
    }
}
