//! The environment variables that a row's grant names, except credentials.

use crate::process::is_secret;
use crate::{HasView, View, view};
use bindings::dsh::host::env::{self, Host};
use dsh_kernel::State;
use wasmtime::Result;
use wasmtime::component::Linker;

bindings!("import dsh:kernel/types@1.1.0; import dsh:host/env@1.1.0;");

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    env::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {
    fn get(&mut self, name: String) -> Result<Option<String>> {
        let value = self.machine().environment.trusted().get(&name);
        let is_withheld = value.is_some_and(|value| is_secret(&name, value, &self.machine().secret_names.lock()));
        let allowed = self.granted.env.contains(&name) && !is_withheld;
        self.instance.audit("env", &name, allowed);
        Ok(value.filter(|_| allowed).map(String::from))
    }
}
