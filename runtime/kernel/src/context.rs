//! The context of a call: its caller, scope, confinement and cancellation.

use crate::call::{Clock, ClockPause};
use crate::freshness::Caching;
use crate::handles::ScopeNode;
use crate::{Confinement, Error, SandboxMode};
use serde_json::{Map, json};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

static READ_ONLY: Confinement = Confinement {
    mode: SandboxMode::ReadOnly,
    roots: Vec::new(),
    temp: None,
    network: false,
    readable: Vec::new(),
    extra: None,
};

/// The state that is passed along with a call. Guests hold it only by handle.
#[derive(Clone)]
pub struct Context {
    pub(crate) caller: Arc<str>,
    /// True if the context has never left the instance that it was made for.
    pub(crate) is_own: bool,
    pub(crate) scope: Option<Arc<ScopeNode>>,
    /// The injection that this context belongs to. Registrations made with the context end when the injection does.
    pub(crate) group: Option<Arc<ScopeNode>>,
    pub(crate) cancel: CancellationToken,
    pub(crate) confinement: Option<Arc<Confinement>>,
    pub(crate) intercept: Option<Arc<str>>,
    /// The clock of the call that passed the context to its current holder.
    pub(crate) clock: Option<Arc<Clock>>,
    pub(crate) caching: Option<Caching>,
}

/// The restriction on a use of a capability, in addition to the row's grants.
pub enum Authority<'a> {
    /// The plugin is acting on its own behalf, so only its grants apply.
    Own,
    Confined(&'a Confinement),
}

impl Context {
    pub(crate) fn own(row: &str, cancel: CancellationToken) -> Self {
        Self {
            caller: row.into(),
            is_own: true,
            scope: None,
            group: None,
            cancel,
            confinement: None,
            intercept: None,
            clock: None,
            caching: None,
        }
    }

    pub fn authority(&self) -> Authority<'_> {
        match &self.confinement {
            None if self.is_own => Authority::Own,
            _ => Authority::Confined(self.confinement()),
        }
    }

    /// The context's confinement, which is read-only unless a policy has set another.
    pub fn confinement(&self) -> &Confinement {
        self.confinement.as_deref().unwrap_or(&READ_ONLY)
    }

    pub fn cancellation(&self) -> &CancellationToken {
        &self.cancel
    }

    /// Runs `work`, but drops it and returns `ABORTED` once the context is cancelled.
    pub async fn until_cancelled<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(Error::aborted()))
    }

    /// Pauses the call's clock until the guard is dropped. Use it while the plugin waits on another plugin or on a
    /// person.
    pub fn waiting(&self) -> ClockPause {
        ClockPause::new(self.clock.clone())
    }

    pub(crate) fn scopes(&self) -> impl Iterator<Item = u64> {
        std::iter::successors(self.scope.as_deref(), |scope| scope.parent.as_deref()).map(|scope| scope.id)
    }

    pub(crate) fn detached(&self) -> Self {
        Self { cancel: CancellationToken::new(), caching: None, ..self.clone() }
    }

    pub(crate) fn under(&self, confinement: Confinement) -> Self {
        Self { confinement: Some(Arc::new(confinement)), ..self.clone() }
    }
}

/// Whether `inner` allows nothing that `outer` forbids. Paths must match exactly, because a folder beneath a root could
/// be a link that leads out of it.
pub(crate) fn is_within(inner: &Confinement, outer: &Confinement) -> bool {
    let is_subset = |inner: &[String], outer: &[String]| inner.iter().all(|path| outer.contains(path));
    outer.mode == SandboxMode::DangerFullAccess
        || (inner.mode == outer.mode || inner.mode == SandboxMode::ReadOnly)
            && (outer.network || !inner.network)
            && (inner.roots.is_empty() || inner.roots.first() == outer.roots.first())
            && is_subset(&inner.roots, &outer.roots)
            && is_subset(inner.temp.as_slice(), outer.temp.as_slice())
            && is_subset(&inner.readable, &outer.readable)
            && (inner.extra == outer.extra || is_extra_within(inner, outer).unwrap_or_default())
}

/// Two lists only allow, so they may shrink. Any other field could be a restriction.
fn is_extra_within(inner: &Confinement, outer: &Confinement) -> Option<bool> {
    let fields = |of: &Confinement| serde_json::from_str::<Map<_, _>>(of.extra.as_deref().unwrap_or("{}")).ok();
    let (mut inner, mut outer) = (fields(inner)?, fields(outer)?);
    for list in ["hosts", "publish"] {
        let [inner, outer] = [&mut inner, &mut outer].map(|fields| fields.remove(list).unwrap_or(json!([])));
        inner.as_array()?.iter().all(|entry| outer.as_array().is_some_and(|all| all.contains(entry))).then_some(())?;
    }
    Some(inner == outer)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(paths: &[&str]) -> Vec<String> {
        paths.iter().map(|path| path.to_string()).collect()
    }

    #[test]
    fn narrowing_never_adds_anything() {
        let outer = Confinement {
            mode: SandboxMode::WorkspaceWrite,
            roots: paths(&["/work", "/extra"]),
            temp: Some("/t".into()),
            ..READ_ONLY.clone()
        };
        for (inner, within) in [
            (outer.clone(), true),
            (READ_ONLY.clone(), true),
            (Confinement { roots: paths(&["/work"]), temp: None, ..outer.clone() }, true),
            (Confinement { mode: SandboxMode::DangerFullAccess, ..outer.clone() }, false),
            (Confinement { network: true, ..outer.clone() }, false),
            (Confinement { roots: paths(&["/work", "/work/link"]), ..outer.clone() }, false),
            (Confinement { roots: paths(&["/extra"]), ..outer.clone() }, false),
            (Confinement { temp: Some("/u".into()), ..outer.clone() }, false),
            (Confinement { readable: paths(&["/secret"]), ..outer.clone() }, false),
        ] {
            assert_eq!(is_within(&inner, &outer), within, "{inner:?}");
        }
        assert!(!is_within(&outer, &READ_ONLY));
        let with = |extra: serde_json::Value| Confinement { extra: Some(extra.to_string()), ..outer.clone() };
        let outer = with(json!({"hosts": ["a.test", "b.test"], "limits": {}}));
        let inners = [json!({"hosts": ["b.test"], "limits": {}}), json!({"publish": [80], "limits": {}}), json!({})];
        assert_eq!(inners.map(|inner| is_within(&with(inner), &outer)), [true, false, false]);
    }
}
