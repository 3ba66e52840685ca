//! HTTP requests to the origins that a row's grant names, with secrets that the plugin never sees.

mod address;
mod body;
mod grant;
mod network;
mod proxy;
mod secret;
mod send;
mod tls;
pub(crate) mod websocket;

pub(crate) use address::{is_loopback, is_public};
pub(crate) use bindings::dsh::host::http::Request;
pub(crate) use grant::{AddressScope, Grants, parse_url};
pub(crate) use network::Network;
pub(crate) use proxy::Proxy;
pub(crate) use secret::{Redactor, missing_credential};

use crate::view::{context, pure_view, with_resource, without_side_effect};
use crate::{HasView, Machine, Question, View, view};
use bindings::dsh::host::http::{self, Host, HostResponse, HostResponseWithStore, HostWithStore};
use body::{Body, READ_AHEAD_BYTES};
use bytes::Bytes;
use dsh_kernel::{Blob, Charge, Confinement, Context, Effect, Error, Instance, State};
use reqwest::header::HeaderMap;
use send::SendOutcome;
pub(crate) use send::check;
use std::sync::Arc;
use std::time::Duration;
use url::Url;
use wasmtime::component::{Accessor, Linker, Resource};
use wasmtime::{Result, StoreContextMut};

bindings!("import dsh:host/http@1.1.0;", "dsh:host/http.response" => crate::http::Response);

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    http::add_to_linker::<_, HasView>(linker, view)?;
    let ask = |mut store: StoreContextMut<State>, (url, secret)| {
        Ok((Question::CheckRequest { url, secret }.try_ask::<()>(&pure_view(store.data_mut()))?,))
    };
    without_side_effect(linker, "dsh:host/http@1.1.0", "check", ask)
}

pub struct Response {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Arc<Body>,
    _memory: Charge,
    _effect: Effect,
}

/// Sends a request within the row's grants, and waits for the head of the response. `body` replaces the request's own.
pub(crate) async fn fetch(
    machine: &Arc<Machine>,
    grants: &Grants,
    instance: &Instance,
    confinement: Option<&Confinement>,
    request: Request,
    body: Option<Bytes>,
) -> Result<Response, Error> {
    let header_bytes: usize = request.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    let _request_memory = instance.charge(request.url.len() + header_bytes + request.body.len())?;
    let _memory = instance.charge(2 * READ_AHEAD_BYTES)?;
    let idle_limit = request.idle_timeout_ms.map(Duration::from_millis);
    let SendOutcome { response, redactor } =
        send::send(machine, grants, instance, confinement, request, body, HeaderMap::new()).await?;

    let (status, url) = (response.status().as_u16(), display_url(response.url()));
    let headers = response.headers().iter();
    let headers = headers.map(|(name, value)| (redactor.text(name.as_ref()), redactor.text(value.as_ref())));
    let headers = headers.collect();
    let (body, reader) = Body::start(response, redactor, url.clone(), idle_limit);
    let _effect = instance.effect(format!("response from {url}"), async move {
        reader.abort();
        _ = reader.await;
    });
    Ok(Response { status, headers, body: Arc::new(body), _memory, _effect })
}

impl Host for View<'_> {
    fn check(&mut self, url: String, secret: Option<String>) -> Result<Result<(), Error>> {
        Ok(check(self.machine(), &self.granted.http, &url, secret.as_deref()))
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn send(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        request: Request,
    ) -> Result<Result<Resource<Response>, Error>> {
        send_for_guest(accessor, cx, request, None).await
    }

    async fn send_blob(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        request: Request,
        body: Resource<Blob>,
    ) -> Result<Result<Resource<Response>, Error>> {
        match with_resource(accessor, &body, Blob::bytes)? {
            Ok(body) => send_for_guest(accessor, cx, request, Some(Bytes::from_owner(body))).await,
            Err(error) => Ok(Err(error)),
        }
    }
}

async fn send_for_guest<T>(
    accessor: &Accessor<T, HasView>,
    cx: Resource<Context>,
    request: Request,
    body: Option<Bytes>,
) -> Result<Result<Resource<Response>, Error>> {
    let cx = context(accessor, &cx)?;
    let (machine, grants, instance) = accessor.with(|mut access| {
        let view = access.get();
        (view.machine().clone(), view.granted.http.clone(), view.instance.clone())
    });
    match cx.until_cancelled(fetch(&machine, &grants, &instance, Some(cx.confinement()), request, body)).await {
        Ok(response) => Ok(Ok(accessor.with(|mut access| access.get().table.push(response))?)),
        Err(error) => Ok(Err(error)),
    }
}

impl HostResponse for View<'_> {
    fn status(&mut self, response: Resource<Response>) -> Result<u16> {
        Ok(self.table.get(&response)?.status)
    }

    fn headers(&mut self, response: Resource<Response>) -> Result<Vec<(String, String)>> {
        Ok(self.table.get(&response)?.headers.clone())
    }

    fn drop(&mut self, response: Resource<Response>) -> Result<()> {
        Ok(self.table.delete(response).map(drop)?)
    }
}

impl<T> HostResponseWithStore<T> for HasView {
    async fn read(
        accessor: &Accessor<T, Self>,
        response: Resource<Response>,
        cx: Resource<Context>,
    ) -> Result<Result<Vec<u8>, Error>> {
        let body = with_resource(accessor, &response, |response| response.body.clone())?;
        Ok(context(accessor, &cx)?.until_cancelled(body.read()).await)
    }
}

/// The URL without its query, which may hold a token.
pub(crate) fn display_url(url: &Url) -> String {
    url[..url::Position::AfterPath].into()
}

/// Waits for the server at `url`, but not past `limit`.
async fn with_idle_timeout<T>(limit: Option<Duration>, url: &str, wait: impl Future<Output = T>) -> Result<T, Error> {
    let Some(limit) = limit else { return Ok(wait.await) };
    let timed_out = |_| Error::new("TIMEOUT", format!("{url} sent nothing for {} ms", limit.as_millis()));
    tokio::time::timeout(limit, wait).await.map_err(timed_out)
}

/// Returns the innermost error, since the outer ones only say which layer gave up.
fn root_cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a (dyn std::error::Error + 'static) {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error)
}
