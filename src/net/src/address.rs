//! Which addresses a webhook may reach: public ones, and the private ones that the configuration lists.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, LazyLock};

use ipnet::IpNet;
use lineage_model::quoted;
use serde::{Deserialize, Deserializer};
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

fn networks(list: &str) -> Vec<IpNet> {
    list.split_whitespace().map(|network| network.parse().expect("the lists below are valid")).collect()
}

/// Private, shared, loopback, link-local, multicast, documentation and reserved networks; of IPv6 also the tunnels
/// that hide an IPv4 address, and all that is not global unicast.
static PRIVATE: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    networks(
        "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
         192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
         ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1",
    )
});

/// The IPv4 address that a mapped or a NAT64 address leads to, else the address itself.
fn destination(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        other => other.to_canonical(),
    }
}

#[derive(Clone, Debug, Default)]
pub struct AddressRule {
    allowed: Arc<[IpNet]>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is a private address; to reach it, add it to `allow_private` under [webhooks] in the configuration")]
pub struct PrivateAddress(IpAddr);

impl AddressRule {
    pub fn check(&self, address: IpAddr) -> Result<(), PrivateAddress> {
        let address = destination(address);
        let is_in = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&address));
        if is_in(&PRIVATE) && !is_in(&self.allowed) { Err(PrivateAddress(address)) } else { Ok(()) }
    }
}

/// The client connects only to what this returns, so a name cannot resolve one way for the check and another for use.
impl Resolver for AddressRule {
    fn resolve(&self, uri: &Uri, config: &Config, timeout: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut permitted = self.empty();
        let mut error = None;
        for address in DefaultResolver::default().resolve(uri, config, timeout)?.iter() {
            match self.check(address.ip()) {
                Ok(()) => permitted.push(*address),
                Err(private) => error = error.or(Some(private)),
            }
        }
        match error {
            Some(error) if permitted.is_empty() => Err(ureq::Error::Other(error.into())),
            _ => Ok(permitted),
        }
    }
}

impl<'de> Deserialize<'de> for AddressRule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let network = |text: &String| {
            text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
                serde::de::Error::custom(format!("{} is not an address or a network such as 10.1.0.0/16", quoted(text)))
            })
        };
        Ok(Self { allowed: Vec::deserialize(deserializer)?.iter().map(network).collect::<Result<_, _>>()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only the rule is asked: nothing here opens a connection.
    #[test]
    fn only_public_and_listed_addresses_pass() {
        let rule = AddressRule { allowed: networks("10.1.0.0/16 fd00::/120").into() };
        let passes = |address: &str| rule.check(address.parse().unwrap()).is_ok();
        for address in "172.32.0.1 100.128.0.1 2600::1 64:ff9b::ac20:1 10.1.2.3 ::ffff:10.1.2.3 fd00::1".split(' ') {
            assert!(passes(address), "{address}");
        }
        let private = "0.0.0.0 10.2.0.1 100.64.0.1 127.9.9.9 169.254.0.1 172.31.0.1 192.168.0.1 224.0.0.1 \
                       255.255.255.255 :: ::1 fe80::1 fd01::1 ff02::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::";
        for address in private.split(' ') {
            assert!(!passes(address), "{address}");
        }
    }
}
