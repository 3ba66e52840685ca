//! Requests to addresses that a server named, which the user has not seen.

use super::failed;
use crate::Machine;
use crate::http::{AddressScope, display_url, is_loopback, is_public, parse_url};
use dsh_kernel::Error;
use http_body_util::{BodyExt, Limited};
use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{Method, Request, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::time::Duration;
use url::{Host, Url};

const MAX_BODY_BYTES: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Where the server that the user chose may send dsh. One on the internet must not send it into the user's network.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reach {
    origin: String,
    is_private: bool,
}

impl Reach {
    pub async fn of(server: &Url) -> Self {
        // Behind a proxy a name may not resolve here, and then it counts as public.
        let addresses = tokio::net::lookup_host(format!("{}:0", server.host_str().unwrap_or_default())).await;
        let is_private = addresses.is_ok_and(|mut all| all.all(|address| !is_public(address.ip())));
        Self { origin: server.origin().ascii_serialization(), is_private }
    }

    /// Parses an address that the server named, and checks that it may be used.
    pub fn admit(&self, address: &str) -> Result<Url, Error> {
        let url = parse_url(address, None).map_err(|cause| failed(format!("the server named a bad URL: {cause}")))?;
        let (is_local, shown) = (url.host().is_some_and(|host| is_loopback(&host)), display_url(&url));
        let is_private = match url.host() {
            Some(Host::Ipv4(address)) => !is_public(address.into()),
            Some(Host::Ipv6(address)) => !is_public(address.into()),
            _ => is_local,
        };
        if is_private && !self.is_private {
            return Err(failed(format!("the server is on the internet, but named the private address {shown}")));
        }
        let is_as_chosen = Url::parse(&self.origin).is_ok_and(|it| it.scheme() == "http" && it.host() == url.host());
        if url.scheme() != "https" && !is_local && !is_as_chosen {
            return Err(failed(format!("the server named {shown} for the login, which needs https")));
        }
        Ok(url)
    }

    /// Waits for the head of the response. No redirect is followed.
    pub async fn send(&self, machine: &Machine, mut request: Request) -> Result<reqwest::Response, Error> {
        let is_trusted = self.is_private || request.url().origin().ascii_serialization() == self.origin;
        *request.timeout_mut() = Some(TIMEOUT);
        let scope = if is_trusted { AddressScope::Anywhere } else { AddressScope::PublicOnly };
        machine.network.exchange(request, scope).await
    }

    /// The body is null if it is not JSON.
    pub async fn json(&self, machine: &Machine, mut request: Request) -> Result<(StatusCode, Value), Error> {
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static("application/json"));
        let (shown, response) = (display_url(request.url()), self.send(machine, request).await?);
        let status = response.status();
        let body = Limited::new(reqwest::Body::from(response), MAX_BODY_BYTES).collect().await;
        let body =
            body.map_err(|cause| Error::new("TRANSPORT", format!("can't read the answer of {shown}: {cause}")))?;
        Ok((status, serde_json::from_slice(&body.to_bytes()).unwrap_or_default()))
    }
}

pub fn post(url: Url, content_type: &'static str, body: String) -> Request {
    let mut request = Request::new(Method::POST, url);
    request.headers_mut().insert(reqwest::header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    *request.body_mut() = Some(body.into());
    request
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_server_can_not_name_a_private_or_unencrypted_address() {
        let cases = [
            ("https://a.test", false, "https://login.test/x", true),
            ("https://a.test", false, "http://login.test/x", false),
            ("https://a.test", false, "http://a.test/x", false),
            ("https://a.test", false, "https://10.0.0.1/x", false),
            ("https://a.test", false, "http://localhost:1/x", false),
            ("https://a.test", false, "https://[::ffff:10.0.0.1]/x", false),
            ("https://a.test", false, "file:///x", false),
            ("http://127.0.0.1:1", true, "http://localhost:2/x", true),
            ("http://nas.test", true, "http://nas.test:81/x", true),
            ("http://nas.test", true, "http://10.0.0.1/x", false),
            ("http://nas.test", true, "https://10.0.0.1/x", true),
        ];
        for (server, is_private, named, expected) in cases {
            let reach = Reach { origin: server.into(), is_private };
            assert_eq!(reach.admit(named).is_ok(), expected, "{server} names {named}");
        }
    }
}
