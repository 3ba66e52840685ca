//! The launcher's YAML reader and editor, so that no guest has to carry its own. The interface needs no grant.

use crate::{HasView, View, view};
use bindings::dsh::host::yaml::{self, Host};
use dsh_config::Document;
use dsh_kernel::{Error, State};
use serde_json::Value;
use wasmtime::Result;
use wasmtime::component::Linker;

bindings!("import dsh:host/yaml@1.1.0;");

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    yaml::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {
    fn parse(&mut self, text: String, name: String) -> Result<Result<String, Error>> {
        Ok(dsh_config::parse_yaml(&text, &name).map(|json| json.to_string()).map_err(invalid))
    }

    fn parse_unevaluated(&mut self, text: String, name: String) -> Result<Result<String, Error>> {
        let document = dsh_config::parse_document(text, &name).map_err(invalid);
        Ok(document.map(|document| document.to_unevaluated_json().to_string()))
    }

    fn set(&mut self, text: String, name: String, path: Vec<String>, value: String) -> Result<Result<String, Error>> {
        Ok(parse_json(&value).and_then(|value| edit(text, &name, |document| document.set(&path, &value))))
    }

    fn append(&mut self, text: String, name: String, path: Vec<String>, item: String) -> Result<Result<String, Error>> {
        Ok(parse_json(&item).and_then(|item| edit(text, &name, |document| document.append(&path, &item))))
    }

    fn remove(&mut self, text: String, name: String, path: Vec<String>) -> Result<Result<String, Error>> {
        Ok(edit(text, &name, |document| document.remove(&path)))
    }
}

fn edit(
    text: String,
    name: &str,
    change: impl FnOnce(&mut Document) -> dsh_config::Result<()>,
) -> Result<String, Error> {
    let mut document = dsh_config::parse_document(text, name).map_err(invalid)?;
    change(&mut document).map_err(invalid)?;
    Ok(document.text().to_owned())
}

/// The limit bounds the memory that a guest can make the host spend on a tree.
fn parse_json(text: &str) -> Result<Value, Error> {
    if text.len() > 1 << 20 {
        return Err(Error::invalid("the new value is larger than the limit of 1 MiB"));
    }
    serde_json::from_str(text).map_err(|error| Error::invalid(format!("the new value is not JSON: {error}")))
}

fn invalid(error: dsh_config::Error) -> Error {
    Error::invalid(error.to_string())
}
