//! A limit for each value of a field, such as each team or each plan.
//!
//! The rule is split into one for each value. One replay then tries a limit for every value at once,
//! so the search takes about as many replays as the search for one limit.

use std::ops::Range;

use rayon::prelude::*;

use super::Question;
use crate::audit::Detail;
use crate::model::text::{count, printable, quoted, shortened};
use crate::model::{MAX_AMOUNT, Progress, Rate, Result, Silent, bad_input};
use crate::option_name::OptionName;
use crate::policy::{Classes, Condition, Coverage, Policy};
use crate::run::{Count, Doubt, Measurer, OtherTrace, Scales, Series, Taken, Toll, TraceDoubt};
use crate::scenario::Variant;
use crate::system::interrupt;
use crate::trace::field::Filter;
use crate::trace::{KeyTable, Workload};

const MOST_VALUES: usize = 500;
/// Limits that share another rule bear on one another, and are raised again this many times.
const MOST_REPAIRS: usize = 20;

/// The field's values in the traffic, in order. The empty one, for a request that lacks the field,
/// comes last whether or not any does.
pub fn values(workload: &Workload, classes: &Classes) -> Result<Vec<Vec<u8>>> {
    let legend = &workload.legend;
    let key = classes
        .key_of_values(legend.wants())
        .expect("the field was asked for");
    let mut seen = KeyTable::default();
    workload.for_each_part(|part| {
        for client in part.keys() {
            for row in part.places(client) {
                seen.intern(legend.text_of_key(key, &part.extras, row, part.names.name(client)));
            }
        }
        Ok(())
    })?;
    let names = (0..seen.len()).map(|value| seen.name(value as _).to_vec());
    let mut values = Vec::from_iter(names.filter(|value| !value.is_empty()));
    if !(1..=MOST_VALUES).contains(&values.len()) {
        return Err(bad_input!([
            OptionName::Each,
            format!(
                " takes a field with 1 to {MOST_VALUES} values, and this one has {}. Name another, \
                 or group the clients in a table for ",
                count(values.len() as u64)
            ),
            OptionName::Lookup
        ]));
    }
    values.sort();
    values.push(Vec::new());
    Ok(values)
}

/// A policy in which the tuned rule has given way to one for each value.
pub struct Split {
    pub field: String,
    pub policy: Policy,
    values: Vec<Vec<u8>>,
    /// The place of the first value's rule. The others follow it.
    first: usize,
}

impl Split {
    pub fn of(question: &Question, field: &str, values: Vec<Vec<u8>>) -> Result<Self> {
        let whole = &question.setup.policy;
        if whole.routing().is_some() {
            return Err(bad_input!([
                OptionName::Each,
                " writes a policy file, so it takes one, and not a gateway's configuration"
            ]));
        }
        let mut rules = whole.rules().to_vec();
        for rule in &mut rules {
            rule.algorithm = rule.algorithm.or(Some(question.algorithms[0]));
        }
        let first = whole.lead_index();
        let mut tuned = rules.remove(first);
        let stem = whole.name_of_lead().unwrap_or(field);
        if tuned.group.is_none() {
            let is_taken =
                |name: &str| rules.iter().any(|rule| rule.group.as_deref() == Some(name));
            tuned.group = Some(unused_name(stem, is_taken));
        }
        let rate = Rate {
            per: question.window(),
            ..tuned.quota.rate()
        };
        tuned.set_limit(rate, question.given.burst())?;
        for (offset, value) in values.iter().enumerate() {
            let mut rule = tuned.clone();
            let mut label = "others".to_owned();
            if !value.is_empty() {
                label = printable(value).trim().into();
                rule.conditions.push(Condition::new(
                    Filter::exactly(field, value)?,
                    OptionName::Each.into(),
                ));
            }
            let name = shortened(&format!("{}-{label}", shortened(&printable(stem), 24)), 56);
            rule.name = unused_name(&name, |name| rules.iter().any(|other| other.name == name));
            rules.insert(first + offset, rule);
        }
        let policy = Policy::new("the tuned policy".into(), rules, whole.exempt().to_vec());
        Ok(Self {
            field: field.into(),
            policy,
            values,
            first,
        })
    }
}

