//! Calls the services that are marked as remote, with JSON arguments and results.

use crate::view::context;
use crate::{HasView, View, view};
use bindings::dsh::host::remote::{self, Host, HostWithStore, Method};
use dsh_kernel::{Context, Error, State};
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/remote@1.1.0;");

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    remote::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {
    fn methods(&mut self) -> Result<Vec<Method>> {
        let describe = |method: dsh_kernel::Method| {
            let (parameters, output) = method.schemas()?;
            Some(Method {
                path: method.path,
                parameters: parameters.to_string(),
                output: output.to_string(),
                extra: None,
            })
        };
        Ok(self.instance.remote_methods(|_| true).into_iter().filter_map(describe).collect())
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn call(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        path: String,
        arguments: String,
        is_local: bool,
    ) -> Result<Result<String, Error>> {
        let (cx, caller) = (context(accessor, &cx)?, accessor.with(|mut access| access.get().instance.clone()));
        let Some(method) = caller.remote_methods(|other| other == path).pop() else {
            let why = format!("there is no method {path:?}; its plugin may be disabled or reloading");
            return Ok(Err(Error::new("UNKNOWN_METHOD", why)));
        };
        let allowed = is_local || !method.loopback_only;
        caller.audit("remote", &path, allowed);
        if !allowed {
            return Ok(Err(Error::denied(format!("{path} is only for clients on the machine that dsh runs on"))));
        }
        Ok(method.call(&caller, cx, &arguments).await.map(|value| value.to_string()))
    }
}
