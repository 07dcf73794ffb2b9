//! `map`, which works a variable out from some text.

use foldhash::HashMap;

use super::pattern::Pattern;
use super::reader::Reader;
use super::request::Request;
use super::server::Wildcards;
use super::syntax::Directive;
use super::template::Template;
use crate::model::Result;

#[derive(Default)]
pub struct Map {
    source: Template,
    /// They are in lower case, since case is ignored.
    by_text: HashMap<Vec<u8>, Template>,
    wildcards: Wildcards<Template>,
    patterns: Vec<(Pattern, Template)>,
    default: Template,
}

impl Reader<'_> {
    pub fn map(&mut self, directive: &Directive) -> Result<Map> {
        let mut map = Map {
            source: self.template(&directive.arguments[0], &directive.place)?,
            ..Map::default()
        };
        let mut has_host_names = false;
        for entry @ Directive { name, place, .. } in directive.children() {
            let value = match (name.as_str(), &entry.arguments[..]) {
                ("hostnames" | "volatile", []) => {
                    has_host_names |= name == "hostnames";
                    continue;
                }
                (_, [value]) => self.template(value, place)?,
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
                let pattern =
                    self.pattern(caseless.unwrap_or(expression), caseless.is_some(), place);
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
}

impl Map {
    pub fn value(&self, request: &mut Request) -> Vec<u8> {
        let source = request.text(&self.source);
        let lower_case = source.to_ascii_lowercase();
        let plain = self
            .by_text
            .get(&lower_case)
            .or_else(|| self.wildcards.find(&lower_case));
        let chosen = plain.or_else(|| {
            let mut patterns = self.patterns.iter().filter(|_| !source.is_empty());
            patterns.find_map(|(pattern, value)| request.matches(pattern, &source).then_some(value))
        });
        request.text(chosen.unwrap_or(&self.default))
    }
}
