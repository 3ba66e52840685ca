//! OAuth logins. The host gets, keeps and renews the tokens, so that no plugin sees one.

mod callback;
mod challenge;
mod client;
mod discovery;
mod flow;
mod reach;
mod store;
mod tokens;

pub(crate) use tokens::Login;

use crate::view::{HostResult, context, push_resource, wait_untimed, with_resource};
use crate::{HasView, View, view};
use bindings::dsh::host::login::{self, Host, HostAttempt, HostAttemptWithStore, HostWithStore, Request};
use dsh_kernel::{Context, Error, State};
use flow::Flow;
use std::sync::Arc;
use url::Url;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/login@1.1.0;", "dsh:host/login.attempt" => crate::login::Attempt);

pub struct Attempt(Arc<Flow>);

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    login::add_to_linker::<_, HasView>(linker, view)
}

fn failed(why: impl Into<String>) -> Error {
    Error::new("LOGIN_FAILED", why.into())
}

fn parse_url(text: &str) -> Result<Url, Error> {
    crate::http::parse_url(text, None).map_err(|cause| Error::invalid(format!("bad URL: {cause}")))
}

impl View<'_> {
    fn login(&self, name: &str, url: &str) -> Result<Login, Error> {
        Ok(Login::new(self.machine().clone(), name, &parse_url(url)?))
    }
}

impl Host for View<'_> {
    fn exists(&mut self, name: String, url: String) -> HostResult<bool> {
        Ok(self.login(&name, &url).and_then(|login| login.read()).map(|record| record.is_some()))
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn remove(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        name: String,
        url: String,
    ) -> HostResult<bool> {
        let (cx, login) = (context(accessor, &cx)?, accessor.with(|mut access| access.get().login(&name, &url)));
        Ok(cx.until_cancelled(async { login?.remove().await }).await)
    }
}

impl HostAttempt for View<'_> {
    fn url(&mut self, attempt: Resource<Attempt>) -> Result<String> {
        Ok(self.table.get(&attempt)?.0.url.to_string())
    }

    fn open_browser(&mut self, attempt: Resource<Attempt>) -> Result<bool> {
        Ok(crate::browser::open(self.machine(), self.table.get(&attempt)?.0.url.as_str()))
    }

    fn submit(&mut self, attempt: Resource<Attempt>, address: String) -> HostResult<()> {
        Ok(self.table.get(&attempt)?.0.callback.submit(&address))
    }

    fn drop(&mut self, attempt: Resource<Attempt>) -> Result<()> {
        Ok(self.table.delete(attempt).map(drop)?)
    }
}

impl<T> HostAttemptWithStore<T> for HasView {
    async fn begin(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        request: Request,
    ) -> HostResult<Resource<Attempt>> {
        let login = accessor.with(|mut access| access.get().login(&request.name, &request.url));
        let flow = context(accessor, &cx)?.until_cancelled(async { Flow::begin(login?, request).await }).await;
        push_resource(accessor, flow.map(|flow| Attempt(flow.into())))
    }

    async fn finish(accessor: &Accessor<T, Self>, attempt: Resource<Attempt>, cx: Resource<Context>) -> HostResult<()> {
        let flow = with_resource(accessor, &attempt, |attempt| attempt.0.clone())?;
        wait_untimed(accessor, &cx, flow.finish()).await
    }
}
