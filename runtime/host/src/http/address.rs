//! Which addresses a wildcard may reach.

use dsh_kernel::Error;
use reqwest::dns::{Name, Resolve, Resolving};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use url::Host;

/// Whether an address is public. This machine, private and link-local networks, and every range that is not routed on
/// the internet are not.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 0, 0 | 2, _]
                | [192, 168, ..]
                | [198, 18 | 19, ..]
                | [198, 51, 100, _]
                | [203, 0, 113, _]
        ),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
        }
        [0x2001, 0..=0x1ff | 0xdb8, ..] => false,
        [first, ..] => (0x2000..0x3fff).contains(&first),
    }
}

/// Whether the host is this machine, going by its name alone.
pub fn is_loopback(host: &Host<&str>) -> bool {
    match host {
        Host::Domain(name) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
        Host::Ipv6(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
    }
}

/// Returns the addresses that `name` resolved to, if a wildcard may reach all of them.
pub fn all_public(name: &str, addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Error> {
    if addresses.iter().all(|address| is_public(address.ip())) {
        return Ok(addresses);
    }
    Err(Error::denied(format!("{name} has a private address, which needs a grant that names it instead of a wildcard")))
}

/// A resolver that checks the very addresses that are then connected to, so a name can't change its answer in between.
pub struct PublicResolver;

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            Ok(Box::new(all_public(name.as_str(), addresses)?.into_iter()) as _)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_routed_addresses_are_public() {
        let public = "1.1.1.1 100.63.0.1 172.32.0.1 223.1.1.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808";
        let private = "0.0.0.0 127.9.9.9 10.0.0.1 100.64.0.1 169.254.1.1 172.31.0.1 192.168.0.1 198.18.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:7f00:1:: 2001::1";
        for (addresses, expected) in [(public, true), (private, false)] {
            for address in addresses.split(' ') {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn one_private_address_denies_a_name() {
        let answers = |list: &[&str]| list.iter().map(|address| address.parse().unwrap()).collect();
        assert!(all_public("a.test", answers(&["1.1.1.1:0", "[2606:4700::1]:0"])).is_ok());
        assert_eq!(all_public("a.test", answers(&["1.1.1.1:0", "10.0.0.1:0"])).unwrap_err().code, "DENIED");
    }
}
