//! From a log to a whole policy.
//!
//! A [survey](super::survey) finds the suspects. [`draft`] chooses rules against them on the earlier
//! part of the log. The log is then read again with what those rules need, and [`check`] replays
//! them as `run` would.

mod choose;
mod proposal;
mod shape;
mod trial;

use rayon::prelude::*;

pub use self::choose::Abilities;
use self::choose::Chooser;
use self::proposal::{Proposal, rounded_up};
use self::shape::Shape;
use self::trial::Trial;
pub use self::trial::{Part, Tally};
use super::holdout::later_part_starts;
use super::survey::{Members, Survey, peak_of};
use super::tune::each::unused_name;
use crate::algorithm::Algorithm;
use crate::model::parse::Share;
use crate::model::{Micros, Progress, Result, failed};
use crate::policy::{Policy, RuleSet, WrittenRule};
use crate::run::{Doubt, Estimate, OtherTrace, Scales, TraceDoubt, leanings_of, router_doubts};
use crate::system::interrupt;
use crate::trace::Workload;

/// A client with this many spared requests is heavy, and has a goal of its own.
pub const HEAVY: u64 = 100;
const MOST_RAISES: usize = 40;

/// How much of the spared traffic may be refused.
#[derive(Clone, Copy)]
pub struct Goal {
    pub share: Share,
    pub share_of_a_heavy_client: Share,
}

impl Goal {
    fn allows_a_client(self, rejected: u64, requests: u64) -> bool {
        requests < HEAVY || rejected <= self.share_of_a_heavy_client.of(requests)
    }
}

/// A rule, with all that is needed to explain it once the survey is gone.
pub struct SuggestedRule {
    pub in_words: String,
    /// The place of the suspect that it is for. A ceiling has none.
    pub against: Option<usize>,
    /// What is counted, and in which window, as in "requests a minute".
    pub counted: String,
    pub noun: &'static str,
    /// Every key's peak in the rule's window, highest first, and whether a suspect sent most of it.
    pub peaks: Vec<(u64, bool)>,
    pub limit: u64,
    /// The limit that was chosen on the earlier part, if the whole log then needed a higher one.
    pub raised_from: Option<u64>,
    proposal: Proposal,
}

pub struct Draft {
    pub policy: Policy,
    pub rules: Vec<SuggestedRule>,
    /// When the later part begins, unless the log is too short to have one.
    pub later_from: Option<Micros>,
    /// For each suspect, whether it hardly shows before then. Its rule is then chosen with it in view.
    pub is_late: Vec<bool>,
}

pub fn draft(
    survey: &Survey,
    goal: Goal,
    abilities: &Abilities,
    progress: &dyn Progress,
) -> Result<Draft> {
    let traffic = &survey.traffic;
    let times = &traffic.columns.times;
    let later_from = later_part_starts(times);
    let until = later_from.unwrap_or(Micros::MAX);
    let mut early = vec![0; survey.suspects.len()];
    let earlier_labels = &survey.labels[..times.partition_point(|&time| time < until)];
    earlier_labels
        .iter()
        .flatten()
        .for_each(|&suspect| early[usize::from(suspect)] += 1);
    let is_late = Vec::from_iter(
        survey
            .suspects
            .iter()
            .zip(early)
            .map(|(suspect, early)| 10 * early < suspect.requests),
    );

    let (mut written, mut rules) = (Vec::<WrittenRule>::new(), Vec::new());
    for proposal in Chooser::new(survey, goal, until, &is_late).choose(abilities, progress)? {
        let mut rule = proposal.rule(traffic)?;
        rule.name = unused_name(&rule.name, |name| {
            written.iter().any(|other| other.name == name)
        });
        written.push(rule);
        rules.push(SuggestedRule::of(proposal, survey));
    }
    Ok(Draft {
        policy: Policy::new("the suggestion".into(), written, Vec::new()),
        rules,
        later_from,
        is_late,
    })
}

impl SuggestedRule {
    fn of(proposal: Proposal, survey: &Survey) -> Self {
        let (traffic, shape) = (&survey.traffic, &proposal.shape);
        let with_peak = |rows: &Vec<u32>| {
            let of_suspects = rows
                .iter()
                .filter(|&&row| survey.labels[row as usize].is_some());
            (
                peak_of(traffic, rows, proposal.window),
                2 * of_suspects.count() > rows.len(),
            )
        };
        let mut peaks = Vec::from_iter(
            shape
                .rows_by_key(traffic, |row| shape.counts(traffic, row))
                .iter()
                .map(with_peak),
        );
        peaks.sort_unstable_by(|one, other| other.cmp(one));
        let what = if shape.failures.is_empty() {
            "requests"
        } else {
            "failures"
        };
        let noun = shape.keying(traffic).noun();
        Self {
            in_words: proposal.in_words(noun),
            against: proposal.against,
            counted: format!("{what} {}", proposal.window_in_words()),
            noun,
            peaks,
            limit: proposal.limit,
            raised_from: None,
            proposal,
        }
    }
}

