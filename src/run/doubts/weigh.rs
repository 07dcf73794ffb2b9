//! Takes each series' toll under every reading of the inputs.

use rayon::prelude::*;

use super::{Doubt, OpenPoints, OtherTrace, TraceDoubt, leanings_of, router_doubts};
use crate::model::Result;
use crate::policy::Classes;
use crate::run::Series;
use crate::run::change::{Change, ShiftCounts, Shifts};
use crate::run::toll::{Taken, Toll};
use crate::system::interrupt;
use crate::trace::Workload;
use crate::trace::extras::Leaning;

/// The memory budget allows for this many replays at once.
const REPLAYS_AT_ONCE: usize = 2;

pub struct Scales<'a> {
    pub workload: &'a Workload,
    pub open: &'a OpenPoints,
    pub classes: &'a Classes,
    pub seed: u64,
}

#[derive(Default)]
pub struct Weighed {
    pub changes: Vec<Change>,
    pub doubts: Vec<Doubt>,
}

/// What one reading gives. A series or a pair has nothing if the reading does not apply to it.
struct Weights {
    tolls: Vec<Option<Toll>>,
    counts: Vec<Option<ShiftCounts>>,
}

impl Weights {
    fn differ_from(&self, usual: &Self) -> bool {
        fn differ<T: PartialEq>(ours: &[Option<T>], theirs: &[Option<T>]) -> bool {
            ours.iter()
                .zip(theirs)
                .any(|(ours, theirs)| ours.is_some() && ours != theirs)
        }
        differ(&self.tolls, &usual.tolls) || differ(&self.counts, &usual.counts)
    }
}

/// Each series' toll and each pair's lists, where the reading applies.
type Details = (Vec<Option<Taken>>, Vec<Option<Shifts>>);

