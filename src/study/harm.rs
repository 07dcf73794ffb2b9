//! Measures what a rule does to the spared traffic, under one reading of the inputs. A search does
//! this hundreds of times, so it stops as soon as it knows that the harm is too great.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::Setup;
use crate::algorithm::with_state;
use crate::audit::{Detail, peak};
use crate::model::{Micros, Progress, Result, Silent};
use crate::policy::{Class, KeyColumn, Rule, RuleSet, Selector};
use crate::replay::{ClientReplay, Fate, Wanted, in_time_order, is_out_of_reach, replay_key};
use crate::run::{DecisionRow, Measurer, Series, Taken};
use crate::trace::extras::Leaning;
use crate::trace::{Grouped, KeyId, Workload};

/// The harm that a rule does: requests rejected, keys throttled and the longest wait in a queue.
#[derive(Debug, Clone, Copy)]
pub struct Harm {
    pub rejected: u64,
    pub keys: u64,
    /// The longest wait in a queue. It may be left at 0 unless the target limits the delay.
    pub delay: Micros,
}

impl Harm {
    pub(super) const ANY: Self = Self {
        rejected: u64::MAX,
        keys: u64::MAX,
        delay: Micros::MAX,
    };

    pub(super) fn exceeds(&self, allowed: &Self) -> bool {
        self.rejected > allowed.rejected || self.keys > allowed.keys || self.delay > allowed.delay
    }
}

pub(super) struct HarmMeter<'a> {
    workload: &'a Workload,
    setup: &'a Setup,
    leaning: Leaning,
    /// The class of each profile.
    class_of: Vec<Class>,
    /// Whether a rule can be tried on the busiest clients alone, which is much quicker.
    pub probes_each_client: bool,
    /// For each part of the trace, its keys with their reach, highest first. A key's reach is the
    /// most that it offers in any span of two windows. This is kept only if each client is probed.
    reach: Vec<Vec<(u64, KeyId)>>,
}

fn spares_all(class_of: &[Class]) -> bool {
    class_of.iter().all(|&class| class == Class::Spared)
}

impl<'a> HarmMeter<'a> {
    pub fn new(workload: &'a Workload, setup: &'a Setup, leaning: Leaning) -> Result<Self> {
        let class_of = setup.classes.by_profile(&workload.legend);
        let probes_each_client = setup.policy.is_plain()
            && setup.fleet.is_none()
            && !setup.policy.mixes_clients()
            && spares_all(&class_of);
        let mut reach = Vec::new();
        if probes_each_client {
            workload.for_each_part(|part| {
                let with_reach = part
                    .keys()
                    .into_par_iter()
                    .map(|key| (peak(part.requests(key), 2 * setup.template.window), key));
                // No policy refuses or delays a key that offers only 1 in two windows.
                let mut by_reach: Vec<_> = with_reach.filter(|&(reach, _)| reach > 1).collect();
                by_reach.par_sort_unstable_by(|one, other| other.cmp(one));
                by_reach.shrink_to_fit();
                reach.push(by_reach);
                Ok(())
            })?;
        }
        Ok(Self {
            workload,
            setup,
            leaning,
            class_of,
            probes_each_client,
            reach,
        })
    }

    /// Counts the spared requests, and the clients that have any.
    pub fn spared(&self) -> Result<(u64, u64)> {
        let facts = &self.workload.facts;
        if spares_all(&self.class_of) {
            return Ok((facts.requests, facts.keys));
        }
        let (mut requests, mut keys) = (0, 0);
        self.workload.for_each_part(|part| {
            for key in part.keys() {
                let is_spared = |&row: &usize| {
                    self.class_of[part.extras.profile(row) as usize] == Class::Spared
                };
                let own = part.places(key).filter(is_spared).count() as u64;
                requests += own;
                keys += own.min(1);
            }
            Ok(())
        })?;
        Ok((requests, keys))
    }

