//! Chooses the rules. A limit comes from the spared traffic alone, and a rule is then judged by how
//! much of a suspect it refuses.

use std::cmp::Reverse;

use foldhash::HashMap;
use rayon::prelude::*;

use super::proposal::{WINDOWS, round_numbers, rounded_up};
use super::{Goal, Proposal, Shape};
use crate::algorithm::Algorithm;
use crate::model::time::{HOUR, MINUTE};
use crate::model::{Micros, Progress, Result};
use crate::policy::WrittenRule;
use crate::study::survey::{Survey, peak_of};
use crate::system::interrupt;

pub const MOST_RULES: usize = 8;
const MOST_RULES_FOR_A_SUSPECT: usize = 2;
/// A suspect needs no further rule once this share is refused, and a rule must add this share.
const ENOUGH: f64 = 0.85;
const LEAST_GAIN: f64 = 0.15;
/// A ban hurts a client that meets it by mistake for long, so it must do much better.
const MERIT_OF_A_BAN: f64 = 0.8;
/// A limit is this many tenths of what the spared traffic needs. A ceiling has no suspect to stop.
const TENTHS_WITH_HEADROOM: u64 = 15;
const TENTHS_FOR_A_CEILING: u64 = 20;
/// A small count varies by more than its share.
const LEAST_HEADROOM: u64 = 5;

/// What a gateway can do.
pub struct Abilities<'a> {
    pub algorithm: Algorithm,
    pub can_express: &'a dyn Fn(&WrittenRule) -> bool,
}

pub struct Chooser<'s, 'a> {
    survey: &'s Survey<'a>,
    goal: Goal,
    /// Nothing from this time on is seen, apart from the suspects that have hardly shown before.
    until: Micros,
    is_late: &'s [bool],
    /// How many spared requests of each client are seen.
    spared_by_client: Vec<u64>,
}

/// Each key's rows under one shape.
struct Keys {
    all: Vec<Vec<u32>>,
    spared_requests: u64,
}

impl<'s, 'a> Chooser<'s, 'a> {
    pub fn new(survey: &'s Survey<'a>, goal: Goal, until: Micros, is_late: &'s [bool]) -> Self {
        let columns = survey.traffic.columns;
        let mut spared_by_client = vec![0; columns.names.len()];
        for (row, request) in columns
            .iter()
            .enumerate()
            .take_while(|(_, request)| request.time < until)
        {
            spared_by_client[request.key as usize] += u64::from(survey.labels[row].is_none());
        }
        Self {
            survey,
            goal,
            until,
            is_late,
            spared_by_client,
        }
    }

    fn is_spared(&self, row: u32) -> bool {
        self.survey.labels[row as usize].is_none()
    }

    fn is_seen(&self, row: u32) -> bool {
        let is_late = |suspect: u8| self.is_late[usize::from(suspect)];
        self.survey.traffic.time(row) < self.until
            || self.survey.labels[row as usize].is_some_and(is_late)
    }

    fn keys(&self, shape: &Shape) -> Keys {
        let all = shape.rows_by_key(&self.survey.traffic, |row| self.is_seen(row));
        let spared_requests = all
            .iter()
            .flatten()
            .filter(|&&row| self.is_spared(row))
            .count() as u64;
        Keys {
            all,
            spared_requests,
        }
    }

    pub fn choose(&self, abilities: &Abilities, progress: &dyn Progress) -> Result<Vec<Proposal>> {
        let Survey {
            suspects,
            labels,
            traffic,
            ..
        } = self.survey;
        progress.stage("choosing rules", suspects.len() as u64);
        let mut is_refused = vec![false; labels.len()];
        let mut chosen: Vec<Proposal> = Vec::new();
        for suspect in 0..suspects.len() {
            let is_its_own =
                |&row: &u32| labels[row as usize] == Some(suspect as u8) && self.is_seen(row);
            let rows = Vec::from_iter((0..labels.len() as u32).filter(is_its_own));
            for _ in 0..MOST_RULES_FOR_A_SUSPECT.min(MOST_RULES - chosen.len()) {
                interrupt::check()?;
                let refused = rows.iter().filter(|&&row| is_refused[row as usize]).count();
                if refused as f64 >= ENOUGH * rows.len() as f64 {
                    break;
                }
                let is_gained = |row: u32| is_its_own(&row) && !is_refused[row as usize];
                let Some(best) = self.best_against(suspect, &rows, abilities, &is_gained)? else {
                    break;
                };
                for key in &self.keys(&best.shape).all {
                    best.refusals(traffic, key.iter().copied())
                        .for_each(|row| is_refused[row as usize] = true);
                }
                chosen.push(best);
            }
            progress.advance(1);
        }
        if chosen.is_empty() {
            chosen.push(self.ceiling(abilities.algorithm));
        }
        Ok(chosen)
    }

    fn ceiling(&self, algorithm: Algorithm) -> Proposal {
        let shape = Shape::of_a_ceiling();
        let draft = Proposal {
            algorithm,
            window: MINUTE,
            limit: 0,
            ban: None,
            against: None,
            shape,
        };
        self.with_its_limit(
            draft.clone(),
            &self.keys(&draft.shape),
            TENTHS_FOR_A_CEILING,
        )
    }

