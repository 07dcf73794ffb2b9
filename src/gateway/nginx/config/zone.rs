//! A zone, which holds the counts of one limit and so becomes one rule.

use super::text::Template;
use crate::algorithm::Algorithm;
use crate::gateway::nginx::counting::COUNTING;
use crate::model::{Place, Quota, Result};
use crate::policy::{Counting, Route, RuleCost, RuleId, RuleKey, WrittenRule};

pub struct Zone {
    pub name: String,
    /// The key as it was written, and its number among the different keys.
    pub key_text: String,
    pub key: usize,
    /// The rate, which is `None` for a `limit_conn_zone`.
    pub quota: Option<Quota>,
    /// The size of its memory in bytes.
    pub size: u64,
    pub place: Place,
}

pub struct Key {
    pub template: Template,
    /// A hash of the key's text.
    pub question: u64,
}

impl Zone {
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
        let Some(quota) = self.quota else {
            return Ok(WrittenRule {
                key,
                ..WrittenRule::concurrent(self.name.clone(), burst)?
            });
        };
        let quota = quota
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
            ..WrittenRule::new(self.name.clone(), quota)
        })
    }
}
