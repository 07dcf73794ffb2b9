//! A policy whose every rule has an algorithm, ready to decide.

use super::{Contender, Counting, Policy, Route, Routing, Rule, RuleUse, Scope, WrittenRule};
use crate::algorithm::native::NativeKey;
use crate::algorithm::{Algorithm, AnyState, HasInfo, Info, Limiter};
use crate::model::time::MICROSECOND;
use crate::model::{Decision, HttpReply, MAX_AMOUNT, Micros, Quota};
use crate::trace::extras::{Leaning, Legend};

/// A rule's place in its policy, counted from 0.
pub type RuleId = u16;

/// All that a decision needs to know of a rule.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Terms {
    pub algorithm: Algorithm,
    pub quota: Quota,
    pub ban: Option<Micros>,
    pub counts_refused: bool,
    pub settles: bool,
    pub counting: Counting,
    pub is_dry_run: bool,
    /// Whether a request reaches this rate only if the limits on requests in flight accept it.
    pub comes_after_places: bool,
    pub refusal_status: u16,
}

impl Terms {
    pub fn rule(&self) -> Rule {
        Rule {
            algorithm: self.algorithm,
            quota: self.quota,
        }
    }

    #[inline(always)]
    pub fn is_concurrent(&self) -> bool {
        matches!(self.counting, Counting::InFlight)
    }

    pub fn counts_by_algorithm(&self) -> bool {
        matches!(self.counting, Counting::ByAlgorithm)
    }

    /// Whether the rule does nothing but check and charge its algorithm.
    pub fn is_only_a_rate(&self) -> bool {
        let does_more =
            self.ban.is_some() || self.counts_refused || self.settles || self.is_dry_run;
        self.counts_by_algorithm() && !does_more
    }

    /// Whether a request counts as accepted by this rule. A gateway may have charged its rates by
    /// the time that a limit on requests in flight refuses.
    #[inline(always)]
    pub fn has_passed(&self, is_accepted: bool, rates_have_room: bool) -> bool {
        is_accepted || rates_have_room && self.is_charged_first()
    }

    #[inline(always)]
    pub fn is_charged_first(&self) -> bool {
        self.counting
            .native()
            .is_some_and(|native| native.is_charged_first && !self.comes_after_places)
    }

    #[inline(always)]
    pub fn notes_refusals(&self) -> bool {
        self.counting
            .native()
            .is_some_and(|native| native.notes_refusals)
    }

    pub fn new_state(&self) -> AnyState {
        match self.counting {
            Counting::ByAlgorithm => self.algorithm.new_state(),
            Counting::InFlight => AnyState::InFlight(Default::default()),
            Counting::Natively(native) => AnyState::Native(NativeKey::new(native)),
        }
    }

