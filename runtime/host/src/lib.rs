//! What plugins can do to the machine, each capability behind its grant.
//!
//! Every capability is one module of the same shape: its `bindings!` and their implementation for `View`, a line in
//! `CAPABILITIES`, and, if it has a grant, a field of `Granted` that is checked before any guest code runs.

#[macro_use]
mod view;

mod app;
mod browser;
mod console;
mod env;
mod files;
mod health;
mod hosts;
mod http;
pub mod keys;
mod launch;
mod login;
mod machine;
mod named_services;
mod operator;
mod process;
mod prune;
mod question;
mod remote;
mod repositories;
mod rows;
mod secrets;
mod server;
pub mod stdio;
mod storage;
mod temp;
pub mod terminal;
mod wasi;
mod yaml;
mod zstd;

pub use app::{App, StopSignal};
pub use machine::Machine;
pub use operator::{Change, ChangeRequest, Declared, ProfileRow};

use dsh_kernel::{Capabilities, Instance, Row, State};
use question::Question;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::any::Any;
use std::sync::Arc;
use view::{HasView, View, view};
use wasmtime::component::Linker;

type Grants = Map<String, Value>;

struct Capability {
    /// The interface's name, without its version.
    interface: &'static str,
    /// The grant that importing the interface needs, and an example of its value.
    grant: Option<(&'static str, &'static str)>,
    link: fn(&mut Linker<State>) -> wasmtime::Result<()>,
}

const CAPABILITIES: &[Capability] = &[
    Capability { interface: "dsh:host/app", grant: Some(("app", "true")), link: app::link },
    Capability { interface: "dsh:host/launch", grant: Some(("app", "true")), link: launch::link },
    Capability { interface: "dsh:host/console", grant: Some(("console", "true")), link: console::link },
    Capability { interface: "dsh:host/terminal", grant: Some(("terminal", "true")), link: terminal::link },
    Capability { interface: "dsh:host/env", grant: Some(("env", "[NAME]")), link: env::link },
    Capability { interface: "dsh:host/process", grant: Some(("process", "[{program: NAME}]")), link: process::link },
    Capability { interface: "dsh:host/temp", grant: Some(("confine", "true")), link: temp::link },
    Capability { interface: "dsh:host/repositories", grant: Some(("confine", "true")), link: repositories::link },
    Capability { interface: "dsh:host/secrets", grant: Some(("confine", "true")), link: secrets::link },
    Capability { interface: "dsh:host/http", grant: Some(("http", "[{origin: \"https://HOST\"}]")), link: http::link },
    Capability {
        interface: "dsh:host/files",
        grant: Some(("fs", "[{path: /FOLDER, access: read}]")),
        link: files::link,
    },
    Capability {
        interface: "dsh:host/trees",
        grant: Some(("fs", "[{path: /FOLDER, access: read}]")),
        link: files::trees::link,
    },
    Capability {
        interface: "dsh:host/watch",
        grant: Some(("fs", "[{path: /FOLDER, access: read}]")),
        link: files::watch::link,
    },
    Capability {
        interface: "dsh:host/websocket",
        grant: Some(("http", "[{origin: \"https://HOST\"}]")),
        link: http::websocket::link,
    },
    Capability {
        interface: "dsh:host/entries",
        grant: Some(("fs", "[{path: /FOLDER, access: read}]")),
        link: files::entries::link,
    },
    Capability { interface: "dsh:host/rows", grant: Some(("rows", "[/FOLDER]")), link: rows::link },
    Capability { interface: "dsh:host/server", grant: Some(("serve", "[\"HOST:PORT\"]")), link: server::link },
    Capability { interface: "dsh:host/remote", grant: Some(("remote", "true")), link: remote::link },
    Capability { interface: "dsh:host/operator", grant: Some(("operator", "true")), link: operator::link },
    Capability { interface: "dsh:host/login", grant: Some(("operator", "true")), link: login::link },
    Capability { interface: "dsh:host/health", grant: None, link: health::link },
    Capability { interface: "dsh:host/hosts", grant: None, link: hosts::link },
    Capability { interface: "dsh:host/named-services", grant: None, link: named_services::link },
    Capability { interface: "dsh:host/yaml", grant: None, link: yaml::link },
    Capability { interface: "dsh:host/storage", grant: None, link: storage::link },
    Capability { interface: "dsh:host/storage-survey", grant: None, link: storage::survey::link },
    Capability { interface: "dsh:host/key-value", grant: None, link: storage::key_value::link },
    Capability { interface: "dsh:host/zstd", grant: None, link: zstd::link },
];

