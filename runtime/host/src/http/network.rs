//! The connections that all rows share.

use super::address::{PublicResolver, all_public};
use super::grant::AddressScope;
use super::proxy::{Proxy, proxy_for};
use super::{display_url, root_cause, tls};
use dsh_config::Variables;
use dsh_kernel::Error;
use parking_lot::Mutex;
use reqwest::{Client, redirect};
use std::collections::HashMap;
use std::sync::OnceLock;
use url::Url;

/// The shared HTTP clients. Nothing is built until the first request.
pub struct Network {
    variables: Variables,
    tls: OnceLock<rustls::ClientConfig>,
    /// Each client has its own pool, so a wildcard never reuses a connection that only a named origin may make.
    /// The flag is for a client whose requests upgrade their connections.
    clients: Mutex<HashMap<(Route, bool), Client>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Route {
    Direct(AddressScope),
    Through(Proxy),
}

impl Network {
    pub fn new(variables: Variables) -> Self {
        Self { variables, tls: OnceLock::new(), clients: Mutex::default() }
    }

    pub(crate) fn proxy_for(&self, url: &Url) -> Option<Proxy> {
        proxy_for(url, |name| self.variables.get(name))
    }

    /// Sends one request and waits for the head of its response. No redirect is followed.
    pub(crate) async fn exchange(
        &self,
        request: reqwest::Request,
        scope: AddressScope,
    ) -> Result<reqwest::Response, Error> {
        let url = request.url().clone();
        let route = self.proxy_for(&url).map_or(Route::Direct(scope), Route::Through);
        // The proxy resolves the name for itself, and may know names that this machine does not.
        if let (Route::Through(_), AddressScope::PublicOnly, Some(name)) = (&route, scope, url.domain())
            && let Ok(addresses) = tokio::net::lookup_host((name, 0)).await
        {
            all_public(name, addresses.collect())?;
        }
        let client = self.client(&route, request.headers().contains_key(reqwest::header::UPGRADE))?;
        client.execute(request).await.map_err(|error| describe_error(&error.without_url(), &url, &route))
    }

    fn client(&self, route: &Route, upgrades: bool) -> Result<Client, Error> {
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&(route.clone(), upgrades)) {
            return Ok(client.clone());
        }
        let extra_roots = self.variables.get("NODE_EXTRA_CA_CERTS").filter(|path| !path.is_empty());
        let mut tls = self.tls.get_or_init(|| tls::config(extra_roots.map(Into::into))).clone();
        // HTTP/2 has no upgrades.
        tls.alpn_protocols.retain(|protocol| !upgrades || protocol != b"h2");
        let builder = Client::builder()
            .user_agent(concat!("dsh/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(tls)
            .redirect(redirect::Policy::none())
            .no_proxy();
        let builder = match route {
            Route::Direct(AddressScope::Anywhere) => builder,
            Route::Direct(AddressScope::PublicOnly) => builder.dns_resolver(PublicResolver),
            Route::Through(proxy) => builder.proxy(proxy.parse()?),
        };
        let client = builder.build().map_err(|error| Error::new("TRANSPORT", root_cause(&error).to_string()))?;
        Ok(clients.entry((route.clone(), upgrades)).or_insert(client).clone())
    }
}

fn describe_error(error: &reqwest::Error, url: &Url, route: &Route) -> Error {
    let cause = root_cause(error);
    if let Some(denial) = cause.downcast_ref::<Error>() {
        return denial.clone();
    }
    let cause = cause.to_string();
    let through =
        if let Route::Through(proxy) = route { format!(" through {}", proxy.variable) } else { String::new() };
    let remedy = match () {
        () if cause.contains("UnknownIssuer") => "; to trust its CA, set NODE_EXTRA_CA_CERTS or SSL_CERT_FILE",
        () if error.is_connect() => "; check the address, and that the server is running",
        () => "",
    };
    Error::new("TRANSPORT", format!("cannot reach {}{through}: {cause}{remedy}", display_url(url)))
}
