//! Replays policies by whichever path suits each, and audits what they did.

use std::ops::ControlFlow;

use rayon::prelude::*;

use super::by_client::audit_each_client;
use super::by_key::{audit_each_key, replay_key};
use super::footprint::{Footprint, MemoryPeak};
use super::in_order::{Wanted, in_time_order};
use super::outcomes::{Outcome, audit_outcomes};
use super::regroup::{Groupings, Outcomes, audit_by_rule};
use super::rule_audit::{RuleAudit, SetAudit};
use super::streamed::audit_stream;
use crate::algorithm::with_state;
use crate::audit::{Audit, Detail, Episode, Grid, Instants, throttled_clients};
use crate::model::{Micros, Progress, Result};
use crate::policy::{KeyColumn, Keyed, Refusal, Rule, RuleSet, Scope, Selector, keyed_by_scope};
use crate::trace::Workload;

/// The memory budget allows for this many replays in time order at once.
const IN_ORDER_AT_ONCE: usize = 2;

/// What one policy did to a trace.
pub struct Measured {
    /// The audit of the whole policy, by client. Its worst window and leakage are the lead rule's.
    pub audit: Audit,
    pub rules: Vec<RuleAudit>,
    /// `memory` may be `None` if only figures were asked for.
    pub memory: Option<MemoryPeak>,
    /// The worst window up close, for a full audit of a plain policy.
    pub episode: Option<Episode>,
}

impl Measured {
    fn of_rules(
        set: &RuleSet,
        SetAudit {
            mut clients,
            mut rules,
        }: SetAudit,
        memory: Option<MemoryPeak>,
    ) -> Result<Self> {
        clients.adopt_judgement(&rules[set.policy.lead_index()].audit);
        clients.throttled.finish()?;
        rules
            .iter_mut()
            .try_for_each(|rule| rule.refused.finish())?;
        Ok(Self {
            audit: clients,
            rules,
            memory,
            episode: None,
        })
    }

    fn of_plain(
        mut audit: Audit,
        keyed: Keyed,
        memory: Option<MemoryPeak>,
        episode: Option<Episode>,
    ) -> Result<Self> {
        audit.throttled.finish()?;
        let scope = if keyed.keys_are_clients() {
            Scope::Key
        } else {
            Scope::Global
        };
        let rules = vec![RuleAudit::of_only_rule(
            &audit,
            scope,
            keyed.clients.facts.highest_cost,
        )];
        Ok(Self {
            audit,
            rules,
            memory,
            episode,
        })
    }
}

/// The ways to replay a policy, the quickest first. All give the same figures.
#[derive(PartialEq)]
enum Path {
    Plain(Scope),
    ByClient,
    InOrder,
    Streamed,
}

fn path_for(selector: &Selector, clients: &Workload) -> Path {
    let is_by_client = selector.shared_column() == Some(KeyColumn::Clients);
    match selector.set.plain_scope() {
        _ if clients.is_split() && !is_by_client => Path::Streamed,
        Some(scope) => Path::Plain(scope),
        None if is_by_client => Path::ByClient,
        None => Path::InOrder,
    }
}

/// Replays and audits each policy, and returns the results in the same order.
pub fn measure(
    clients: &Workload,
    sets: &[&RuleSet],
    detail: Detail,
    progress: &dyn Progress,
) -> Result<Vec<Measured>> {
    let selectors: Vec<Selector> = sets
        .iter()
        .map(|set| Selector::new(set, &clients.legend))
        .collect();
    let path_for = |selector: &Selector| path_for(selector, clients);
    let mut all = Vec::new();
    for alike in selectors.chunk_by(|one, other| path_for(one) == path_for(other)) {
        match path_for(&alike[0]) {
            Path::Plain(scope) => {
                let rules: Vec<Rule> = alike.iter().map(|selector| selector.set.lead()).collect();
                all.extend(key_by_key(
                    keyed_by_scope(clients, scope)?,
                    &rules,
                    detail,
                    progress,
                )?);
            }
            Path::ByClient => {
                let audited = audit_each_client(clients, alike, detail, progress)?;
                let finished = alike
                    .par_iter()
                    .zip(audited)
                    .map(|(selector, (audit, memory))| {
                        Measured::of_rules(selector.set, audit, memory)
                    });
                all.extend(finished.collect::<Result<Vec<_>>>()?);
            }
            Path::Streamed => {
                for selector in alike {
                    let (audit, memory) = audit_stream(clients, selector.set, detail)?;
                    all.push(Measured::of_rules(selector.set, audit, memory)?);
                    progress.advance(clients.facts.requests);
                }
            }
            Path::InOrder => {
                let replay = |selector: &Selector| {
                    let measured = through_outcomes(clients, selector.set, detail);
                    progress.advance(clients.facts.requests);
                    measured
                };
                for some in alike.chunks(IN_ORDER_AT_ONCE) {
                    all.extend(some.par_iter().map(replay).collect::<Result<Vec<_>>>()?);
                }
            }
        }
    }
    Ok(all)
}

fn key_by_key(
    keyed: Keyed,
    rules: &[Rule],
    detail: Detail,
    progress: &dyn Progress,
) -> Result<Vec<Measured>> {
    let audited = audit_each_key(keyed.traffic, rules, detail, progress)?;
    let finish = |(&rule, (mut audit, memory)): (&Rule, (Audit, Option<MemoryPeak>))| {
        let episode = match detail {
            Detail::Full(grid) => worst_episode(keyed.traffic, rule, &audit, grid)?,
            Detail::Figures | Detail::AuditOnly(_) => None,
        };
        if !keyed.keys_are_clients() {
            let is_refused = refusals_of_the_only_key(keyed.traffic, rule)?;
            count_clients(&mut audit, keyed, |row| is_refused[row])?;
        }
        Measured::of_plain(audit, keyed, memory, episode)
    };
    // Replaying the worst key of a split trace loads a part, and the budget allows only one part at
    // a time.
    if keyed.traffic.is_split() {
        rules.iter().zip(audited).map(finish).collect()
    } else {
        rules.par_iter().zip(audited).map(finish).collect()
    }
}

