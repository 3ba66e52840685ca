//! Checks that a request comes from the app itself, and not from another site's page or through DNS rebinding.

use std::net::IpAddr;

pub struct TrustedHosts(Vec<Authority>);

#[derive(PartialEq)]
struct Authority {
    host: String,
    port: Option<u16>,
}

impl Authority {
    /// Accepts only a plain host, with an optional port.
    fn parse(text: &str) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse::<u16>().ok().filter(|number| number.to_string() == port)?)),
            None => (text, None),
        };
        let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let authority = Self { host: host.to_ascii_lowercase(), port };
        (is_name || authority.address().is_some()).then_some(authority)
    }

    fn address(&self) -> Option<IpAddr> {
        match self.host.strip_prefix('[') {
            Some(rest) => rest.strip_suffix(']')?.parse().ok().map(IpAddr::V6),
            None => self.host.parse().ok().map(IpAddr::V4),
        }
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.address().is_some_and(|address| address.is_loopback())
    }
}

impl TrustedHosts {
    pub fn new(hosts: Vec<String>) -> Result<Self, String> {
        let refusal = |host| format!("the trusted host {host:?} must be a bare name, such as box.example or box:8443");
        hosts.iter().map(|host| Authority::parse(host).ok_or_else(|| refusal(host))).collect::<Result<_, _>>().map(Self)
    }

    /// Returns whether the request names a loopback host, or why it is refused.
    pub fn check(
        &self,
        host: Option<&str>,
        origin: Option<&str>,
        fetch_site: Option<&str>,
    ) -> Result<bool, &'static str> {
        let host = host.and_then(Authority::parse).ok_or("the request has no valid Host")?;
        let covers = |trusted: &Authority| {
            trusted.host == host.host && trusted.port.is_none_or(|port| port == host.port.unwrap_or(80))
        };
        if !host.is_loopback() && !self.0.iter().any(covers) {
            return Err("dsh does not answer under this name; to allow it, start dsh with --trusted-host");
        }
        let site = |origin: &str| Authority::parse(origin.strip_prefix("http://").or(origin.strip_prefix("https://"))?);
        if fetch_site == Some("cross-site") || origin.is_some_and(|origin| site(origin).as_ref() != Some(&host)) {
            return Err("the request comes from another site");
        }
        Ok(host.is_loopback())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_loopback_or_trusted() {
        let trust = TrustedHosts::new(vec!["Box.example".into(), "pinned:8443".into()]).unwrap();
        for (host, verdict) in [
            ("localhost:3080", Some(true)),
            ("127.8.0.1", Some(true)),
            ("[::1]:1", Some(true)),
            ("box.EXAMPLE:9", Some(false)),
            ("pinned:8443", Some(false)),
            ("pinned:8444", None),
            ("pinned", None),
            ("localhost.evil.example", None),
            ("127.0.0.1.evil.example", None),
            ("localhost:1@evil.example", None),
            ("::1", None),
            ("", None),
        ] {
            assert_eq!(trust.check(Some(host), None, None).ok(), verdict, "{host}");
        }
    }

    #[test]
    fn the_origin_must_match_the_host() {
        let accepts = |origin, site| TrustedHosts(Vec::new()).check(Some("localhost:1"), origin, site).is_ok();
        assert!(accepts(Some("http://localhost:1"), Some("same-origin")) && !accepts(None, Some("cross-site")));
        for origin in ["null", "", "http://localhost:2", "http://localhost", "http://localhost:1.evil.example"] {
            assert!(!accepts(Some(origin), None), "{origin}");
        }
    }

    #[test]
    fn a_trusted_host_is_bare() {
        for entry in ["http://box", "box/", "me@box", "box:", "box:080", "*.example", " box"] {
            assert!(TrustedHosts::new(vec![entry.into()]).is_err(), "{entry}");
        }
    }
}
