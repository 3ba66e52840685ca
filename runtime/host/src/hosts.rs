//! The hosts that a confinement opens although its network is closed. This module does no I/O.

use crate::http::{is_loopback, is_public};
use crate::{HasView, View, view};
use bindings::dsh::host::hosts;
use dsh_kernel::{Confinement, Error, State};
use serde::Deserialize;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use url::Host;
use wasmtime::component::Linker;

bindings!("import dsh:host/hosts@1.1.0;");

/// What an entry without a port covers.
const WEB_PORTS: [u16; 2] = [80, 443];
const LOCALHOST: &str = "localhost";

pub(crate) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    hosts::add_to_linker::<_, HasView>(linker, view)
}

impl hosts::Host for View<'_> {
    fn normalize(&mut self, entry: String) -> wasmtime::Result<Result<String, Error>> {
        Ok(entry.parse::<Entry>().map(|entry| entry.to_string()).map_err(Error::invalid))
    }
}

/// The fields of a confinement's `extra` that concern the network.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Openings {
    hosts: Vec<Entry>,
    pub publish: Vec<u16>,
}

/// Where a connection goes. Each host has one spelling, and this machine's is `localhost`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub host: Host,
    pub port: u16,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Entry {
    host: Host,
    /// The entry covers the subdomains of `host`, and not `host` itself.
    is_wildcard: bool,
    port: Option<u16>,
}

impl Openings {
    pub fn of(confinement: &Confinement) -> Result<Self, Error> {
        let openings: Self = serde_json::from_str(confinement.extra.as_deref().unwrap_or("{}"))
            .map_err(|error| Error::invalid(format!("the sandbox's hosts or ports are not valid: {error}")))?;
        let both_ways = openings.local_ports().find(|port| openings.publish.contains(port));
        both_ways.map_or(Ok(openings), |port| {
            Err(Error::invalid(format!("the port {port} can't be both published and allowed as localhost:{port}")))
        })
    }

    pub fn covers(&self, target: &Target) -> bool {
        self.hosts.iter().any(|entry| entry.ports().contains(&target.port) && entry.covers(&target.host))
    }

    /// Whether a name that is covered may lead to this address. A private one must be listed itself, or whoever controls
    /// the name could lead commands into the user's network.
    pub fn admits(&self, address: IpAddr, port: u16) -> bool {
        is_public(address) || self.covers(&Target::at(address, port))
    }

    /// The ports of this machine that any client may reach.
    pub fn local_ports(&self) -> impl Iterator<Item = u16> + use<> {
        let local = self.hosts.iter().filter(|entry| is_localhost(&entry.host));
        std::collections::BTreeSet::from_iter(local.flat_map(Entry::ports).copied()).into_iter()
    }
}

impl Target {
    pub fn new(host: &str, port: u16) -> Option<Self> {
        Some(Self { host: parse_host(host)?, port })
    }

    pub fn at(address: IpAddr, port: u16) -> Self {
        Self { host: host_at(address), port }
    }

    pub fn is_localhost(&self) -> bool {
        is_localhost(&self.host)
    }

    /// Whether the user, in listing it, knew which machine it is.
    pub fn is_address(&self) -> bool {
        self.is_localhost() || !matches!(self.host, Host::Domain(_))
    }

    /// The entry that would cover it.
    pub fn entry(&self) -> String {
        let port = Some(self.port).filter(|port| self.is_localhost() || !WEB_PORTS.contains(port));
        Entry { host: self.host.clone(), is_wildcard: false, port }.to_string()
    }
}

impl Entry {
    fn ports(&self) -> &[u16] {
        if self.port.is_some() { self.port.as_slice() } else { &WEB_PORTS }
    }

    fn covers(&self, host: &Host) -> bool {
        match (&self.host, host) {
            (Host::Domain(domain), Host::Domain(name)) if self.is_wildcard => {
                name.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.'))
            }
            (own, host) => own == host,
        }
    }
}

