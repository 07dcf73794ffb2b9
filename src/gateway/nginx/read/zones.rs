//! The zones, and the `limit_req` lines that use them.

use super::syntax::Directive;
use super::template::Template;
use crate::algorithm::Algorithm;
use crate::gateway::nginx::counting::COUNTING;
use crate::model::text::{did_you_mean, printable, quoted};
use crate::model::time::{MINUTE, SECOND};
use crate::model::{Place, Policy, Result};
use crate::rules::Counting;
use crate::rules::{Route, RuleCost, RuleId, RuleKey, RuleUse, WrittenRule};

const ZONE_EXAMPLE: &str = "limit_req_zone $binary_remote_addr zone=NAME:10m rate=10r/s;";
const CONNECTIONS_EXAMPLE: &str = "limit_conn_zone $binary_remote_addr zone=NAME:10m;";
const LINE_EXAMPLE: &str = "limit_req zone=NAME burst=20 nodelay;";
const MOST_BURST: u64 = 1_000_000_000;

pub struct Zone {
    pub name: String,
    /// The key as it was written, and its number among the different keys.
    pub key_text: String,
    pub key: usize,
    /// It is `None` for a `limit_conn_zone`.
    policy: Option<Policy>,
    pub place: Place,
}

pub type Key = Template;

impl Zone {
    /// `number_of_key` numbers the key, once it has been found among the arguments.
    pub fn read(
        directive: &Directive,
        number_of_key: impl FnOnce(&str) -> Result<usize>,
    ) -> Result<Self> {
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
        let (mut name, mut policy) = (None, Policy::per(1, SECOND)?);
        for parameter in parameters {
            match parameter.split_once('=') {
                Some(("zone", value)) => name = value.split_once(':').map(|(name, _)| name),
                Some(("rate", value)) if has_a_rate => policy = rate(value, &directive.place)?,
                None if *parameter == "sync" => {}
                _ => return Err(malformed()),
            }
        }
        Ok(Self {
            name: printable(name.filter(|name| !name.is_empty()).ok_or_else(malformed)?),
            key_text: printable(key),
            key: number_of_key(key)?,
            policy: has_a_rate.then_some(policy),
            place: directive.place.clone(),
        })
    }

    /// The rule has the largest burst that any route gives it, and queues if any route does.
    pub fn rule(&self, id: RuleId, routes: &[Route]) -> Result<WrittenRule> {
        let uses = || {
            routes
                .iter()
                .flat_map(|route| &route.uses)
                .filter(|used| used.rule == id)
        };
        let burst = uses().map(|used| used.burst).max().unwrap_or(1);
        let queues = uses().any(|used| used.at_once.is_some_and(|at_once| at_once < used.burst));
        let key = RuleKey::Routed(self.key, self.key_text.clone());
        let Some(policy) = self.policy else {
            return Ok(WrittenRule {
                key,
                ..WrittenRule::concurrent(self.name.clone(), burst)?
            });
        };
        let policy = policy
            .with_burst(burst)
            .map_err(|error| error.at(&self.place))?;
        Ok(WrittenRule {
            algorithm: Some(if queues {
                Algorithm::LeakyBucket
            } else {
                Algorithm::TokenBucket
            }),
            counting: Counting::Natively(&COUNTING),
            fixed_burst: Some(burst),
            key,
            cost: RuleCost::Fixed(1),
            ..WrittenRule::new(self.name.clone(), policy)
        })
    }
}

fn rate(text: &str, place: &Place) -> Result<Policy> {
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
    Policy::per(limit.ok_or_else(unfit)?, window)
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
            .filter(|(zone, _)| zone.policy.is_some() == has_a_rate)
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
