//! One key's requests with each algorithm's reasoning, for `explain` and for a chart.

use std::ops::Range;

use rayon::prelude::*;

use super::Series;
use crate::algorithm::{Limiter, Reasoning};
use crate::model::text::count;
use crate::model::{Clock, Decision, Micros, Result};
use crate::replay::replay_key;
use crate::rules::Rule;
use crate::trace::{Requests, Workload};

pub struct Recording {
    pub key: Vec<u8>,
    pub clock: Clock,
    pub rules: Vec<Rule>,
    /// How many requests the key has in all.
    pub total: usize,
    pub steps: Vec<Step>,
}

pub struct Step {
    /// The request's index among the key's requests, counted from 0.
    pub index: usize,
    pub time: Micros,
    pub cost: u64,
    /// Each rule's reasoning and decision, in the order of the recording's rules.
    pub verdicts: Vec<(Reasoning, Decision)>,
}

impl Step {
    pub fn title(&self, total: usize, clock: Clock) -> String {
        request_title(self.index, total, self.time, self.cost, clock)
    }
}

/// Returns a title such as "Request 4 of 5, at 5 s".
pub fn request_title(index: usize, total: usize, time: Micros, cost: u64, clock: Clock) -> String {
    let cost = if cost == 1 {
        String::new()
    } else {
        format!(", cost {}", count(cost))
    };
    let number = count(index as u64 + 1);
    let total = count(total as u64);
    format!("Request {number} of {total}, at {}{cost}", clock.show(time))
}

impl Recording {
    /// Replays all of `requests` up to the end of `shown`, and records only `shown`.
    pub fn of(
        key: &[u8],
        requests: Requests,
        rules: Vec<Rule>,
        shown: Range<usize>,
        clock: Clock,
    ) -> Self {
        let verdicts_under = |&rule: &Rule| {
            let mut state = rule.algorithm.new_state();
            replay_key(&mut state, rule.policy, requests)
                .take(shown.start)
                .for_each(drop);
            let verdict = |index: usize| {
                let time = requests.times[index];
                let cost = requests.cost(index);
                let reasoning = state.describe(&rule.policy, time, cost, clock);
                (reasoning, state.decide(&rule.policy, time, cost))
            };
            shown.clone().map(verdict).collect::<Vec<_>>().into_iter()
        };
        let mut by_rule: Vec<_> = rules.par_iter().map(verdicts_under).collect();
        let step = |index| Step {
            index,
            time: requests.times[index],
            cost: requests.cost(index),
            verdicts: by_rule.iter_mut().filter_map(Iterator::next).collect(),
        };
        Self {
            key: key.into(),
            clock,
            total: requests.len(),
            steps: shown.clone().map(step).collect(),
            rules,
        }
    }

    pub fn has_one_policy(&self) -> bool {
        self.rules
            .iter()
            .all(|rule| rule.policy == self.rules[0].policy)
    }

    /// The first request from `from` on that any rule refuses.
    pub fn first_refusal(requests: Requests, rules: &[Rule], from: usize) -> Option<usize> {
        let under = |&rule: &Rule| {
            let after = replay_key(&mut rule.algorithm.new_state(), rule.policy, requests)
                .skip(from)
                .position(|fate| fate.is_refusal())?;
            Some(from + after)
        };
        rules.par_iter().filter_map(under).min()
    }

    /// Chooses at most `length` of `total` requests, centred on `index` where there is room.
    pub fn around(index: usize, length: usize, total: usize) -> Range<usize> {
        let end = total.min(index.saturating_sub(length / 2).saturating_add(length));
        end.saturating_sub(length)..end
    }

    /// Records the whole of a very short trace that has one key, under each series' bare limit.
    pub fn of_only_key(workload: &Workload, all: &[Series]) -> Result<Option<Self>> {
        const MOST_REQUESTS: u64 = 30;
        let facts = &workload.facts;
        let is_plain = |series: &Series| series.set.book.is_plain() && series.fleet.is_none();
        if facts.keys > 1 || facts.requests > MOST_REQUESTS || !all.iter().all(is_plain) {
            return Ok(None);
        }
        let rules = Rule::distinct(all.iter().map(Series::rule));
        Ok(workload.history_of(&facts.busiest_key)?.map(|history| {
            let requests = history.requests();
            Self::of(
                &facts.busiest_key,
                requests,
                rules,
                0..requests.len(),
                facts.clock(),
            )
        }))
    }
}
