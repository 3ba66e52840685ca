//! Lets the user inspect and change the run: its rows, wiring and keys.

use crate::{HasView, Machine, View, keys, view};
use bindings::dsh::host::operator::{self, Host, HostWithStore};
use bindings::dsh::host::operator_types::{
    Configuration, Denial, Key, Link, RowReport, RowState, SectionInUse, Wiring,
};
use dsh_config::{CredentialSource, Credentials, Plugin};
use dsh_kernel::{Dependence, Error, FiberState, Report, State};
use serde_json::{Value, json};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;
use tokio::sync::oneshot;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker};

bindings!("import dsh:host/operator@1.1.0;");

pub struct ProfileRow {
    pub id: String,
    /// This is `None` for a row that the reference harness has and the profile leaves out.
    pub plugin: Option<Plugin>,
    pub optional: bool,
    pub disabled: bool,
    /// The section of `settings.yaml` that the row reads.
    pub namespace: Option<String>,
    /// Whether the row still runs with an earlier state of that section.
    pub waits_for_start: bool,
    /// This is read only when someone looks at a row that does not run, or at its settings.
    pub declared: LazyLock<Declared, Box<dyn FnOnce() -> Declared + Send>>,
}

/// What is known of a row without starting it.
#[derive(Default)]
pub struct Declared {
    pub description: Option<String>,
    pub grants: Option<Value>,
    /// The JSON Schema of its config.
    pub schema: Option<Value>,
}

pub enum Change {
    Reload { row: String },
    SetDisabled { row: String, disabled: bool },
    SaveDisabled { row: String, disabled: bool },
    ApplySettings { text: Option<String> },
}

