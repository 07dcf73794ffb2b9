//! Finding a client behind proxies, each of which adds the address that called it to a list.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

use super::address::parse;
use super::networks::parse_network;
use crate::model::parse::deserialize_from_text;
use crate::model::text::quoted;
use crate::model::{Error, Result, bad_input};

pub fn entries(list: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let entries = list.split(|byte| b", ".contains(byte));
    entries.filter(|entry| !entry.is_empty())
}

/// The last address in a list. With `is_recursive`, trusted addresses are passed over, up to the
/// first entry that is no address.
pub fn forwarded(
    list: &[u8],
    is_recursive: bool,
    is_trusted: impl Fn(IpAddr) -> bool,
) -> Option<IpAddr> {
    let mut found = None;
    for address in entries(list).rev().map_while(parse) {
        found = Some(address);
        if !is_recursive || !is_trusted(address) {
            break;
        }
    }
    found
}

/// The proxies that stand in front. The list is empty if the user says that there are none.
#[derive(Debug, Clone, PartialEq)]
pub struct TrustedProxies(pub Vec<IpNet>);

impl TrustedProxies {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address))
    }

    /// The nearest address that is not a proxy's. Whatever is before that in the list, the client
    /// wrote itself. A log that has no peer is taken to be of requests that a proxy passed on.
    pub fn client(&self, peer: Option<IpAddr>, list: &[u8]) -> Option<IpAddr> {
        if peer.is_some_and(|peer| !self.contains(peer)) {
            return peer;
        }
        forwarded(list, true, |address| self.contains(address)).or(peer)
    }
}

impl FromStr for TrustedProxies {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "none" {
            return Ok(Self(Vec::new()));
        }
        let network = |item: &str| match parse_network(item.trim()) {
            Some(network) if network.prefix_len() == 0 => Err(bad_input!(
                "{network} would let any client choose its own address: list only your proxies"
            )),
            Some(network) => Ok(network),
            None => Err(bad_input!(
                "{} is not an address or a range: write a list such as 10.0.0.0/8,192.0.2.7, or none",
                quoted(item)
            )),
        };
        text.split(',')
            .map(network)
            .collect::<Result<_>>()
            .map(Self)
    }
}

deserialize_from_text!(TrustedProxies);
