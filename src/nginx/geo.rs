//! `geo`, which works a variable out from an address.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use foldhash::HashMap;

use super::reader::Reader;
use super::request::Request;
use super::syntax::Directive;
use super::template::Template;
use crate::model::Result;
use crate::model::text::quoted;
use crate::trace::read::parse_address;

pub struct Geo {
    source: Template,
    /// For IPv4 or IPv6 and a number of free bits, the value of each network. The smallest networks
    /// come first.
    networks: BTreeMap<(bool, u32), HashMap<u128, String>>,
    /// Each range's first and last address, and its value. A later one overrides an earlier one.
    ranges: Vec<(Ipv4Addr, Ipv4Addr, String)>,
    default: String,
    doubt: Option<usize>,
}

/// Whether it is IPv6, and its bits.
fn bits_of(address: IpAddr) -> (bool, u128) {
    match address {
        IpAddr::V4(v4) => (false, v4.to_bits().into()),
        IpAddr::V6(v6) => (true, v6.to_bits()),
    }
}

fn without(free_bits: u32, bits: u128) -> u128 {
    bits.checked_shr(free_bits).unwrap_or(0)
}

/// Reads a network as its size and its leading bits.
fn network(text: &str) -> Option<((bool, u32), u128)> {
    let (address, length) = text
        .split_once('/')
        .map_or((text, None), |(address, length)| (address, Some(length)));
    let (is_v6, bits) = bits_of(address.parse().ok()?);
    let width: u32 = if is_v6 { 128 } else { 32 };
    let free_bits = width.checked_sub(length.map_or(Some(width), |length| length.parse().ok())?)?;
    Some(((is_v6, free_bits), without(free_bits, bits)))
}

impl Reader<'_> {
    pub fn geo(&mut self, directive: &Directive) -> Result<Geo> {
        let source = match &directive.words()[..] {
            [source, _] => source,
            _ => "$remote_addr",
        };
        let mut geo = Geo {
            source: self.template(source, &directive.place)?,
            networks: BTreeMap::new(),
            ranges: Vec::new(),
            default: String::new(),
            doubt: None,
        };
        for entry @ Directive { name, place, .. } in directive.children() {
            let unfit = |text: &str| {
                place.blame(format!(
                    "{} is not a network and a value, as in 192.0.2.0/24 1;",
                    quoted(text)
                ))
            };
            match (name.as_str(), &entry.words()[..]) {
                ("ranges" | "proxy_recursive" | "volatile", []) => {}
                ("default", [value]) => geo.default = (*value).into(),
                ("delete", [text]) if !text.contains('-') => {
                    let (size, bits) = network(text).ok_or_else(|| unfit(text))?;
                    geo.networks.entry(size).or_default().remove(&bits);
                }
                ("proxy" | "delete", [_]) => {
                    let text =
                        format!("this `{name}` in a geo block is not modelled, and is passed over");
                    geo.doubt = Some(self.doubt(place, text, true));
                }
                (_, [value]) => match name
                    .split_once('-')
                    .map(|(first, last)| (first.parse(), last.parse()))
                {
                    Some((Ok(first), Ok(last))) => geo.ranges.push((first, last, (*value).into())),
                    _ => {
                        let (size, bits) = network(name).ok_or_else(|| unfit(name))?;
                        geo.networks
                            .entry(size)
                            .or_default()
                            .insert(bits, (*value).into());
                    }
                },
                _ => return Err(unfit(name)),
            }
        }
        Ok(geo)
    }
}

impl Geo {
    pub fn value(&self, request: &mut Request) -> Vec<u8> {
        request.doubts.extend(self.doubt);
        // nginx takes what is not an address for this one.
        let address =
            parse_address(&request.text(&self.source)).unwrap_or(Ipv4Addr::BROADCAST.into());
        let (is_v6, bits) = bits_of(address);
        let mut of_its_kind = self.networks.range((is_v6, 0)..=(is_v6, 128));
        let in_a_network =
            of_its_kind.find_map(|(&(_, free_bits), values)| values.get(&without(free_bits, bits)));
        let holds_it = |(first, last, _): &&(Ipv4Addr, Ipv4Addr, String)| {
            (IpAddr::from(*first)..=IpAddr::from(*last)).contains(&address)
        };
        let value = in_a_network.or_else(|| Some(&self.ranges.iter().rfind(holds_it)?.2));
        value.unwrap_or(&self.default).clone().into()
    }
}
