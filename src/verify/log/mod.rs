//! Compares the statuses in a gateway's log with those that its policy predicts.

mod gateways;
mod statuses;

use std::ops::ControlFlow;

pub use self::gateways::Gateways;
pub use self::statuses::{Logged, StatusField};

use super::timing::{Accounts, Contradiction, Sighting};
use crate::model::time::{MICROSECOND, MILLISECOND, SECOND};
use crate::model::{Micros, Progress, Result};
use crate::policy::{Policy, RuleId, RuleSet};
use crate::replay::{Wanted, in_time_order};
use crate::run::{Doubt, Estimate, Judgement, Loaded, TraceDoubt, leanings_of, router_doubts};
use crate::scenario::Variant;
use crate::trace::Workload;

/// A request whose logged status is not the predicted one.
#[derive(Clone, Copy)]
pub struct Difference {
    pub row: usize,
    pub was_refused: bool,
    /// The rule that should have refused it. For a request that should have been served, it is the
    /// rule that was nearest to refusing, if any applies.
    pub rule: Option<RuleId>,
}

/// How the log compares with the policy under one algorithm.
pub struct Comparison {
    pub set: RuleSet,
    pub predicted_refusals: u64,
    pub differences: Vec<Difference>,
    /// The rows whose statuses no error in the logged times explains.
    pub contradictions: Vec<(usize, Contradiction)>,
}

impl Comparison {
    pub fn differing(&self) -> u64 {
        self.differences.len() as u64
    }

    pub fn wrongly_refused(&self) -> u64 {
        self.differences
            .iter()
            .filter(|difference| difference.was_refused)
            .count() as u64
    }

    pub fn wrongly_served(&self) -> u64 {
        self.differing() - self.wrongly_refused()
    }

    /// How many of the differences would be left, at the least, if the true times were known.
    pub fn beyond_timing(&self) -> u64 {
        self.differing().min(self.contradictions.len() as u64)
    }
}

#[derive(Clone, Copy)]
pub struct Allowance {
    /// How long after its arrival a request may have been stamped, not counting a wait in a queue.
    pub lag: Micros,
    /// Whether a log matches if timing could explain all its differences.
    pub excuses_timing: bool,
    /// Whether a served request may have been stamped after a wait in a queue.
    is_stamped_after_waiting: bool,
}

impl Allowance {
    /// `are_arrivals` says that each request's duration has been taken off its logged end. Only the
    /// difference between the server's clocks is then left to allow for.
    pub fn new(lag: Option<Micros>, are_arrivals: bool, excuses_timing: bool) -> Self {
        let usual_lag = if are_arrivals {
            10 * MILLISECOND
        } else {
            SECOND
        };
        let lag = lag.unwrap_or(usual_lag);
        Self {
            lag,
            excuses_timing,
            is_stamped_after_waiting: !are_arrivals && lag > Micros::ZERO,
        }
    }
}

pub struct Verdict {
    pub logged: Logged,
    pub allowance: Allowance,
    /// The algorithm that fits the log best comes first.
    pub comparisons: Vec<Comparison>,
    /// Set if the log looks like that of several gateways that each count alone.
    pub gateways: Option<Gateways>,
}

impl Verdict {
    pub fn closest(&self) -> &Comparison {
        &self.comparisons[0]
    }

    pub fn matches(&self) -> bool {
        let closest = self.closest();
        closest.differing() == 0 || self.allowance.excuses_timing && closest.beyond_timing() == 0
    }

    /// Whether, beyond timing, the log has a refusal that is not predicted, or with `false` a request
    /// that was served against the prediction.
    fn is_contradicted_by(&self, was_refused: bool) -> bool {
        let closest = self.closest();
        let is_so = |row: usize| self.logged.is_refused[row] == was_refused;
        closest
            .differences
            .iter()
            .any(|difference| is_so(difference.row))
            && closest.contradictions.iter().any(|&(row, _)| is_so(row))
    }

    /// A log that only its rough times keep from matching cannot be judged. Nor can one whose only
    /// fault is more refusals, if something that is not replayed may have caused those.
    fn judgement(&self, has_other_causes: bool) -> Judgement {
        let closest = self.closest();
        if self.matches() {
            Judgement::Holds
        } else if closest.beyond_timing() == 0 || has_other_causes && closest.wrongly_served() == 0
        {
            Judgement::Open
        } else {
            Judgement::Fails
        }
    }
}

/// The memory that the comparison takes for each request, beyond the trace's own.
pub fn bytes_per_request(variant: &Variant) -> u64 {
    const USUAL_MOST_CLAIMS: usize = 3;
    let claims = variant.policy.rules().len().min(USUAL_MOST_CLAIMS) as u64;
    2 * size_of::<Sighting>() as u64 + claims * Accounts::BYTES_PER_CLAIM
}

/// The verdict under the likeliest reading of the inputs, and the judgement under them all.
pub struct Judged {
    pub likeliest: Verdict,
    pub judgement: Judgement,
    /// How many statuses differ from the closest prediction.
    pub differing: Estimate,
    pub doubts: Vec<Doubt>,
}

