//! Replays a policy, and counts whom it refuses in the earlier and the later part of the log.

use std::cmp::Reverse;

use super::Goal;
use crate::model::{Micros, Result};
use crate::policy::{Classes, RuleSet};
use crate::replay::replay_each_client;
use crate::study::survey::Members;
use crate::trace::Workload;
use crate::trace::extras::Mark;

const MOST_HURT_KEPT: usize = 10;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Tally {
    pub requests: u64,
    pub rejected: u64,
}

#[derive(Clone, Default, PartialEq)]
pub struct Part {
    pub by_suspect: Vec<Tally>,
    pub spared: Tally,
    pub clients_hurt: u64,
    /// The spared clients that are refused most.
    pub most_hurt: Vec<(Vec<u8>, Tally)>,
    /// How many spared requests each rule refused.
    pub hurt_by_rule: Vec<u64>,
    /// The part of the spared traffic that the user named.
    named: Tally,
    hurts_a_heavy_client: bool,
}

impl Tally {
    fn add(&mut self, is_refused: bool) {
        self.requests += 1;
        self.rejected += u64::from(is_refused);
    }
}

impl Part {
    pub fn meets(&self, goal: Goal) -> bool {
        let is_within = |tally: Tally| tally.rejected <= goal.share.of(tally.requests);
        is_within(self.spared) && is_within(self.named) && !self.hurts_a_heavy_client
    }

    fn add_client(&mut self, name: &[u8], own: Tally, goal: Goal) {
        self.spared.requests += own.requests;
        self.spared.rejected += own.rejected;
        if own.rejected > 0 {
            self.clients_hurt += 1;
            self.hurts_a_heavy_client |= !goal.allows_a_client(own.rejected, own.requests);
            self.most_hurt.push((name.into(), own));
            self.most_hurt
                .sort_by_key(|(_, tally)| Reverse(tally.rejected));
            self.most_hurt.truncate(MOST_HURT_KEPT);
        }
    }
}

pub struct Trial<'a> {
    pub members: &'a Members,
    pub suspects: usize,
    pub classes: &'a Classes,
    pub goal: Goal,
    pub later_from: Micros,
}

impl Trial<'_> {
    /// Returns the earlier part and the later.
    pub fn run(&self, workload: &Workload, set: &RuleSet) -> Result<[Part; 2]> {
        let legend = &workload.legend;
        let labeller = self.members.labeller(self.classes, legend);
        let is_hidden = Vec::from_iter(
            legend
                .profiles()
                .map(|profile| legend.has_own_mark(profile, Mark::HIDDEN)),
        );
        let mut parts = [(); 2].map(|()| Part {
            by_suspect: vec![Tally::default(); self.suspects],
            hurt_by_rule: vec![0; set.terms.len()],
            ..Part::default()
        });
        replay_each_client(workload, set, |grouped, client, endings| {
            let (name, extras) = (grouped.names.name(client), &grouped.extras);
            let label_of = labeller.of_client(name, extras);
            let mut spared = [Tally::default(); 2];
            let requests = grouped
                .places(client)
                .zip(grouped.requests(client).times)
                .zip(endings);
            for ((row, &time), ending) in
                requests.filter(|((row, _), _)| !is_hidden[extras.profile(*row) as usize])
            {
                let half = usize::from(time >= self.later_from);
                let part = &mut parts[half];
                if let Some(suspect) = label_of(row) {
                    part.by_suspect[usize::from(suspect)].add(ending.is_err());
                    continue;
                }
                spared[half].add(ending.is_err());
                if labeller.is_named_to_spare(extras, row) {
                    part.named.add(ending.is_err());
                }
                if let Err(Some(rule)) = *ending {
                    part.hurt_by_rule[usize::from(rule)] += 1;
                }
            }
            parts
                .iter_mut()
                .zip(spared)
                .for_each(|(part, own)| part.add_client(name, own, self.goal));
        })?;
        Ok(parts)
    }
}
