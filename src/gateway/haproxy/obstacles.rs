//! What HAProxy cannot express.

use crate::algorithm::Algorithm::{FixedWindow, Gcra, LeakyBucket, SlidingCounter, TokenBucket};
use crate::gateway::writing::{algorithm_of, counts_each_as_one, may_overlap};
use crate::model::Micros;
use crate::model::text::{listed, quoted};
use crate::model::time::{DAY, MILLISECOND};
use crate::policy::{Policy, RuleCost, WrittenRule};
use crate::trace::field::response::is_the_status;

/// A request has this many counters, `sc0` to `sc2`.
const COUNTERS: usize = 3;
/// HAProxy's times stop at 24.8 days, and a key must be kept for two windows.
const LONGEST: Micros = DAY.times(12);
/// A table holds numbers of 32 bits.
pub const WORD: u64 = 1 << 32;

pub fn of_rule(rule: &WrittenRule, has_costs: bool) -> Vec<String> {
    let algorithm = algorithm_of(rule);
    let quota = rule.quota;
    let refill = if algorithm.has_burst() {
        quota.rate().time_of(quota.burst)
    } else {
        Micros::ZERO
    };
    let times = [quota.window, rule.ban.unwrap_or_default()];
    let is_plain = counts_each_as_one(rule, has_costs);
    let obstacles = [
        match algorithm {
            SlidingCounter | FixedWindow | TokenBucket | Gcra => None,
            LeakyBucket => Some(
                "has a queue. The closest choice is algorithm = \"token-bucket\", which accepts the same \
                 requests"
                    .into(),
            ),
            _ => Some(format!(
                "is a {algorithm}. The closest choice is algorithm = \"sliding-counter\""
            )),
        },
        match rule.cost {
            _ if is_plain => None,
            _ if rule.settles() => Some(
                "settles a cost, and HAProxy can only count responses. The closest choice is cost = 1".into(),
            ),
            RuleCost::Fixed(1..WORD) if algorithm != SlidingCounter => None,
            RuleCost::Fixed(1..WORD) => Some(
                "has a cost, and a rate counts requests. The closest choice is algorithm = \
                 \"token-bucket\""
                    .into(),
            ),
            _ => Some(
                "has costs that are not known when a request comes. The closest choice is a fixed cost \
                 for each route"
                    .into(),
            ),
        },
        rule.reserve.as_ref().filter(|&reserve| *reserve != RuleCost::Fixed(0)).map(|_| {
            "has a reservation, and a table gives nothing back. The closest choice is no `reserve`".into()
        }),
        rule.count_if.iter().find(|condition| !is_the_status(&condition.filter.field)).map(|condition| {
            format!(
                "counts only if {}, and ratesim writes such a condition for HAProxy only on the \
                 status. The closest choice is a condition on `status`",
                condition.text
            )
        }),
        (times.into_iter().chain([refill]).any(|time| time > LONGEST)
            || !times.iter().all(|time| time.is_multiple_of(MILLISECOND)))
        .then(|| {
            "has a window, a ban or a refill that is not whole milliseconds up to 12 days. The \
             closest choice is a shorter one at the same rate"
                .into()
        }),
        (quota.limit > 1_000_000 || quota.burst > 1_000_000_000).then(|| {
            "has a limit over a million. The closest choice is a shorter window at the same rate".into()
        }),
    ];
    obstacles.into_iter().flatten().collect()
}

/// Gives each rule a counter. Rules that never apply together can share one.
pub fn counters(policy: &Policy) -> Result<Vec<usize>, String> {
    let mut counters: Vec<usize> = Vec::new();
    for rule in policy.rules() {
        let rivals = || {
            policy
                .rules()
                .iter()
                .zip(&counters)
                .filter(|(earlier, _)| may_overlap(rule, earlier))
        };
        let free = (0..COUNTERS).find(|counter| rivals().all(|(_, taken)| taken != counter));
        counters.push(free.ok_or_else(|| {
            format!(
                "the rule {} may apply together with {}, and a request has only three counters. \
                 The closest choice is to drop one, or to give two of them one `group`",
                quoted(&rule.name),
                listed(rivals().take(6).map(|(earlier, _)| quoted(&earlier.name)))
            )
        })?);
    }
    Ok(counters)
}
