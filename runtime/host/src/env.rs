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
        let allowed = self.granted.env.contains(&name) && !is_secret(&name, &self.machine().secret_names.lock());
        self.instance.audit("env", &name, allowed);
        Ok(self.machine().environment.trusted().get(&name).filter(|_| allowed).map(String::from))
    }
}
