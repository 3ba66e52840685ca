//! A WebSocket that carries text.

use super::transport;
use dsh_kernel::Error;
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use std::time::Duration;
use tokio::sync::Mutex;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};

/// How long to try sending the close frame to a client that has broken the protocol.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

type Stream = WebSocketStream<TokioIo<Upgraded>>;

pub struct Socket {
    incoming: Mutex<SplitStream<Stream>>,
    outgoing: Mutex<SplitSink<Stream, Message>>,
}

impl Socket {
    pub async fn new(connection: Upgraded, limit: usize) -> Self {
        let config = WebSocketConfig::default().max_message_size(Some(limit)).max_frame_size(Some(limit));
        let stream = WebSocketStream::from_raw_socket(TokioIo::new(connection), Role::Server, Some(config)).await;
        let (outgoing, incoming) = stream.split();
        Self { incoming: incoming.into(), outgoing: outgoing.into() }
    }

    pub async fn receive(&self) -> Option<String> {
        let mut incoming = self.incoming.lock().await;
        let (code, reason) = loop {
            match incoming.next().await? {
                Ok(Message::Text(text)) => return Some(text.to_string()),
                Ok(Message::Binary(_)) => break (CloseCode::Unsupported, "send text"),
                Ok(_) => {}
                Err(tungstenite::Error::Capacity(_)) => break (CloseCode::Size, "the message is too large"),
                Err(tungstenite::Error::Utf8(_)) => break (CloseCode::Invalid, "the text is not UTF-8"),
                Err(_) => break (CloseCode::Protocol, "the frame is not valid"),
            }
        };
        let close = Message::Close(Some(CloseFrame { code, reason: reason.into() }));
        _ = tokio::time::timeout(CLOSE_TIMEOUT, async { self.outgoing.lock().await.send(close).await }).await;
        None
    }

    pub async fn send(&self, text: String) -> Result<(), Error> {
        self.outgoing.lock().await.send(Message::text(text)).await.map_err(transport)
    }
}
