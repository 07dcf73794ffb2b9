//! What a policy's dry runs would have done, had they been enforced.

use foldhash::HashSet;
use serde::Serialize;

use crate::model::{Micros, Result};
use crate::policy::{Account, RuleSet, Selector, Tables, dry_run_apart, enforce, rehearse};
use crate::trace::Workload;

#[derive(Default, Serialize)]
pub struct DryRun {
    pub requests: u64,
    pub would_reject: u64,
    pub would_delay: u64,
    /// The clients that would have had a request refused.
    pub would_throttle: u64,
}

impl DryRun {
    /// Returns `None` if the policy has no dry run.
    pub fn of(set: &RuleSet, workload: &Workload) -> Result<Option<Self>> {
        if !set
            .policy
            .routing()
            .is_some_and(|routing| routing.has_a_dry_run())
        {
            return Ok(None);
        }
        let columns = workload.in_memory()?.0;
        let selector = Selector::new(set, &workload.legend);
        let mut accounts = Tables::<Account>::for_rules(set.terms.len());
        let (mut dry_run, mut throttled, mut claims) =
            (Self::default(), HashSet::default(), Vec::new());
        let mut watch = workload
            .budget
            .watch("a dry run's accounts", workload.facts.requests);
        for (row, request) in columns.iter().enumerate() {
            watch.count_request(set.terms.len())?;
            selector.select_row(&mut claims, columns, row);
            let (rehearsed, enforced) = dry_run_apart(&claims);
            let enforced = enforce(enforced, &mut accounts, request.time);
            if let Some(verdict) = rehearse(rehearsed, enforced, &mut accounts, request.time) {
                dry_run.requests += 1;
                dry_run.would_reject += u64::from(verdict.is_err());
                dry_run.would_delay += u64::from(verdict.is_ok_and(|wait| wait > Micros::ZERO));
                if verdict.is_err() {
                    throttled.insert(request.key);
                }
            }
        }
        dry_run.would_throttle = throttled.len() as u64;
        Ok(Some(dry_run))
    }
}