pub fn unused_name(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    let mut names = std::iter::once(stem.to_owned()).chain(numbered);
    names
        .find(|name| !is_taken(name))
        .expect("there are more numbers than rules")
}

pub struct EachTuned {
    pub field: String,
    /// A replay of the policy that was found.
    pub series: Series,
    /// The places of the rules that stand for the tuned one, and the values that met theirs.
    pub rules: Range<usize>,
    pub values: Vec<TunedValue>,
    pub doubts: Vec<Doubt>,
}

pub struct TunedValue {
    pub value: Vec<u8>,
    /// The place of its rule in the policy.
    pub rule: usize,
    /// What the other rules refuse of its requests when no value has a limit.
    pub rejected_with_no_limit: u64,
    pub meets_target: bool,
}

/// The most refusals and throttled clients that a value has under any reading, or may have.
#[derive(Clone, Copy, Default)]
struct Refused {
    requests: u64,
    keys: u64,
}

impl Refused {
    fn of(count: Count) -> Self {
        Self {
            requests: count.rejected,
            keys: count.keys_throttled,
        }
    }

    fn most(self, other: Self) -> Self {
        Self {
            requests: self.requests.max(other.requests),
            keys: self.keys.max(other.keys),
        }
    }

    fn exceeds(self, allowed: Self) -> bool {
        self.requests > allowed.requests || self.keys > allowed.keys
    }
}

struct Search<'a> {
    split: &'a Split,
    question: &'a Question,
    scales: &'a Scales<'a>,
    other_traces: Vec<OtherTrace>,
}

/// A limit that fails a value's target and, once one is known, a higher one that meets it.
type Bracket = (u64, Option<u64>);

impl Search<'_> {
    fn variant(&self, limits: &[u64]) -> Result<Variant> {
        let mut policy = self.split.policy.clone();
        for (offset, &limit) in limits.iter().enumerate() {
            policy.move_limit(self.split.first + offset, limit)?;
        }
        let fleet = self.question.setup.fleet.clone();
        Ok(Variant {
            fleet,
            ..Variant::of(policy, &self.question.algorithms)
        })
    }

    /// The toll under each reading of the inputs, the likeliest first.
    fn tolls(&self, limits: &[u64]) -> Result<Vec<Toll>> {
        interrupt::check()?;
        let Scales {
            workload,
            classes,
            seed,
            ..
        } = *self.scales;
        let variant = self.variant(limits)?;
        let set = variant.policy.following(self.question.algorithms[0]);
        let is_coarse = set.needs_a_finer_clock_than(workload.facts.tick);
        let others = self.other_traces.iter();
        let others = others.filter(|other| is_coarse || other.doubts != [TraceDoubt::CoarseTimes]);
        let readings = Vec::from_iter(
            [workload]
                .into_iter()
                .chain(others.map(|other| &*other.workload)),
        );
        let toll =
            |reading| Ok(Taken::by_replay(reading, &variant, set.clone(), classes, seed)?.toll);
        readings.into_par_iter().map(toll).collect()
    }

    fn counts(&self, toll: &Toll) -> Vec<Count> {
        let count = |value: &Vec<u8>| toll.by_value.get(&value[..]).copied().unwrap_or_default();
        self.split.values.iter().map(count).collect()
    }

    fn refused(&self, limits: &[u64]) -> Result<Vec<Refused>> {
        let mut most = vec![Refused::default(); limits.len()];
        for toll in self.tolls(limits)? {
            for (most, count) in most.iter_mut().zip(self.counts(&toll)) {
                *most = most.most(Refused::of(count));
            }
        }
        Ok(most)
    }

    /// Doubles and then bisects every open bracket, and returns the limits that they end on.
    fn narrow(&self, mut brackets: Vec<Bracket>, allowed: &[Refused]) -> Result<Vec<u64>> {
        let next = |&(fails, holds): &Bracket| match holds {
            None => (2 * fails).clamp(1, MAX_AMOUNT),
            Some(holds) => (fails + holds).div_ceil(2),
        };
        loop {
            let limits = Vec::from_iter(brackets.iter().map(next));
            if brackets
                .iter()
                .zip(&limits)
                .all(|(bracket, &limit)| bracket.1 == Some(limit))
            {
                return Ok(limits);
            }
            for (index, refused) in self.refused(&limits)?.into_iter().enumerate() {
                let ((fails, holds), limit) = (&mut brackets[index], limits[index]);
                if !refused.exceeds(allowed[index]) || limit == MAX_AMOUNT {
                    *holds = Some(limit);
                } else if *holds != Some(limit) {
                    *fails = limit;
                }
            }
        }
    }
}

