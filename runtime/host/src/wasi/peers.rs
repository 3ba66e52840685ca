//! Which addresses a row's `http` grants open to its sockets. This module does no I/O.

use crate::http::{AddressScope, Grants, is_public};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use url::Url;

const REMEMBERED_ANSWERS: usize = 256;

pub struct Peers {
    pub grants: Arc<Grants>,
    /// The latest results of the host's own name lookups. They are kept because a guest connects by address, while most
    /// grants name a host.
    answers: Mutex<VecDeque<(String, IpAddr)>>,
}

impl Peers {
    pub fn new(grants: Arc<Grants>) -> Self {
        Self { grants, answers: Mutex::default() }
    }

    pub fn remember(&self, name: &str, address: IpAddr) {
        let (mut answers, answer) = (self.answers.lock(), (name.to_owned(), address));
        answers.retain(|known| *known != answer);
        answers.push_front(answer);
        answers.truncate(REMEMBERED_ANSWERS);
    }

    pub fn may_connect(&self, peer: SocketAddr) -> bool {
        let (address, port) = (peer.ip().to_canonical(), peer.port());
        let answers = self.answers.lock();
        let names = answers.iter().filter(|(_, known)| *known == address).map(|(name, _)| format!("{name}:{port}"));
        let authorities = names.chain([SocketAddr::new(address, port).to_string()]);
        let urls = authorities.flat_map(|at| ["http", "https"].map(|scheme| Url::parse(&format!("{scheme}://{at}"))));
        let mut scopes = urls.flatten().filter_map(|url| self.grants.check_url(&url).ok());
        scopes.any(|scope| scope == AddressScope::Anywhere || is_public(address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn peers(origins: &[&str]) -> Peers {
        let grants: Value = origins.iter().map(|origin| json!({"origin": origin})).collect();
        Peers::new(Arc::new(serde_json::from_value(grants).unwrap()))
    }

    #[test]
    fn a_socket_reaches_only_the_host_and_port_of_a_grant() {
        for (origin, answer, peer, allowed) in [
            ("http://10.0.0.1:81", None, "10.0.0.1:81", true),
            ("http://10.0.0.1:81", None, "10.0.0.1:82", false),
            ("http://10.0.0.1:81", None, "10.0.0.2:81", false),
            ("https://[fd00::1]", None, "[fd00::1]:443", true),
            ("https://a.test", None, "1.1.1.1:443", false),
            ("https://a.test", Some(("a.test", "1.1.1.1")), "1.1.1.1:443", true),
            ("https://a.test", Some(("a.test", "1.1.1.1")), "1.1.1.1:80", false),
            ("https://a.test", Some(("b.test", "1.1.1.1")), "1.1.1.1:443", false),
            ("https://a.test", Some(("a.test", "10.0.0.1")), "10.0.0.1:443", true),
            ("*.a.test", Some(("x.a.test", "1.1.1.1")), "1.1.1.1:443", true),
            ("*.a.test", Some(("x.a.test", "10.0.0.1")), "10.0.0.1:443", false),
            ("*", None, "1.1.1.1:8080", true),
            ("*", None, "127.0.0.1:80", false),
            ("*", None, "[::ffff:10.0.0.1]:80", false),
            ("*", Some(("a.test", "169.254.1.1")), "169.254.1.1:80", false),
        ] {
            let peers = peers(&[origin]);
            answer.inspect(|(name, address)| peers.remember(name, address.parse().unwrap()));
            assert_eq!(peers.may_connect(peer.parse().unwrap()), allowed, "{origin} {answer:?} {peer}");
        }
        assert!(!peers(&[]).may_connect("1.1.1.1:443".parse().unwrap()));
    }

    #[test]
    fn only_a_granted_name_is_looked_up() {
        for (origin, name, scope) in [
            ("http://a.test:81", "a.test", Some(AddressScope::Anywhere)),
            ("http://a.test:81", "x.a.test", None),
            ("*.a.test", "x.a.test", Some(AddressScope::PublicOnly)),
            ("*.a.test", "xa.test", None),
            ("*", "a.test", Some(AddressScope::PublicOnly)),
            ("*", "localhost", None),
        ] {
            assert_eq!(peers(&[origin]).grants.check_name(name), scope, "{origin} {name}");
        }
    }
}