    pub fn info(&self) -> &'static Info {
        self.new_state().info()
    }

    /// These terms as a route uses them. Once `tune` or `sweep` has moved the rule's burst from
    /// what was written, every route takes that burst.
    fn on_route(self, route: &Route, used: &RuleUse, routing: &Routing) -> Self {
        let written = routing.uses_of(used.rule).map(|used| used.burst).max();
        let burst = if written == Some(self.quota.burst) {
            used.burst
        } else {
            self.quota.burst
        };
        Self {
            quota: Quota {
                burst,
                at_once: used.at_once.unwrap_or(MAX_AMOUNT),
                ..self.quota
            },
            is_dry_run: route.is_dry_run && !self.is_concurrent(),
            comes_after_places: route.places_come_first && !self.is_concurrent(),
            refusal_status: if self.is_concurrent() {
                route.status_when_busy
            } else {
                route.refusal_status
            },
            ..self
        }
    }

    /// What the client is told of a decision made at `time`.
    pub fn http(&self, time: Micros, decision: &Decision) -> HttpReply {
        let reply = self.rule().http(time, decision);
        HttpReply {
            status: if decision.accepted {
                reply.status
            } else {
                self.refusal_status
            },
            ..reply
        }
    }

    /// The longest that a refused request of this cost can have to wait.
    pub fn longest_wait(&self, cost: u64) -> Micros {
        self.longest_wait_for_room(cost)
            .max(self.ban.unwrap_or_default())
    }

    /// The same, leaving out any ban.
    pub fn longest_wait_for_room(&self, cost: u64) -> Micros {
        let mut state = self.new_state();
        state.charge(&self.quota, Micros::ZERO, self.capacity());
        state
            .wait_for(&self.quota, Micros::ZERO, cost)
            .unwrap_or_default()
    }

    pub fn capacity(&self) -> u64 {
        self.algorithm.capacity(&self.quota)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct RuleSet {
    pub policy: Policy,
    pub contender: Contender,
    /// Each rule's own terms.
    pub terms: Vec<Terms>,
    /// If the policy has routes, the rules and terms of each.
    pub by_route: Vec<Vec<(RuleId, Terms)>>,
}

impl RuleSet {
    pub(super) fn new(policy: Policy, contender: Contender, unpinned: Algorithm) -> Self {
        let terms = |rule: &WrittenRule| Terms {
            algorithm: rule.algorithm.unwrap_or(unpinned),
            quota: rule.quota,
            ban: rule.ban,
            counts_refused: rule.counts_refused,
            settles: rule.settles(),
            counting: rule.counting,
            is_dry_run: false,
            comes_after_places: false,
            refusal_status: 429,
        };
        let terms: Vec<Terms> = policy.rules().iter().map(terms).collect();
        let mut by_route = Vec::new();
        if let Some(routing) = policy.routing() {
            for route in routing.routes.iter() {
                let on_route = |used: &RuleUse| {
                    (
                        used.rule,
                        terms[usize::from(used.rule)].on_route(route, used, routing),
                    )
                };
                by_route.push(route.uses.iter().map(on_route).collect());
            }
        }
        Self {
            terms,
            by_route,
            policy,
            contender,
        }
    }

    pub fn of_one(rule: Rule, scope: Scope) -> Self {
        Policy::of_limit(rule.quota, scope).following(rule.algorithm)
    }

    /// The same rules under a leaning, or `None` if that changes no request of this trace.
    pub fn leaning(&self, leaning: Leaning, legend: &Legend) -> Option<Self> {
        Some(Self {
            policy: self.policy.leaning(leaning, legend)?,
            ..self.clone()
        })
    }

    /// Whether a clock with this tick is too coarse for some rule: its window, or its bucket's time
    /// to refill, is under ten ticks.
    pub fn needs_a_finer_clock_than(&self, tick: Micros) -> bool {
        let on_routes = self.by_route.iter().flatten().map(|(_, terms)| terms);
        self.terms.iter().chain(on_routes).any(|terms| {
            let quota = terms.quota;
            let refill = quota.rate().time_of(terms.capacity());
            tick > MICROSECOND && quota.window.min(refill) < 10 * tick
        })
    }

    pub fn lead(&self) -> Rule {
        self.terms[self.policy.lead_index()].rule()
    }

    /// Returns the scope of a plain policy, which needs no selector and so has a faster loop.
    pub fn plain_scope(&self) -> Option<Scope> {
        self.policy.is_plain().then(|| self.policy.lead().scope())
    }

    pub fn name_of(&self, rule: RuleId) -> &str {
        &self.policy.rules()[usize::from(rule)].name
    }

    /// The longest that any rule can make a request wait.
    pub fn longest_queue(&self) -> Micros {
        let queues = self.terms.iter().filter(|terms| terms.algorithm.queues());
        let waits = queues.map(|Terms { quota, .. }| quota.rate().time_of(quota.burst));
        waits.max().unwrap_or_default()
    }

    /// Whether any rule may make requests wait.
    pub fn queues(&self) -> bool {
        self.terms
            .iter()
            .any(|terms| terms.algorithm.queues() || terms.counting.native().is_some())
    }
}
