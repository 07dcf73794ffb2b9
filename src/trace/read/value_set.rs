//! The list in a condition such as `ip in 10.0.0.0/8,192.0.2.7`.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use foldhash::HashSet;

use super::address;
use crate::model::text::quoted;
use crate::model::{Result, bad_input};

#[derive(Debug, Clone)]
pub struct ValueSet {
    pub items: Vec<String>,
    texts: HashSet<Box<[u8]>>,
    /// The addresses among the items, as ranges that are sorted and do not overlap.
    ranges: Vec<RangeInclusive<Address>>,
}

/// An address in a form that sorts: whether it is IPv6, and its bits.
type Address = (bool, u128);

fn sortable(address: IpAddr) -> Address {
    match address {
        IpAddr::V4(v4) => (false, v4.to_bits().into()),
        IpAddr::V6(v6) => (true, v6.to_bits()),
    }
}

/// Whether the text begins as an address does, so that it must be a sound one.
fn is_meant_as_an_address(text: &str) -> bool {
    let (before_slash, _) = text.split_once('/').unwrap_or((text, ""));
    let is_dotted = before_slash
        .bytes()
        .all(|byte| b"0123456789.*".contains(&byte));
    let dots = before_slash.matches('.').count();
    let has_length = before_slash != text;
    is_dotted && (dots >= 3 || dots > 0 && has_length) || before_slash.parse::<IpAddr>().is_ok()
}

/// Reads an address or a CIDR range. Returns `None` for any other text.
pub fn address_range(text: &str) -> Result<Option<RangeInclusive<Address>>> {
    if !is_meant_as_an_address(text) {
        return Ok(None);
    }
    let malformed = || {
        bad_input!(
            "{} is not an address or a range: write one such as 192.0.2.7, 10.0.0.0/8 or \
             2001:db8::/32",
            quoted(text)
        )
    };
    let (start, length) = match text.split_once('/') {
        Some((start, length)) => (start, Some(length.parse().map_err(|_| malformed())?)),
        None => (text, None),
    };
    let start: IpAddr = start.parse().map_err(|_| malformed())?;
    let width: u32 = if start.is_ipv6() { 128 } else { 32 };
    let free_bits = width
        .checked_sub(length.unwrap_or(width))
        .ok_or_else(malformed)?;
    let free = u128::MAX.checked_shr(128 - free_bits).unwrap_or(0);
    // An IPv4 address that is written as IPv6 is compared as IPv4, as the trace's are.
    let (is_v6, bits) = sortable(if free_bits <= 32 {
        start.to_canonical()
    } else {
        start
    });
    Ok(Some((is_v6, bits & !free)..=(is_v6, bits | free)))
}

impl ValueSet {
    pub fn new(items: Vec<String>) -> Result<Self> {
        let mut texts = HashSet::default();
        let mut ranges = Vec::new();
        for item in &items {
            if item.is_empty() || item.starts_with(['[', '(', '{', '"', '\'']) {
                return Err(bad_input!(
                    "write the list as values with commas between them, and no brackets, quotes or \
                     empty items: plan in pro,team"
                ));
            }
            if item.contains(' ') && item.split(' ').any(is_meant_as_an_address) {
                return Err(bad_input!(
                    "{} needs commas between its addresses",
                    quoted(item)
                ));
            }
            match address_range(item)? {
                Some(range) => ranges.push(range),
                None => drop(texts.insert(item.as_bytes().into())),
            }
        }
        // Two CIDR ranges are either apart or nested, so only the outer ones need be kept.
        ranges.sort_by_key(|range| (*range.start(), std::cmp::Reverse(*range.end())));
        ranges.dedup_by(|inner, outer| outer.contains(inner.start()));
        Ok(Self {
            items,
            texts,
            ranges,
        })
    }

    pub fn has_addresses(&self) -> bool {
        !self.ranges.is_empty()
    }

    pub fn contains(&self, value: &[u8]) -> bool {
        let is_in_a_range = |address: Address| {
            let later = self
                .ranges
                .partition_point(|range| *range.start() <= address);
            self.ranges[..later]
                .last()
                .is_some_and(|range| range.contains(&address))
        };
        self.texts.contains(value)
            || self.has_addresses()
                && address::parse(value)
                    .map(sortable)
                    .is_some_and(is_in_a_range)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(list: &str) -> Result<ValueSet> {
        ValueSet::new(list.split(',').map(|item| item.trim().into()).collect())
    }

    #[test]
    fn a_list_holds_its_texts_and_every_address_of_its_ranges() {
        let list = "10.1.0.0/16, 10.0.0.0/8,192.0.2.7,2001:db8::/32,/login,1.2.3";
        let set = parse(list).unwrap();
        let inside =
            "10.0.0.0 10.255.255.255 ::ffff:10.2.0.1 192.0.2.7:80 2001:DB8::1 /login 1.2.3";
        let outside = "9.255.255.255 11.0.0.0 192.0.2.70 2001:db9:: ::a00:1 /logins 10.0.0.0/8 -";
        for value in inside.split(' ') {
            assert!(set.contains(value.as_bytes()), "{value}");
        }
        for value in outside.split(' ') {
            assert!(!set.contains(value.as_bytes()), "{value}");
        }
        let all_ipv4 = parse("0.0.0.0/0").unwrap();
        assert!(all_ipv4.contains(b"255.255.255.255") && !all_ipv4.contains(b"::1"));
    }

    #[test]
    fn a_damaged_list_is_refused() {
        let lists = "10.0.0.0/33|10.0.0/8|10.0.0.256|10.0.*.*|::/129|a,,b|[a,b]|10.0.0.1 10.0.0.2";
        for list in lists.split('|') {
            assert!(parse(list).is_err(), "{list}");
        }
    }
}
