//! What a gateway cannot express.

use std::cell::RefCell;

use crate::algorithm::Algorithm;
use crate::model::text::listed;
use crate::model::{Error, Message, Result};
use crate::policy::{RuleCost, WrittenRule};

/// A writer notes each obstacle here and goes on, so that the user learns of them all at once. Its
/// text is then thrown away.
#[derive(Default)]
pub struct Obstacles(RefCell<Vec<Message>>);

impl Obstacles {
    pub fn note(&self, obstacle: Error) {
        let (obstacle, mut known) = (obstacle.into_message(), self.0.borrow_mut());
        if !known.contains(&obstacle) {
            known.push(obstacle);
        }
    }

    pub fn or_note<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|obstacle| self.note(obstacle)).ok()
    }

    pub fn into_list(self) -> Vec<Message> {
        self.0.into_inner()
    }
}

pub fn algorithm_of(rule: &WrittenRule) -> Algorithm {
    rule.algorithm.expect("an exported rule is pinned")
}

pub fn counts_each_as_one(rule: &WrittenRule, has_costs: bool) -> bool {
    rule.cost == RuleCost::Fixed(1) || rule.cost == RuleCost::Request && !has_costs
}

/// What the rule needs beyond a bucket that counts requests, which is all that some servers have.
pub fn beyond_a_plain_bucket(rule: &WrittenRule, has_costs: bool) -> Vec<String> {
    let algorithm = algorithm_of(rule);
    let obstacles = [
        (!algorithm.has_burst()).then(|| {
            format!(
                "is a {algorithm}. The closest choice is algorithm = \"token-bucket\", with the same \
                 limit"
            )
        }),
        (!counts_each_as_one(rule, has_costs)).then(|| {
            "has costs. The closest choice is to count requests, against the limit divided by a usual cost"
                .into()
        }),
        rule.ban.map(|_| {
            "has a ban. The closest choice is no ban, with a lower limit and a small burst".into()
        }),
        rule.settles().then(|| {
            format!(
                "settles after the response ({}), and this gateway charges only on arrival. The \
                 closest choice is to count every request",
                listed(rule.way_of_settling())
            )
        }),
        rule.counts_refused
            .then(|| "counts refusals. The closest choice is to count only what is accepted".into()),
    ];
    obstacles.into_iter().flatten().collect()
}
