//! Masks secret values in text. The values stay here: a caller learns only where they are in a text that it has.

mod stream;
mod table;
mod values;
mod workspace;

pub(crate) use stream::{Flow, MaskedStream};
pub(crate) use table::Table;

use crate::machine::for_sandbox;
use crate::view::{HostResult, context, with_resource};
use crate::{HasView, Machine, View, view};
use bindings::dsh::host::file_types::SecretPlace;
use bindings::dsh::host::secrets::{self, Host, HostWithStore};
use dsh_kernel::{Blob, Confinement, Context, Error, State};
use parking_lot::Mutex;
use serde::Deserialize;
use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};
use workspace::{EnvFiles, Workspace};

bindings!("import dsh:host/secrets@1.1.0;");

const MASK_START: &str = "[masked:";

/// The keys of a confinement's `extra` that concern secrets.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SecretRules {
    mask: Option<EnvFiles>,
    pub pass_env: Vec<String>,
    pub hidden: Vec<String>,
}

impl SecretRules {
    pub fn of(confinement: &Confinement) -> Result<Self, Error> {
        let parsed = confinement.extra.as_deref().map(serde_json::from_str).transpose();
        parsed
            .map(Option::unwrap_or_default)
            .map_err(|error| Error::invalid(format!("the confinement's `extra`: {error}")))
    }
}

/// The secrets of each workspace of a run, by its path. Masks are numbered for each workspace.
#[derive(Default)]
pub(crate) struct Workspaces(Mutex<HashMap<WorkspaceKey, Arc<Workspace>>>);

type WorkspaceKey = (Option<String>, SecretRules);

/// The secrets that are masked under one confinement.
#[derive(Clone)]
pub(crate) struct Secrets {
    machine: Arc<Machine>,
    workspace: Arc<Workspace>,
}

impl Secrets {
    /// Returns `None` if the confinement masks nothing.
    pub fn of(machine: &Arc<Machine>, confinement: &Confinement) -> Result<Option<Self>, Error> {
        let key = (confinement.roots.first().cloned(), SecretRules::of(confinement)?);
        let Some(env_files) = &key.1.mask else { return Ok(None) };
        let mut known = machine.secrets.0.lock();
        if !known.contains_key(&key) {
            // A batch makes a workspace for each task, and removes it afterwards.
            known.retain(|_, workspace| !workspace.is_gone());
            let new = Workspace::new(env_files.clone(), for_sandbox(confinement), key.1.pass_env.clone());
            known.insert(key.clone(), new.into());
        }
        Ok(Some(Self { machine: machine.clone(), workspace: known[&key].clone() }))
    }

    pub async fn current(&self) -> Result<Arc<Table>, Error> {
        self.workspace.current(&self.machine).await
    }

    /// If this real path is a file of variables, returns the secrets with its own among them.
    pub fn with_those_in(&self, real: &Path) -> Option<Arc<Table>> {
        self.workspace.learn_file(real)
    }

    /// Refuses new content with a mask that the file does not have already. Written out, it would replace a secret.
    pub async fn check_write(&self, path: &str, new: &[u8], old: impl FnOnce() -> Vec<u8>) -> Result<(), Error> {
        if memchr::memmem::find(new, MASK_START.as_bytes()).is_none() {
            return Ok(());
        }
        let (table, old) = (self.current().await?, old());
        let is_new = |mask: &str| memchr::memmem::find(&old, mask.as_bytes()).is_none();
        let Some(place) = table.find(new).find(|place| place.is_mask_in(new) && is_new(place.mask)) else {
            return Ok(());
        };
        let remedy = "refer to its variable instead, or copy the value with a command";
        let message = format!("{} stands for a secret, and can't be written to {path}; {remedy}", place.mask);
        Err(Error::new("MASKED_SECRET", message))
    }
}

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    secrets::add_to_linker::<_, HasView>(linker, view)
}

fn secrets_of<T>(accessor: &Accessor<T, HasView>, cx: &Resource<Context>) -> HostResult<Option<Secrets>> {
    let cx = context(accessor, cx)?;
    Ok(accessor.with(|mut access| Secrets::of(access.get().machine(), cx.confinement())))
}

impl Host for View<'_> {
    fn withheld_variables(&mut self) -> Result<Vec<String>> {
        Ok(crate::process::withheld(self.machine().environment.trusted(), &self.machine().secret_names.lock()))
    }

    fn check_hidden(&mut self, entry: String) -> Result<Result<(), Error>> {
        Ok(dsh_sandbox::check_hidden(&entry).map_err(Error::invalid))
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn mask(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        texts: Vec<String>,
    ) -> HostResult<Vec<Option<String>>> {
        let secrets = secrets_of(accessor, &cx)?;
        let mask = async {
            let Some(secrets) = secrets? else { return Ok(vec![None; texts.len()]) };
            let table = match secrets.workspace.recent() {
                Some(table) => table,
                None => secrets.current().await?,
            };
            let changed = |text: &String| match table.mask(text.as_bytes()) {
                Cow::Borrowed(_) => None,
                Cow::Owned(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
            };
            Ok(texts.iter().map(changed).collect())
        };
        Ok(mask.await)
    }

    async fn find(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        bytes: Resource<Blob>,
        path: Option<String>,
    ) -> HostResult<Vec<SecretPlace>> {
        let (secrets, bytes) = (secrets_of(accessor, &cx)?, with_resource(accessor, &bytes, Blob::bytes)?);
        let find = async {
            let Some(secrets) = secrets? else { return Ok(Vec::new()) };
            let (table, bytes) = (secrets.current().await?, bytes?);
            let table = path.and_then(|path| secrets.workspace.learn(path.as_ref(), &bytes)).unwrap_or(table);
            let places = table.find(&bytes).map(|place| SecretPlace {
                start: place.part.start as u64,
                end: place.part.end as u64,
                mask: place.mask.into(),
            });
            Ok(places.collect())
        };
        Ok(find.await)
    }
}