/// Says for each row whether it was refused. With one key, the grouped order is the time order.
fn refusals_of_the_only_key(traffic: &Workload, rule: Rule) -> Result<Vec<bool>> {
    let requests = traffic.in_memory()?.1.requests(0);
    Ok(with_state!(rule.algorithm, State => {
        let mut state = State::default();
        replay_key(&mut state, rule.quota, requests).map(|fate| fate.is_refusal()).collect()
    }))
}

/// Replays the audit's worst key, to see it up close. `None` if nothing was served.
fn worst_episode(
    traffic: &Workload,
    rule: Rule,
    audit: &Audit,
    grid: Grid,
) -> Result<Option<Episode>> {
    let Some(history) = traffic.history_of(&audit.worst.key)? else {
        return Ok(None);
    };
    let requests = history.requests();
    Ok(Some(with_state!(rule.algorithm, State => {
        let mut state = State::default();
        let mut fates = replay_key(&mut state, rule.quota, requests);
        Episode::of(audit, grid, requests, |_, _, _| fates.next()?.served())
    })))
}

/// The verdict on each row, in as little memory as will hold it.
#[derive(Default)]
struct Verdicts {
    refusals: Vec<Option<Refusal>>,
    /// This stays empty if no rule has a queue.
    waits: Vec<Micros>,
}

impl Outcomes for Verdicts {
    type Stored = (Option<Refusal>, Micros);

    fn has_retries(&self) -> bool {
        false
    }

    #[inline(always)]
    fn of_row(&self, row: usize) -> Self::Stored {
        (
            self.refusals[row],
            self.waits.get(row).copied().unwrap_or_default(),
        )
    }

    #[inline(always)]
    fn outcome((refusal, wait): Self::Stored, time: Micros) -> Outcome {
        Outcome::of(time, refusal.map_or(Ok(wait), Err))
    }
}

/// Rules with different keys are decided in time order, and the outcomes are grouped by key
/// afterwards.
pub(super) fn through_outcomes(
    clients: &Workload,
    set: &RuleSet,
    detail: Detail,
) -> Result<Measured> {
    let instants = Instants::new(&clients.instants);
    let mut footprint = Footprint::if_wanted(detail, &instants);
    let mut verdicts = Verdicts::default();
    let queues = set.queues();
    let wanted = Wanted {
        rulings: false,
        footprint: footprint.as_mut(),
    };
    let decide = || {
        in_time_order(clients, set, wanted, |decided| {
            verdicts.refusals.push(decided.verdict.err());
            if queues {
                verdicts.waits.push(decided.verdict.unwrap_or_default());
            }
            Ok(ControlFlow::Continue(()))
        })
    };
    let (decided, groupings) = rayon::join(decide, || Groupings::of(clients, set));
    decided?;
    let audit = audit_by_rule(clients, set, groupings?, &verdicts, detail)?;
    Measured::of_rules(set, audit, footprint.map(Footprint::peak))
}

struct Listed<'a> {
    outcomes: &'a [Outcome],
    has_retries: bool,
}

impl Outcomes for Listed<'_> {
    type Stored = Outcome;

    fn has_retries(&self) -> bool {
        self.has_retries
    }

    fn of_row(&self, row: usize) -> Outcome {
        self.outcomes[row]
    }

    fn outcome(stored: Outcome, _: Micros) -> Outcome {
        stored
    }
}

/// Audits outcomes that were reached elsewhere, one for each row of the trace in time order.
pub fn audit_in_order(
    clients: &Workload,
    set: &RuleSet,
    outcomes: &[Outcome],
    grid: Grid,
) -> Result<Measured> {
    let Some(scope) = set.plain_scope() else {
        let times = &clients.in_memory()?.0.times;
        let has_retries = outcomes
            .iter()
            .zip(times)
            .any(|(outcome, &time)| outcome.arrived != time);
        let audit = audit_by_rule(
            clients,
            set,
            Groupings::of(clients, set)?,
            &Listed {
                outcomes,
                has_retries,
            },
            Detail::Full(grid),
        )?;
        return Measured::of_rules(set, audit, None);
    };
    let keyed = keyed_by_scope(clients, scope)?;
    let (mut audit, episode) = audit_outcomes(keyed.traffic, outcomes, set.lead().quota, grid)?;
    count_clients(&mut audit, keyed, |row| outcomes[row].ending.is_err())?;
    Measured::of_plain(audit, keyed, None, episode)
}

/// Where a rule's keys are not the clients' own, replaces the audit's throttled keys with the
/// clients who were refused. `is_refused` takes a row of the trace in time order.
fn count_clients(
    audit: &mut Audit,
    keyed: Keyed,
    is_refused: impl Fn(usize) -> bool,
) -> Result<()> {
    if !keyed.keys_are_clients() {
        let rows = &keyed.clients.rows_by_client()?.rows;
        let clients = keyed.clients.in_memory()?.1;
        let window = audit.reference.window;
        audit.set_throttled(throttled_clients(clients, window, |place| {
            is_refused(rows[place] as usize)
        }));
    }
    Ok(())
}
