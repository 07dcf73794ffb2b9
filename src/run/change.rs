//! Who is worse off and who is better off under one policy than under another.

use serde::{Deserialize, Serialize};

use super::toll::Hurt;
use super::{Estimate, Series};
use crate::audit::{ClientList, Entry};
use crate::model::Result;
use crate::policy::{Contender, RuleId, RuleSet};
use crate::scenario::Variant;

pub struct Change {
    /// `from` and `to` are the indexes of the two series in the run.
    pub from: usize,
    pub to: usize,
    /// The clients under the likeliest reading.
    pub shifts: Shifts,
    /// How many they are under each reading, the likeliest first.
    pub counts: Vec<ShiftCounts>,
}

/// Each client whose spared requests fare differently is in one of these lists.
pub struct Shifts {
    pub newly_throttled: ClientList<Shift>,
    pub refused_more: ClientList<Shift>,
    pub newly_free: ClientList<Shift>,
    pub refused_less: ClientList<Shift>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct ShiftCounts {
    pub newly_throttled: u64,
    pub newly_free: u64,
    /// `worse` includes the newly throttled, and `better` the newly free.
    pub worse: u64,
    pub better: u64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shift {
    pub key: Box<[u8]>,
    pub offered: u64,
    /// The client's refusals under the two policies.
    pub before: u64,
    pub after: u64,
    /// The rule that does the most to make the difference, in the policy that refuses more.
    pub rule: Option<RuleId>,
}

impl Entry for Shift {
    fn key(&self) -> &[u8] {
        &self.key
    }

    fn weight(&self) -> u64 {
        self.before.abs_diff(self.after)
    }
}

/// One side of a comparison: a policy, and the clients that it hurts.
pub type Side<'a> = (&'a RuleSet, &'a ClientList<Hurt>);

impl Shifts {
    pub fn between((old, before): Side, (new, after): Side) -> Result<Self> {
        let mut shifts = Self {
            newly_throttled: after.empty_like(),
            refused_more: after.empty_like(),
            newly_free: after.empty_like(),
            refused_less: after.empty_like(),
        };
        before.pair_up(after, |[before, after]| {
            let rejected = |hurt: &Option<Hurt>| hurt.as_ref().map_or(0, |hurt| hurt.rejected);
            let refusals = (rejected(&before), rejected(&after));
            let (list, rule) = match refusals {
                (before, after) if before == after => return,
                (0, _) => (
                    &mut shifts.newly_throttled,
                    blamed(new, &after, old, &before),
                ),
                (_, 0) => (&mut shifts.newly_free, blamed(old, &before, new, &after)),
                (fewer, more) if fewer < more => {
                    (&mut shifts.refused_more, blamed(new, &after, old, &before))
                }
                _ => (&mut shifts.refused_less, blamed(old, &before, new, &after)),
            };
            let client = before.or(after).expect("one of the lists has it");
            list.push(Shift {
                key: client.key,
                offered: client.offered,
                before: refusals.0,
                after: refusals.1,
                rule,
            });
        })?;
        shifts.newly_throttled.finish()?;
        shifts.refused_more.finish()?;
        shifts.newly_free.finish()?;
        shifts.refused_less.finish()?;
        Ok(shifts)
    }

    /// The first of the newly throttled, and then of the others who are worse off.
    pub fn worst_off(&self) -> impl Iterator<Item = &Shift> {
        self.newly_throttled
            .top()
            .iter()
            .chain(self.refused_more.top())
    }

    pub fn best_off(&self) -> impl Iterator<Item = &Shift> {
        self.newly_free.top().iter().chain(self.refused_less.top())
    }

    pub fn counts(&self) -> ShiftCounts {
        ShiftCounts {
            newly_throttled: self.newly_throttled.count(),
            newly_free: self.newly_free.count(),
            worse: self.newly_throttled.count() + self.refused_more.count(),
            better: self.newly_free.count() + self.refused_less.count(),
        }
    }
}

/// The rule of the harsher policy that refuses a client most, beyond what its namesake in the
/// milder policy does.
fn blamed(
    harsher: &RuleSet,
    under_harsher: &Option<Hurt>,
    milder: &RuleSet,
    under_milder: &Option<Hurt>,
) -> Option<RuleId> {
    let beyond_its_namesake = |&&(rule, refused): &&(RuleId, u64)| {
        let mut others = under_milder.iter().flat_map(|hurt| &hurt.by_rule);
        let namesake = others.find(|(other, _)| milder.name_of(*other) == harsher.name_of(rule));
        refused.saturating_sub(namesake.map_or(0, |&(_, refused)| refused))
    };
    let rules = under_harsher.as_ref()?.by_rule.iter().rev();
    rules.max_by_key(beyond_its_namesake).map(|&(rule, _)| rule)
}

/// Returns the variant that a later one is compared with: the first of the same name, or for a
/// policy of rules, the first of all.
pub fn baseline<'a>(variants: &'a [Variant], later: &Variant) -> Option<&'a Variant> {
    let namesake = variants.iter().find(|first| first.name == later.name)?;
    if namesake.policy.label() != later.policy.label() {
        return Some(namesake);
    }
    let first = &variants[0];
    let has_rules = !first.policy.is_unnamed() || !later.policy.is_unnamed();
    let has_no_namesake = variants
        .iter()
        .filter(|other| other.name == later.name)
        .count()
        == 1;
    (has_rules && has_no_namesake && first.policy != later.policy).then_some(first)
}

/// Pairs each later policy's series with its baseline's, under the same algorithm. A policy whose
/// rules are all pinned is compared with every result of the other.
pub fn pairs(variants: &[Variant], all: &[Series]) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    for (to, later) in all.iter().enumerate() {
        let Some(baseline) = baseline(variants, &later.variant) else {
            continue;
        };
        for (from, first) in all.iter().enumerate() {
            let is_comparable = first.algorithm == later.algorithm
                || [first.algorithm, later.algorithm].contains(&Contender::AsWritten);
            if is_comparable && first.variant == *baseline {
                pairs.push((from, to));
            }
        }
    }
    pairs
}

impl Change {
    /// The algorithm that this is a comparison under, unless both policies are as written.
    pub fn contender(&self, all: &[Series]) -> Contender {
        match all[self.to].algorithm {
            Contender::AsWritten => all[self.from].algorithm,
            named => named,
        }
    }

    pub fn estimate(&self, figure: impl Fn(&ShiftCounts) -> u64) -> Estimate {
        Estimate::of(self.counts.iter().map(figure))
    }
}