impl Draft {
    fn raise(&mut self, place: usize) {
        let rule = &mut self.rules[place];
        rule.raised_from = rule.raised_from.or(Some(rule.limit));
        rule.limit = rounded_up(rule.limit + 1);
        rule.proposal.limit = rule.limit;
        rule.in_words = rule.proposal.in_words(rule.noun);
        self.policy.rules_mut()[place].quota = rule.proposal.quota();
    }
}

/// What a policy does under each reading of the inputs, the likeliest first: in the earlier part of
/// the log, and in the later.
pub struct Tried(Vec<[Part; 2]>);

impl Tried {
    pub fn likeliest(&self, half: usize) -> &Part {
        &self.0[0][half]
    }

    pub fn estimate(&self, half: usize, figure: impl Fn(&Part) -> u64) -> Estimate {
        Estimate::of(self.0.iter().map(|parts| figure(&parts[half])))
    }
}

pub struct Checked {
    pub suggested: Tried,
    /// What the other policies do, in their order.
    pub others: Vec<Tried>,
    pub doubts: Vec<Doubt>,
}

/// Replays the draft, and raises its limits until it meets the goal in both parts under every reading.
pub fn check(
    draft: &mut Draft,
    others: &[RuleSet],
    members: &Members,
    goal: Goal,
    scales: &Scales,
    progress: &dyn Progress,
) -> Result<Checked> {
    progress.stage("checking", 1 + others.len() as u64);
    let workload = scales.workload;
    let trial = Trial {
        members,
        suspects: draft.is_late.len(),
        classes: scales.classes,
        goal,
        later_from: draft.later_from.unwrap_or(Micros::MAX),
    };
    let set_of = |draft: &Draft| draft.policy.following(Algorithm::SlidingCounter);
    let is_coarse = |set: &RuleSet| set.needs_a_finer_clock_than(workload.facts.tick);
    let times_may_matter = is_coarse(&set_of(draft)) || others.iter().any(is_coarse);
    let traces: Vec<OtherTrace> = scales
        .open
        .other_traces(workload, times_may_matter)
        .collect::<Result<_>>()?;
    let tried = |set: &RuleSet| {
        interrupt::check()?;
        let mut doubts = Vec::new();
        let applies =
            |other: &&OtherTrace| is_coarse(set) || other.doubts != [TraceDoubt::CoarseTimes];
        let traces = Vec::from_iter(traces.iter().filter(applies));
        let leaning_sets = leanings_of(&workload.legend)
            .into_iter()
            .skip(1)
            .filter_map(|leaning| set.leaning(leaning, &workload.legend));
        let mut readings: Vec<(&Workload, RuleSet)> = vec![(workload, set.clone())];
        readings.extend(traces.iter().map(|other| (&*other.workload, set.clone())));
        readings.extend(leaning_sets.map(|set| (workload, set)));
        let all: Vec<_> = readings
            .par_iter()
            .map(|(trace, set)| trial.run(trace, set))
            .collect::<Result<_>>()?;
        for (index, _) in all
            .iter()
            .enumerate()
            .filter(|(_, parts)| **parts != all[0])
        {
            let found = match traces.get(index - 1) {
                Some(other) => vec![scales.open.describe(other.doubts[0], workload)?],
                None => router_doubts(workload, |_| true)?,
            };
            Doubt::merge_into(&mut doubts, found);
        }
        Result::<_>::Ok((Tried(all), doubts))
    };

    for _ in 0..MOST_RAISES {
        let (suggested, mut doubts) = tried(&set_of(draft))?;
        if let Some(failing) = suggested.0.iter().flatten().find(|part| !part.meets(goal)) {
            let worst = (0..draft.rules.len()).max_by_key(|&rule| failing.hurt_by_rule[rule]);
            draft.raise(worst.unwrap_or(0));
            continue;
        }
        let mut of_others = Vec::new();
        for set in others {
            progress.advance(1);
            let (other, more) = tried(set)?;
            of_others.push(other);
            Doubt::merge_into(&mut doubts, more);
        }
        return Ok(Checked {
            suggested,
            others: of_others,
            doubts,
        });
    }
    Err(failed!(
        "no policy was found that meets the target: allow more refusals, or name the traffic to stop"
    ))
}
