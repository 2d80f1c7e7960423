//! Which hosts a Notifier may reach. Pure.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use anyhow::bail;

use crate::object_key::is_valid_name;

/// Link-local networks, and the metadata services of clouds that lie outside them.
const GUARDED: [Network; 6] = [
    Network::v4(Ipv4Addr::new(169, 254, 0, 0), 16),
    Network::v6(Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 0), 10),
    // AWS, Google, Alibaba and Azure.
    Network::v6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0), 32),
    Network::v6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254), 128),
    Network::v4(Ipv4Addr::new(100, 100, 100, 200), 32),
    Network::v4(Ipv4Addr::new(168, 63, 129, 16), 32),
];
/// An address in these stands for the IPv4 address in its last 32 bits: NAT64's two, and the old compatible form.
const TRANSLATED: [Network; 3] = [
    Network::v6(Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0), 96),
    Network::v6(Ipv6Addr::new(0x64, 0xff9b, 1, 0, 0, 0, 0, 0), 48),
    Network::v6(Ipv6Addr::UNSPECIFIED, 96),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the address is link-local or a cloud's metadata service, which the controller refuses to reach")]
    Guarded,
    #[error("the address is not among the hosts that the controller's --notifier-hosts allows")]
    Unlisted,
}

#[derive(Clone, Debug, Default)]
pub struct Hosts {
    allows_any: bool,
    /// One that begins with a dot stands for all below it.
    names: Vec<String>,
    networks: Vec<Network>,
}

/// IPv4 is held in its mapped form, so both ways to write an address are judged alike.
#[derive(Clone, Copy, Debug)]
struct Network {
    start: u128,
    bits: u32,
}

impl Hosts {
    /// No entry at all allows any host.
    pub fn parse(list: &str) -> anyhow::Result<Self> {
        let mut hosts = Self::default();
        for entry in list.split(',').map(|entry| entry.trim().to_ascii_lowercase()).filter(|entry| !entry.is_empty()) {
            let name = entry.trim_end_matches('.');
            match Network::parse(&entry) {
                Some(network) => hosts.networks.push(network),
                None if entry == "*" => hosts.allows_any = true,
                None if is_valid_name(name.strip_prefix("*.").unwrap_or(name)) => {
                    hosts.names.push(name.trim_start_matches('*').to_owned());
                }
                None => {
                    bail!("{entry:?} is not a name, *.domain, address or CIDR: leave out any scheme, port and path")
                }
            }
        }
        hosts.allows_any |= hosts.names.is_empty() && hosts.networks.is_empty();
        Ok(hosts)
    }

    /// For the operator's own Notifiers.
    pub fn widened(&self) -> Self {
        Self { allows_any: true, ..self.clone() }
    }

    pub fn lists(&self, name: &str) -> bool {
        let name = name.trim_end_matches('.');
        let covers = |listed: &String| if listed.starts_with('.') { name.ends_with(listed) } else { name == listed };
        self.allows_any || self.names.iter().any(covers)
    }

    /// Whether a name that isn't listed could still be allowed by its address.
    pub fn lists_addresses(&self) -> bool {
        !self.networks.is_empty()
    }

    /// `name` is what resolved to `address`, if anything did.
    pub fn judge(&self, name: Option<&str>, address: IpAddr) -> Result<(), Refusal> {
        let address = Network::of(address);
        let is_translated = TRANSLATED.iter().any(|network| network.contains(address));
        let reached = if is_translated { Network::v4(Ipv4Addr::from_bits(address.start as u32), 32) } else { address };
        let mut listed = self.networks.iter().filter(|network| network.contains(address));
        match GUARDED.iter().find(|guarded| guarded.contains(reached)) {
            // Only an entry that is itself within it can have been meant to open it.
            Some(guarded) if !listed.any(|network| guarded.contains(*network)) => Err(Refusal::Guarded),
            None if listed.next().is_none() && !name.map_or(self.allows_any, |name| self.lists(name)) => {
                Err(Refusal::Unlisted)
            }
            _ => Ok(()),
        }
    }
}

impl Network {
    const fn v4(address: Ipv4Addr, bits: u32) -> Self {
        Self::v6(address.to_ipv6_mapped(), 96 + bits)
    }

    const fn v6(address: Ipv6Addr, bits: u32) -> Self {
        Self { start: address.to_bits(), bits }
    }

    fn of(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::v4(address, 32),
            IpAddr::V6(address) => Self::v6(address, 128),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let Some((address, bits)) = text.split_once('/') else { return text.parse().ok().map(Self::of) };
        match (address.parse().ok()?, bits.parse().ok()?) {
            (IpAddr::V4(address), bits @ 0..=32) => Some(Self::v4(address, bits)),
            (IpAddr::V6(address), bits @ 0..=128) => Some(Self::v6(address, bits)),
            _ => None,
        }
    }

    fn contains(self, other: Self) -> bool {
        other.bits >= self.bits && (self.start ^ other.start).leading_zeros() >= self.bits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(list: &str, name: Option<&str>, address: &str) -> Result<(), Refusal> {
        Hosts::parse(list).unwrap().judge(name, address.parse().unwrap())
    }

    #[test]
    fn link_local_is_refused_in_every_form_unless_it_is_listed_itself() {
        let forms = "169.254.169.254 169.254.0.1 ::ffff:169.254.169.254 ::169.254.169.254 64:ff9b::a9fe:a9fe \
                     64:ff9b:1::a9fe:a9fe fe80::1 febf::1 fd00:ec2::254 fd20:ce::254 100.100.100.200 168.63.129.16";
        for address in forms.split_whitespace() {
            for list in ["", "*", "a.test", "0.0.0.0/0,::/0"] {
                assert_eq!(judge(list, Some("a.test"), address), Err(Refusal::Guarded), "{address} under {list}");
            }
            assert_eq!(
                Hosts::parse("a.test").unwrap().widened().judge(None, address.parse().unwrap()),
                Err(Refusal::Guarded)
            );
        }
        assert_eq!(judge("*,169.254.20.0/24", None, "169.254.20.10"), Ok(()));
        assert_eq!(judge("*,169.254.20.0/24", None, "169.254.21.10"), Err(Refusal::Guarded));
        for address in ["127.0.0.1", "::1", "10.0.0.1", "169.253.255.255", "169.255.0.0", "fec0::1", "2001:db8::1"] {
            assert_eq!(judge("", None, address), Ok(()), "{address}");
        }
    }

    #[test]
    fn a_list_allows_its_names_and_networks_and_no_others() {
        let list = "Hooks.a.test, *.b.test,10.1.0.0/16,::1";
        for name in ["hooks.a.test", "hooks.a.test.", "x.y.b.test"] {
            assert_eq!(judge(list, Some(name), "192.0.2.1"), Ok(()), "{name}");
        }
        for name in ["a.test", "xhooks.a.test", "hooks.a.test.c.test", "b.test", "xb.test"] {
            assert_eq!(judge(list, Some(name), "192.0.2.1"), Err(Refusal::Unlisted), "{name}");
        }
        for address in ["10.1.2.3", "::ffff:10.1.2.3", "::1"] {
            assert_eq!(judge(list, Some("c.test"), address), Ok(()), "{address}");
        }
        assert_eq!(judge(list, None, "10.2.0.1"), Err(Refusal::Unlisted));
        for bad in ["https://a.test", "a.test:443", "10.0.0.0/33", "a.*.test", "*a.test", "*."] {
            assert!(Hosts::parse(bad).is_err(), "{bad}");
        }
    }
}
