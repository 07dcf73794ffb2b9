//! Takes each series' toll under every reading of the inputs.

use rayon::prelude::*;

use super::{Doubt, OpenPoints, OtherTrace, TraceDoubt, leanings_of, router_doubts};
use crate::model::Result;
use crate::policy::Classes;
use crate::run::Series;
use crate::run::change::{self, Change, ShiftCounts, Shifts};
use crate::run::toll::{Taken, Toll};
use crate::scenario::Variant;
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

/// What the trace gives as it was loaded.
struct Usual {
    /// One for each leaning.
    weights: Vec<Weights>,
    changes: Vec<Change>,
    /// For each profile, whether a throttled client had a request with it.
    is_of_the_throttled: Vec<bool>,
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

    /// Runs `measure`, and then weighs the series that it gives. A replay in time order leaves a core
    /// free, so the first of the other traces is made meanwhile.
    pub fn weigh_after(
        &self,
        variants: &[Variant],
        measure: impl FnOnce() -> Result<Vec<Series>>,
    ) -> Result<(Vec<Series>, Weighed)> {
        let mut sets = variants.iter().flat_map(Variant::sets);
        let tick = self.workload.facts.tick;
        let times_may_matter = sets.any(|set| set.needs_a_finer_clock_than(tick));
        let mut others = self
            .open
            .other_traces(self.workload, times_may_matter)
            .peekable();
        let mut all = rayon::in_place_scope(|scope| {
            // A copy of a trace that is on disk takes the whole budget while it is made.
            if !self.workload.is_split() {
                scope.spawn(|_| _ = others.peek());
            }
            measure()
        })?;
        let pairs = change::pairs(variants, &all);
        let weighed = self.weigh_with(others, &mut all, &pairs)?;
        Ok((all, weighed))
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
        mut others: impl Iterator<Item = Result<OtherTrace>>,
        all: &mut [Series],
        pairs: &[(usize, usize)],
    ) -> Result<Weighed> {
        let leanings = &leanings_of(&self.workload.legend);
        let first_other = others.next().transpose()?;
        let needs_replays = leanings.len() > 1 || first_other.is_some() || self.classes.is_given();
        if !needs_replays && pairs.is_empty() {
            return Ok(Weighed::default());
        }

        let weigh_other = |other| self.weigh_other(other, leanings, all, pairs);
        let of_the_usual = || self.weigh_usual(needs_replays, leanings, all, pairs);
        let of_the_first = || first_other.map(weigh_other);
        // Several series are replayed side by side already.
        let (of_the_usual, of_the_first) = if all.len() == 1 {
            rayon::join(of_the_usual, of_the_first)
        } else {
            (of_the_usual(), of_the_first())
        };
        let Usual {
            weights: usual,
            changes,
            is_of_the_throttled,
        } = of_the_usual?;
        let mut weighed = Weighed {
            changes,
            doubts: Vec::new(),
        };
        let vary = |all: &[Weights]| all.iter().any(|weights| weights.differ_from(&all[0]));
        let mut routers_matter = vary(&usual);

        let mut unusual = Vec::new();
        let mut that_matter: Vec<TraceDoubt> = Vec::new();
        for other in of_the_first
            .into_iter()
            .chain(others.map(|other| weigh_other(other?)))
        {
            let (doubts, weights) = other?;
            let is_explained = doubts.iter().any(|doubt| that_matter.contains(doubt));
            let mut both = weights.iter().zip(&usual);
            if !is_explained && both.any(|(weights, usual)| weights.differ_from(usual)) {
                that_matter.extend(doubts);
            }
            routers_matter |= vary(&weights);
            unusual.extend(weights);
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

    fn weigh_usual(
        &self,
        needs_replays: bool,
        leanings: &[Leaning],
        all: &[Series],
        pairs: &[(usize, usize)],
    ) -> Result<Usual> {
        let mut usual = Usual {
            weights: Vec::new(),
            changes: Vec::new(),
            is_of_the_throttled: vec![false; self.workload.legend.profiles().len()],
        };
        for &leaning in leanings {
            let take = |series: &Series| match &series.set.terms[..] {
                [_] if !needs_replays => Taken::from_audit(self.workload, series),
                _ => self.replay(self.workload, series, leaning),
            };
            let (taken, shifts) = details(all, pairs, |_| true, take)?;
            for taken in taken.iter().flatten() {
                let known = usual.is_of_the_throttled.iter_mut();
                for (known, found) in known.zip(&taken.profiles_of_the_throttled) {
                    *known |= found;
                }
            }
            usual.weights.push(weights(taken, &shifts));
            if leaning == Leaning::Likeliest {
                let lists = pairs.iter().zip(shifts.into_iter().flatten());
                usual
                    .changes
                    .extend(lists.map(|(&(from, to), shifts)| Change {
                        from,
                        to,
                        shifts,
                        counts: Vec::new(),
                    }));
            }
        }
        Ok(usual)
    }

    /// Returns the trace's doubts, and what it gives under each leaning.
    fn weigh_other(
        &self,
        OtherTrace { doubts, workload }: OtherTrace,
        leanings: &[Leaning],
        all: &[Series],
        pairs: &[(usize, usize)],
    ) -> Result<(Vec<TraceDoubt>, Vec<Weights>)> {
        let applies_to =
            |series: &Series| doubts != [TraceDoubt::CoarseTimes] || self.is_coarse_for(series);
        let under = |&leaning: &Leaning| {
            let take = |series: &Series| self.replay(&workload, series, leaning);
            let (taken, shifts) = details(all, pairs, applies_to, take)?;
            Ok(weights(taken, &shifts))
        };
        let weights = leanings.iter().map(under).collect::<Result<_>>()?;
        Ok((doubts, weights))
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
