//! Ranges of addresses such as `10.0.0.0/8`, and a table in which the narrowest range wins.

use std::net::IpAddr;

use foldhash::HashMap;
use ipnet::IpNet;

use crate::model::text::quoted;
use crate::model::{Result, bad_input};

/// A value for each of some networks.
#[derive(Debug, Clone)]
pub struct Networks<Value> {
    values: HashMap<IpNet, Value>,
    /// The lengths of the networks' prefixes, the shortest first.
    lengths: Vec<u8>,
}

impl<Value> Default for Networks<Value> {
    fn default() -> Self {
        Self {
            values: HashMap::default(),
            lengths: Vec::new(),
        }
    }
}

impl<Value> Networks<Value> {
    pub fn insert(&mut self, network: IpNet, value: Value) {
        if let Err(place) = self.lengths.binary_search(&network.prefix_len()) {
            self.lengths.insert(place, network.prefix_len());
        }
        self.values.insert(network, value);
    }

    pub fn remove(&mut self, network: IpNet) {
        self.values.remove(&network);
    }

    pub fn iter(&self) -> impl Iterator<Item = (IpNet, &Value)> {
        self.values.iter().map(|(&network, value)| (network, value))
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The value of the narrowest network that holds the address.
    pub fn narrowest(&self, address: IpAddr) -> Option<&Value> {
        let mut lengths = self.lengths.iter().rev();
        lengths.find_map(|&length| self.values.get(&IpNet::new(address, length).ok()?.trunc()))
    }
}

/// Reads a CIDR range, or an address as a range of one. IPv4 that is written as IPv6 becomes IPv4,
/// as a trace's addresses do.
pub fn parse_network(text: &str) -> Option<IpNet> {
    const BITS_BEFORE_IPV4: u8 = 96;
    let network = text
        .parse::<IpAddr>()
        .map(IpNet::from)
        .or(text.parse())
        .ok()?;
    let start = network.network().to_canonical();
    if start == network.network() {
        return Some(network.trunc());
    }
    IpNet::new(start, network.prefix_len() - BITS_BEFORE_IPV4).ok()
}

/// Whether the text begins as an address does, so that failing to parse it is an error.
pub fn is_meant_as_an_address(text: &str) -> bool {
    let start = text.split(['/', '-']).next().unwrap_or_default().trim_end();
    let is_dotted = start.bytes().all(|byte| b"0123456789.*".contains(&byte));
    let dots = start.matches('.').count();
    let has_length = text[start.len()..].starts_with('/');
    is_dotted && (dots >= 3 || dots > 0 && has_length) || start.parse::<IpAddr>().is_ok()
}

/// Reads an address or a CIDR range. Returns `None` for text that is not meant as either.
pub fn address_range(text: &str) -> Result<Option<IpNet>> {
    let network = parse_network(text);
    if network.is_none() && is_meant_as_an_address(text) {
        return Err(bad_input!(
            "{} is not an address or a range: write one such as 192.0.2.7, 10.0.0.0/8 or \
             2001:db8::/32",
            quoted(text)
        ));
    }
    Ok(network)
}

/// The networks that cover what is left of `network` without the `holes`, which must be sorted.
pub fn without_holes(network: IpNet, holes: &[IpNet]) -> Vec<IpNet> {
    let first_inside = holes.partition_point(|hole| *hole < network);
    match holes
        .get(first_inside)
        .filter(|hole| network.contains(*hole))
    {
        None => vec![network],
        Some(&hole) if hole == network => Vec::new(),
        Some(_) => {
            let halves = network
                .subnets(network.prefix_len() + 1)
                .into_iter()
                .flatten();
            halves.flat_map(|half| without_holes(half, holes)).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn networks(list: &str) -> Vec<IpNet> {
        list.split(' ')
            .map(|text| parse_network(text).unwrap())
            .collect()
    }

    #[test]
    fn the_narrowest_range_wins_in_any_order() {
        let mut table = Networks::default();
        for (row, network) in networks("10.1.0.0/16 10.1.2.3 10.9.9.9/8 ::ffff:10.1.2.0/120")
            .into_iter()
            .enumerate()
        {
            table.insert(network, row);
        }
        let row_of = |address: &str| table.narrowest(address.parse().unwrap()).copied();
        let found = [
            "10.1.0.1", "10.1.2.3", "10.0.0.1", "10.1.2.4", "11.0.0.1", "::a01:1",
        ]
        .map(row_of);
        assert_eq!(found, [Some(0), Some(1), Some(2), Some(3), None, None]);
    }

    #[test]
    fn only_holes_inside_a_network_are_cut_out_of_it() {
        let holes = networks("10.0.0.0/8 10.0.0.64/26 10.0.1.0/24");
        let left = without_holes(parse_network("10.0.0.0/24").unwrap(), &holes);
        assert_eq!(left, networks("10.0.0.0/26 10.0.0.128/25"));
    }
}
