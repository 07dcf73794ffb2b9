//! Audits a policy of rules: what its clients met, and each rule on its own keys and costs.

use super::outcomes::Outcome;
use crate::audit::{
    Audit, Detail, HeldAndUsed, Overflow, Scratch, SettledAudit, SettledFate, SettledRequest,
    Throttled, ThrottledList, peak,
};
use crate::model::Micros;
use crate::policy::{KeyColumn, RuleId, RuleSet, Scope, Selector, Terms};
use crate::trace::extras::Extras;
use crate::trace::{Budget, Requests};

#[derive(Clone)]
pub struct RuleAudit {
    /// The requests that the rule applied to, judged against its limit. A refusal here may be any
    /// rule's.
    pub audit: Audit,
    /// The requests that this rule was the first to refuse.
    pub rejected: u64,
    /// The requests that no other rule refused.
    pub refused_alone: u64,
    /// How many of the rule's own keys it refused.
    pub keys_throttled: u64,
    /// The highest cost of a request under the rule. It may be 0 if every cost is 1.
    pub highest_cost: u64,
    /// Whom the rule refused: its own keys or, for a global rule, the clients.
    pub refused: ThrottledList,
    /// Only a rule that settles has this.
    pub settled: Option<SettledAudit>,
}

impl RuleAudit {
    /// The audit of a plain policy's one rule, which met just what the clients did. Their list of
    /// throttled keys must be finished.
    pub fn of_only_rule(clients: &Audit, scope: Scope, highest_cost: u64) -> Self {
        let mut audit = clients.clone();
        audit.served = None;
        let refused = std::mem::replace(&mut audit.throttled, clients.throttled.empty_like());
        Self {
            rejected: audit.rejected,
            refused_alone: audit.rejected,
            keys_throttled: match scope {
                Scope::Key => audit.keys_throttled,
                Scope::Global => audit.keys_throttled.min(1),
            },
            highest_cost,
            refused,
            settled: None,
            audit,
        }
    }
}

pub struct SetAudit {
    pub clients: Audit,
    pub rules: Vec<RuleAudit>,
}

impl SetAudit {
    /// Makes the file for the lists of `sets` audits, each of which exists on every thread.
    pub fn overflow(budget: Budget, sets: &[&RuleSet]) -> Overflow {
        let lists: usize = sets.iter().map(|set| 2 + set.terms.len()).sum();
        Overflow::within(budget, lists * (rayon::current_num_threads() + 1))
    }

    pub fn new(set: &RuleSet, detail: Detail, overflow: &Overflow) -> Self {
        // The burst profile is a figure of the whole result, so it needs a policy of one rule.
        let of_a_rule = if set.terms.len() == 1 {
            detail
        } else {
            Detail::Figures
        };
        let rule = |terms: &Terms| RuleAudit {
            audit: Audit::new(terms.quota, of_a_rule, overflow),
            rejected: 0,
            refused_alone: 0,
            keys_throttled: 0,
            highest_cost: 0,
            refused: ThrottledList::new(overflow),
            settled: terms.settles.then(SettledAudit::default),
        };
        Self {
            clients: Audit::new(set.lead().quota, detail, overflow),
            rules: set.terms.iter().map(rule).collect(),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.clients.merge(other.clients);
        for (mine, theirs) in self.rules.iter_mut().zip(other.rules) {
            let their_worst = theirs.audit.worst.key.clone();
            mine.audit.merge(theirs.audit);
            if let Some((settled, other)) = mine.settled.as_mut().zip(theirs.settled) {
                settled.merge(&other);
                if mine.audit.worst.key == their_worst && other.close_up.is_some() {
                    settled.close_up = other.close_up;
                }
            }
            mine.rejected += theirs.rejected;
            mine.refused_alone += theirs.refused_alone;
            mine.keys_throttled += theirs.keys_throttled;
            mine.highest_cost = mine.highest_cost.max(theirs.highest_cost);
            mine.refused.append(theirs.refused);
        }
    }
}

/// The requests that have one key in a column, in the order in which they arrived. The two
/// functions take a request's index among them.
pub struct OneKey<'a, RowOf, OutcomeOf> {
    pub name: &'a [u8],
    pub requests: Requests<'a>,
    pub extras: &'a Extras,
    pub row_in_extras: RowOf,
    pub outcome: OutcomeOf,
}

