//! What an app learns from its launcher beyond the arguments, and what it reports back.

use crate::{HasView, View, view};
use bindings::dsh::host::launch::{self, Host, HostWithStore};
use dsh_kernel::{Blob, Error, State};
use serde_json::{Map, Value};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/launch@1.1.0;");

/// This limit keeps an app from filling the host's memory one field at a time.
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
        if let Err(error) = check_named(accessor, &path) {
            return Ok(Err(error));
        }
        let read = move || match dsh_config::read_text(Path::new(&path)) {
            Ok(Some(text)) => Ok(text),
            Ok(None) => Err(Error::new("INVALID", format!("there is no file {path}"))),
            Err(error) => Err(Error::new("INVALID", error.to_string())),
        };
        Ok(tokio::task::spawn_blocking(read).await?)
    }

    async fn read_named_bytes(
        accessor: &Accessor<T, Self>,
        path: String,
        limit: u64,
    ) -> Result<Result<Resource<Blob>, Error>> {
        if let Err(error) = check_named(accessor, &path) {
            return Ok(Err(error));
        }
        let limit = limit.min(accessor.with(|mut access| access.get().instance.limits().message_bytes()) as u64);
        let read = move || {
            let mut bytes = Vec::new();
            match File::open(&path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)) {
                Ok(size) if size as u64 > limit => {
                    Err(Error::new("TOO_LARGE", format!("{path} has over {limit} bytes")))
                }
                Ok(_) => Ok(bytes),
                Err(error) => Err(Error::new("INVALID", format!("can't read {path}: {error}"))),
            }
        };
        match tokio::task::spawn_blocking(read).await? {
            Ok(bytes) => accessor.with(|mut access| {
                let view = access.get();
                Ok(Ok(view.table.push(Blob::new(bytes, view.instance)?)?))
            }),
            Err(error) => Ok(Err(error)),
        }
    }
}

fn check_named<T>(accessor: &Accessor<T, HasView>, path: &str) -> Result<(), Error> {
    match accessor.with(|mut access| is_named(&access.get().machine().app.arguments, path)) {
        true => Ok(()),
        false => Err(Error::denied(format!("{path} is not named on the command line"))),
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
