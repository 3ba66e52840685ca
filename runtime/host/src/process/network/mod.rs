//! What a command with a closed network can still reach: a proxy for the allowed hosts, and forwarded ports.

mod forward;
mod proxy;
mod route;

pub(crate) use forward::Forwards;

use crate::Machine;
use crate::hosts::Openings;
use dsh_kernel::Error;
use dsh_sandbox::{Confinement, Mode};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

const MAX_DENIED_HOSTS: usize = 32;
/// On each listener. Further connections wait in the system's queue.
const MAX_CONNECTIONS: usize = 512;
const RELAY_BYTES: usize = 128 << 10;
/// How long to pause after `accept` fails, as it does when the process is out of descriptors.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);
const OWN_LOOPBACK: &str = "localhost,127.0.0.1,::1,0.0.0.0,.localhost";

/// Each call has its own, so that a host which is allowed for one call, or refused to it, concerns no other.
pub(super) struct Gateway {
    proxy_port: u16,
    pub denied: DeniedHosts,
    /// Dropping these closes the listeners.
    tasks: JoinSet<()>,
}

#[derive(Clone, Default)]
pub(super) struct DeniedHosts(Arc<Mutex<BTreeSet<String>>>);

impl DeniedHosts {
    fn add(&self, entry: String) {
        let mut entries = self.0.lock();
        let has_room = entries.len() < MAX_DENIED_HOSTS;
        entries.extend(has_room.then_some(entry));
    }

    pub fn list(&self) -> Vec<String> {
        self.0.lock().iter().cloned().collect()
    }
}

impl Gateway {
    /// The result is absent if the network is open. Otherwise the gateway's ports are opened in `confinement`.
    pub async fn open(
        machine: &Arc<Machine>,
        confinement: &mut Confinement,
        openings: Openings,
    ) -> Result<Option<Self>, Error> {
        if confinement.network || confinement.mode == Mode::DangerFullAccess {
            return Ok(None);
        }
        let socket = machine.sandbox.socket(confinement, false).await.map_err(super::sandbox_error)?;
        let listener = listen(socket, (Ipv4Addr::LOCALHOST, 0).into());
        let (listener, address) = listener
            .and_then(|listener| listener.local_addr().map(|address| (listener, address)))
            .map_err(|error| super::io_error("start the sandbox's proxy", error))?;
        let mut this = Self { proxy_port: address.port(), denied: DeniedHosts::default(), tasks: JoinSet::new() };
        confinement.open_ports = openings.local_ports().chain([this.proxy_port]).collect();
        if machine.sandbox.has_own_loopback() {
            forward::start(machine, confinement, &openings, &mut this.tasks).await;
        }
        let router = Arc::new(route::Router { machine: machine.clone(), openings, denied: this.denied.clone() });
        this.tasks.spawn(async move { accept_all(&listener, |client| proxy::serve(router.clone(), client)).await });
        Ok(Some(this))
    }

    /// They replace the user's own, which the proxy uses in the command's place.
    pub fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let url = format!("http://127.0.0.1:{}", self.proxy_port);
        let proxies = ["http_proxy", "https_proxy", "all_proxy"].map(|name| (name, url.clone()));
        let all = proxies.into_iter().chain([("no_proxy", OWN_LOOPBACK.into())]);
        all.flat_map(|(name, value)| {
            [name.to_owned(), name.to_uppercase()].map(|name| (name.into(), value.clone().into()))
        })
    }
}

fn listen(socket: TcpSocket, address: SocketAddr) -> io::Result<TcpListener> {
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(1024)
}

/// A connection may outlive its listener, since it may be that of another call, or have data left to deliver.
async fn accept_all<F: Future<Output = ()> + Send + 'static>(listener: &TcpListener, serve: impl Fn(TcpStream) -> F) {
    let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = permits.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((client, _)) => {
                _ = client.set_nodelay(true);
                let serving = serve(client);
                tokio::spawn(async move {
                    serving.await;
                    drop(permit);
                });
            }
            Err(_) => tokio::time::sleep(PAUSE_AFTER_FAILURE).await,
        }
    }
}

async fn relay(mut client: TcpStream, mut server: TcpStream) {
    _ = server.set_nodelay(true);
    _ = tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, RELAY_BYTES, RELAY_BYTES).await;
}
