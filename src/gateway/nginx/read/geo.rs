//! `geo`, which works a variable out from an address.

use std::net::{IpAddr, Ipv4Addr};

use super::reader::Reader;
use super::request::Request;
use super::syntax::Directive;
use super::template::Template;
use crate::model::Result;
use crate::model::text::quoted;
use crate::trace::read::networks::{Networks, parse_network};
use crate::trace::read::parse_address;

pub struct Geo {
    source: Template,
    networks: Networks<String>,
    /// Each range's first and last address, and its value. A later one overrides an earlier one.
    ranges: Vec<(Ipv4Addr, Ipv4Addr, String)>,
    default: String,
    doubt: Option<usize>,
}

impl Reader<'_> {
    pub fn geo(&mut self, directive: &Directive) -> Result<Geo> {
        let source = match &directive.words()[..] {
            [source, _] => source,
            _ => "$remote_addr",
        };
        let mut geo = Geo {
            source: self.template(source, &directive.place)?,
            networks: Networks::default(),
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
                    geo.networks
                        .remove(parse_network(text).ok_or_else(|| unfit(text))?);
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
                        let network = parse_network(name).ok_or_else(|| unfit(name))?;
                        geo.networks.insert(network, (*value).into());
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
        let in_a_network = self.networks.narrowest(address);
        let holds_it = |(first, last, _): &&(Ipv4Addr, Ipv4Addr, String)| {
            (IpAddr::from(*first)..=IpAddr::from(*last)).contains(&address)
        };
        let value = in_a_network.or_else(|| Some(&self.ranges.iter().rfind(holds_it)?.2));
        value.unwrap_or(&self.default).clone().into()
    }
}
