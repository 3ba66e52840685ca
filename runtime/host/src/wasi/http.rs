//! `wasi:http`, whose requests are sent the same way as those of `dsh:host/http`.

use super::{Wasi, log_info, wasi};
use crate::http::{Grants, Request, Response, fetch};
use crate::{Granted, Machine};
use dsh_kernel::{Error, Instance, State};
use http::header;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use std::sync::Arc;
use wasmtime::component::{Lift, Linker, LinkerInstance, Resource};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi_http::p2::bindings::http::outgoing_handler;
use wasmtime_wasi_http::p2::bindings::http::types::{self, HostOutgoingRequest, Method, OutgoingRequest, Scheme};
use wasmtime_wasi_http::{Error as Code, RequestOptions, WasiBody};
use wasmtime_wasi_http::{WasiHttp, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks};

/// The name and version under which wasmtime-wasi-http defines the interface.
const TYPES: &str = "wasi:http/types@0.2.12";
/// The size limit for a request's headers, each part of its first line, and each write to its body.
const MAX_PART_BYTES: usize = 64 << 10;

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    outgoing_handler::add_to_linker::<_, WasiHttp>(linker, view)?;
    types::add_to_linker::<_, WasiHttp>(linker, &Default::default(), view)?;

    let text = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let method = |method: &Method| if let Method::Other(name) = method { name.len() } else { 0 };
    let scheme = |scheme: &Option<Scheme>| if let Some(Scheme::Other(name)) = scheme { name.len() } else { 0 };
    let types = &mut linker.allow_shadowing(true).instance(TYPES)?;
    limit(types, "authority", text, |mut view, request, value| view.set_authority(request, value))?;
    limit(types, "path-with-query", text, |mut view, request, value| view.set_path_with_query(request, value))?;
    limit(types, "method", method, |mut view, request, value| view.set_method(request, value))?;
    limit(types, "scheme", scheme, |mut view, request, value| view.set_scheme(request, value))?;
    linker.allow_shadowing(false);
    Ok(())
}

type Setter<T> = fn(WasiHttpCtxView<'_>, Resource<OutgoingRequest>, T) -> Result<Result<(), ()>>;

/// Replaces a setter that would keep a string of any length in the host's memory.
fn limit<T: Lift + 'static>(
    types: &mut LinkerInstance<'_, State>,
    part: &str,
    length: fn(&T) -> usize,
    set: Setter<T>,
) -> Result<()> {
    let name = format!("[method]outgoing-request.set-{part}");
    types.func_wrap(&name, move |mut store: StoreContextMut<'_, State>, (request, value): (_, T)| {
        Ok((if length(&value) > MAX_PART_BYTES { Err(()) } else { set(view(store.data_mut()), request, value)? },))
    })
}

fn view(state: &mut State) -> WasiHttpCtxView<'_> {
    let Wasi { http: Http { ctx, sender }, table, .. } = wasi(state);
    WasiHttpCtxView { hooks: sender, table, ctx }
}

pub struct Http {
    ctx: WasiHttpCtx,
    sender: Sender,
}

impl Http {
    pub fn new(instance: &Arc<Instance>, granted: &Granted) -> Self {
        let mut ctx = WasiHttpCtx::new();
        ctx.set_field_size_limit(MAX_PART_BYTES);
        let (machine, grants) = (granted.machine.clone(), granted.http.clone());
        Self { ctx, sender: Sender { machine, grants, instance: instance.clone() } }
    }
}

#[derive(Clone)]
struct Sender {
    machine: Arc<Machine>,
    grants: Arc<Grants>,
    instance: Arc<Instance>,
}

type Pending<T> = Box<dyn Future<Output = Result<T, Code>> + Send>;

impl WasiHttpHooks for Sender {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let sender = self.clone();
        Box::new(async move {
            let response = sender.send(request, options.unwrap_or_default()).await?;
            Ok((response, Box::new(async { Ok(()) }) as Pending<()>))
        })
    }

    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        MAX_PART_BYTES
    }
}

impl Sender {
    async fn send(
        self,
        request: http::Request<WasiBody>,
        options: RequestOptions,
    ) -> Result<http::Response<WasiBody>, Code> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(header::CONTENT_LENGTH);
        head.headers.remove(header::TE);
        let headers = head.headers.iter();
        let headers = headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_ref()).into()));
        let idle_limit = options.first_byte_timeout.max(options.between_bytes_timeout);
        let request = Request {
            method: head.method.to_string(),
            url: head.uri.to_string(),
            headers: headers.collect(),
            body: self.collect(body).await?,
            secret: None,
            idle_timeout_ms: idle_limit.map(|limit| limit.as_millis() as u64),
            follow_redirects: false,
            extra: None,
        };
        let response = fetch(&self.machine, &self.grants, &self.instance, None, request, None).await;
        let response = response.map_err(|error| self.code(error))?;

        let head = http::Response::builder().status(response.status);
        let head = response.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        let next = |(sender, response): (Self, Response)| async move {
            let bytes = response.body.read().await.map_err(|error| sender.code(error))?;
            Ok::<_, Code>((!bytes.is_empty()).then(|| (Frame::data(bytes.into()), (sender, response))))
        };
        let body = StreamBody::new(futures::stream::try_unfold((self, response), next));
        head.body(body.boxed_unsync()).map_err(|_| Code::HttpProtocolError)
    }

    async fn collect(&self, mut body: WasiBody) -> Result<Vec<u8>, Code> {
        let (mut bytes, mut charges) = (Vec::new(), Vec::new());
        while let Some(frame) = body.frame().await {
            bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
            while charges.len() * MAX_PART_BYTES < bytes.len() {
                charges.push(self.instance.charge(MAX_PART_BYTES).map_err(|error| self.code(error.into()))?);
            }
        }
        Ok(bytes)
    }

    fn code(&self, error: Error) -> Code {
        log_info(&self.instance, &error.message);
        match &*error.code {
            "DENIED" => Code::HttpRequestDenied,
            "TIMEOUT" => Code::ConnectionReadTimeout,
            _ => Code::InternalError(Some(error.message)),
        }
    }
}
