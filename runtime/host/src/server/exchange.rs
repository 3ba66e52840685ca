//! One request and its response.

use super::socket::Socket;
use super::{RequestHead, transport};
use bytes::Bytes;
use dsh_kernel::{Blob, Error};
use http::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, SEC_WEBSOCKET_ACCEPT, TRANSFER_ENCODING, UPGRADE};
use http::{Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_util::sync::CancellationToken;

type Reply = Response<Full<Bytes>>;

pub struct Exchange {
    pub head: RequestHead,
    pub finished: CancellationToken,
    request: Mutex<Option<Request<Incoming>>>,
    reply: Mutex<Option<oneshot::Sender<Reply>>>,
}

impl Exchange {
    /// Returns the exchange and a future for its response. Dropping the future signals that the client has gone.
    pub fn new(request: Request<Incoming>, is_local: bool) -> (Self, impl Future<Output = Reply>) {
        let headers = request.headers().iter();
        let head = RequestHead {
            extra: None,
            method: request.method().to_string(),
            target: request.uri().to_string(),
            headers: headers
                .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
                .collect(),
            is_local,
        };
        let ((reply, replied), finished) = (oneshot::channel(), CancellationToken::new());
        let finish_guard = finished.clone().drop_guard();
        let response = async move {
            let _finish_guard = finish_guard;
            replied.await.unwrap_or_else(|_| {
                let mut failure = Reply::default();
                *failure.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
                failure
            })
        };
        (Self { head, finished, request: Some(request).into(), reply: Some(reply).into() }, response)
    }

    fn take_request(&self) -> Result<Request<Incoming>, Error> {
        self.request.lock().take().ok_or_else(|| Error::invalid("the request has been read already"))
    }

    pub async fn read_body(&self, limit: usize) -> Result<String, Error> {
        let too_large = || Error::new("TOO_LARGE", format!("the request's body has over {limit} bytes"));
        let body = self.take_request()?.into_body();
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        match Limited::new(body, limit).collect().await {
            Ok(body) => Ok(String::from_utf8_lossy(&body.to_bytes()).into()),
            Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
            Err(error) => Err(transport(error)),
        }
    }

    pub fn respond(&self, status: u16, headers: Vec<(String, String)>, body: Blob) -> Result<(), Error> {
        let builder =
            headers.into_iter().fold(Response::builder().status(status), |it, (name, value)| it.header(name, value));
        let mut response = builder.body(Bytes::from_owner(body.bytes()?).into()).map_err(invalid_response)?;
        // The framing follows from the body's own length, so the plugin's framing headers are removed.
        for framing in [CONTENT_LENGTH, TRANSFER_ENCODING] {
            response.headers_mut().remove(framing);
        }
        self.send(response)
    }

    /// Answers for the host itself, on a connection that is used no more.
    pub fn respond_with_text(&self, status: u16, text: &'static str) {
        let head = Response::builder().status(status).header(CONTENT_TYPE, "text/plain").header(CONNECTION, "close");
        _ = head.body(Bytes::from(text).into()).map(|response| self.send(response));
    }

    fn send(&self, response: Reply) -> Result<(), Error> {
        let reply = self.reply.lock().take().ok_or_else(|| Error::invalid("the request has been answered already"))?;
        _ = reply.send(response);
        Ok(())
    }

    pub async fn upgrade(&self, limit: usize) -> Result<Socket, Error> {
        let header = |wanted: &str| self.head.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value);
        let is_websocket = header("upgrade").is_some_and(|protocol| protocol.eq_ignore_ascii_case("websocket"))
            && header("sec-websocket-version").is_some_and(|version| version == "13");
        let key = header("sec-websocket-key").filter(|_| is_websocket);
        let key = key.ok_or_else(|| Error::invalid("the request is not a WebSocket handshake"))?;
        let upgraded = hyper::upgrade::on(self.take_request()?);
        let response = Response::builder()
            .status(StatusCode::SWITCHING_PROTOCOLS)
            .header(CONNECTION, "upgrade")
            .header(UPGRADE, "websocket")
            .header(SEC_WEBSOCKET_ACCEPT, derive_accept_key(key.as_bytes()));
        self.send(response.body(Full::default()).map_err(invalid_response)?)?;
        Ok(Socket::new(upgraded.await.map_err(transport)?, limit).await)
    }
}

fn invalid_response(error: http::Error) -> Error {
    Error::invalid(format!("the response is not valid HTTP: {error}"))
}
