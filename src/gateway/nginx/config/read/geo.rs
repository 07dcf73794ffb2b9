//! Reads a `geo` block.

use std::net::Ipv4Addr;

use foldhash::HashMap;

use super::reader::Reader;
use super::text::read_template;
use crate::gateway::nginx::config::Geo;
use crate::gateway::nginx::parse::Directive;
use crate::model::Result;
use crate::model::random::stable_hash;
use crate::model::text::quoted;
use crate::trace::field::networks::parse_network;

fn parse_range(text: &str) -> Option<(Ipv4Addr, Ipv4Addr)> {
    let (first, last) = text.split_once('-')?;
    first.parse().ok().zip(last.parse().ok())
}

pub fn read_geo(reader: &mut Reader, directive: &Directive) -> Result<Geo> {
    let mut geo = Geo {
        question: stable_hash(directive.arguments.concat().as_bytes()),
        ..Geo::default()
    };
    if let [source, _] = directive.words()[..] {
        geo.source = Some(read_template(reader, source, &directive.place)?);
    }
    if Directive::named(directive.children(), "default")
        .next()
        .is_none()
    {
        geo.values.push(String::new());
    }
    let mut numbers = HashMap::<String, usize>::default();
    for entry @ Directive { name, place, .. } in directive.children() {
        let unfit = |text: &str| {
            let text = quoted(text);
            place.blame(format!(
                "{text} is not a network and a value, as in 192.0.2.0/24 1;"
            ))
        };
        let network = |text: &str| parse_network(text).ok_or_else(|| unfit(text));
        match (name.as_str(), &entry.words()[..]) {
            ("ranges" | "volatile", []) => {}
            ("proxy_recursive", []) => geo.has_recursive_proxies = true,
            ("proxy", [text]) => geo.proxies.insert(network(text)?, ()),
            ("delete", [text]) => match parse_range(text) {
                Some(range) => geo
                    .ranges
                    .retain(|&(first, last, _)| (first, last) != range),
                None => geo.networks.remove(network(text)?),
            },
            (_, [text]) => {
                let value = *numbers.entry((*text).into()).or_insert(geo.values.len());
                if value == geo.values.len() {
                    geo.values.push((*text).into());
                }
                match parse_range(name) {
                    _ if name == "default" => geo.default = value,
                    Some((first, last)) => geo.ranges.push((first, last, value)),
                    None => geo.networks.insert(network(name)?, value),
                }
            }
            _ => return Err(unfit(name)),
        }
    }
    Ok(geo)
}
