//! Reads files of rows from the folders that a row's grant names.

use crate::{HasView, Machine, ProfileRow, View, view};
use bindings::dsh::host::rows::{self, Host, Origin, Row};
use dsh_config::{Composition, Evaluated, Plugin, ServiceValues};
use dsh_kernel::{Error, State};
use serde_json::json;
use std::path::{Component, Path};
use wasmtime::Result;
use wasmtime::component::Linker;

bindings!("import dsh:host/rows@1.1.0;");

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    rows::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {
    fn read(&mut self, path: String) -> Result<Result<Vec<Row>, Error>> {
        let file = Path::new(&path);
        let allowed = self.granted.rows.iter().any(|folder| folder.is_absolute() && file.starts_with(folder))
            && !file.components().any(|step| step == Component::ParentDir);
        self.instance.audit("rows", &path, allowed);
        if !allowed {
            let row = self.instance.id();
            return Ok(Err(Error::denied(format!("the row {row} may not read {path}; add it to its `grants.rows`"))));
        }
        Ok(read(self.machine(), file).map_err(|error| Error::invalid(error.to_string())))
    }
}

fn read(machine: &Machine, file: &Path) -> dsh_config::Result<Vec<Row>> {
    // The plugins' schemas are not known here, so every field is treated as one that a workspace must not influence.
    let schema = json!({"x-dsh-trusted": true});
    let convert = |row: dsh_config::Row| -> dsh_config::Result<Row> {
        let (config, grants) = if row.disabled {
            (json!({}), json!({}))
        } else {
            let Evaluated { config, grants, .. } =
                row.evaluate(&machine.environment, &ServiceValues::default(), Some(&schema))?;
            (config, grants)
        };
        Ok(Row {
            counterparts: counterparts(&machine.profile_rows.lock(), &row),
            plugin: match row.plugin {
                Plugin::Bundled(name) => Origin::Bundled(name),
                Plugin::File(path) => Origin::File(path.to_string_lossy().into_owned()),
            },
            id: row.id,
            disabled: row.disabled,
            optional: row.optional,
            config: config.to_string(),
            grants: grants.to_string(),
            extra: None,
        })
    };
    let Composition { rows, files, warnings, .. } = dsh_config::read_rows(file, &machine.environment)?;
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let (scripts, rows): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.script.is_some());
    for row in scripts.iter().filter(|row| !row.disabled) {
        let refusal = row.error(&format!("{} is a JavaScript plugin, which only a profile can mount", row.name));
        if !row.optional {
            return Err(refusal);
        }
        tracing::warn!("skipping {refusal}");
    }
    // Like patches, these files become read-only, because a link may lead into a workspace.
    files.into_iter().for_each(|file| machine.sandbox.add_read_only(file));
    for row in &rows {
        if let Plugin::File(component) = &row.plugin {
            machine.sandbox.add_read_only(component);
        }
    }
    rows.into_iter().map(convert).collect()
}

fn counterparts(profile: &[ProfileRow], row: &dsh_config::Row) -> Vec<String> {
    if matches!(row.plugin, Plugin::File(_)) {
        return Vec::new();
    }
    if profile.iter().any(|other| other.id == row.id) {
        return vec![row.id.clone()];
    }
    profile.iter().filter(|other| other.plugin.as_ref() == Some(&row.plugin)).map(|other| other.id.clone()).collect()
}