    fn best_against(
        &self,
        suspect: usize,
        rows: &[u32],
        abilities: &Abilities,
        is_gained: &(dyn Fn(u32) -> bool + Sync),
    ) -> Result<Option<Proposal>> {
        let traffic = &self.survey.traffic;
        let facts = &traffic.workload.facts;
        // What is usual for a window shows only over several of them.
        let seen_for = self.until.min(facts.end) - facts.start;
        let windows = WINDOWS
            .iter()
            .filter(|(window, ..)| *window == MINUTE || 3 * *window <= seen_for);
        let mut drafts_by_shape = Vec::new();
        for shape in Shape::all_against(self.survey, rows) {
            let mut drafts = Vec::new();
            for &(window, _, merit) in windows.clone() {
                let bans = [(None, 1.0), (Some(HOUR), MERIT_OF_A_BAN)].into_iter();
                for (ban, of_the_ban) in bans.filter(|(ban, _)| ban.is_none_or(|ban| window < ban))
                {
                    let (algorithm, against) = (abilities.algorithm, Some(suspect));
                    let draft = Proposal {
                        shape: shape.clone(),
                        algorithm,
                        window,
                        limit: 10,
                        ban,
                        against,
                    };
                    if (abilities.can_express)(&draft.rule(traffic)?) {
                        drafts.push((merit * of_the_ban * shape.merit(traffic), draft));
                    }
                }
            }
            drafts_by_shape.push((shape, drafts));
        }
        let tried = drafts_by_shape
            .into_par_iter()
            .flat_map_iter(|(shape, drafts)| {
                let keys = self.keys(&shape);
                let judged = |(merit, draft): (f64, Proposal)| {
                    let proposal = self.with_its_limit(draft, &keys, TENTHS_WITH_HEADROOM);
                    let gain = self.gain(&proposal, &keys, is_gained)? as f64 / rows.len() as f64;
                    (gain >= LEAST_GAIN).then_some((gain * merit, proposal))
                };
                Vec::from_iter(drafts.into_iter().filter_map(judged))
            });
        let tried: Vec<(f64, Proposal)> = tried.collect();
        Ok(tried
            .into_iter()
            .rev()
            .max_by(|one, other| one.0.total_cmp(&other.0))
            .map(|(_, best)| best))
    }

    /// Gives the draft the lowest round limit that meets the goal, and then headroom.
    fn with_its_limit(&self, draft: Proposal, keys: &Keys, tenths: u64) -> Proposal {
        let traffic = &self.survey.traffic;
        let spared = |rows: &'_ Vec<u32>| {
            Vec::from_iter(rows.iter().copied().filter(|&row| self.is_spared(row)))
        };
        let with_peak = |rows: Vec<u32>| {
            let counted = Vec::from_iter(
                rows.iter()
                    .copied()
                    .filter(|&row| draft.shape.counts(traffic, row)),
            );
            // A key with less than the limit in two windows is never refused.
            (peak_of(traffic, &counted, 2 * draft.window), rows)
        };
        let lowest = round_numbers().next().unwrap_or(0) as usize;
        let mut busiest = Vec::from_iter(
            keys.all
                .iter()
                .filter(|rows| rows.len() >= lowest)
                .map(spared)
                .map(with_peak),
        );
        busiest.sort_by_key(|&(reach, _)| Reverse(reach));
        let falls_short = |&limit: &u64| {
            let tried = Proposal {
                limit,
                ..draft.clone()
            };
            let in_reach = busiest.iter().take_while(|(reach, _)| *reach >= limit);
            self.hurts_too_much(
                in_reach.flat_map(|(_, rows)| tried.refusals(traffic, rows.iter().copied())),
                keys,
            )
        };
        let highest = rounded_up(busiest.first().map_or(0, |(reach, _)| reach + 1));
        let limits = Vec::from_iter(round_numbers().take_while(|&limit| limit < highest));
        let needed = limits
            .get(limits.partition_point(falls_short))
            .copied()
            .unwrap_or(highest);
        Proposal {
            limit: rounded_up((needed * tenths / 10).max(needed + LEAST_HEADROOM)),
            ..draft
        }
    }

    /// The goal is held against the requests that the rule is for, so a quiet route is spared too.
    fn hurts_too_much(&self, spared_refusals: impl Iterator<Item = u32>, keys: &Keys) -> bool {
        let mut by_client = HashMap::<_, u64>::default();
        (1..).zip(spared_refusals).any(|(so_far, row)| {
            let client = self.survey.traffic.columns.keys[row as usize];
            let own = by_client.entry(client).or_default();
            *own += 1;
            so_far > self.goal.share.of(keys.spared_requests)
                || !self
                    .goal
                    .allows_a_client(*own, self.spared_by_client[client as usize])
        })
    }

    /// How many more of the suspect's requests the rule refuses. Returns `None` if it hurts too many
    /// others who share a key with a suspect.
    fn gain(
        &self,
        proposal: &Proposal,
        keys: &Keys,
        is_gained: &dyn Fn(u32) -> bool,
    ) -> Option<u64> {
        let traffic = &self.survey.traffic;
        let may_be_refused = |rows: &&Vec<u32>| {
            rows.len() as u64 > proposal.limit && !rows.iter().all(|&row| self.is_spared(row))
        };
        let mut gained = 0;
        let refusals = keys
            .all
            .iter()
            .filter(may_be_refused)
            .flat_map(|rows| proposal.refusals(traffic, rows.iter().copied()));
        let refusals = refusals.inspect(|&row| gained += u64::from(is_gained(row)));
        let is_harmless = !self.hurts_too_much(refusals.filter(|&row| self.is_spared(row)), keys);
        is_harmless.then_some(gained)
    }
}
