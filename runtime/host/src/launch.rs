//! What an app learns from its launcher beyond the arguments, and what it leaves with it.

use crate::{HasView, View, view};
use bindings::dsh::host::launch::{self, Host, HostWithStore};
use dsh_kernel::{Error, State};
use serde_json::{Map, Value};
use std::path::Path;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker};

bindings!("import dsh:host/launch@1.0.0;");

/// So that an app can't hoard the host's memory, a field at a time.
const MAX_REPORT_FIELDS: usize = 32;

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    launch::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {
    fn start_dir(&mut self) -> Result<Option<String>> {
        Ok(self.machine().app.start_dir.get().map(|folder| folder.to_string_lossy().into()))
    }

    fn report(&mut self, fields: String) -> Result<Result<(), Error>> {
        let mut report = self.machine().app.report.lock();
        let fits = |fields: &Map<String, Value>| {
            report.len() + fields.keys().filter(|name| !report.contains_key(*name)).count() <= MAX_REPORT_FIELDS
        };
        let Some(fields) = serde_json::from_str(&fields).ok().filter(fits) else {
            return Ok(Err(Error::new(
                "INVALID",
                format!("a report is an object of up to {MAX_REPORT_FIELDS} fields"),
            )));
        };
        report.extend(fields);
        Ok(Ok(()))
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn read_named(accessor: &Accessor<T, Self>, path: String) -> Result<Result<String, Error>> {
        let machine = accessor.with(|mut access| access.get().machine().clone());
        if !is_named(&machine.app.arguments, &path) {
            return Ok(Err(Error::new("DENIED", format!("{path} is not named on the command line"))));
        }
        let read = move || match dsh_config::read_text(Path::new(&path)) {
            Ok(Some(text)) => Ok(text),
            Ok(None) => Err(Error::new("INVALID", format!("there is no file {path}"))),
            Err(error) => Err(Error::new("INVALID", error.to_string())),
        };
        Ok(tokio::task::spawn_blocking(read).await?)
    }
}

fn is_named(arguments: &[String], path: &str) -> bool {
    let is_value = |word: &str| word.starts_with("--") && word.split_once('=').is_some_and(|(_, value)| value == path);
    arguments.iter().any(|word| word == path || is_value(word))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_whole_argument_or_value_is_named() {
        let arguments = ["--a=x=y.json", "b.json", "see c.json", "d=e.json"].map(String::from);
        let named = ["x=y.json", "b.json", "y.json", "c.json", "e.json"].map(|path| super::is_named(&arguments, path));
        assert_eq!(named, [true, true, false, false, false]);
    }
}
