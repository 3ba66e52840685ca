//! `wasi:sockets`: name lookup and outgoing TCP for granted origins, and nothing else.

use super::peers::Peers;
use super::{HasWasi, Wasi, log_info, wasi};
use crate::http::{AddressScope, is_public};
use dsh_kernel::{Instance, State};
use futures::future::{BoxFuture, FutureExt, MaybeDone, maybe_done};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use url::Host;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::{self, HostResolveAddressStream, ResolveAddressStream};
use wasmtime_wasi::p2::bindings::sockets::network::{self, ErrorCode, HostNetwork, IpAddress, IpAddressFamily};
use wasmtime_wasi::p2::bindings::sockets::{instance_network, tcp, tcp_create_socket, udp, udp_create_socket};
use wasmtime_wasi::p2::{DynPollable, Network, Pollable, SocketError, SocketResult, UdpSocket, subscribe};
use wasmtime_wasi::sockets::{SocketAddrUse, WasiSockets, WasiSocketsCtxView};
use wasmtime_wasi::{WasiCtxBuilder, async_trait};

/// The longest name in DNS.
const MAX_NAME_BYTES: usize = 254;

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    network::add_to_linker::<_, HasWasi>(linker, &Default::default(), wasi)?;
    ip_name_lookup::add_to_linker::<_, HasWasi>(linker, wasi)?;
    udp_create_socket::add_to_linker::<_, HasWasi>(linker, wasi)?;
    instance_network::add_to_linker::<_, WasiSockets>(linker, |state| wasi(state).sockets())?;
    tcp_create_socket::add_to_linker::<_, WasiSockets>(linker, |state| wasi(state).sockets())?;
    tcp::add_to_linker::<_, WasiSockets>(linker, |state| wasi(state).sockets())?;
    udp::add_to_linker::<_, WasiSockets>(linker, |state| wasi(state).sockets())
}

pub(super) fn configure(ctx: &mut WasiCtxBuilder, instance: Arc<Instance>, peers: Arc<Peers>) {
    let allows = move |address: SocketAddr, operation| match operation {
        SocketAddrUse::TcpConnect => audited(&instance, &format!("connect to {address}"), peers.may_connect(address)),
        // Every outgoing connection first asks for this bind, which is of no other use without the right to listen.
        SocketAddrUse::TcpBind if address.ip().is_unspecified() && address.port() == 0 => true,
        _ => audited(&instance, &format!("listen on {address}"), false),
    };
    ctx.allow_tcp(true)
        .socket_addr_check(move |address, operation| Box::pin(std::future::ready(allows(address, operation))));
}

fn audited(instance: &Instance, action: &str, allowed: bool) -> bool {
    instance.audit("socket", action, allowed);
    if !allowed {
        log_info(
            instance,
            &format!("it may not {action}: sockets only make TCP connections to origins in `grants.http`"),
        );
    }
    allowed
}

impl Wasi {
    fn sockets(&mut self) -> WasiSocketsCtxView<'_> {
        WasiSocketsCtxView { ctx: self.ctx.sockets(), table: &mut self.table }
    }
}

impl network::Host for Wasi {
    fn convert_error_code(&mut self, error: SocketError) -> Result<ErrorCode> {
        error.downcast()
    }

    fn network_error_code(&mut self, error: Resource<wasmtime::Error>) -> Result<Option<ErrorCode>> {
        self.sockets().network_error_code(error)
    }
}

impl HostNetwork for Wasi {
    fn drop(&mut self, network: Resource<Network>) -> Result<()> {
        Ok(self.table.delete(network).map(drop)?)
    }
}

impl udp_create_socket::Host for Wasi {
    async fn create_udp_socket(&mut self, _: IpAddressFamily) -> SocketResult<Resource<UdpSocket>> {
        audited(&self.instance, "use UDP", false);
        Err(ErrorCode::AccessDenied.into())
    }
}

type Answers = Result<std::vec::IntoIter<IpAddr>, ErrorCode>;

struct Lookup(MaybeDone<BoxFuture<'static, Answers>>);

#[async_trait]
impl Pollable for Lookup {
    async fn ready(&mut self) {
        (&mut self.0).await;
    }
}

async fn look_up(name: String, scope: AddressScope, instance: Arc<Instance>, peers: Arc<Peers>) -> Answers {
    let found = tokio::net::lookup_host((name.as_str(), 0)).await.map_err(|_| ErrorCode::NameUnresolvable)?;
    let addresses: Vec<_> = found.map(|found| found.ip().to_canonical()).collect();
    if scope == AddressScope::PublicOnly && !addresses.iter().copied().all(is_public) {
        audited(&instance, &format!("reach the private address of {name} under a wildcard"), false);
        return Err(ErrorCode::AccessDenied);
    }
    addresses.iter().for_each(|address| peers.remember(&name, *address));
    Ok(addresses.into_iter())
}

impl ip_name_lookup::Host for Wasi {
    fn resolve_addresses(
        &mut self,
        _: Resource<Network>,
        name: String,
    ) -> SocketResult<Resource<ResolveAddressStream>> {
        if name.len() > MAX_NAME_BYTES {
            return Err(ErrorCode::InvalidArgument.into());
        }
        let literal = |address: IpAddr| MaybeDone::Done(Ok(vec![address].into_iter()));
        let lookup = match name.parse().map(Host::Ipv6).or_else(|_| Host::parse(&name)) {
            Err(_) => return Err(ErrorCode::InvalidArgument.into()),
            Ok(Host::Ipv4(address)) => literal(address.into()),
            Ok(Host::Ipv6(address)) => literal(address.into()),
            Ok(Host::Domain(name)) => {
                let scope = self.peers.grants.check_name(&name);
                audited(&self.instance, &format!("look up {name}"), scope.is_some());
                let scope = scope.ok_or(ErrorCode::AccessDenied)?;
                maybe_done(look_up(name, scope, self.instance.clone(), self.peers.clone()).boxed())
            }
        };
        Ok(Resource::new_own(self.table.push(Lookup(lookup))?.rep()))
    }
}

/// The handle has wasmtime-wasi's type, but its entry in the table is a [`Lookup`].
impl HostResolveAddressStream for Wasi {
    fn resolve_next_address(&mut self, stream: Resource<ResolveAddressStream>) -> SocketResult<Option<IpAddress>> {
        let Lookup(lookup) = self.table.get_mut(&Resource::<Lookup>::new_borrow(stream.rep()))?;
        (&mut *lookup).now_or_never();
        let answers = Pin::new(lookup).output_mut().ok_or(ErrorCode::WouldBlock)?;
        Ok(answers.as_mut().map_err(|code| *code)?.next().map(Into::into))
    }

    fn subscribe(&mut self, stream: Resource<ResolveAddressStream>) -> Result<Resource<DynPollable>> {
        subscribe(&mut self.table, Resource::<Lookup>::new_borrow(stream.rep()))
    }

    fn drop(&mut self, stream: Resource<ResolveAddressStream>) -> Result<()> {
        Ok(self.table.delete(Resource::<Lookup>::new_own(stream.rep())).map(drop)?)
    }
}
