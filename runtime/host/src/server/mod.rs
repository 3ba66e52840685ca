//! HTTP and WebSocket servers on the addresses that a row's grant names. The plugin decides what is served.

mod exchange;
pub(crate) mod listener;
mod socket;

use crate::view::{HostResult, clamp_to_message_limit, push_resource, wait_untimed, with_resource};
use crate::{HasView, View, view};
use bindings::dsh::host::server::{self, Host, RequestHead};
use bindings::dsh::host::server::{HostExchange, HostExchangeWithStore, HostListener, HostListenerWithStore};
use bindings::dsh::host::server::{HostSocket, HostSocketWithStore};
use dsh_kernel::{Blob, Context, Effect, Error, State};
use std::sync::Arc;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!(
    "import dsh:host/server@1.1.0;",
    "dsh:host/server.listener" => crate::server::Listener,
    "dsh:host/server.exchange" => crate::server::Exchange,
    "dsh:host/server.socket" => crate::server::Socket,
);

pub struct Listener(Arc<listener::Listener>, #[expect(dead_code, reason = "it is held")] Effect);
pub struct Exchange(Arc<exchange::Exchange>);
pub struct Socket(Arc<socket::Socket>);

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    server::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {}

fn transport(error: impl std::fmt::Display) -> Error {
    Error::new("TRANSPORT", format!("the connection to the client broke: {error}"))
}

impl HostListener for View<'_> {
    fn origin(&mut self, listener: Resource<Listener>) -> Result<String> {
        Ok(self.table.get(&listener)?.0.origin.clone())
    }

    fn open_browser(&mut self, listener: Resource<Listener>, path: String) -> Result<bool> {
        let url = format!("{}/{}", self.table.get(&listener)?.0.origin, path.trim_start_matches('/'));
        Ok(crate::browser::open(self.machine(), &url))
    }

    fn drop(&mut self, listener: Resource<Listener>) -> Result<()> {
        self.table.delete(listener)?.0.close();
        Ok(())
    }
}

impl<T> HostListenerWithStore<T> for HasView {
    async fn bind(accessor: &Accessor<T, Self>, address: String) -> HostResult<Resource<Listener>> {
        let (instance, allowed) = accessor.with(|mut access| {
            let view = access.get();
            (view.instance.clone(), view.granted.serve.contains(&address))
        });
        instance.audit("serve", &address, allowed);
        if !allowed {
            return Ok(Err(Error::denied(dsh_kernel::missing_grants([&*format!("serve: [{address:?}]")]))));
        }
        let listener = listener::Listener::bind(&address).await.map(Arc::new).map(|listener| {
            let closing = listener.clone();
            Listener(
                listener,
                instance.effect(format!("server {address}"), async move { closing.close_and_wait().await }),
            )
        });
        push_resource(accessor, listener)
    }

    async fn accept(
        accessor: &Accessor<T, Self>,
        listener: Resource<Listener>,
        cx: Resource<Context>,
    ) -> HostResult<Resource<Exchange>> {
        let listener = with_resource(accessor, &listener, |listener| listener.0.clone())?;
        push_resource(accessor, wait_untimed(accessor, &cx, listener.accept()).await?.map(|it| Exchange(it.into())))
    }
}

impl HostExchange for View<'_> {
    fn head(&mut self, exchange: Resource<Exchange>) -> Result<RequestHead> {
        Ok(self.table.get(&exchange)?.0.head.clone())
    }

    fn respond(
        &mut self,
        exchange: Resource<Exchange>,
        status: u16,
        headers: Vec<(String, String)>,
        body: Resource<Blob>,
    ) -> HostResult<()> {
        Ok(self.table.get(&exchange)?.0.respond(status, headers, self.table.get(&body)?.clone()))
    }

    fn drop(&mut self, exchange: Resource<Exchange>) -> Result<()> {
        Ok(self.table.delete(exchange).map(drop)?)
    }
}

impl<T> HostExchangeWithStore<T> for HasView {
    async fn read_body(
        accessor: &Accessor<T, Self>,
        exchange: Resource<Exchange>,
        cx: Resource<Context>,
        limit: u64,
    ) -> HostResult<String> {
        let exchange = with_resource(accessor, &exchange, |exchange| exchange.0.clone())?;
        wait_untimed(accessor, &cx, exchange.read_body(clamp_to_message_limit(accessor, limit))).await
    }

    async fn over(accessor: &Accessor<T, Self>, exchange: Resource<Exchange>, cx: Resource<Context>) -> HostResult<()> {
        let finished = with_resource(accessor, &exchange, |exchange| exchange.0.finished.clone())?;
        wait_untimed(accessor, &cx, futures::FutureExt::map(finished.cancelled(), Ok)).await
    }

    async fn upgrade(
        accessor: &Accessor<T, Self>,
        exchange: Resource<Exchange>,
        cx: Resource<Context>,
        limit: u64,
    ) -> HostResult<Resource<Socket>> {
        let exchange = with_resource(accessor, &exchange, |exchange| exchange.0.clone())?;
        let socket = wait_untimed(accessor, &cx, exchange.upgrade(clamp_to_message_limit(accessor, limit))).await?;
        push_resource(accessor, socket.map(|socket| Socket(socket.into())))
    }
}

impl HostSocket for View<'_> {
    fn drop(&mut self, socket: Resource<Socket>) -> Result<()> {
        Ok(self.table.delete(socket).map(drop)?)
    }
}

impl<T> HostSocketWithStore<T> for HasView {
    async fn receive(
        accessor: &Accessor<T, Self>,
        socket: Resource<Socket>,
        cx: Resource<Context>,
    ) -> HostResult<Option<String>> {
        let socket = with_resource(accessor, &socket, |socket| socket.0.clone())?;
        wait_untimed(accessor, &cx, async { Ok(socket.receive().await) }).await
    }

    async fn send(
        accessor: &Accessor<T, Self>,
        socket: Resource<Socket>,
        cx: Resource<Context>,
        text: String,
    ) -> HostResult<()> {
        let socket = with_resource(accessor, &socket, |socket| socket.0.clone())?;
        let send = async {
            let _charge = accessor.with(|mut access| access.get().instance.charge(text.len()))?;
            socket.send(text).await
        };
        wait_untimed(accessor, &cx, send).await
    }
}