impl<RowOf: Fn(usize) -> usize, OutcomeOf: Fn(usize) -> Outcome> OneKey<'_, RowOf, OutcomeOf> {
    /// What became of a request under a rule that settles.
    #[inline(always)]
    fn settled(&self, selector: &Selector, rule: RuleId, index: usize) -> SettledRequest {
        let (row, own_cost) = ((self.row_in_extras)(index), self.requests.cost(index));
        let outcome = (self.outcome)(index);
        let wait = outcome.at_upstream.wait();
        let fate = match outcome.ending {
            Ok(served) => SettledFate::Served {
                at: served.at,
                until: wait.map_or(served.at, |wait| {
                    served.at + wait + selector.duration(self.extras, row)
                }),
            },
            Err(Some(refusal)) if refusal.rule == rule => SettledFate::RefusedByTheRule,
            Err(_) => SettledFate::RefusedOtherwise,
        };
        SettledRequest {
            arrived: self.requests.times[index],
            reserved: selector.reserve(rule, self.extras, row, own_cost),
            final_cost: wait.map_or(0, |_| selector.cost(rule, self.extras, row, own_cost)),
            fate,
        }
    }
}

/// How a rule takes part in the audit of one column's keys.
#[derive(Clone, Copy)]
struct Role {
    is_judged: bool,
    lists_keys: bool,
    /// Whether it applies to only some requests, which must then be picked out.
    picks: bool,
    /// Whether it can be judged from the count of the client's own requests.
    sees_what_the_client_sent: bool,
}

/// What a rule has met among the requests of the key being audited.
#[derive(Clone, Default)]
struct Met {
    picked: Vec<u32>,
    rejected: u64,
    refused_alone: u64,
    first_refusal: Micros,
}

/// Audits the keys of one column, one after another.
pub struct ColumnAuditor<'a> {
    pub audit: SetAudit,
    selector: &'a Selector<'a>,
    column: KeyColumn,
    roles: Vec<Role>,
    has_picking_rules: bool,
    /// The rules that apply to every request, and after them those that the current key has met.
    due: Vec<RuleId>,
    met: Vec<Met>,
    times: Vec<Micros>,
    costs: Vec<u64>,
    settled: Vec<SettledRequest>,
    /// What was served of the current key, if it is a client.
    of_the_client: Scratch,
    scratch: Scratch,
}

impl<'a> ColumnAuditor<'a> {
    pub fn new(selector: &'a Selector<'a>, column: KeyColumn, audit: SetAudit) -> Self {
        let wants_lists = audit.clients.served.is_some();
        let role = |rule| {
            let own = selector.key_column(rule);
            let listed = if own == KeyColumn::Everyone {
                KeyColumn::Clients
            } else {
                own
            };
            let is_judged = own == column;
            let lists_keys = wants_lists && listed == column;
            let picks = (is_judged || lists_keys) && !selector.always_applies(rule);
            // A policy's only rule must also count the wrongly rejected requests, which needs a
            // walk through the requests for that rule.
            let sees_what_the_client_sent = column == KeyColumn::Clients
                && !picks
                && selector.charges_own_cost(rule)
                && selector.rule_ids().len() > 1;
            Role {
                is_judged,
                lists_keys,
                picks,
                sees_what_the_client_sent,
            }
        };
        let roles: Vec<Role> = selector.rule_ids().map(role).collect();
        let is_always_due = |&rule: &RuleId| {
            let role = roles[usize::from(rule)];
            (role.is_judged || role.lists_keys) && !role.picks
        };
        Self {
            audit,
            selector,
            column,
            has_picking_rules: roles.iter().any(|role| role.picks),
            due: selector.rule_ids().filter(is_always_due).collect(),
            met: vec![Met::default(); roles.len()],
            roles,
            times: Vec::new(),
            costs: Vec::new(),
            settled: Vec::new(),
            of_the_client: Scratch::default(),
            scratch: Scratch::default(),
        }
    }

    pub fn add_key(&mut self, key: &OneKey<impl Fn(usize) -> usize, impl Fn(usize) -> Outcome>) {
        let mut may_have_refusals = true;
        if self.column == KeyColumn::Clients {
            let rejected_before = self.audit.clients.rejected;
            let served = |index, _, _| (key.outcome)(index).served();
            self.audit.clients.count_key(
                || key.name,
                key.requests,
                &mut self.of_the_client,
                served,
            );
            may_have_refusals = self.audit.clients.rejected > rejected_before;
        }
        let always_due = self.due.len();
        if may_have_refusals || self.has_picking_rules {
            self.sort_out(key);
        }
        for index in 0..self.due.len() {
            self.add_to_rule(self.due[index], key);
        }
        self.due.truncate(always_due);
    }

