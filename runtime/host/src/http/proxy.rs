//! Which proxy a URL goes through, by the usual variables, and how to use it.

use super::address::is_loopback;
use dsh_kernel::Error;
use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower_service::Service;
use url::{Host, Url};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Proxy {
    /// The variable that set the proxy. Messages name it instead of the URL, which may hold a password.
    pub variable: &'static str,
    url: String,
}

impl Proxy {
    /// Parses the proxy's URL. The scheme is checked here because reqwest would accept an unknown one, and then connect
    /// directly.
    pub fn parse(&self) -> Result<reqwest::Proxy, Error> {
        let scheme = self.url.split_once("://").map_or("http".into(), |(scheme, _)| scheme.to_ascii_lowercase());
        let is_known = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"].contains(&scheme.as_str());
        reqwest::Proxy::all(&self.url).ok().filter(|_| is_known).ok_or_else(|| {
            Error::invalid(format!("{} must be a proxy's URL, such as http://proxy.example.com:3128", self.variable))
        })
    }

    /// The proxy's address and its `Proxy-Authorization`, if it takes ordinary proxy requests.
    pub fn for_plain_http(&self) -> Option<(String, Option<HeaderValue>)> {
        let found = self.intercept().filter(|found| found.uri().scheme_str() == Some("http"))?;
        Some((format!("{}:{}", found.uri().host()?, found.uri().port_u16().unwrap_or(80)), found.basic_auth().cloned()))
    }

    /// Connects to a host through the proxy.
    pub async fn tunnel(&self, host: &Host, port: u16) -> Result<TcpStream, String> {
        let failed = |cause: &(dyn std::error::Error + 'static)| {
            format!("through {}: {}", self.variable, super::root_cause(cause))
        };
        let unusable = || format!("for commands, {} must be the URL of an http or socks5 proxy", self.variable);
        let (found, mut tcp) = (self.intercept().ok_or_else(unusable)?, HttpConnector::new());
        let (proxy, target) =
            (found.uri().clone(), format!("https://{host}:{port}").parse().map_err(|it| failed(&it))?);
        tcp.enforce_http(false);
        let stream = match proxy.scheme_str() {
            Some("http") => {
                let tunnel = Tunnel::new(proxy, tcp);
                let mut tunnel = found.basic_auth().into_iter().cloned().fold(tunnel, Tunnel::with_auth);
                tunnel.call(target).await.map_err(|it| failed(&it))
            }
            Some("socks5" | "socks5h") => {
                let with_login =
                    |socks: SocksV5<_>, (user, password): (&str, &str)| socks.with_auth(user.into(), password.into());
                let mut socks = found.raw_auth().into_iter().fold(SocksV5::new(proxy, tcp), with_login);
                socks.call(target).await.map_err(|it| failed(&it))
            }
            _ => Err(unusable()),
        };
        stream.map(TokioIo::into_inner)
    }

    fn intercept(&self) -> Option<Intercept> {
        Matcher::builder().all(self.url.clone()).build().intercept(&Uri::from_static("http://host"))
    }
}

pub fn proxy_for<'a>(url: &Url, variables: impl Fn(&str) -> Option<&'a str>) -> Option<Proxy> {
    let first_set = |names: &[&'static str]| {
        names.iter().find_map(|name| Some((*name, variables(name).map(str::trim).filter(|value| !value.is_empty())?)))
    };
    if is_loopback(&url.host()?) {
        return None;
    }
    let (variable, proxy) = first_set(match url.scheme() {
        "https" => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        _ => &["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"],
    })?;
    let exempt = first_set(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, list)| is_listed(url, list));
    (!exempt).then(|| Proxy { variable, url: proxy.into() })
}

fn is_listed(url: &Url, no_proxy: &str) -> bool {
    // The matcher does not understand `*.example.com`, or that `*` covers addresses. It also answers only when it has
    // some proxy, so it gets a dummy.
    let matcher = Matcher::builder().all("http://proxy").no(no_proxy.replace("*.", ".")).build();
    no_proxy == "*" || url.origin().ascii_serialization().parse().is_ok_and(|uri| matcher.intercept(&uri).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_proxy_is_an_error_that_hides_its_password() {
        let parse = |url: &str| Proxy { variable: "ALL_PROXY", url: url.into() }.parse().map_err(|error| error.message);
        assert!(parse("proxy.test:3128").is_ok() && parse("socks5h://me:hunter2@proxy.test").is_ok());
        for url in ["ftp://me:hunter2@proxy.test", "http://me:hunter2@"] {
            assert!(parse(url).is_err_and(|message| message.contains("ALL_PROXY") && !message.contains("hunter2")));
        }
    }

    #[test]
    fn the_variables_pick_the_proxy() {
        let cases = [
            ("https://a.test", "HTTP_PROXY=p", None),
            ("http://a.test", "HTTP_PROXY=p ALL_PROXY=q", Some("HTTP_PROXY")),
            ("https://a.test", "HTTPS_PROXY=p https_proxy=q", Some("https_proxy")),
            ("https://a.test", "https_proxy= ALL_PROXY=q", Some("ALL_PROXY")),
            ("https://b.a.test", "ALL_PROXY=p NO_PROXY=x.test,a.test", None),
            ("https://b.a.test", "ALL_PROXY=p no_proxy=*.a.test", None),
            ("https://ba.test", "ALL_PROXY=p NO_PROXY=a.test", Some("ALL_PROXY")),
            ("http://10.1.2.3", "ALL_PROXY=p NO_PROXY=10.0.0.0/8", None),
            ("http://10.1.2.3", "ALL_PROXY=p NO_PROXY=*", None),
            ("http://localhost:1", "ALL_PROXY=p", None),
            ("http://127.0.0.2:1", "ALL_PROXY=p", None),
            ("http://[::1]:1", "ALL_PROXY=p", None),
        ];
        for (url, variables, expected) in cases {
            let get = |name: &str| variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
            let proxy = proxy_for(&url.parse().unwrap(), get);
            assert_eq!(proxy.map(|proxy| proxy.variable), expected, "{url} with {variables}");
        }
    }
}
