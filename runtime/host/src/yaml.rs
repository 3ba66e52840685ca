//! The launcher's YAML reader, so that no guest has to carry one. It needs no grant.

use crate::{HasView, View, view};
use bindings::dsh::host::yaml::{self, Host};
use dsh_kernel::{Error, State};
use wasmtime::Result;
use wasmtime::component::Linker;

bindings!("import dsh:host/yaml@1.1.0;");

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    yaml::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {
    fn parse(&mut self, text: String, name: String) -> Result<Result<String, Error>> {
        let parsed = dsh_config::parse_yaml(&text, &name);
        Ok(parsed.map(|json| json.to_string()).map_err(|error| Error::invalid(error.to_string())))
    }
}