    /// Notes which requests each rule applied to, and which it refused.
    #[inline(never)]
    fn sort_out(&mut self, key: &OneKey<impl Fn(usize) -> usize, impl Fn(usize) -> Outcome>) {
        for (index, &time) in key.requests.times.iter().enumerate() {
            if let Err(Some(refusal)) = (key.outcome)(index).ending {
                let rule = usize::from(refusal.rule);
                if self.roles[rule].is_judged || self.roles[rule].lists_keys {
                    let met = &mut self.met[rule];
                    if met.rejected == 0 {
                        met.first_refusal = time;
                    }
                    met.rejected += 1;
                    met.refused_alone += u64::from(refusal.is_alone);
                }
            }
            if !self.has_picking_rules {
                continue;
            }
            let profile = key.extras.profile((key.row_in_extras)(index));
            for &rule in self.selector.rules_for(profile) {
                if self.roles[usize::from(rule)].picks {
                    let picked = &mut self.met[usize::from(rule)].picked;
                    if picked.is_empty() {
                        self.due.push(rule);
                    }
                    picked.push(index as u32);
                }
            }
        }
    }

    #[inline(never)]
    fn add_to_rule(
        &mut self,
        rule: RuleId,
        key: &OneKey<impl Fn(usize) -> usize, impl Fn(usize) -> Outcome>,
    ) {
        let role = self.roles[usize::from(rule)];
        let met = &mut self.met[usize::from(rule)];
        let tally = &mut self.audit.rules[usize::from(rule)];
        let is_listed = role.lists_keys && met.rejected > 0;
        if role.is_judged || is_listed {
            let index_in_key = |own: usize| {
                if role.picks {
                    met.picked[own] as usize
                } else {
                    own
                }
            };
            let mut requests = key.requests;
            if role.picks {
                self.times.clear();
                self.times.extend(
                    met.picked
                        .iter()
                        .map(|&index| key.requests.times[index as usize]),
                );
                requests.times = &self.times;
            }
            if tally.settled.is_some() {
                let indexes = (0..requests.times.len()).map(index_in_key);
                self.settled.clear();
                self.settled
                    .extend(indexes.map(|index| key.settled(self.selector, rule, index)));
                self.costs.clear();
                self.costs
                    .extend(self.settled.iter().map(|request| request.final_cost));
                requests.costs = Some(&self.costs);
            } else if !self.selector.charges_own_cost(rule)
                || role.picks && requests.costs.is_some()
            {
                let cost = |index| {
                    let row = (key.row_in_extras)(index);
                    self.selector
                        .cost(rule, key.extras, row, key.requests.cost(index))
                };
                self.costs.clear();
                self.costs
                    .extend((0..requests.times.len()).map(index_in_key).map(cost));
                requests.costs = Some(&self.costs);
            }
            if role.is_judged {
                let served = |own, _, _| (key.outcome)(index_in_key(own)).served();
                if role.sees_what_the_client_sent {
                    tally.audit.judge_counted_key(
                        key.name,
                        requests,
                        &self.of_the_client,
                        &mut self.scratch,
                    )
                } else {
                    tally
                        .audit
                        .add_key(|| key.name, requests, &mut self.scratch, served)
                }
                if let Some(settled) = &mut tally.settled {
                    let audit = &mut tally.audit;
                    settled.add_key(&self.settled, &audit.reference);
                    if self.selector.set.terms[usize::from(rule)]
                        .algorithm
                        .has_burst()
                    {
                        settled.add_key_of_a_bucket(&self.settled, &audit.reference);
                    }
                    audit.wrongly_rejected = settled.refused_with_room;
                    let is_the_worst = audit.worst.peak > 0 && audit.worst.key == key.name;
                    if is_the_worst && self.audit.clients.served.is_some() {
                        let window = audit.reference.window;
                        settled.close_up =
                            Some(HeldAndUsed::of(&self.settled, window, audit.worst.start));
                    }
                    let reserves = self.settled.iter().map(|request| request.reserved);
                    tally.highest_cost = reserves.fold(tally.highest_cost, u64::max);
                }
                let costs = requests.costs.unwrap_or_default().iter().copied();
                tally.highest_cost = costs.fold(tally.highest_cost, u64::max);
                tally.rejected += met.rejected;
                tally.refused_alone += met.refused_alone;
                tally.keys_throttled += u64::from(met.rejected > 0);
            }
            if is_listed {
                tally.refused.push(Throttled {
                    key: key.name.into(),
                    offered: requests.len() as u64,
                    rejected: met.rejected,
                    peak: peak(requests, tally.audit.reference.window),
                    first_refusal: met.first_refusal,
                });
            }
        }
        met.picked.clear();
        met.rejected = 0;
        met.refused_alone = 0;
    }
}
