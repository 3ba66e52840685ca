//! HTTP requests with time and size limits, which must use TLS except on loopback.

use crate::artifact::MAX_MEGABYTES;
use anyhow::{Context, Result, anyhow, bail, ensure};
use dsh_host::Machine;
use reqwest::header::{AUTHORIZATION, LOCATION};
use reqwest::{Method, Request, Response};
use std::time::Duration;
use url::{Host, Url};

const MAX_REDIRECTS: usize = 8;
const IDLE_LIMIT: Duration = Duration::from_secs(60);
const UPLOAD_LIMIT: Duration = Duration::from_secs(900);

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    }
}

pub fn check_url(url: Url) -> Result<Url> {
    ensure!(url.username().is_empty() && url.password().is_none(), "a URL can't hold a user name or password");
    ensure!(
        url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url),
        "only https:// is allowed, except on this machine"
    );
    Ok(url)
}

/// Sends a request, and follows the redirects of a GET. Credentials are not sent to another origin.
pub async fn send(machine: &Machine, mut request: Request) -> Result<Response> {
    for _ in 0..=MAX_REDIRECTS {
        let limit = if request.body().is_some() { UPLOAD_LIMIT } else { IDLE_LIMIT };
        let retry = request.try_clone().filter(|request| request.method() == Method::GET);
        let response = with_timeout(limit, machine.exchange(request)).await?.map_err(|error| anyhow!(error.message))?;
        let Some(next) = retry.filter(|_| response.status().is_redirection()) else { return Ok(response) };
        request = next;
        *request.url_mut() = location(&response)?;
        if request.url().origin() != response.url().origin() {
            request.headers_mut().remove(AUTHORIZATION);
        }
    }
    bail!("it redirects more than {MAX_REDIRECTS} times")
}

pub fn location(response: &Response) -> Result<Url> {
    let target = response.headers().get(LOCATION).context("the server named no location")?;
    let url =
        check_url(response.url().join(target.to_str()?)?).context("the server named a location that is refused")?;
    ensure!(is_loopback(response.url()) || !is_loopback(&url), "the server named a location on this machine");
    Ok(url)
}

/// Reads the body of a response. Fails if the status is not a success.
pub async fn body(mut response: Response) -> Result<Vec<u8>> {
    ensure!(response.status().is_success(), "the server answered {}; check the name", response.status());
    let mut bytes = Vec::new();
    loop {
        let size = response.content_length().unwrap_or(0).max(bytes.len() as u64);
        ensure!(size <= (MAX_MEGABYTES << 20) as u64, "it is over the limit of {MAX_MEGABYTES} MB");
        match with_timeout(IDLE_LIMIT, response.chunk()).await? {
            Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
            Ok(None) => return Ok(bytes),
            Err(_) => bail!("the download was cut after {} bytes; try again", bytes.len()),
        }
    }
}

async fn with_timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(limit, work).await.map_err(|_| anyhow!("the server sent nothing for {limit:?}; try again"))
}