pub fn tune(
    split: Split,
    question: &Question,
    scales: &Scales,
    progress: &dyn Progress,
) -> Result<EachTuned> {
    progress.stage("searching", 0);
    let workload = scales.workload;
    let search = Search {
        split: &split,
        question,
        scales,
        other_traces: scales
            .open
            .other_traces(workload, true)
            .collect::<Result<_>>()?,
    };
    let coverage = Coverage::under_each_leaning(&split.policy, workload)?.remove(0);
    let is_met = |offset: &usize| coverage.unmatched[split.first + offset].is_none();
    let met = Vec::from_iter((0..split.values.len()).filter(is_met));
    if met.is_empty() {
        return Err(bad_input!(
            "the rule {} matches no request, so any limit would do: `ratesim run` says why",
            quoted(&question.setup.policy.lead().name)
        ));
    }

    let no_limits = vec![MAX_AMOUNT; split.values.len()];
    let unlimited = search.counts(&search.tolls(&no_limits)?[0]);
    let target = |count: &Count| Refused {
        requests: question
            .target
            .rejected
            .map_or(u64::MAX, |share| share.of(count.requests)),
        keys: question
            .target
            .throttled_keys
            .map_or(u64::MAX, |share| share.of(count.keys)),
    };
    let targets = Vec::from_iter(unlimited.iter().map(target));
    // Where the other rules alone miss the target, the limit is to add nothing to their refusals.
    let floors = targets.iter().zip(search.refused(&no_limits)?);
    let allowed = Vec::from_iter(floors.map(|(target, floor)| target.most(floor)));

    let mut limits = search.narrow(vec![(0, None); allowed.len()], &allowed)?;
    let mut refused = search.refused(&limits)?;
    for _ in 0..MOST_REPAIRS {
        let bracket = |index: usize| {
            let limit = limits[index];
            let falls_short = refused[index].exceeds(allowed[index]) && limit < MAX_AMOUNT;
            if falls_short {
                (limit, None)
            } else {
                (limit - 1, Some(limit))
            }
        };
        let brackets = Vec::from_iter((0..limits.len()).map(bracket));
        if brackets.iter().all(|(_, holds)| holds.is_some()) {
            break;
        }
        limits = search.narrow(brackets, &allowed)?;
        refused = search.refused(&limits)?;
    }

    // A value that the traffic does not show keeps the rule's own limit, or else gets a middling one.
    let mut found = Vec::from_iter(met.iter().map(|&offset| limits[offset]));
    found.sort_unstable();
    let whole = &question.setup.policy;
    let keeps_its_own = !whole.is_unnamed() && whole.lead().quota.window == question.window();
    let for_the_unseen = if keeps_its_own {
        whole.lead().quota.limit
    } else {
        found[found.len() / 2]
    };
    for offset in (0..limits.len()).filter(|offset| !is_met(offset)) {
        limits[offset] = for_the_unseen;
    }

    let measurer = Measurer {
        seed: scales.seed,
        ..Measurer::plain(workload, Detail::Figures, &Silent)
    };
    let mut replayed = measurer.measure(&[search.variant(&limits)?], None)?;
    let doubts = scales
        .weigh_with(
            search.other_traces.iter().cloned().map(Ok),
            &mut replayed,
            &[],
        )?
        .doubts;
    let tuned = |&offset: &usize| TunedValue {
        value: split.values[offset].clone(),
        rule: split.first + offset,
        rejected_with_no_limit: unlimited[offset].rejected,
        meets_target: !refused[offset].exceeds(targets[offset]),
    };
    Ok(EachTuned {
        rules: split.first..split.first + limits.len(),
        values: met.iter().map(tuned).collect(),
        field: split.field.clone(),
        series: replayed.remove(0),
        doubts,
    })
}