/// A change for the launcher to make.
pub struct ChangeRequest {
    pub change: Change,
    pub outcome: oneshot::Sender<Result<(), String>>,
}

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    operator::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {
    fn inspect(&mut self) -> Result<Wiring> {
        let (reports, links) = self.instance.reports();
        let profile = self.machine().profile_rows.lock();
        let mut rows: Vec<_> = reports.into_iter().map(|report| mounted_report(report, &profile)).collect();
        for row in profile.iter().filter(|row| row.plugin.is_some()) {
            if rows.iter().all(|other| other.id != row.id) {
                let state = if row.disabled { RowState::Disabled } else { RowState::Failed };
                let trouble = (!row.disabled).then(|| "its component could not be loaded".into());
                let (optional, denials) = (row.optional, denials(self.instance.denials_of(&row.id)));
                rows.push(RowReport { state, trouble, optional, denials, ..stopped_report(&row.id, &profile) });
            }
        }
        let link = |link: dsh_kernel::Link| Link {
            source: link.from,
            target: link.to,
            is_event: link.is_event,
            name: link.interface,
        };
        Ok(Wiring { rows, links: links.into_iter().map(link).collect(), extra: None })
    }

    fn keys(&mut self) -> Result<Vec<Key>> {
        let credentials = self.machine().credentials();
        let key = |name: &String| {
            let source = credentials.get(name).map(|credential| credential.source());
            Key {
                name: name.clone(),
                source: source.map(|source| source.to_string()),
                is_stored: credentials.stored_names().contains(name),
                extra: Some(json!({"isOutranked": source == Some(CredentialSource::Process)}).to_string()),
            }
        };
        Ok(self.machine().secret_names.lock().iter().map(key).collect())
    }

    fn inspect_configuration(&mut self) -> Result<Configuration> {
        let section = |row: &ProfileRow| {
            Some(SectionInUse {
                namespace: row.namespace.clone()?,
                row: row.id.clone(),
                config: self.instance.config_of(&row.id),
                waits_for_start: row.waits_for_start,
                // The sections of bundled rows are nested, and the app has forms of its own for them.
                extra: matches!(row.plugin, Some(Plugin::File(_)))
                    .then(|| json!({"schema": row.declared.schema}).to_string()),
            })
        };
        let sections = self.machine().profile_rows.lock().iter().filter_map(section).collect();
        Ok(Configuration { trouble: self.machine().profile_trouble.lock().clone(), sections, extra: None })
    }

    fn config_of(&mut self, row: String) -> Result<Option<String>> {
        Ok(self.instance.config_of(&row))
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn reload(accessor: &Accessor<T, Self>, row: String) -> Result<Result<(), Error>> {
        Ok(request_change(&audited(accessor, &format!("reload {row}")), Change::Reload { row }).await)
    }

    async fn set_disabled(accessor: &Accessor<T, Self>, row: String, disabled: bool) -> Result<Result<(), Error>> {
        let machine = audited(accessor, &switching(&row, disabled));
        Ok(request_change(&machine, Change::SetDisabled { row, disabled }).await)
    }

    async fn save_disabled(accessor: &Accessor<T, Self>, row: String, disabled: bool) -> Result<Result<(), Error>> {
        let machine = audited(accessor, &switching(&row, disabled));
        Ok(request_change(&machine, Change::SaveDisabled { row, disabled }).await)
    }

    async fn apply_settings(accessor: &Accessor<T, Self>, text: Option<String>) -> Result<Result<(), Error>> {
        let machine = audited(accessor, "apply settings");
        if machine.change_requests.get().is_none() {
            return Ok(Ok(()));
        }
        Ok(request_change(&machine, Change::ApplySettings { text }).await)
    }

    async fn set_key(accessor: &Accessor<T, Self>, name: String, value: Option<String>) -> Result<Result<(), Error>> {
        // The error does not repeat the name, since it may be a key in the wrong field.
        if !Credentials::is_name(&name) {
            return Ok(Err(Error::invalid("a key's name is letters, digits and `_`, such as OPENAI_API_KEY")));
        }
        let machine = audited(accessor, "change a key");
        let stored = tokio::task::spawn_blocking(move || store_key(&machine, name, value)).await?;
        Ok(stored.map_err(|error| Error::invalid(format!("{error:#}"))))
    }
}

fn switching(row: &str, disabled: bool) -> String {
    format!("{} {row}", if disabled { "disable" } else { "enable" })
}

fn audited<T>(accessor: &Accessor<T, HasView>, action: &str) -> Arc<Machine> {
    accessor.with(|mut access| {
        let view = access.get();
        view.instance.audit("operator", action, true);
        view.machine().clone()
    })
}

async fn request_change(machine: &Machine, change: Change) -> Result<(), Error> {
    let (outcome, decided) = oneshot::channel();
    let request = ChangeRequest { change, outcome };
    // A request that nobody takes is dropped along with its sender, which ends the wait below.
    drop(machine.change_requests.get().map(move |requests| requests.send(request)));
    let decided = decided.await.unwrap_or_else(|_| Err("dsh is starting or stopping; try again".into()));
    decided.map_err(|why| Error::new("REFUSED", why))
}

fn store_key(machine: &Machine, name: String, value: Option<String>) -> anyhow::Result<()> {
    let key = value.as_ref().map(|value| keys::parse_key(value.as_bytes())).transpose()?;
    keys::change(&machine.environment, &name, key)?;
    // The file may be one that dsh refuses to read, such as one that other users can.
    Ok(Credentials::load(&machine.environment).map(drop)?)
}

/// The report of a row that has no instance, with the grants that it would get.
fn stopped_report(id: &str, profile: &[ProfileRow]) -> RowReport {
    let Some(row) = profile.iter().find(|row| row.id == id) else { return empty_report(id, profile) };
    let grants = row.declared.grants.as_ref().map_or("{}".into(), Value::to_string);
    RowReport { description: row.declared.description.clone(), grants, ..empty_report(id, profile) }
}

fn empty_report(id: &str, profile: &[ProfileRow]) -> RowReport {
    let plugin = profile.iter().find(|row| row.id == id).and_then(|row| row.plugin.as_ref());
    RowReport {
        id: id.into(),
        extra: None,
        plugin: plugin.map_or(String::new(), |plugin| match plugin {
            Plugin::Bundled(name) => name.clone(),
            Plugin::File(path) => path.display().to_string(),
        }),
        description: None,
        optional: false,
        state: RowState::Pending,
        trouble: None,
        grants: "{}".into(),
        effects: Vec::new(),
        started_at: 0,
        memory_bytes: 0,
        calls: 0,
        call_microseconds: 0,
        slowest_microseconds: 0,
        denials: Vec::new(),
    }
}

fn mounted_report(report: Report, profile: &[ProfileRow]) -> RowReport {
    let Report { status, description, dependence: Dependence { holds_state, needed_by }, running, .. } = report;
    let (state, trouble) = match status.state {
        FiberState::Pending => (RowState::Pending, Some(format!("it waits for {}", status.missing.join(", ")))),
        FiberState::Loading => (RowState::Loading, None),
        FiberState::Active => (RowState::Active, None),
        FiberState::Unloading => (RowState::Unloading, None),
        FiberState::Failed(why) => (RowState::Failed, Some(why)),
    };
    let reported = running.as_ref().and_then(|(usage, _)| usage.trouble.clone()).filter(|_| trouble.is_none());
    let code = reported.as_ref().map(|reported| &reported.code);
    let row = RowReport {
        extra: Some(json!({"holdsState": holds_state, "neededBy": needed_by, "troubleCode": code}).to_string()),
        trouble: trouble.or(reported.map(|reported| reported.message)),
        denials: denials(report.denials),
        optional: status.optional,
        effects: status.effects,
        description,
        state,
        ..if running.is_some() { empty_report(&status.id, profile) } else { stopped_report(&status.id, profile) }
    };
    let Some((usage, grants)) = running else { return row };
    RowReport {
        grants: Value::Object(grants).to_string(),
        started_at: milliseconds(usage.started_at),
        memory_bytes: usage.memory_bytes as u64,
        calls: usage.calls,
        call_microseconds: usage.call_time.as_micros() as u64,
        slowest_microseconds: usage.slowest_call.as_micros() as u64,
        ..row
    }
}

fn denials(denials: Vec<dsh_kernel::Denial>) -> Vec<Denial> {
    let denial = |denial: dsh_kernel::Denial| Denial {
        time: milliseconds(denial.time),
        capability: denial.capability,
        subject: denial.subject,
    };
    denials.into_iter().map(denial).collect()
}

fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