impl Scales<'_> {
    /// Whether the trace's clock is too coarse for any of these series.
    pub fn times_may_matter(&self, all: &[Series]) -> bool {
        all.iter().any(|series| self.is_coarse_for(series))
    }

    pub fn is_coarse_for(&self, series: &Series) -> bool {
        series
            .set
            .needs_a_finer_clock_than(self.workload.facts.tick)
    }

    /// Gives each series its tolls, and compares each of the `pairs` of them.
    pub fn weigh(&self, all: &mut [Series], pairs: &[(usize, usize)]) -> Result<Weighed> {
        let others = self
            .open
            .other_traces(self.workload, self.times_may_matter(all));
        self.weigh_with(others, all, pairs)
    }

    /// The same, for a caller that has made the other traces already.
    pub fn weigh_with(
        &self,
        others: impl Iterator<Item = Result<OtherTrace>>,
        all: &mut [Series],
        pairs: &[(usize, usize)],
    ) -> Result<Weighed> {
        let leanings = leanings_of(&self.workload.legend);
        let mut others = others.peekable();
        let needs_replays =
            leanings.len() > 1 || others.peek().is_some() || self.classes.is_given();
        if !needs_replays && pairs.is_empty() {
            return Ok(Weighed::default());
        }

        let mut weighed = Weighed::default();
        let mut usual: Vec<Weights> = Vec::new();
        let mut is_of_the_throttled = vec![false; self.workload.legend.profiles().len()];
        for &leaning in &leanings {
            let take = |series: &Series| match &series.set.terms[..] {
                [_] if !needs_replays => Taken::from_audit(self.workload, series),
                _ => self.replay(self.workload, series, leaning),
            };
            let (taken, shifts) = details(all, pairs, |_| true, take)?;
            for taken in taken.iter().flatten() {
                let both = is_of_the_throttled
                    .iter_mut()
                    .zip(&taken.profiles_of_the_throttled);
                both.for_each(|(known, found)| *known |= found);
            }
            usual.push(weights(taken, &shifts));
            if leaning == Leaning::Likeliest {
                let lists = pairs.iter().zip(shifts.into_iter().flatten());
                weighed
                    .changes
                    .extend(lists.map(|(&(from, to), shifts)| Change {
                        from,
                        to,
                        shifts,
                        counts: Vec::new(),
                    }));
            }
        }
        let mut routers_matter = usual.iter().any(|weights| weights.differ_from(&usual[0]));

        let mut unusual = Vec::new();
        let mut that_matter: Vec<TraceDoubt> = Vec::new();
        for other in others {
            let OtherTrace { doubts, workload } = other?;
            let applies_to =
                |series: &Series| doubts != [TraceDoubt::CoarseTimes] || self.is_coarse_for(series);
            let first = unusual.len();
            for (&leaning, usual) in leanings.iter().zip(&usual) {
                let take = |series: &Series| self.replay(&workload, series, leaning);
                let (taken, shifts) = details(all, pairs, applies_to, take)?;
                let weights = weights(taken, &shifts);
                let is_explained = doubts.iter().any(|doubt| that_matter.contains(doubt));
                if weights.differ_from(usual) && !is_explained {
                    that_matter.extend(&doubts);
                }
                unusual.push(weights);
                routers_matter |= unusual[unusual.len() - 1].differ_from(&unusual[first]);
            }
        }

        if routers_matter {
            weighed.doubts = router_doubts(self.workload, |profile| {
                is_of_the_throttled[profile as usize]
            })?;
            // One client's way can get another refused.
            if weighed.doubts.is_empty() {
                weighed.doubts = router_doubts(self.workload, |_| true)?;
            }
        }
        for doubt in that_matter {
            weighed
                .doubts
                .push(self.open.describe(doubt, self.workload)?);
        }
        for Weights { tolls, counts } in usual.into_iter().chain(unusual) {
            for (series, toll) in all.iter_mut().zip(tolls) {
                series.tolls.extend(toll);
            }
            for (change, counts) in weighed.changes.iter_mut().zip(counts) {
                change.counts.extend(counts);
            }
        }
        Ok(weighed)
    }

    fn replay(&self, workload: &Workload, series: &Series, leaning: Leaning) -> Result<Taken> {
        interrupt::check()?;
        let set = series.set.leaning(leaning, &workload.legend);
        let set = set.unwrap_or_else(|| series.set.clone());
        Taken::by_replay(workload, &series.variant, set, self.classes, self.seed)
    }
}

/// A reading that applies to one series of a pair is taken for both.
fn details(
    all: &[Series],
    pairs: &[(usize, usize)],
    applies_to: impl Fn(&Series) -> bool + Sync,
    take: impl Fn(&Series) -> Result<Taken> + Sync,
) -> Result<Details> {
    let applies_to_pair =
        |&(from, to): &(usize, usize)| applies_to(&all[from]) || applies_to(&all[to]);
    let is_needed = |index: usize| {
        let is_its_pair =
            |pair: &(usize, usize)| (pair.0 == index || pair.1 == index) && applies_to_pair(pair);
        applies_to(&all[index]) || pairs.iter().any(is_its_pair)
    };
    let each = (0..all.len())
        .into_par_iter()
        .with_min_len(all.len() / REPLAYS_AT_ONCE);
    let taken: Vec<Option<Taken>> = each
        .map(|index| is_needed(index).then(|| take(&all[index])).transpose())
        .collect::<Result<_>>()?;
    let side = |index: usize| Some((&all[index].set, &taken[index].as_ref()?.hurt));
    let compare = |&(from, to): &(usize, usize)| Some(Shifts::between(side(from)?, side(to)?));
    let shifts = pairs.iter().map(|pair| compare(pair).transpose());
    let shifts = shifts.collect::<Result<_>>()?;
    Ok((taken, shifts))
}

fn weights(taken: Vec<Option<Taken>>, shifts: &[Option<Shifts>]) -> Weights {
    Weights {
        tolls: taken.into_iter().map(|taken| Some(taken?.toll)).collect(),
        counts: shifts
            .iter()
            .map(|shifts| Some(shifts.as_ref()?.counts()))
            .collect(),
    }
}
