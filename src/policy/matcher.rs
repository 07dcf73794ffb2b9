//! Which rules apply to a request, judged by its marks.

use super::{Condition, Policy, RuleId, RuleKey, WrittenRule};
use crate::trace::extras::{Leaning, Mark, WantedRouter, Wants};

pub(super) const WANTED: &str = "a trace is loaded with all that its policies want";

/// The number among a trace's wanted keys of a rule's key, unless it is the client's or everyone's.
pub(super) fn key_number(policy: &Policy, rule: &WrittenRule, wants: &Wants) -> Option<usize> {
    match &rule.key {
        RuleKey::Client | RuleKey::Global => None,
        RuleKey::Made(recipe, _) => Some(wants.number_of_key(recipe).expect(WANTED)),
        RuleKey::Routed(number, _) => {
            let routing = policy.routing()?;
            let router = wants.router(&routing.router).expect(WANTED);
            Some(router.key(routing.leaning, *number))
        }
    }
}

/// A condition, in terms of a request's marks.
#[derive(Clone, Copy)]
pub(super) struct Check {
    mark: Mark,
    negated: bool,
}

impl Check {
    pub fn holds(self, marks: &[Mark]) -> bool {
        marks.binary_search(&self.mark).is_ok() != self.negated
    }
}

pub(super) struct RuleChecks {
    pub conditions: Vec<Check>,
    count_if: Vec<Check>,
    /// A rule that names its key's fields applies only if the request has one of them.
    pub has_key: Option<Check>,
    /// The place of the first rule in the same group.
    pub group: Option<usize>,
    /// If the policy has routes, the marks of those that use the rule.
    routes: Option<Vec<Mark>>,
}

pub(super) struct Matcher {
    pub exempt: Vec<Check>,
    pub rules: Vec<RuleChecks>,
    pub router: Option<WantedRouter>,
    leaning: Leaning,
}

impl RuleChecks {
    pub fn conditions_hold(&self, marks: &[Mark]) -> bool {
        let is_taken =
            |routes: &Vec<Mark>| marks.iter().any(|mark| routes.binary_search(mark).is_ok());
        self.conditions.iter().all(|check| check.holds(marks))
            && self.routes.as_ref().is_none_or(is_taken)
    }

    /// Whether the request's cost counts in the end.
    pub fn counts(&self, marks: &[Mark]) -> bool {
        self.count_if.iter().all(|check| check.holds(marks))
    }

    pub fn finds_its_key(&self, marks: &[Mark]) -> bool {
        self.has_key.is_none_or(|check| check.holds(marks))
    }
}

impl Matcher {
    pub fn new(policy: &Policy, wants: &Wants) -> Self {
        let check = |Condition { filter, .. }: &Condition| Check {
            mark: wants.mark_of(filter).expect(WANTED),
            negated: filter.negated,
        };
        let router = policy
            .routing()
            .map(|routing| wants.router(&routing.router).expect(WANTED));
        let routes_of = |id: RuleId| {
            let (routing, router) = policy.routing().zip(router)?;
            let uses_it = |&route: &usize| {
                routing.routes[route]
                    .uses
                    .iter()
                    .any(|used| used.rule == id)
            };
            let routes = (0..routing.routes.len()).filter(uses_it);
            Some(
                routes
                    .map(|route| router.mark_of_route(routing.leaning, route))
                    .collect(),
            )
        };
        let rule_checks = |(id, rule): (RuleId, &WrittenRule)| RuleChecks {
            conditions: rule.conditions.iter().map(check).collect(),
            count_if: rule.count_if.iter().map(check).collect(),
            has_key: key_number(policy, rule, wants).map(|key| Check {
                mark: Mark::lacking_key(key),
                negated: true,
            }),
            routes: routes_of(id),
            group: rule.group.as_ref().and_then(|_| {
                policy
                    .rules()
                    .iter()
                    .position(|other| other.group == rule.group)
            }),
        };
        Self {
            exempt: policy.exempt().iter().map(check).collect(),
            rules: (0..).zip(policy.rules()).map(rule_checks).collect(),
            router: router.cloned(),
            leaning: policy
                .routing()
                .map(|routing| routing.leaning)
                .unwrap_or_default(),
        }
    }

    /// The route of a request with these marks, if the policy has routes and the request takes one.
    pub fn route(&self, marks: &[Mark]) -> Option<usize> {
        self.router.as_ref()?.route_among(self.leaning, marks)
    }

    pub fn is_exempt(&self, marks: &[Mark]) -> bool {
        self.exempt.iter().any(|check| check.holds(marks))
    }

    /// Yields the rules that apply, in the policy's order.
    pub fn applying(&self, marks: &[Mark]) -> impl Iterator<Item = RuleId> {
        let candidates = if self.is_exempt(marks) {
            &[]
        } else {
            &self.rules[..]
        };
        let mut groups_taken = Vec::new();
        (0..).zip(candidates).filter_map(move |(id, rule)| {
            let is_outranked = rule
                .group
                .is_some_and(|group| groups_taken.contains(&group));
            let applies = !is_outranked && rule.conditions_hold(marks) && rule.finds_its_key(marks);
            groups_taken.extend(rule.group.filter(|_| applies));
            applies.then_some(id)
        })
    }
}
