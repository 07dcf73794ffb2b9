//! Most keys never come near their limit, and need little work. A key's *reach* is the most that it
//! offers in any two windows. Two, because the sliding counter looks back that far.

use std::ops::Range;

use crate::audit::{Audit, Scratch, Served, peak, peak_above};
use crate::model::{Micros, Quota};
use crate::policy::Rule;
use crate::trace::{Grouped, KeyId};

fn highest_safe_reach(quota: &Quota) -> u64 {
    quota.limit.min(quota.burst)
}

/// Whether a key with this reach sends too little for any algorithm to refuse it.
pub fn is_out_of_reach(reach: u64, quota: &Quota) -> bool {
    reach <= highest_safe_reach(quota)
}

/// Caches each key's reach, for rules with the same window.
#[derive(Default)]
pub struct Reaches {
    window: Micros,
    peaks: Vec<u64>,
}

impl Reaches {
    pub fn of(&mut self, part: &Grouped, keys: &Range<KeyId>, quota: &Quota) -> &[u64] {
        if self.window != quota.window {
            self.window = quota.window;
            self.peaks = keys
                .clone()
                .map(|key| peak(part.requests(key), 2 * quota.window))
                .collect();
        }
        &self.peaks
    }
}

/// A key is *calm* if the limit is out of its reach. Every algorithm without a queue serves such a
/// key's requests as they arrive, so one audit of the key serves for all those algorithms.
pub fn shares_calm_keys(rule: &Rule) -> bool {
    !rule.algorithm.queues()
}

/// Adds the calm keys to `audit`, and says for each key whether it is one.
pub fn audit_calm_keys(
    audit: &mut Audit,
    part: &Grouped,
    keys: Range<KeyId>,
    scratch: &mut Scratch,
) -> Vec<bool> {
    let quota = audit.reference;
    let audit_if_calm = |key| {
        let requests = part.requests(key);
        let is_calm = peak_above(requests, 2 * quota.window, highest_safe_reach(&quota)).is_none();
        if is_calm {
            let on_arrival = |_, time, _| Some(Served::after(time, Micros::ZERO));
            audit.add_key(|| part.names.name(key), requests, scratch, on_arrival);
        }
        is_calm
    };
    keys.map(audit_if_calm).collect()
}
