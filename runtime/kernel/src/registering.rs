//! The checks on what a guest registers with the kernel. Where there are two results, the outer one is a passed limit.

use crate::handles::Callback;
use crate::injection::Injection;
use crate::interfaces::{self, Kind};
use crate::key::Key;
use crate::registration::{Listener, Registration, Role};
use crate::{Context, Error, Instance, grants};
use std::sync::Arc;
use wasmtime::Result;

/// The host stores names, topics and confinements outside the guest's memory limit, so their size is capped.
const MAX_STORED_BYTES: usize = 64 << 10;

pub(crate) fn check_stored_size<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<(), Error> {
    if texts.into_iter().map(|text| text.len() + size_of::<String>()).sum::<usize>() > MAX_STORED_BYTES {
        return Err(Error::invalid(format!("it gave the kernel over {MAX_STORED_BYTES} bytes of names to keep")));
    }
    Ok(())
}

impl Instance {
    /// Finds the exported interface of this kind that `name` refers to.
    fn exported(&self, kind: Kind, name: &str) -> Result<Key, Error> {
        let found = interfaces::find(&self.row.plugin.interfaces.exports, kind, name);
        found.map(|interface| interface.key.clone()).ok_or_else(|| {
            let kind = if kind == Kind::Event { "an event" } else { "a callback" };
            Error::invalid(format!("it does not export {kind} named `{name}`; add that to its exports"))
        })
    }

    pub(crate) fn make_callback(
        self: &Arc<Self>,
        cx: &Context,
        target: Option<String>,
        token: u32,
    ) -> Result<Result<Callback, Error>> {
        let (copy, target) = (self.count_callback()?, target.map(|name| self.exported(Kind::Callback, &name)));
        let registration = target.transpose().and_then(|it| Registration::new(self, cx, token, Role::Callback(it)));
        Ok(registration.map(|registration| Callback::new(registration, copy)))
    }

    pub(crate) fn listen(
        self: &Arc<Self>,
        cx: &Context,
        event: &str,
        token: u32,
        topics: Vec<String>,
        [prepend, once, global]: [bool; 3],
    ) -> Result<Result<(), Error>> {
        check_stored_size(&topics)?;
        self.check_effect_count()?;
        Ok(self.exported(Kind::Event, event).and_then(|event| {
            let allowed = self.grants.listen.allows(&event);
            self.audit("listen", event.short(), allowed);
            if !allowed {
                return Err(grants::denied("listen", &event));
            }
            let listener = Listener { event, topics, prepend, once, global };
            Registration::new(self, cx, token, Role::Listener(listener)).map(drop)
        }))
    }

    pub(crate) fn inject(self: &Arc<Self>, cx: &Context, services: &[String], token: u32) -> Result<Result<(), Error>> {
        let interfaces = &self.row.plugin.interfaces;
        self.check_effect_count()?;
        check_stored_size(services)?;
        if interfaces.entry_point("enter").is_none() {
            return Ok(Err(Error::invalid("it does not export `dsh:kernel/injection`; add that to its exports")));
        }
        let key = |name: &String| {
            let imported =
                interfaces::find(&interfaces.imports, Kind::Service, name).map(|service| service.key.clone());
            imported.ok_or_else(|| Error::invalid(format!("it injects `{name}`, but calls no such service")))
        };
        let registered = services.iter().map(key).collect::<Result<_, _>>().and_then(|services| {
            Registration::new(self, cx, token, Role::Injection(Injection::new(services, cx.clone())))
        });
        self.kernel.wiring.lock().wake(self.fiber);
        Ok(registered.map(drop))
    }

    pub(crate) fn is_available(&self, service: &str) -> bool {
        interfaces::find(&self.row.plugin.interfaces.imports, Kind::Service, service).is_some_and(|service| {
            let is_granted = self.grants.call.allows(&service.key);
            let provider = self.provider(&service.key);
            provider.is_some_and(|provider| is_granted || provider.row.plugin.manifest.is_open(&service.key))
        })
    }
}
