//! A zone's key as a rule's key. A `map` that leaves some requests with no key becomes conditions.

use ipnet::{IpNet, Ipv4Subnets};

use super::paths::expression_of;
use crate::gateway::nginx::config::{Configuration, Geo, Map, Piece, Source, Template, Zone};
use crate::model::Result;
use crate::policy::RuleKey;
use crate::trace::extras::KeyRecipe;
use crate::trace::field::networks::without_holes;

pub struct Key {
    pub key: RuleKey,
    pub conditions: Vec<String>,
}

fn is_of_the_server(source: &Source) -> bool {
    matches!(
        source,
        Source::ServerName | Source::ServerAddress | Source::Port
    )
}

pub fn is_by_server(configuration: &Configuration, zone: &Zone) -> bool {
    let mut variables = configuration.keys[zone.key].template.variables();
    variables.any(|variable| is_of_the_server(&configuration.sources[variable]))
}

pub fn key_of(configuration: &Configuration, zone: &Zone) -> Result<Key> {
    let mut reader = KeyReader {
        configuration,
        conditions: Vec::new(),
    };
    let fields = reader.fields(&configuration.keys[zone.key].template, 0).ok_or_else(|| {
        zone.place.blame(
            "this key is more than parts of a request and maps that empty it, so no other gateway can \
             be given it: write its limits as rules, as `ratesim init --policy` shows",
        )
    })?;
    let recipe = KeyRecipe {
        fields,
        prefix: None,
    };
    Ok(Key {
        key: if recipe.fields.is_empty() {
            RuleKey::Global
        } else {
            RuleKey::Made(recipe, zone.place.clone())
        },
        conditions: reader.conditions,
    })
}

struct KeyReader<'a> {
    configuration: &'a Configuration,
    conditions: Vec<String>,
}

impl<'a> KeyReader<'a> {
    /// The source of a text that is just one variable.
    fn only_source(&self, text: &Template) -> Option<(usize, &'a Source)> {
        let [Piece::Variable(variable)] = text.0[..] else {
            return None;
        };
        Some((variable, &self.configuration.sources[variable]))
    }

    fn field(&self, variable: usize) -> Option<String> {
        let name = self.configuration.variable_names[variable].as_str();
        let field = match (&self.configuration.sources[variable], name) {
            (Source::Address | Source::PackedAddress, _) => "ip",
            (Source::Method, _) => "method",
            (Source::Host, _) => "host",
            (Source::Uri, _) => "path",
            (Source::RequestUri, _) => "url",
            (Source::Input(_), "http_user_agent") => "agent",
            (Source::Input(_), "remote_user") => name,
            (Source::Input(_), _) if name.starts_with("http_") => name,
            (Source::Argument(..) | Source::Cookie(..), _) => name,
            _ => return None,
        };
        Some(field.into())
    }

    /// Returns `None` for a text that cannot be translated. `depth` ends any circle of maps.
    fn fields(&mut self, text: &Template, depth: usize) -> Option<Vec<String>> {
        const MOST_DEPTH: usize = 8;
        if let Some((_, Source::Map(map))) = self.only_source(text) {
            let mut values = map
                .values
                .iter()
                .map(|(_, value)| value)
                .filter(|value| !value.0.is_empty());
            let (Some(key), None, 0..MOST_DEPTH) = (values.next(), values.next(), depth) else {
                return None;
            };
            let condition = self.where_it_has_a_key(map)?;
            self.conditions.extend(condition);
            return self.fields(key, depth + 1);
        }
        let sources = &self.configuration.sources;
        let variables = text
            .variables()
            .filter(|&variable| !is_of_the_server(&sources[variable]));
        let has_groups = text.0.iter().any(|piece| matches!(piece, Piece::Group(_)));
        variables
            .map(|variable| self.field(variable))
            .collect::<Option<_>>()
            .filter(|_| !has_groups)
    }

    /// The condition under which the map's value is not empty, if it needs one.
    fn where_it_has_a_key(&self, map: &Map) -> Option<Option<String>> {
        let has_a_key = |value: usize| !map.values[value].1.0.is_empty();
        let usually = has_a_key(map.default);
        let not = if usually { "!" } else { "" };
        let (variable, source) = self
            .only_source(&map.source)
            .filter(|_| !map.has_host_names)?;
        if let Source::Geo(geo @ Geo { source: None, .. }) = source {
            let value_for = |own: usize| {
                map.by_text
                    .get(geo.values[own].to_ascii_lowercase().as_bytes())
            };
            let gives_a_key = |own: usize| has_a_key(*value_for(own).unwrap_or(&map.default));
            return (map.patterns.is_empty() && geo.proxies.is_empty())
                .then(|| within(geo, gives_a_key))?;
        }
        let mut texts = Vec::from_iter(
            map.by_text
                .iter()
                .filter(|&(_, &value)| has_a_key(value) != usually),
        );
        texts.sort();
        let plain = |(text, _): (&Vec<u8>, _)| {
            format!("(?i:^{}$)", regex::escape(&String::from_utf8_lossy(text)))
        };
        let mut exceptions = Vec::from_iter(texts.into_iter().map(plain));
        // A line that repeats the default would take requests from a later expression.
        let repeats_the_default = map
            .by_text
            .values()
            .chain(map.patterns.iter().map(|(_, value)| value))
            .any(|&value| has_a_key(value) == usually);
        let unusual = map
            .patterns
            .iter()
            .filter(|&&(_, value)| has_a_key(value) != usually);
        let patterns = Vec::from_iter(unusual.map(|(pattern, _)| expression_of(pattern)));
        if repeats_the_default && !patterns.is_empty() {
            return None;
        }
        exceptions.extend(patterns);
        match exceptions[..] {
            [] => usually.then_some(None),
            _ => Some(Some(format!(
                "{}{not}~{}",
                self.field(variable)?,
                exceptions.join("|")
            ))),
        }
    }
}

/// The condition on the address under which the geo's value `passes`, if it needs one.
fn within(geo: &Geo, passes: impl Fn(usize) -> bool) -> Option<Option<String>> {
    let usually = passes(geo.default);
    let ranges = geo.ranges.iter().flat_map(|&(first, last, value)| {
        Ipv4Subnets::new(first, last, 0).map(move |network| (IpNet::V4(network), value))
    });
    let all = geo
        .networks
        .iter()
        .map(|(network, &value)| (network, value))
        .chain(ranges);
    let (mut holes, mut exceptions) = (Vec::new(), Vec::new());
    for (network, value) in all {
        (if passes(value) == usually {
            &mut holes
        } else {
            &mut exceptions
        })
        .push(network);
    }
    holes.sort_unstable();
    exceptions.sort_unstable();
    let networks = exceptions
        .into_iter()
        .flat_map(|network| without_holes(network, &holes));
    let list = Vec::from_iter(networks.map(|network| network.to_string())).join(",");
    if list.is_empty() {
        return usually.then_some(None);
    }
    Some(Some(format!(
        "ip {}in {list}",
        if usually { "!" } else { "" }
    )))
}
