//! Lets the user inspect and change the run: its rows, wiring and keys.

use crate::{HasView, Machine, View, keys, view};
use bindings::dsh::host::operator::{self, Host, HostWithStore};
use bindings::dsh::host::operator_types::{Denial, Key, Link, RowReport, RowState, Wiring};
use dsh_config::{Credentials, Plugin};
use dsh_kernel::{Error, FiberState, Report, State};
use serde_json::Value;
use std::sync::Arc;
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
}

pub enum Change {
    Reload,
    SetDisabled(bool),
}

/// A change for the launcher to make.
pub struct ChangeRequest {
    pub row: String,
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
                rows.push(RowReport { state, trouble, optional: row.optional, ..empty_report(&row.id, &profile) });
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
        let key = |name: &String| Key {
            name: name.clone(),
            source: credentials.get(name).map(|credential| credential.source().to_string()),
            is_stored: credentials.stored_names().contains(name),
            extra: None,
        };
        Ok(self.machine().secret_names.lock().iter().map(key).collect())
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn reload(accessor: &Accessor<T, Self>, row: String) -> Result<Result<(), Error>> {
        Ok(request_change(&audited(accessor, &format!("reload {row}")), row, Change::Reload).await)
    }

    async fn set_disabled(accessor: &Accessor<T, Self>, row: String, disabled: bool) -> Result<Result<(), Error>> {
        let action = format!("{} {row}", if disabled { "disable" } else { "enable" });
        Ok(request_change(&audited(accessor, &action), row, Change::SetDisabled(disabled)).await)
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

fn audited<T>(accessor: &Accessor<T, HasView>, action: &str) -> Arc<Machine> {
    accessor.with(|mut access| {
        let view = access.get();
        view.instance.audit("operator", action, true);
        view.machine().clone()
    })
}

async fn request_change(machine: &Machine, row: String, change: Change) -> Result<(), Error> {
    let (outcome, decided) = oneshot::channel();
    let request = ChangeRequest { row, change, outcome };
    // A request that nobody takes is dropped along with its sender, which ends the wait below.
    drop(machine.change_requests.get().map(move |requests| requests.send(request)));
    let decided = decided.await.unwrap_or_else(|_| Err("dsh is starting or stopping; try again".into()));
    decided.map_err(|why| Error::new("REFUSED", why))
}

fn store_key(machine: &Machine, name: String, value: Option<String>) -> anyhow::Result<()> {
    let key = value.as_ref().map(|value| keys::parse_key(value.as_bytes())).transpose()?;
    keys::change(&machine.environment, &name, key)?;
    machine.secret_names.lock().extend(key.map(|_| name));
    *machine.credentials.lock() = Credentials::load(&machine.environment)?.into();
    Ok(())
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

fn mounted_report(Report { status, description, running }: Report, profile: &[ProfileRow]) -> RowReport {
    let (state, trouble) = match status.state {
        FiberState::Pending => (RowState::Pending, Some(format!("it waits for {}", status.missing.join(", ")))),
        FiberState::Loading => (RowState::Loading, None),
        FiberState::Active => (RowState::Active, None),
        FiberState::Unloading => (RowState::Unloading, None),
        FiberState::Failed(why) => (RowState::Failed, Some(why)),
    };
    let (optional, effects) = (status.optional, status.effects);
    let row = RowReport { description, optional, state, trouble, effects, ..empty_report(&status.id, profile) };
    let Some((usage, grants)) = running else { return row };
    let denial = |denial: dsh_kernel::Denial| Denial {
        time: milliseconds(denial.time),
        capability: denial.capability,
        subject: denial.subject,
    };
    RowReport {
        grants: Value::Object(grants).to_string(),
        started_at: milliseconds(usage.started_at),
        memory_bytes: usage.memory_bytes as u64,
        calls: usage.calls,
        call_microseconds: usage.call_time.as_micros() as u64,
        slowest_microseconds: usage.slowest_call.as_micros() as u64,
        denials: usage.denials.into_iter().map(denial).collect(),
        ..row
    }
}

fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
