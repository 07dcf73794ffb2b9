//! Compares how clients fare across a run's series.

use std::cmp::Reverse;

use super::Series;
use crate::audit::{Throttled, ThrottledList};
use crate::model::Result;
use crate::policy::Contender;
use crate::scenario::Variant;

/// Who is refused under one policy and not under another.
pub struct Change {
    /// `from` and `to` are the indexes of the two series in the run.
    pub from: usize,
    pub to: usize,
    pub newly_throttled: ThrottledList,
    pub newly_free: ThrottledList,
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

/// Compares each later policy with its baseline, under the same algorithm. A policy whose rules are
/// all pinned is compared with every result of the other.
pub fn changes(variants: &[Variant], all: &[Series]) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for (to, later) in all.iter().enumerate() {
        let Some(baseline) = baseline(variants, &later.variant) else {
            continue;
        };
        for (from, first) in all.iter().enumerate() {
            let is_comparable = first.algorithm == later.algorithm
                || [first.algorithm, later.algorithm].contains(&Contender::AsWritten);
            if is_comparable && first.variant == *baseline {
                let [newly_free, newly_throttled] =
                    first.audit.throttled.differences(&later.audit.throttled)?;
                changes.push(Change {
                    from,
                    to,
                    newly_throttled,
                    newly_free,
                });
            }
        }
    }
    Ok(changes)
}

impl Change {
    /// The algorithm that this is a comparison under, unless both policies are as written.
    pub fn contender(&self, all: &[Series]) -> Contender {
        match all[self.to].algorithm {
            Contender::AsWritten => all[self.from].algorithm,
            named => named,
        }
    }
}

/// The key with the most rejections in any series.
pub struct MostThrottled {
    pub key: Box<[u8]>,
    /// Its rejections in each series.
    pub rejected: Vec<u64>,
}

pub fn most_throttled(all: &[Series]) -> Result<Option<MostThrottled>> {
    let Some(top) = Series::most_throttled(all) else {
        return Ok(None);
    };
    let rejected = all
        .iter()
        .map(|series| series.audit.throttled.rejections_of(&top.key));
    Ok(Some(MostThrottled {
        key: top.key.clone(),
        rejected: rejected.collect::<Result<_>>()?,
    }))
}

/// A client that reports name, with how it fared in each series.
pub struct ListedClient {
    /// Its entry in the series that refused it most.
    pub worst: Throttled,
    pub rejected: Vec<u64>,
}

impl ListedClient {
    const MOST: usize = 6;

    /// The clients that any series refused most, each once.
    pub fn among(all: &[&Series]) -> Result<Vec<Self>> {
        let lists = || all.iter().map(|series| &series.audit.throttled);
        let mut tops: Vec<&Throttled> = lists()
            .flat_map(|list| list.top().iter().take(Self::MOST))
            .collect();
        tops.sort_by_key(|client| (Reverse(client.rejected), &client.key));
        let mut listed: Vec<Self> = Vec::new();
        for top in tops {
            if listed.len() == Self::MOST || listed.iter().any(|known| known.worst.key == top.key) {
                continue;
            }
            let in_list =
                |list: &ThrottledList| match list.top().iter().find(|client| client.key == top.key)
                {
                    Some(client) => Ok(client.rejected),
                    None => list.rejections_of(&top.key),
                };
            listed.push(Self {
                worst: top.clone(),
                rejected: lists().map(in_list).collect::<Result<_>>()?,
            });
        }
        Ok(listed)
    }
}