    pub fn highest_reach(&self) -> u64 {
        let firsts = self.reach.iter().filter_map(|part| part.first());
        firsts.map(|&(reach, _)| reach).max().unwrap_or(0)
    }

    pub fn measurer(&self, detail: Detail, progress: &'a dyn Progress) -> Measurer<'a> {
        Measurer {
            seed: self.setup.seed,
            ..Measurer::plain(self.workload, detail, progress)
        }
    }

    pub fn set_with(&self, rule: Rule) -> RuleSet {
        let set = self.setup.policy_with(rule).following(rule.algorithm);
        set.leaning(self.leaning, &self.workload.legend)
            .unwrap_or(set)
    }

    /// Calls `visit` with the time of each refusal, in no particular order.
    pub fn for_each_refusal(&self, rule: Rule, visit: &mut dyn FnMut(Micros)) -> Result<()> {
        let set = self.set_with(rule);
        let selector = Selector::new(&set, &self.workload.legend);
        if self.setup.fleet.is_some() || selector.shared_column() != Some(KeyColumn::Clients) {
            let mut note = |row: DecisionRow| {
                if !row.accepted {
                    visit(row.time);
                }
                Ok(())
            };
            return self
                .measurer(Detail::Figures, &Silent)
                .measure(&self.setup.variants(&[rule]), Some(&mut note))
                .map(drop);
        }
        if !self.probes_each_client {
            let mut replay = ClientReplay::new(&selector, None);
            return self.workload.for_each_part(|part| {
                for client in part.keys() {
                    let decided = part
                        .requests(client)
                        .times
                        .iter()
                        .zip(replay.decide(part, client));
                    decided
                        .filter(|(_, verdict)| verdict.is_err())
                        .for_each(|(&time, _)| visit(time));
                }
                Ok(())
            });
        }
        let mut parts = self.reach.iter();
        self.workload.for_each_part(|part| {
            let by_reach = parts.next().into_iter().flatten();
            for &(_, key) in by_reach.take_while(|(reach, _)| !is_out_of_reach(*reach, &rule.quota))
            {
                replay_key(
                    &mut rule.algorithm.new_state(),
                    rule.quota,
                    part.requests(key),
                )
                .filter(Fate::is_refusal)
                .for_each(|fate| visit(fate.time));
            }
            Ok(())
        })
    }

    /// Measures each rule's harm. Counting may stop early once a rule exceeds `allowed`.
    pub fn harm_up_to(&self, rules: &[Rule], allowed: Harm) -> Result<Vec<Harm>> {
        if self.probes_each_client {
            return self.by_probes(rules, allowed);
        }
        if self.setup.fleet.is_none() && !self.workload.is_split() {
            let harm = |&rule: &Rule| self.in_time_order(rule, allowed);
            return rules.par_iter().map(harm).collect();
        }
        let variants = self.setup.variants(rules);
        // Measuring them together reads a split trace only once.
        if spares_all(&self.class_of) && self.leaning == Leaning::Likeliest {
            let all = self
                .measurer(Detail::Figures, &Silent)
                .measure(&variants, None)?;
            let harm = |Series { audit, .. }| Harm {
                rejected: audit.rejected,
                keys: audit.keys_throttled,
                delay: audit.max_delay,
            };
            return Ok(all.into_iter().map(harm).collect());
        }
        let Setup { classes, seed, .. } = self.setup;
        let harm = |(&rule, variant)| {
            let taken =
                Taken::by_replay(self.workload, variant, self.set_with(rule), classes, *seed)?;
            Ok(Harm {
                rejected: taken.toll.spared.rejected,
                keys: taken.toll.spared.keys_throttled,
                delay: taken.longest_wait,
            })
        };
        rules.iter().zip(&variants).map(harm).collect()
    }

    fn by_probes(&self, rules: &[Rule], allowed: Harm) -> Result<Vec<Harm>> {
        let probe = |&rule| Probe {
            rule,
            allowed,
            totals: Default::default(),
        };
        let probes: Vec<Probe> = rules.iter().map(probe).collect();
        let mut parts = self.reach.iter();
        self.workload.for_each_part(|part| {
            let by_reach = parts.next().map_or(&[][..], Vec::as_slice);
            probes
                .par_iter()
                .for_each(|probe| probe.add(part, by_reach));
            Ok(())
        })?;
        Ok(probes.iter().map(Probe::harm).collect())
    }

    /// Clients that may share a key must be replayed together.
    fn in_time_order(&self, rule: Rule, allowed: Harm) -> Result<Harm> {
        let extras = &self.workload.in_memory()?.0.extras;
        let mut is_throttled = vec![false; self.workload.facts.keys as usize];
        let mut harm = Harm {
            rejected: 0,
            keys: 0,
            delay: Micros::ZERO,
        };
        in_time_order(
            self.workload,
            &self.set_with(rule),
            Wanted::default(),
            |decided| {
                match decided.verdict {
                    _ if self.class_of[extras.profile(decided.row) as usize] != Class::Spared => {}
                    Ok(queued) => harm.delay = harm.delay.max(queued),
                    Err(_) => {
                        let is_throttled = &mut is_throttled[decided.request.key as usize];
                        harm.rejected += 1;
                        harm.keys += u64::from(!*is_throttled);
                        *is_throttled = true;
                    }
                }
                Ok(if harm.exceeds(&allowed) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            },
        )?;
        Ok(harm)
    }
}

/// One rule being tried on clients that are independent of one another.
struct Probe {
    rule: Rule,
    allowed: Harm,
    totals: [AtomicU64; 3],
}

impl Probe {
    fn harm(&self) -> Harm {
        let [rejected, keys, delay] = self.totals.each_ref().map(|total| total.load(Relaxed));
        Harm {
            rejected,
            keys,
            delay: Micros(delay),
        }
    }

    fn add(&self, part: &Grouped, by_reach: &[(u64, KeyId)]) {
        let Rule { algorithm, quota } = self.rule;

        let times_waits = algorithm.queues() && self.allowed.delay < Micros::MAX;
        let may_wait_too_long = |reach: u64| {
            u128::from(reach) * u128::from(quota.window)
                > u128::from(self.allowed.delay) * u128::from(quota.limit)
        };
        let matters = |&(reach, _): &(u64, KeyId)| {
            !is_out_of_reach(reach, &quota) || (times_waits && may_wait_too_long(reach))
        };
        // The busiest keys go first, since they are the likeliest to exceed the allowance and end
        // the probe early.
        by_reach[..by_reach.partition_point(matters)]
            .par_iter()
            .by_exponential_blocks()
            .try_for_each(|&(_, key)| {
                let requests = part.requests(key);
                let harm = with_state!(algorithm, State => {
                    self.harm_of(replay_key(&mut State::default(), quota, requests), times_waits)
                });
                if harm.rejected > 0 || harm.delay > Micros::ZERO {
                    self.totals[0].fetch_add(harm.rejected, Relaxed);
                    self.totals[1].fetch_add(harm.keys, Relaxed);
                    self.totals[2].fetch_max(harm.delay.0, Relaxed);
                }
                (!self.harm().exceeds(&self.allowed)).then_some(())
            });
    }

    fn harm_of(&self, fates: impl Iterator<Item = Fate>, times_waits: bool) -> Harm {
        let mut rejected = 0;
        let mut delay = Micros::ZERO;
        for fate in fates {
            match fate.queued {
                Some(queued) if times_waits => delay = delay.max(queued),
                Some(_) => {}
                None => rejected += 1,
            }
            if rejected > self.allowed.rejected {
                break;
            }
        }
        Harm {
            rejected,
            keys: rejected.min(1),
            delay,
        }
    }
}
