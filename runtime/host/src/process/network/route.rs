//! Decides whether a command may reach a host, and connects to it.

use super::DeniedHosts;
use super::forward::LOOPBACKS;
use crate::Machine;
use crate::hosts::{Openings, Target};
use crate::http::Proxy;
use futures::future::select_ok;
use http::StatusCode;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpStream;
use url::Host;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// An address that does not answer this soon gets the next as a rival, as in RFC 8305.
const HEAD_START: Duration = Duration::from_millis(250);

pub(super) struct Router {
    pub machine: Arc<Machine>,
    pub openings: Openings,
    pub denied: DeniedHosts,
}

/// What the command is told in place of an answer.
pub(super) struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn unreachable(target: &Target, cause: impl std::fmt::Display) -> Self {
        Self(StatusCode::BAD_GATEWAY, format!("can't reach {}:{}: {cause}", target.host, target.port))
    }
}

impl Router {
    /// Refuses a host that is not allowed, before anything has been looked up. Returns the user's proxy for it.
    pub fn admit(&self, scheme: &str, target: &Target) -> Result<Option<Proxy>, Refusal> {
        if !self.openings.covers(target) {
            return Err(self.deny(target, String::new()));
        }
        let url = format!("{scheme}://{}:{}", target.host, target.port).parse();
        Ok(self.machine.network.proxy_for(&url.map_err(|cause| Refusal::unreachable(target, cause))?))
    }

    /// The user's proxy gets the name unresolved, since it may know names that this machine does not.
    pub async fn connect(&self, target: &Target, proxy: Option<&Proxy>) -> Result<TcpStream, Refusal> {
        let connecting = async {
            match proxy {
                Some(proxy) => {
                    proxy.tunnel(&target.host, target.port).await.map_err(|it| Refusal::unreachable(target, it))
                }
                None => {
                    connect_to_any(self.resolve(target).await?).await.map_err(|it| Refusal::unreachable(target, it))
                }
            }
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.map_err(|it| Refusal::unreachable(target, it))?
    }

    /// The addresses that are checked are the ones that are connected to, so a name can't change its answer in between.
    async fn resolve(&self, target: &Target) -> Result<Vec<SocketAddr>, Refusal> {
        let (name, port) = match &target.host {
            _ if target.is_localhost() => return Ok(LOOPBACKS.map(|host| (host, target.port).into()).into()),
            Host::Ipv4(address) => return Ok(vec![(*address, target.port).into()]),
            Host::Ipv6(address) => return Ok(vec![(*address, target.port).into()]),
            Host::Domain(name) => (name.as_str(), target.port),
        };
        let found = tokio::net::lookup_host((name, port)).await.map_err(|cause| Refusal::unreachable(target, cause))?;
        let (admitted, private): (Vec<_>, Vec<_>) = found.partition(|address| self.openings.admits(address.ip(), port));
        match private.first().filter(|_| admitted.is_empty()) {
            Some(address) => {
                Err(self.deny(&Target::at(address.ip(), port), format!(", the private address of {name}")))
            }
            None => Ok(admitted),
        }
    }

    fn deny(&self, target: &Target, detail: String) -> Refusal {
        self.denied.add(target.entry());
        Refusal(StatusCode::FORBIDDEN, format!("the sandbox does not allow {}{detail}", target.entry()))
    }
}

async fn connect_to_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    if addresses.is_empty() {
        return Err(io::Error::other("it has no address"));
    }
    let attempts = (0..).zip(addresses).map(|(earlier, address)| {
        Box::pin(async move {
            if earlier > 0 {
                tokio::time::sleep(HEAD_START * earlier).await;
            }
            TcpStream::connect(address).await
        })
    });
    Ok(select_ok(attempts).await?.0)
}
