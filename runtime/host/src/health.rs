//! Lets a plugin say what keeps it from doing its job. The interface needs no grant.

use crate::{HasView, View, view};
use bindings::dsh::host::health::{self, Host};
use dsh_kernel::{Error, State};
use wasmtime::Result;
use wasmtime::component::Linker;

bindings!("import dsh:host/health@1.1.0;");

const MAX_BYTES: usize = 4096;

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    health::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {
    fn report(&mut self, trouble: Option<Error>) -> Result<()> {
        let head = |text: &str| text[..text.floor_char_boundary(MAX_BYTES)].to_owned();
        self.instance.set_trouble(trouble.map(|it| Error { code: head(&it.code), message: head(&it.message) }));
        Ok(())
    }
}
