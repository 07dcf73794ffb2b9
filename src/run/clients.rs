//! The clients that a run's series refused most.

use std::cmp::Reverse;

use super::Series;
use crate::audit::{Throttled, ThrottledList};
use crate::model::Result;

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
        .map(|series| series.audit.throttled.weight_of(&top.key));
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
                    None => list.weight_of(&top.key),
                };
            listed.push(Self {
                worst: top.clone(),
                rejected: lists().map(in_list).collect::<Result<_>>()?,
            });
        }
        Ok(listed)
    }
}
