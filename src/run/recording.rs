//! What became of each request of a short trace, for a chart that shows them all.

use super::Series;
use crate::model::Result;
use crate::policy::Rule;
use crate::replay::{Fate, replay_key};
use crate::trace::Workload;

const MOST_REQUESTS: u64 = 20_000;

/// Each limit, with the fate of every request under it.
pub struct Recording(pub Vec<(Rule, Vec<Fate>)>);

impl Recording {
    /// There is one only if the trace is short and has one key, and every policy is plain.
    pub fn of_only_key(workload: &Workload, all: &[Series]) -> Result<Option<Self>> {
        let facts = &workload.facts;
        let is_plain = |series: &Series| series.set.policy.is_plain() && series.fleet.is_none();
        if facts.keys > 1 || facts.requests > MOST_REQUESTS || !all.iter().all(is_plain) {
            return Ok(None);
        }
        let requests = workload.in_memory()?.1.requests(0);
        let with_fates = |rule: Rule| {
            (
                rule,
                replay_key(&mut rule.algorithm.new_state(), rule.quota, requests).collect(),
            )
        };
        let rules = Rule::distinct(all.iter().map(Series::rule));
        Ok(Some(Self(rules.into_iter().map(with_fates).collect())))
    }
}
