//! Reads a `geo` block.

use super::reader::Reader;
use super::text::read_template;
use crate::gateway::nginx::config::Geo;
use crate::gateway::nginx::parse::Directive;
use crate::model::Result;
use crate::model::text::quoted;
use crate::trace::field::networks::{Networks, parse_network};

pub fn read_geo(reader: &mut Reader, directive: &Directive) -> Result<Geo> {
    let source = match &directive.words()[..] {
        [source, _] => source,
        _ => "$remote_addr",
    };
    let mut geo = Geo {
        source: read_template(reader, source, &directive.place)?,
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
                geo.doubt = Some(reader.doubt(place, text, true));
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
