//! Accepts connections, and queues their requests for the plugin.

use super::exchange::Exchange;
use dsh_kernel::Error;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

/// Further connections wait in the system's queue.
const MAX_CONNECTIONS: usize = 256;
/// How long to pause after `accept` fails, as it does when the process is out of descriptors.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

pub struct Listener {
    pub origin: String,
    requests: Mutex<mpsc::Receiver<Exchange>>,
    closing: CancellationToken,
    port_is_free: CancellationToken,
}

impl Listener {
    pub async fn bind(address: &str) -> Result<Self, Error> {
        let failed = |error: std::io::Error| match error.kind() {
            ErrorKind::AddrInUse => Error::new("ADDRESS_IN_USE", format!("{address} is in use by another program")),
            _ => Error::invalid(format!("can't listen on {address}: {error}")),
        };
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        let origin = format!("http://{}", socket.local_addr().map_err(failed)?);
        let ((queue, requests), closing) = (mpsc::channel(MAX_CONNECTIONS), CancellationToken::new());
        let (serving, port_is_free) = (closing.clone(), CancellationToken::new());
        let freed = port_is_free.clone().drop_guard();
        tokio::spawn(async move {
            serving.run_until_cancelled(accept_all(socket, queue, &serving)).await;
            drop(freed);
        });
        Ok(Self { origin, requests: requests.into(), closing, port_is_free })
    }

    pub async fn accept(&self) -> Result<Exchange, Error> {
        self.requests.lock().await.recv().await.ok_or_else(Error::aborted)
    }

    pub fn close(&self) {
        self.closing.cancel();
    }

    /// Closes the listener, and returns once the port is free for another.
    pub async fn close_and_wait(&self) {
        self.close();
        self.port_is_free.cancelled().await;
    }
}

async fn accept_all(socket: TcpListener, queue: mpsc::Sender<Exchange>, closing: &CancellationToken) {
    let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = permits.clone().acquire_owned().await {
        let Ok((stream, peer)) = socket.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        let (queue, closing) = (queue.clone(), closing.clone());
        tokio::spawn(async move {
            closing.run_until_cancelled(serve(stream, peer.ip().to_canonical().is_loopback(), queue)).await;
            drop(permit);
        });
    }
}

async fn serve(stream: TcpStream, is_local: bool, queue: mpsc::Sender<Exchange>) {
    _ = stream.set_nodelay(true);
    let service = service_fn(|request| {
        let ((exchange, response), queue) = (Exchange::new(request, is_local), queue.clone());
        async move {
            _ = queue.send(exchange).await;
            Ok::<_, std::convert::Infallible>(response.await)
        }
    });
    // The timer is what closes a connection that sends no request.
    _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await;
}
