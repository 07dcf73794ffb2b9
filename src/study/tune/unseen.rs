//! How a limit that is chosen on the earlier part of the traffic does on the later.

use serde::Serialize;

use super::Question;
use crate::model::{Micros, Progress, Quota, Result};
use crate::policy::Rule;
use crate::study::holdout::later_part_starts;
use crate::study::search::Searcher;

/// The memory that a copy of the earlier part takes for each request of the whole.
const BYTES_PER_REQUEST: u64 = 96;

#[derive(Serialize)]
pub struct Unseen {
    #[serde(rename = "from_us")]
    pub from: Micros,
    /// The setting that the earlier part alone calls for.
    #[serde(flatten)]
    pub quota: Quota,
    /// These count the spared requests of the later part.
    pub requests: u64,
    pub rejected: u64,
}

/// Returns `None` if the traffic is too short to part, or too large to copy.
pub fn try_on_the_later_part(
    whole: &Searcher,
    question: &Question,
    rule: Rule,
    progress: &dyn Progress,
) -> Result<Option<Unseen>> {
    let workload = whole.workload;
    if !workload.has_room_for(BYTES_PER_REQUEST) {
        return Ok(None);
    }
    let times = &workload.in_memory()?.0.times;
    let Some(from) = later_part_starts(times) else {
        return Ok(None);
    };
    let rows = (0..)
        .zip(times.iter().copied())
        .take_while(|&(_, time)| time < from);
    let earlier = workload.at_other_times(rows)?;
    let earlier = Searcher::new(&earlier, &question.setup)?;
    let shapes = [question.shape_of(rule.algorithm)];
    let Some(chosen) = earlier.solve(&shapes, question.target, question.step(), progress)?[0]
    else {
        return Ok(None);
    };
    // No decision depends on a later request, so what the whole adds is the later part's.
    let [of_all, of_the_earlier] = [whole, &earlier].map(|searcher| searcher.harm(&[chosen]));
    Ok(Some(Unseen {
        from,
        quota: chosen.quota,
        requests: whole.requests - earlier.requests,
        rejected: of_all?[0]
            .rejected
            .saturating_sub(of_the_earlier?[0].rejected),
    }))
}
