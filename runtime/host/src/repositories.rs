//! What the sandbox took back in git repositories.

use crate::view::{HostResult, pure_view, wait_untimed};
use crate::{HasView, Machine, Question, View};
use bindings::dsh::host::repositories::{self, Host, HostWithStore, TakenBack};
use dsh_kernel::{Context, State};
use std::path::Path;
use std::sync::Arc;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/repositories@1.1.0;");

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    repositories::add_to_linker::<_, HasView>(linker, pure_view)
}

impl Host for View<'_> {}

impl<T> HostWithStore<T> for HasView {
    async fn check(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        workspace: String,
    ) -> HostResult<Vec<TakenBack>> {
        let (machine, workspace) = (machine_to_check(accessor), Path::new(&workspace));
        let check = async {
            machine.sandbox.check_repositories(workspace).await;
            Ok(for_guest(machine.sandbox.collect_taken_back(Some(workspace))))
        };
        wait_untimed(accessor, &cx, check).await
    }

    async fn recover(accessor: &Accessor<T, Self>, cx: Resource<Context>) -> HostResult<Vec<TakenBack>> {
        if !accessor.with(|mut access| Question::WasAnyRunKilled.ask::<bool>(&access.get()))? {
            return Ok(Ok(Vec::new()));
        }
        let machine = machine_to_check(accessor);
        wait_untimed(accessor, &cx, async { Ok(for_guest(machine.sandbox.recover_repositories().await)) }).await
    }
}

/// A check can change files, so no replay can stand in for it.
fn machine_to_check<T>(accessor: &Accessor<T, HasView>) -> Arc<Machine> {
    accessor.with(|mut access| {
        let view = access.get();
        view.instance.note_side_effect("it had repositories checked");
        view.machine().clone()
    })
}

fn for_guest(changes: Vec<dsh_sandbox::TakenBack>) -> Vec<TakenBack> {
    let text = |path: &Path| path.to_string_lossy().into();
    let convert = |dsh_sandbox::TakenBack { path, change, kept_at }| TakenBack {
        path: text(&path),
        change,
        kept_at: kept_at.as_deref().map(text),
        extra: None,
    };
    changes.into_iter().map(convert).collect()
}
