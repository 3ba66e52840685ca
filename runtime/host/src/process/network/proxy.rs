//! The HTTP proxy that commands are pointed at. It relays tunnels as they are, and never looks inside TLS.

use super::relay;
use super::route::{Refusal, Router};
use crate::hosts::Target;
use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderValue};
use http::{Method, Request, Response, StatusCode, Uri};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self as client, SendRequest};
use hyper::server::conn::http1 as server;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use std::convert::Infallible;
use std::sync::Arc;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

/// These concern one connection, and not the next on the way.
const CONNECTION_HEADERS: [&str; 6] =
    ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade"];

type Reply = Response<Either<Incoming, Full<Bytes>>>;

/// One client's connection.
struct Connection {
    router: Arc<Router>,
    /// The connection that its last request took.
    upstream: Mutex<Option<(Target, SendRequest<Incoming>)>>,
    tunnel: Mutex<Option<(hyper::upgrade::OnUpgrade, TcpStream)>>,
}

pub(super) async fn serve(router: Arc<Router>, client: TcpStream) {
    let this = &Connection { router, upstream: Mutex::default(), tunnel: Mutex::default() };
    let service = service_fn(|request: Request<Incoming>| async move {
        let answer =
            if request.method() == Method::CONNECT { this.tunnel(request).await } else { this.forward(request).await };
        Ok::<_, Infallible>(answer.unwrap_or_else(|Refusal(status, why)| reply(status, format!("dsh: {why}\n"))))
    });
    let mut builder = server::Builder::new();
    _ = builder
        .preserve_header_case(true)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(client), service)
        .with_upgrades()
        .await;

    let Some((upgrade, mut server)) = this.tunnel.lock().take() else { return };
    if let Ok(Ok(client)) = upgrade.await.map(|upgraded| upgraded.downcast::<TokioIo<TcpStream>>())
        && server.write_all(&client.read_buf).await.is_ok()
    {
        relay(client.io.into_inner(), server).await;
    }
}

impl Connection {
    async fn tunnel(&self, request: Request<Incoming>) -> Result<Reply, Refusal> {
        let target = target_of(request.uri(), 443)?;
        let server = self.router.connect(&target, self.router.admit("https", &target)?.as_ref()).await?;
        *self.tunnel.lock() = Some((hyper::upgrade::on(request), server));
        Ok(reply(StatusCode::OK, String::new()))
    }

    async fn forward(&self, mut request: Request<Incoming>) -> Result<Reply, Refusal> {
        let uri = request.uri().clone();
        let target = target_of(&uri, if uri.scheme_str() == Some("https") { 443 } else { 80 })?;
        let proxy = self.router.admit("http", &target)?;
        if uri.scheme_str() != Some("http") {
            return Err(Refusal(StatusCode::BAD_REQUEST, "only http is forwarded; use CONNECT for the rest".into()));
        }
        let unreachable = |cause: &dyn std::fmt::Display| Refusal::unreachable(&target, cause);

        // The request goes on with the name that was checked, and not with another that the client wrote beside it.
        let host = uri.host().unwrap_or_default();
        let authority = uri.port().map_or(host.into(), |port| format!("{host}:{port}"));
        let path = uri.path_and_query().map_or("/", |path| path.as_str());
        drop_connection_headers(request.headers_mut());
        request.headers_mut().insert(header::HOST, HeaderValue::try_from(&authority).map_err(|it| unreachable(&it))?);
        let http_proxy = proxy.as_ref().and_then(|proxy| proxy.for_plain_http());
        let address = if http_proxy.is_some() { format!("http://{authority}{path}") } else { path.into() };
        *request.uri_mut() = address.parse().map_err(|it| unreachable(&it))?;
        request
            .headers_mut()
            .extend(http_proxy.iter().flat_map(|(_, login)| login.clone()).map(|it| (header::PROXY_AUTHORIZATION, it)));

        let kept = self.upstream.lock().take().filter(|(last, sender)| *last == target && sender.is_ready());
        let mut sender = match kept {
            Some((_, sender)) => sender,
            None => {
                let stream = match &http_proxy {
                    Some((address, _)) => {
                        TcpStream::connect(address).await.map_err(|it| unreachable(&format!("your proxy: {it}")))?
                    }
                    None => self.router.connect(&target, proxy.as_ref()).await?,
                };
                _ = stream.set_nodelay(true);
                let handshake = client::Builder::new().preserve_header_case(true).handshake(TokioIo::new(stream)).await;
                let (sender, connection) = handshake.map_err(|it| unreachable(&it))?;
                tokio::spawn(connection);
                sender
            }
        };
        let mut response = sender.send_request(request).await.map_err(|it| unreachable(&it))?;
        drop_connection_headers(response.headers_mut());
        *self.upstream.lock() = Some((target, sender));
        Ok(response.map(Either::Left))
    }
}

fn target_of(uri: &Uri, default_port: u16) -> Result<Target, Refusal> {
    let target = uri.host().and_then(|host| Target::new(host, uri.port_u16().unwrap_or(default_port)));
    target
        .filter(|target| target.port > 0)
        .ok_or_else(|| Refusal(StatusCode::BAD_REQUEST, "this proxy needs a whole URL with a valid host".into()))
}

fn drop_connection_headers(headers: &mut HeaderMap) {
    CONNECTION_HEADERS.into_iter().for_each(|name| drop(headers.remove(name)));
}

fn reply(status: StatusCode, text: String) -> Reply {
    let mut reply = Response::new(Either::Right(text.into()));
    *reply.status_mut() = status;
    reply
}
