//! How many keys each rule meets in a trace, which is what a server's tables are sized by.

use foldhash::HashSet;

use crate::model::Result;
use crate::policy::{RuleSet, Selector};
use crate::trace::Workload;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub keys: u64,
    pub longest_key: usize,
}

pub fn of(set: &RuleSet, workload: &Workload) -> Result<Vec<Usage>> {
    let columns = workload.in_memory()?.0;
    let selector = Selector::new(set, &workload.legend);
    let mut by_rule = vec![Usage::default(); set.terms.len()];
    let (mut seen, mut claims) = (HashSet::default(), Vec::new());
    for row in 0..columns.len() {
        selector.select_row(&mut claims, columns, row);
        for claim in claims
            .iter()
            .filter(|claim| seen.insert((claim.rule, claim.key)))
        {
            let usage = &mut by_rule[usize::from(claim.rule)];
            usage.keys += 1;
            usage.longest_key = usage
                .longest_key
                .max(selector.key_name(claim, &columns.names).len());
        }
    }
    Ok(by_rule)
}