pub fn judge(
    loaded: &Loaded,
    variant: &Variant,
    field: &StatusField,
    allowance: Allowance,
    progress: &dyn Progress,
) -> Result<Judged> {
    let Loaded { workload, open, .. } = loaded;
    let under = |workload: &Workload, policy: Policy| {
        let variant = &Variant {
            policy,
            ..variant.clone()
        };
        verify(
            workload,
            variant,
            field.read(workload, variant)?,
            allowance,
            progress,
        )
    };
    let has_other_limits = variant
        .policy
        .routing()
        .is_some_and(|routing| routing.has_other_limits);
    let has_other_causes = has_other_limits || open.has_unlogged_requests();
    let likeliest = under(workload, variant.policy.clone())?;
    let outcome = |verdict: &Verdict| {
        (
            verdict.judgement(has_other_causes),
            verdict.closest().differing(),
        )
    };
    let usual = outcome(&likeliest);
    let mut outcomes = vec![usual];
    let mut doubts = Vec::new();
    let sides = |verdict: &Verdict| [true, false].map(|side| verdict.is_contradicted_by(side));
    let mut contradicted = vec![sides(&likeliest)];
    for leaning in leanings_of(&workload.legend) {
        if let Some(policy) = variant.policy.leaning(leaning, &workload.legend) {
            let verdict = under(workload, policy)?;
            outcomes.push(outcome(&verdict));
            contradicted.push(sides(&verdict));
        }
    }
    // If the log refuses more than one reading and less than another, some requests may have gone
    // each way.
    if contradicted.contains(&[true, false]) && contradicted.contains(&[false, true]) {
        outcomes.push((Judgement::Open, usual.1));
    }
    if outcomes.iter().any(|&other| other != usual) {
        doubts = router_doubts(workload, |_| true)?;
    }
    if let Some(with_neighbours) = open.with_neighbours() {
        outcomes.push(outcome(&under(with_neighbours, variant.policy.clone())?));
        if outcomes.last() != Some(&usual) {
            doubts.push(open.describe(TraceDoubt::Neighbours, workload)?);
        }
    }
    if open.has_unlogged_requests() && likeliest.judgement(false) != usual.0 {
        doubts.push(open.describe(TraceDoubt::Unlogged, workload)?);
    }
    let do_all_agree = outcomes.iter().all(|&(judgement, _)| judgement == usual.0);
    Ok(Judged {
        judgement: if do_all_agree {
            usual.0
        } else {
            Judgement::Open
        },
        differing: Estimate::of(outcomes.iter().map(|&(_, differing)| differing)),
        likeliest,
        doubts,
    })
}

fn verify(
    workload: &Workload,
    variant: &Variant,
    logged: Logged,
    allowance: Allowance,
    progress: &dyn Progress,
) -> Result<Verdict> {
    let sets: Vec<RuleSet> = variant.sets().collect();
    progress.stage("comparing", sets.len() as u64);
    let accounts = Accounts::of(&sets[0], workload)?;
    let mut comparisons = Vec::new();
    for set in sets {
        let mut comparison = compare(workload, set, &logged)?;
        if comparison.differing() > 0 {
            let sightings = sightings(workload, &comparison.set, &logged, allowance)?;
            let by_row = accounts.judge(&comparison.set, &sightings).contradictions;
            let found = (0..)
                .zip(by_row)
                .filter_map(|(row, found)| Some((row, found?)));
            comparison.contradictions = found.collect();
        }
        comparisons.push(comparison);
        progress.advance(1);
    }
    comparisons.sort_by_key(|comparison| {
        let is_inexcusable = allowance.excuses_timing && comparison.beyond_timing() > 0;
        (is_inexcusable, comparison.differing())
    });
    Ok(Verdict {
        gateways: gateways::estimate(workload, &comparisons[0], &logged)?,
        logged,
        allowance,
        comparisons,
    })
}

fn compare(workload: &Workload, set: RuleSet, logged: &Logged) -> Result<Comparison> {
    let mut predicted_refusals = 0;
    let mut differences = Vec::new();
    let extras = &workload.in_memory()?.0.extras;
    let wanted = Wanted {
        rulings: true,
        footprint: None,
    };
    in_time_order(workload, &set, wanted, |decided| {
        let refusing = decided.verdict.err().map(|refusal| refusal.rule);
        let was_refused = logged.is_refused[decided.row];
        predicted_refusals += u64::from(refusing.is_some());
        let is_telling = logged.is_telling[extras.profile(decided.row) as usize];
        if is_telling && refusing.is_some() != was_refused {
            differences.push(Difference {
                row: decided.row,
                was_refused,
                rule: refusing.or(decided.ruling.and_then(|ruling| ruling.tightest)),
            });
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(Comparison {
        set,
        predicted_refusals,
        differences,
        contradictions: Vec::new(),
    })
}

/// A stamp is rounded down to the log's tick, and may have been taken when the response was done.
fn sightings(
    workload: &Workload,
    set: &RuleSet,
    logged: &Logged,
    allowance: Allowance,
) -> Result<Vec<Sighting>> {
    let times = &workload.in_memory()?.0.times;
    let lag = allowance.lag;
    let longest_queue = if allowance.is_stamped_after_waiting {
        set.longest_queue()
    } else {
        Micros::ZERO
    };
    let sighting = |(&time, &is_refused): (&Micros, &bool)| Sighting {
        earliest: time.saturating_sub(if is_refused { lag } else { lag + longest_queue }),
        latest: time + workload.facts.tick - MICROSECOND,
        is_refused,
    };
    Ok(times.iter().zip(&logged.is_refused).map(sighting).collect())
}
