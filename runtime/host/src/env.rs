//! The environment variables that a row's grant names, except credentials.

use crate::process::is_secret;
use crate::view::pure_view;
use crate::{Granted, Question};
use bindings::dsh::host::env::{self, Host};
use dsh_kernel::{Instance, State};
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

bindings!("import dsh:kernel/types@1.1.0; import dsh:host/env@1.1.0;");

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    env::add_to_linker::<_, HasSelf<State>>(linker, |state| state)
}

impl Host for State {
    fn get(&mut self, name: String) -> Result<Option<String>> {
        Question::Variable(name).ask(&pure_view(self))
    }
}

pub(crate) fn get<'a>(
    instance: &Instance,
    Granted { machine, env, .. }: &'a Granted,
    name: &String,
) -> Option<&'a str> {
    let value = machine.environment.trusted().get(name);
    let is_withheld = value.is_some_and(|value| is_secret(name, value, &machine.secret_names.lock()));
    let allowed = env.contains(name) && !is_withheld;
    instance.audit("env", name, allowed);
    value.filter(|_| allowed)
}
