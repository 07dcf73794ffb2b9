//! The minute, hour or day in which a rule refuses the most.

use std::collections::BTreeMap;

use crate::model::time::{DAY, HOUR, MINUTE};
use crate::model::{Micros, Result};
use crate::policy::Rule;
use crate::study::search::Searcher;

#[derive(serde::Serialize)]
pub struct Period {
    #[serde(rename = "start_us")]
    pub start: Micros,
    #[serde(rename = "length_us")]
    pub length: Micros,
    pub offered: u64,
    pub rejected: u64,
}

/// Finds each rule's worst period, or `None` if it refuses nothing. A period is a minute, an hour
/// or a day, depending on the trace's length.
pub fn worst_periods(searcher: &Searcher, rules: &[Rule]) -> Result<Vec<Option<Period>>> {
    let facts = &searcher.workload.facts;
    let length = [DAY, HOUR]
        .into_iter()
        .find(|&unit| facts.end - facts.start > 3 * unit)
        .unwrap_or(MINUTE);
    let mut periods = Vec::new();
    for &rule in rules {
        let mut rejections = BTreeMap::<Micros, u64>::new();
        searcher.for_each_refusal(rule, &mut |time| {
            *rejections.entry(time - time % length).or_default() += 1
        })?;
        let worst = rejections
            .into_iter()
            .rev()
            .max_by_key(|&(_, rejected)| rejected);
        periods.push(worst.map(|(start, rejected)| Period {
            start,
            length,
            offered: 0,
            rejected,
        }));
    }
    searcher.workload.for_each_part(|part| {
        for key in part.keys() {
            let before =
                |end: Micros| part.requests(key).times.partition_point(|&time| time < end) as u64;
            for period in periods.iter_mut().flatten() {
                period.offered += before(period.start + length) - before(period.start);
            }
        }
        Ok(())
    })?;
    Ok(periods)
}
