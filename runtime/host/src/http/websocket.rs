//! WebSocket connections. The handshake is an ordinary request, so it passes the same grants, proxies and secrets.

use super::secret::Redactor;
use super::send::{self, SendOutcome};
use super::{Request, display_url};
use crate::view::{HostResult, clamp_to_message_limit, context, push_resource, wait_untimed, with_resource};
use crate::{HasView, View, view};
use bindings::dsh::host::websocket::{self, Host, HostConnection, HostConnectionWithStore, Message};
use dsh_kernel::{Charge, Context, Error, State};
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use reqwest::StatusCode;
use reqwest::header::{self, HeaderMap, HeaderValue};
use std::sync::Arc;
use tokio::sync::Mutex;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::{client::generate_key, derive_accept_key};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message as Frame};
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/websocket@1.1.0;", "dsh:host/websocket.connection" => super::Connection);

const MAX_MESSAGE_BYTES: u64 = 16 << 20;
const HANDSHAKE_TIMEOUT_MS: u64 = 30_000;

type Stream = WebSocketStream<reqwest::Upgraded>;

pub struct Connection(Arc<Halves>);

struct Halves {
    incoming: Mutex<SplitStream<Stream>>,
    outgoing: Mutex<SplitSink<Stream, Frame>>,
    redactor: Redactor,
    _memory: Charge,
}

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    websocket::add_to_linker::<_, HasView>(linker, view)
}

fn transport(error: impl std::fmt::Display) -> Error {
    Error::new("TRANSPORT", format!("the WebSocket failed: {error}"))
}

fn handshake(url: &str, headers: Vec<(String, String)>, key: &str) -> Result<(Request, HeaderMap), Error> {
    let url = match url.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("ws") => format!("http://{rest}"),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("wss") => format!("https://{rest}"),
        _ => return Err(Error::invalid("bad URL: it must start with ws:// or wss://")),
    };
    let own = HeaderMap::from_iter([
        (header::CONNECTION, HeaderValue::from_static("upgrade")),
        (header::UPGRADE, HeaderValue::from_static("websocket")),
        (header::SEC_WEBSOCKET_VERSION, HeaderValue::from_static("13")),
        (header::SEC_WEBSOCKET_KEY, HeaderValue::try_from(key).expect("a key is base64")),
    ]);
    let (method, idle_timeout_ms) = ("GET".into(), Some(HANDSHAKE_TIMEOUT_MS));
    let request = Request {
        method,
        url,
        headers,
        body: Vec::new(),
        secret: None,
        idle_timeout_ms,
        follow_redirects: false,
        extra: None,
    };
    Ok((request, own))
}

impl Halves {
    async fn receive(&self) -> Result<Option<Message>, Error> {
        let mut incoming = self.incoming.lock().await;
        loop {
            return Ok(match incoming.next().await {
                Some(Ok(Frame::Text(text))) => Some(Message::Text(self.redactor.text(text.as_bytes()))),
                Some(Ok(Frame::Binary(bytes))) => Some(Message::Binary(self.redactor.bytes(&bytes))),
                Some(Ok(_)) => continue,
                None | Some(Err(tungstenite::Error::ConnectionClosed)) => None,
                Some(Err(error)) => return Err(transport(error)),
            });
        }
    }
}

impl Host for View<'_> {}

impl HostConnection for View<'_> {
    fn drop(&mut self, connection: Resource<Connection>) -> Result<()> {
        Ok(self.table.delete(connection).map(drop)?)
    }
}

impl<T> HostConnectionWithStore<T> for HasView {
    async fn open(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        url: String,
        headers: Vec<(String, String)>,
    ) -> HostResult<Resource<Connection>> {
        let (cx, limit) = (context(accessor, &cx)?, clamp_to_message_limit(accessor, MAX_MESSAGE_BYTES));
        let (machine, grants, instance) = accessor.with(|mut access| {
            let view = access.get();
            (view.machine().clone(), view.granted.http.clone(), view.instance.clone())
        });
        let open = async {
            // A connection may hold one message of the largest size.
            let (key, _memory) = (generate_key(), instance.charge(limit)?);
            let (request, own) = handshake(&url, headers, &key)?;
            let SendOutcome { response, redactor } =
                send::send(&machine, &grants, &instance, Some(cx.confinement()), request, None, own).await?;
            let accept = response.headers().get(header::SEC_WEBSOCKET_ACCEPT);
            if response.status() != StatusCode::SWITCHING_PROTOCOLS
                || accept.is_none_or(|it| *it != derive_accept_key(key.as_bytes()))
            {
                let message =
                    format!("{} answered {} and opened no WebSocket", display_url(response.url()), response.status());
                return Err(Error::new("HANDSHAKE_FAILED", message));
            }
            let config = WebSocketConfig::default().max_message_size(Some(limit)).max_frame_size(Some(limit));
            let upgraded = response.upgrade().await.map_err(|error| transport(error.without_url()))?;
            let (outgoing, incoming) =
                WebSocketStream::from_raw_socket(upgraded, Role::Client, Some(config)).await.split();
            Ok(Connection(Arc::new(Halves { incoming: incoming.into(), outgoing: outgoing.into(), redactor, _memory })))
        };
        push_resource(accessor, cx.until_cancelled(open).await)
    }

    async fn send(
        accessor: &Accessor<T, Self>,
        connection: Resource<Connection>,
        cx: Resource<Context>,
        message: Message,
    ) -> HostResult<()> {
        let halves = with_resource(accessor, &connection, |connection| connection.0.clone())?;
        let frame = match message {
            Message::Text(text) => Frame::text(text),
            Message::Binary(bytes) => Frame::binary(bytes),
        };
        let send = async { halves.outgoing.lock().await.send(frame).await.map_err(transport) };
        Ok(context(accessor, &cx)?.until_cancelled(send).await)
    }

    async fn receive(
        accessor: &Accessor<T, Self>,
        connection: Resource<Connection>,
        cx: Resource<Context>,
    ) -> HostResult<Option<Message>> {
        let halves = with_resource(accessor, &connection, |connection| connection.0.clone())?;
        wait_untimed(accessor, &cx, halves.receive()).await
    }
}
