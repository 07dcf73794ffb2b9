//! Reads a `map` block.

use super::reader::Reader;
use super::text::{read_pattern, read_template};
use crate::gateway::nginx::config::Map;
use crate::gateway::nginx::parse::Directive;
use crate::model::Result;

pub fn read_map(reader: &mut Reader, directive: &Directive) -> Result<Map> {
    let mut map = Map {
        source: read_template(reader, &directive.arguments[0], &directive.place)?,
        ..Map::default()
    };
    let mut has_host_names = false;
    for entry @ Directive { name, place, .. } in directive.children() {
        let value = match (name.as_str(), &entry.arguments[..]) {
            ("hostnames" | "volatile", []) => {
                has_host_names |= name == "hostnames";
                continue;
            }
            (_, [value]) => read_template(reader, value, place)?,
            _ => {
                return Err(place.blame(
                    "a line of a map is what to match and then a value: check its quotes and \
                     its ;",
                ));
            }
        };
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
            if !(has_host_names && map.wildcards.add(&text, value.clone())) {
                map.by_text.insert(text.into(), value);
            }
        }
    }
    Ok(map)
}
