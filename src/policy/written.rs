//! One rule of a policy, as it was written.

use std::fmt;

use super::{Counting, Scope};
use crate::algorithm::Algorithm;
use crate::model::text::{count, listed, printable};
use crate::model::time::SECOND;
use crate::model::{Micros, Place, Quota, Rate, Result, Span, bad_input};
use crate::trace::extras::KeyRecipe;
use crate::trace::field::{Filter, Sum};

#[derive(Debug, Clone, PartialEq)]
pub struct WrittenRule {
    pub name: String,
    /// A rule that names an algorithm is *pinned*. Any other follows the one being compared.
    pub algorithm: Option<Algorithm>,
    pub counting: Counting,
    pub quota: Quota,
    /// The burst that the user set, or `None` if the burst follows the limit.
    pub fixed_burst: Option<u64>,
    pub key: RuleKey,
    pub cost: RuleCost,
    /// What a request is charged when it arrives, until its final cost is known.
    pub reserve: Option<RuleCost>,
    /// A request's final cost is 0 unless all of these hold.
    pub count_if: Vec<Condition>,
    /// The rule applies only where all of these hold.
    pub conditions: Vec<Condition>,
    /// Of the rules in a group, only the first that applies is used.
    pub group: Option<String>,
    pub ban: Option<Micros>,
    pub counts_refused: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum RuleKey {
    /// The trace's own key.
    Client,
    Global,
    Made(KeyRecipe, Place),
    /// A gateway's router makes the key. The variant holds the key's number in the router, and its
    /// text in the configuration.
    Routed(usize, String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum RuleCost {
    /// The trace's own cost.
    Request,
    Fixed(u64),
    Sum(Sum, Place),
}

impl RuleCost {
    /// Reads a whole number, or a sum that names at least one field.
    pub fn parse(text: &str, place: Place) -> Result<Self> {
        let sum = Sum::of_costs(text).map_err(|error| place.blame(error.into_message()))?;
        Ok(match sum.as_constant() {
            Some(cost) => Self::Fixed(cost),
            None => Self::Sum(sum, place),
        })
    }
}

impl fmt::Display for RuleCost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request => f.write_str("the request's cost"),
            Self::Fixed(cost) => cost.fmt(f),
            Self::Sum(sum, _) => sum.fmt(f),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Condition {
    pub filter: Filter,
    pub text: String,
    pub place: Place,
}

impl Condition {
    pub fn new(filter: Filter, place: Place) -> Self {
        Self {
            text: printable(filter.to_string()),
            filter,
            place,
        }
    }
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl RuleKey {
    /// Whether the two are made the same way, wherever each was written.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Made(one, _), Self::Made(other, _)) => one == other,
            _ => self == other,
        }
    }
}

impl From<Scope> for RuleKey {
    fn from(scope: Scope) -> Self {
        match scope {
            Scope::Key => Self::Client,
            Scope::Global => Self::Global,
        }
    }
}

fn check_places(places: u64) -> Result<()> {
    if (1..=WrittenRule::MOST_PLACES).contains(&places) {
        Ok(())
    } else {
        Err(bad_input!(
            "a limit on requests in flight is from 1 to 1,000,000"
        ))
    }
}

impl WrittenRule {
    pub const MOST_PLACES: u64 = 1_000_000;

    /// Makes a rule that limits every request of each client.
    pub fn new(name: String, quota: Quota) -> Self {
        Self {
            name,
            algorithm: None,
            counting: Counting::ByAlgorithm,
            quota,
            fixed_burst: None,
            key: RuleKey::Client,
            cost: RuleCost::Request,
            reserve: None,
            count_if: Vec::new(),
            conditions: Vec::new(),
            group: None,
            ban: None,
            counts_refused: false,
        }
    }

    /// Makes a rule that lets each client have this many requests in flight.
    pub fn concurrent(name: String, places: u64) -> Result<Self> {
        check_places(places)?;
        Ok(Self {
            algorithm: Some(Algorithm::TokenBucket),
            counting: Counting::InFlight,
            cost: RuleCost::Fixed(1),
            ..Self::new(name, Quota::per(places, SECOND)?)
        })
    }

    pub(super) fn is_plain(&self) -> bool {
        matches!(self.key, RuleKey::Client | RuleKey::Global)
            && self.cost == RuleCost::Request
            && self.conditions.is_empty()
            && self.group.is_none()
            && self.ban.is_none()
            && !self.counts_refused
            && !self.settles()
            && self.counting == Counting::ByAlgorithm
    }

    /// Whether the rule corrects its charge when a request ends.
    pub fn settles(&self) -> bool {
        self.reserve.is_some() || !self.count_if.is_empty()
    }

    /// Says how the rule settles, as in "reserve 0" and "counts if status=401".
    pub fn way_of_settling(&self) -> Vec<String> {
        let reserve = self.reserve.iter().map(|sum| format!("reserve {sum}"));
        let mut words = Vec::from_iter(reserve);
        if !self.count_if.is_empty() {
            let conditions = self.count_if.iter().map(|condition| &condition.text);
            words.push(format!("counts if {}", listed(conditions)));
        }
        words
    }

    pub fn is_concurrent(&self) -> bool {
        self.counting == Counting::InFlight
    }

    /// The limit alone, as in "5/60s" or "20 in flight".
    pub fn limit(&self) -> String {
        if self.is_concurrent() {
            format!("{} in flight", count(self.quota.burst))
        } else {
            self.quota.rate().to_string()
        }
    }

    pub fn scope(&self) -> Scope {
        if self.key == RuleKey::Global {
            Scope::Global
        } else {
            Scope::Key
        }
    }

    pub fn set_limit(&mut self, rate: Rate, fixed_burst: Option<u64>) -> Result<()> {
        if self.is_concurrent() {
            if rate.per != self.quota.window || fixed_burst.is_some() {
                return Err(bad_input!(
                    "a limit on requests in flight has no window and no burst: change its limit"
                ));
            }
            check_places(rate.amount)?;
        }
        self.quota = self.quota.at_rate(rate, fixed_burst)?;
        self.fixed_burst = fixed_burst;
        Ok(())
    }

    /// Says in words all that the rule does, as in "5/60s for each ip where path=/login".
    pub fn describe(&self) -> String {
        let cost = match &self.cost {
            _ if self.is_concurrent() => String::new(),
            RuleCost::Request => String::new(),
            RuleCost::Fixed(cost) => format!(" at a cost of {}", count(*cost)),
            RuleCost::Sum(sum, _) => format!(" of {sum}"),
        };
        let key = match &self.key {
            RuleKey::Made(KeyRecipe { fields, prefix }, _) => {
                let fields = if fields.is_empty() {
                    "key".into()
                } else {
                    listed(fields)
                };
                let prefix = prefix.map(|prefix| format!(" by /{} and /{}", prefix.v4, prefix.v6));
                format!("for each {fields}{}", prefix.unwrap_or_default())
            }
            RuleKey::Routed(_, text) => format!("for each {text}"),
            _ => self.scope().describe().into(),
        };
        let conditions = match listed(self.conditions.iter().map(|condition| &condition.text)) {
            none if none.is_empty() => none,
            all => format!(" where {all}"),
        };
        let remarks = [
            self.group
                .as_ref()
                .map(|group| format!("in the group {group}")),
            self.algorithm
                .filter(|_| !self.is_concurrent())
                .map(|algorithm| algorithm.to_string()),
            self.ban.map(|ban| format!("bans for {}", Span(ban))),
            self.counts_refused.then(|| "counts refusals".into()),
        ];
        let remarks: String = remarks
            .into_iter()
            .flatten()
            .chain(self.way_of_settling())
            .map(|remark| format!("; {remark}"))
            .collect();
        let limit = if self.is_concurrent() {
            self.limit()
        } else {
            self.quota.to_string()
        };
        printable(format!("{limit}{cost} {key}{conditions}{remarks}"))
    }
}
