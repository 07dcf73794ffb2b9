//! The list in a condition such as `ip in 10.0.0.0/8,192.0.2.7`.

use foldhash::HashSet;

use super::address;
use super::networks::{Networks, address_range, is_meant_as_an_address};
use crate::model::text::quoted;
use crate::model::{Result, bad_input};

#[derive(Debug, Clone)]
pub struct ValueSet {
    pub items: Vec<String>,
    texts: HashSet<Box<[u8]>>,
    networks: Networks<()>,
}

impl ValueSet {
    pub fn new(items: Vec<String>) -> Result<Self> {
        let mut texts = HashSet::default();
        let mut networks = Networks::default();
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
                Some(network) => networks.insert(network, ()),
                None => drop(texts.insert(item.as_bytes().into())),
            }
        }
        Ok(Self {
            items,
            texts,
            networks,
        })
    }

    pub fn has_addresses(&self) -> bool {
        !self.networks.is_empty()
    }

    pub fn contains(&self, value: &[u8]) -> bool {
        let is_in_a_network = |address| self.networks.narrowest(address).is_some();
        self.texts.contains(value)
            || self.has_addresses() && address::parse(value).is_some_and(is_in_a_network)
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