const GRANT_KEYS: &[&str] =
    &["app", "console", "env", "fs", "http", "operator", "process", "remote", "rows", "serve", "storage", "terminal"];

/// One instance's checked grants. A field whose grant is absent allows nothing.
struct Granted {
    machine: Arc<Machine>,
    env: Vec<String>,
    fs: Arc<files::grants::FsGrants>,
    rows: Vec<std::path::PathBuf>,
    serve: Vec<String>,
    storage: storage::Storage,
    process: process::ProcessGrant,
    http: Arc<http::Grants>,
    wasi: wasi::LazyState,
}

/// Gives a kernel's plugins their capabilities.
pub struct Host(pub Arc<Machine>);

impl Capabilities for Host {
    fn offers(&self, interface: &str) -> bool {
        interface.starts_with("dsh:host/") || interface.starts_with("wasi:")
    }

    fn grant_keys(&self) -> &[&str] {
        GRANT_KEYS
    }

    fn link(&self, linker: &mut Linker<State>, imports: &[String]) -> wasmtime::Result<()> {
        wasi::link(linker, imports)?;
        imported(imports).try_for_each(|capability| (capability.link)(linker))
    }

    fn missing_grants(&self, imports: &[String], grants: &Grants) -> Vec<String> {
        let needed = imported(imports).filter_map(|capability| capability.grant);
        let lacking =
            needed.filter(|(key, _)| matches!(grants.get(*key), None | Some(Value::Null | Value::Bool(false))));
        let mut lines: Vec<_> = lacking.map(|(key, example)| format!("{key}: {example}")).collect();
        lines.dedup();
        lines
    }

    fn admit(&self, _row: &Row, _imports: &[String], grants: &Grants) -> Result<Box<dyn Any + Send>, String> {
        for flag in ["app", "console", "operator", "remote", "terminal"] {
            read_grant::<bool>(grants, flag)?;
        }
        let http: http::Grants = read_grant(grants, "http")?;
        let process: process::ProcessGrant = read_grant(grants, "process")?;
        self.0.secret_names.lock().extend(http.secret_names().chain(process.secret_names()));
        let mut fs: Vec<files::grants::FsGrant> = read_grant(grants, "fs")?;
        let mut storage: Vec<std::path::PathBuf> = read_grant(grants, "storage")?;
        let mut rows: Vec<std::path::PathBuf> = read_grant(grants, "rows")?;
        for path in fs.iter_mut().map(|grant| &mut grant.path).chain(&mut storage).chain(&mut rows) {
            *path = self.0.environment.absolute(path);
        }
        Ok(Box::new(Granted {
            machine: self.0.clone(),
            env: read_grant(grants, "env")?,
            fs: files::grants::FsGrants::resolve("fs", fs.clone(), &self.0.sandbox)?,
            rows,
            serve: read_grant(grants, "serve")?,
            storage: storage::Storage::new(storage, &self.0.sandbox)?,
            process,
            http: Arc::new(http),
            wasi: wasi::LazyState::new(fs),
        }))
    }

    fn answer(&self, instance: &Arc<Instance>, admitted: &dyn Any, question: &str) -> wasmtime::Result<Vec<u8>> {
        let granted = admitted.downcast_ref().expect("this host admitted the instance");
        serde_json::from_str::<Question>(question)?.answer(instance, granted)
    }
}

fn imported(imports: &[String]) -> impl Iterator<Item = &'static Capability> {
    CAPABILITIES
        .iter()
        .filter(|capability| imports.iter().any(|name| name.split('@').next() == Some(capability.interface)))
}

/// A grant that is absent reads as its type's default, which must allow nothing.
fn read_grant<T: DeserializeOwned + Default>(grants: &Grants, key: &str) -> Result<T, String> {
    match grants.get(key) {
        None | Some(Value::Null) => Ok(T::default()),
        Some(value) => T::deserialize(value).map_err(|error| format!("`grants.{key}`: {error}")),
    }
}