impl FromStr for Entry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |text: &str| {
            let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
                Some((host, port)) => (host, Some(port.parse().ok().filter(|port| *port > 0)?)),
                None => (text, None),
            };
            let (is_wildcard, host) = (host.starts_with("*."), parse_host(host.strip_prefix("*.").unwrap_or(host))?);
            let is_domain = matches!(&host, Host::Domain(name) if name != LOCALHOST);
            (is_domain || !is_wildcard).then_some(Self { host, is_wildcard, port })
        };
        parse(text.trim()).ok_or_else(|| {
            "write a host and perhaps a port, with no scheme or path, such as pypi.org, *.example.com, localhost:5432 \
             or [2001:db8::1]:8080"
                .into()
        })
    }
}

impl TryFrom<String> for Entry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_wildcard { "*." } else { "" }, self.host)?;
        self.port.iter().try_for_each(|port| write!(f, ":{port}"))
    }
}

fn parse_host(text: &str) -> Option<Host> {
    let is_label =
        |label: &str| !label.is_empty() && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
    match Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()? {
        Host::Domain(name) if name.len() > 253 || !name.split('.').all(is_label) => None,
        Host::Domain(name) if is_loopback(&Host::Domain(&name)) => Some(Host::Domain(LOCALHOST.into())),
        Host::Ipv4(address) => Some(host_at(address.into())),
        Host::Ipv6(address) => Some(host_at(address.into())),
        name => Some(name),
    }
}

fn host_at(address: IpAddr) -> Host {
    match address.to_canonical() {
        IpAddr::V4(Ipv4Addr::LOCALHOST | Ipv4Addr::UNSPECIFIED)
        | IpAddr::V6(Ipv6Addr::LOCALHOST | Ipv6Addr::UNSPECIFIED) => Host::Domain(LOCALHOST.into()),
        IpAddr::V4(address) => Host::Ipv4(address),
        IpAddr::V6(address) => Host::Ipv6(address),
    }
}

fn is_localhost(host: &Host) -> bool {
    matches!(host, Host::Domain(name) if name == LOCALHOST)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn openings(entries: &[&str]) -> Openings {
        Openings { hosts: entries.iter().map(|entry| entry.parse().unwrap()).collect(), publish: Vec::new() }
    }

    #[test]
    fn an_entry_has_one_spelling_or_is_refused() {
        for (text, spelled) in [
            (" PyPI.org. ", "pypi.org"),
            ("*.Example.com:8443", "*.example.com:8443"),
            ("bücher.test", "xn--bcher-kva.test"),
            ("127.0.0.1:5432", "localhost:5432"),
            ("[::1]:5432", "localhost:5432"),
            ("[::ffff:10.0.0.1]", "10.0.0.1"),
            ("[2001:DB8::1]:80", "[2001:db8::1]:80"),
        ] {
            assert_eq!(text.parse::<Entry>().unwrap().to_string(), spelled);
        }
        let bad = "|*|*.|a.*.test|*a.test|*.10.0.0.1|*.localhost|https://a.test|a.test/x|a.test:|a.test:0|a.test:65536|\
            me@a.test|a.test,b.test|a b|.a.test|::1|10.0.0.0/8";
        bad.split('|').for_each(|text| assert!(text.parse::<Entry>().is_err(), "{text}"));
    }

    #[test]
    fn an_entry_covers_its_hosts_and_ports_and_no_others() {
        let openings = openings(&["a.test", "*.b.test:8443", "localhost:5432"]);
        for (host, port, expected) in [
            ("A.test.", 443, true),
            ("a.test", 80, true),
            ("a.test", 22, false),
            ("x.a.test", 443, false),
            ("y.x.b.test", 8443, true),
            ("x.b.test", 443, false),
            ("b.test", 8443, false),
            ("xb.test", 8443, false),
            ("0x7f.1", 5432, true),
            ("127.0.0.2", 5432, false),
        ] {
            let target = Target::new(host, port).unwrap();
            assert_eq!(openings.covers(&target), expected, "{target:?}");
            assert!(self::openings(&[&target.entry()]).covers(&target), "{target:?}");
        }
        assert_eq!(Target::new("*.b.test", 8443), None);
    }

    #[test]
    fn a_name_leads_to_a_private_address_only_if_that_is_listed() {
        let openings = openings(&["a.test", "10.0.0.1"]);
        let addresses = ["1.1.1.1", "10.0.0.1", "10.0.0.2", "127.0.0.1", "::ffff:169.254.0.1"];
        assert_eq!(addresses.map(|it| openings.admits(it.parse().unwrap(), 443)), [true, true, false, false, false]);
    }
}
