//! Reads a `map` block.

use foldhash::HashMap;

use super::reader::Reader;
use super::text::{read_pattern, read_template};
use crate::gateway::nginx::config::{Map, Template};
use crate::gateway::nginx::parse::Directive;
use crate::model::Result;
use crate::model::random::stable_hash;

pub fn read_map(reader: &mut Reader, directive: &Directive) -> Result<Map> {
    let mut map = Map {
        source: read_template(reader, &directive.arguments[0], &directive.place)?,
        question: stable_hash(directive.arguments.concat().as_bytes()),
        ..Map::default()
    };
    if Directive::named(directive.children(), "default")
        .next()
        .is_none()
    {
        map.values.push((stable_hash(b""), Template::default()));
    }
    let mut numbers = HashMap::default();
    for entry @ Directive { name, place, .. } in directive.children() {
        let text = match (name.as_str(), &entry.arguments[..]) {
            ("hostnames" | "volatile", []) => {
                map.has_host_names |= name == "hostnames";
                map.is_volatile |= name == "volatile";
                continue;
            }
            (_, [value]) => value.as_str(),
            _ => {
                return Err(place.blame(
                    "a line of a map is what to match and then a value: check its quotes and its ;",
                ));
            }
        };
        let value = *numbers.entry(text).or_insert(map.values.len());
        if value == map.values.len() {
            map.values.push((
                stable_hash(text.as_bytes()),
                read_template(reader, text, place)?,
            ));
        }
        if name == "default" {
            map.default = value;
        } else if let Some(expression) = name.strip_prefix('~') {
            let caseless = expression.strip_prefix('*');
            let pattern = read_pattern(
                reader,
                caseless.unwrap_or(expression),
                caseless.is_some(),
                place,
            )?;
            map.patterns.push((pattern, value));
        } else {
            let text = name.strip_prefix('\\').unwrap_or(name).to_ascii_lowercase();
            if !(map.has_host_names && map.wildcards.add(&text, value)) {
                map.by_text.insert(text.into(), value);
            }
        }
    }
    Ok(map)
}
