//! Compares how clients fare across a run's series.

use super::Series;
use crate::audit::ThrottledList;
use crate::model::Result;

/// Who is refused under one policy and not under another.
pub struct Change {
    /// `from` and `to` are the indexes of the two series in the run.
    pub from: usize,
    pub to: usize,
    pub newly_throttled: ThrottledList,
    pub newly_free: ThrottledList,
}

/// Compares each later policy with the first one of the same variant and algorithm.
pub fn changes(all: &[Series]) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for (to, later) in all.iter().enumerate() {
        let is_comparable = |first: &Series| {
            first.variant.name == later.variant.name && first.algorithm == later.algorithm
        };
        let Some(from) = all.iter().position(is_comparable) else {
            continue;
        };
        if all[from].policy() != later.policy() {
            let [newly_free, newly_throttled] = all[from]
                .audit
                .throttled
                .differences(&later.audit.throttled)?;
            changes.push(Change {
                from,
                to,
                newly_throttled,
                newly_free,
            });
        }
    }
    Ok(changes)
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
