//! Joins ports of a session's own loopback to the machine's, in either direction.

use super::{accept_all, listen, relay};
use crate::Machine;
use crate::hosts::Openings;
use dsh_sandbox::Confinement;
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

pub(super) const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// A port can have one listener, so the calls that want it share it. It closes with the last of them.
#[derive(Default)]
pub(crate) struct Forwards {
    listeners: Mutex<HashMap<(Side, SocketAddr), Weak<TcpListener>>>,
    /// The live calls that publish each port.
    publishers: Mutex<Vec<(u16, Weak<Confinement>)>>,
    reported: Mutex<BTreeSet<u16>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Side {
    Machine,
    /// A session is known by its temp folder.
    Session(Option<PathBuf>),
}

impl Forwards {
    fn share(&self, side: Side, address: SocketAddr, socket: TcpSocket) -> io::Result<Arc<TcpListener>> {
        let (mut listeners, key) = (self.listeners.lock(), (side, address));
        if let Some(listener) = listeners.get(&key).and_then(Weak::upgrade) {
            return Ok(listener);
        }
        let listener = Arc::new(listen(socket, address)?);
        listeners.retain(|_, listener| listener.strong_count() > 0);
        listeners.insert(key, Arc::downgrade(&listener));
        Ok(listener)
    }
}

pub(super) async fn start(
    machine: &Arc<Machine>,
    confinement: &Confinement,
    openings: &Openings,
    tasks: &mut JoinSet<()>,
) {
    for port in openings.local_ports() {
        for host in LOOPBACKS {
            // The session may have a server of its own on that port, and the machine may have no IPv6.
            let Ok(socket) = machine.sandbox.socket(confinement, host.is_ipv6()).await else { continue };
            if let Ok(listener) =
                machine.forwards.share(Side::Session(confinement.temp.clone()), (host, port).into(), socket)
            {
                tasks.spawn(async move { accept_all(&listener, |client| to_machine(client, port)).await });
            }
        }
    }
    for &port in &openings.publish {
        let forwards = &machine.forwards;
        match TcpSocket::new_v4().and_then(|socket| forwards.share(Side::Machine, (LOOPBACKS[0], port).into(), socket))
        {
            Ok(listener) => {
                let (machine, publisher) = (machine.clone(), Arc::new(confinement.clone()));
                forwards.publishers.lock().retain(|(_, publisher)| publisher.strong_count() > 0);
                forwards.publishers.lock().push((port, Arc::downgrade(&publisher)));
                tasks.spawn(async move {
                    accept_all(&listener, |client| to_session(machine.clone(), client, port)).await;
                    drop(publisher);
                });
            }
            Err(error) if forwards.reported.lock().insert(port) => {
                tracing::warn!(
                    "can't publish the port {port}: {error}; stop the program that has it, or choose another"
                );
            }
            Err(_) => {}
        }
    }
}

async fn to_machine(client: TcpStream, port: u16) {
    if let Ok(server) = TcpStream::connect(&LOOPBACKS.map(|host| SocketAddr::new(host, port))[..]).await {
        relay(client, server).await;
    }
}

/// Of several sessions that publish a port, the first that has a server there gets the connection.
async fn to_session(machine: Arc<Machine>, client: TcpStream, port: u16) {
    let publishers = machine.forwards.publishers.lock().clone();
    for confinement in publishers.iter().filter(|(own, _)| *own == port).filter_map(|(_, call)| call.upgrade()) {
        for host in LOOPBACKS {
            if let Ok(socket) = machine.sandbox.socket(&confinement, host.is_ipv6()).await
                && let Ok(server) = socket.connect((host, port).into()).await
            {
                return relay(client, server).await;
            }
        }
    }
}
