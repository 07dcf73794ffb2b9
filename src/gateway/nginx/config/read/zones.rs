//! The zones, and the `limit_req` lines that use them.

use super::reader::Reader;
use super::text::read_template;
use crate::gateway::nginx::config::{Key, Template, Zone};
use crate::gateway::nginx::parse::Directive;
use crate::model::random::stable_hash;
use crate::model::text::{count, did_you_mean, printable, quoted};
use crate::model::time::{MINUTE, SECOND};
use crate::model::{Place, Quota, Result};
use crate::policy::{Policy, RuleId, RuleUse};

const ZONE_EXAMPLE: &str = "limit_req_zone $binary_remote_addr zone=NAME:10m rate=10r/s;";
const CONNECTIONS_EXAMPLE: &str = "limit_conn_zone $binary_remote_addr zone=NAME:10m;";
const LINE_EXAMPLE: &str = "limit_req zone=NAME burst=20 nodelay;";
const MOST_BURST: u64 = 1_000_000_000;

/// Returns the different keys that the zones have.
pub fn read_zones(reader: &mut Reader) -> Result<Vec<Key>> {
    let (mut texts, mut keys) = (Vec::<String>::new(), Vec::new());
    let http = reader.http;
    let takes_connections = !reader.leaves_out_limit_conn;
    let named = |name| Directive::named(http, name);
    let of_connections = named("limit_conn_zone").filter(|_| takes_connections);
    for directive in named("limit_req_zone").chain(of_connections) {
        let zone = read_zone(directive, |text| {
            if !texts.iter().any(|known| known == text) {
                keys.push(Key {
                    template: read_template(reader, text, &directive.place)?,
                    question: stable_hash(text.as_bytes()),
                });
                texts.push(text.into());
            }
            Ok(texts.iter().take_while(|known| *known != text).count())
        })?;
        if let Some(earlier) = reader
            .zones
            .iter()
            .find(|earlier| earlier.name == zone.name)
        {
            return Err(zone.place.blame(format!(
                "the zone {} is declared at {} too: remove one",
                quoted(&zone.name),
                earlier.place
            )));
        }
        if reader.zones.len() == Policy::MOST_RULES {
            return Err(zone.place.blame(format!(
                "there are over {} zones: use fewer",
                count(Policy::MOST_RULES as u64)
            )));
        }
        reader.zones.push(zone);
    }
    Ok(keys)
}

/// `number_of_key` numbers the key, once it has been found among the arguments.
fn read_zone(
    directive: &Directive,
    number_of_key: impl FnOnce(&str) -> Result<usize>,
) -> Result<Zone> {
    let has_a_rate = directive.name == "limit_req_zone";
    let example = if has_a_rate {
        ZONE_EXAMPLE
    } else {
        CONNECTIONS_EXAMPLE
    };
    let malformed = || directive.malformed(example);
    let [key, parameters @ ..] = &directive.words()[..] else {
        return Err(malformed());
    };
    let (mut name_and_size, mut quota) = (None, Quota::per(1, SECOND)?);
    for parameter in parameters {
        match parameter.split_once('=') {
            Some(("zone", value)) => name_and_size = value.split_once(':'),
            Some(("rate", value)) if has_a_rate => quota = rate(value, &directive.place)?,
            None if *parameter == "sync" => {}
            _ => return Err(malformed()),
        }
    }
    let (name, size) = name_and_size
        .filter(|(name, _)| !name.is_empty())
        .ok_or_else(malformed)?;
    Ok(Zone {
        name: printable(name),
        size: size_in_bytes(size).ok_or_else(malformed)?,
        key_text: printable(key),
        key: number_of_key(key)?,
        quota: has_a_rate.then_some(quota),
        place: directive.place.clone(),
    })
}

/// A policy needs a rule. This one is for a configuration that is compared, and has no zone.
pub fn stand_in_zone(keys: &mut Vec<Key>, place: &Place) -> Result<Zone> {
    keys.push(Key {
        template: Template::default(),
        question: 0,
    });
    Ok(Zone {
        name: "none".into(),
        key_text: "nobody".into(),
        key: 0,
        quota: Some(Quota::per(1, MINUTE)?),
        size: 0,
        place: place.clone(),
    })
}

fn size_in_bytes(text: &str) -> Option<u64> {
    let unit = match text.chars().last()? {
        'k' | 'K' => 1 << 10,
        'm' | 'M' => 1 << 20,
        _ => return text.parse().ok(),
    };
    text[..text.len() - 1]
        .parse::<u64>()
        .ok()?
        .checked_mul(unit)
}

fn rate(text: &str, place: &Place) -> Result<Quota> {
    let (number, window) = match text.strip_suffix("r/m") {
        Some(number) => (number, MINUTE),
        None => (text.strip_suffix("r/s").unwrap_or(text), SECOND),
    };
    let limit = number
        .parse()
        .ok()
        .filter(|limit| (1..=1_000_000_000).contains(limit));
    let unfit = || {
        place.blame(format!(
            "nginx takes no rate {}: write a whole number and r/s or r/m",
            quoted(text)
        ))
    };
    Quota::per(limit.ok_or_else(unfit)?, window)
}

/// Reads one `limit_req` line.
pub fn read_use(directive: &Directive, zones: &[Zone]) -> Result<RuleUse> {
    let (mut zone, mut burst, mut at_once) = (None, 1, Some(1));
    let one_more_than = |text: &str| match text.parse::<u64>() {
        Ok(number @ 1..=MOST_BURST) => Ok(number + 1),
        _ => Err(directive
            .place
            .blame("a burst or a delay is a whole number from 1 to 10^9. For none, leave it out")),
    };
    for parameter in directive.words() {
        match parameter.split_once('=') {
            Some(("zone", name)) => zone = Some(printable(name)),
            Some(("burst", number)) => burst = one_more_than(number)?,
            Some(("delay", number)) => at_once = Some(one_more_than(number)?),
            None if parameter == "nodelay" => at_once = None,
            _ => return Err(directive.malformed(LINE_EXAMPLE)),
        }
    }
    let name = zone.ok_or_else(|| directive.malformed(LINE_EXAMPLE))?;
    Ok(RuleUse {
        rule: find_zone(directive, &name, zones)?,
        burst,
        at_once,
    })
}

/// Finds the zone that a `limit_req` or a `limit_conn` names.
pub fn find_zone(directive: &Directive, name: &str, zones: &[Zone]) -> Result<RuleId> {
    let has_a_rate = directive.name == "limit_req";
    let of_its_kind = || {
        zones
            .iter()
            .zip(0..)
            .filter(|(zone, _)| zone.quota.is_some() == has_a_rate)
    };
    let found = of_its_kind().find(|(zone, _)| zone.name == name);
    found.map(|(_, rule)| rule).ok_or_else(|| {
        directive.place.blame(format!(
            "no {}_zone is named {}{}. If another file declares it, give the main file or the \
             output of `nginx -T`",
            directive.name,
            quoted(name),
            did_you_mean(name, of_its_kind().map(|(zone, _)| &zone.name))
        ))
    })
}
