//! Which rules apply to a request, judged by its marks.

use super::{Condition, RuleId, RuleKey, Rulebook, WrittenRule};
use crate::trace::extras::{Mark, Wants};

pub(super) const WANTED: &str = "a trace is loaded with all that its policies want";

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
    /// A rule that names its key's fields applies only if the request has one of them.
    pub has_key: Option<Check>,
    /// The place of the first rule in the same group.
    pub group: Option<usize>,
}

pub(super) struct Matcher {
    pub exempt: Vec<Check>,
    pub rules: Vec<RuleChecks>,
}

impl RuleChecks {
    pub fn conditions_hold(&self, marks: &[Mark]) -> bool {
        self.conditions.iter().all(|check| check.holds(marks))
    }

    pub fn finds_its_key(&self, marks: &[Mark]) -> bool {
        self.has_key.is_none_or(|check| check.holds(marks))
    }
}

impl Matcher {
    pub fn new(book: &Rulebook, wants: &Wants) -> Self {
        let check = |Condition { filter, .. }: &Condition| Check {
            mark: wants.mark_of(filter).expect(WANTED),
            negated: filter.negated,
        };
        let rule_checks = |rule: &WrittenRule| RuleChecks {
            conditions: rule.conditions.iter().map(check).collect(),
            has_key: match &rule.key {
                RuleKey::Made(recipe, _) => Some(Check {
                    mark: Mark::lacking_key(wants.number_of_key(recipe).expect(WANTED)),
                    negated: true,
                }),
                RuleKey::Client | RuleKey::Global => None,
            },
            group: rule.group.as_ref().and_then(|_| {
                book.rules()
                    .iter()
                    .position(|other| other.group == rule.group)
            }),
        };
        Self {
            exempt: book.exempt().iter().map(check).collect(),
            rules: book.rules().iter().map(rule_checks).collect(),
        }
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
