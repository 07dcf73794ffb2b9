//! Requests in time order, with a table of states for each rule. Any set of rules can be replayed
//! this way.

use std::ops::ControlFlow;

use super::by_key::Fate;
use super::decide::{Applying, RuleState, with_states};
use super::footprint::{Charge, Footprint, Slot};
use crate::algorithm::Limiter;
use crate::model::{Decision, Policy, Result};
use crate::rules::{RuleSet, select};
use crate::trace::{Columns, KeyId, Request, Workload};

/// The optional results, which are slow to work out and so are computed only on request.
#[derive(Default)]
pub struct Wanted<'a, 'f> {
    pub decisions: bool,
    pub footprint: Option<&'a mut Footprint<'f>>,
}

pub struct Decided {
    /// The request, under its client's own key.
    pub request: Request,
    /// The key that the first rule counted it under.
    pub rule_key: KeyId,
    pub fate: Fate,
    pub decision: Option<Decision>,
}

/// Decides each request and shows it to `visit`, until that says to stop.
pub fn in_time_order(
    clients: &Workload,
    set: &RuleSet,
    wanted: Wanted,
    visit: impl FnMut(Decided) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let mut keyed = Vec::new();
    for each in set.rules() {
        keyed.push(select(clients, each.scope)?.traffic.in_memory()?.0);
    }
    let requests = clients.in_memory()?.0;
    with_states!(set, fresh => Tables::new(&fresh, &keyed).replay(requests, wanted, visit))
}

/// One rule's state for each of its keys, and each row's key under it.
struct Table<'a, State> {
    policy: Policy,
    slots: Vec<Slot<State>>,
    keys: &'a [KeyId],
}

/// The tables of all the rules. As [`Applying`], they give the states for the request in `row`.
struct Tables<'a, State> {
    rules: Vec<Table<'a, State>>,
    row: usize,
}

impl<'a, State: Limiter + Clone> Tables<'a, State> {
    fn new(fresh: &[RuleState<State>], keyed: &[&'a Columns]) -> Self {
        let table = |(rule, columns): (&RuleState<State>, &&'a Columns)| Table {
            policy: rule.policy,
            slots: vec![
                Slot {
                    state: rule.state.clone(),
                    lifetime: rule.lifetime
                };
                columns.names.len()
            ],
            keys: &columns.keys,
        };
        Self {
            rules: fresh.iter().zip(keyed).map(table).collect(),
            row: 0,
        }
    }

    fn replay(
        mut self,
        requests: &Columns,
        mut wanted: Wanted,
        mut visit: impl FnMut(Decided) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        for (row, request) in requests.iter().enumerate() {
            let Request { time, cost, .. } = request;
            self.row = row;
            let queued = self.admit(time, cost);
            if let Some(footprint) = wanted
                .footprint
                .as_mut()
                .filter(|_| queued.is_some() && cost > 0)
            {
                for table in &mut self.rules {
                    let Slot { state, lifetime } = &mut table.slots[table.keys[row] as usize];
                    footprint.charged(state, &table.policy, lifetime, Charge::on_time(time, cost));
                }
            }
            let decision = wanted.decisions.then(|| self.report(time, cost, queued));
            let rule_key = self.rules[0].keys[row];
            if visit(Decided {
                request,
                rule_key,
                fate: Fate { time, queued },
                decision,
            })?
            .is_break()
            {
                break;
            }
        }
        if let Some(footprint) = wanted.footprint {
            let slots = self.rules.iter().flat_map(|table| &table.slots);
            slots.for_each(|slot| footprint.close(&slot.state, slot.lifetime));
        }
        Ok(())
    }
}

impl<State: Limiter> Applying for Tables<'_, State> {
    type State = State;

    #[inline(always)]
    fn rule_count(&self) -> usize {
        self.rules.len()
    }

    #[inline(always)]
    fn policy(&self, rule: usize) -> Policy {
        self.rules[rule].policy
    }

    #[inline(always)]
    fn state(&self, rule: usize) -> &State {
        let table = &self.rules[rule];
        &table.slots[table.keys[self.row] as usize].state
    }

    #[inline(always)]
    fn state_mut(&mut self, rule: usize) -> &mut State {
        let table = &mut self.rules[rule];
        &mut table.slots[table.keys[self.row] as usize].state
    }
}
