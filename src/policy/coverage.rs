//! Which requests a policy reaches, whatever it then decides.

use super::Policy;
use super::matcher::Matcher;
use crate::model::Result;
use crate::trace::Workload;
use crate::trace::extras::{Leaning, Mark};

pub struct Coverage {
    pub exempt: u64,
    /// For each exemption, the requests that it holds for.
    pub by_exemption: Vec<u64>,
    /// The requests that are not exempt, and still meet no rule.
    pub unlimited: u64,
    /// For each rule, how many requests escape the rule only because they lack its key. A request
    /// that another rule of the group takes is not counted.
    pub keyless: Vec<u64>,
    /// For each rule that applies to no request, why.
    pub unmatched: Vec<Option<Unmatched>>,
}

#[derive(Clone, Copy)]
pub enum Unmatched {
    /// The condition at this place in the rule holds for no request.
    Condition(usize),
    ConditionsTogether,
    Key,
    Exempt,
    /// An earlier rule of its group takes all its requests.
    Group,
}

impl Coverage {
    /// The likeliest comes first. A leaning that changes nothing is left out.
    pub fn under_each_leaning(policy: &Policy, workload: &Workload) -> Result<Vec<Self>> {
        let leaning = |leaning| policy.leaning(leaning, &workload.legend);
        let all = [policy.clone()]
            .into_iter()
            .chain(Leaning::ALL.into_iter().filter_map(leaning));
        all.map(|policy| Self::of(&policy, workload)).collect()
    }

    pub fn of(policy: &Policy, workload: &Workload) -> Result<Self> {
        let legend = &workload.legend;
        let counts = workload.requests_by_profile()?;
        let in_use = legend
            .profiles()
            .zip(counts)
            .filter(|&(_, requests)| requests > 0);
        let profiles: Vec<(Vec<Mark>, u64)> = in_use
            .map(|(profile, requests)| (legend.marks(profile), requests))
            .collect();
        let requests_with = |test: &dyn Fn(&[Mark]) -> bool| -> u64 {
            profiles
                .iter()
                .filter(|(marks, _)| test(marks))
                .map(|(_, requests)| requests)
                .sum()
        };

        let matcher = Matcher::new(policy, legend.wants());
        let mut unlimited = 0;
        let mut keyless = vec![0; matcher.rules.len()];
        let mut is_matched = vec![false; matcher.rules.len()];
        for (marks, requests) in profiles
            .iter()
            .filter(|(marks, _)| !matcher.is_exempt(marks))
        {
            let applying: Vec<usize> = matcher.applying(marks).map(usize::from).collect();
            applying.iter().for_each(|&rule| is_matched[rule] = true);
            unlimited += if applying.is_empty() { *requests } else { 0 };
            for (rule, keyless) in matcher.rules.iter().zip(&mut keyless) {
                let is_in_the_group = |&other: &usize| {
                    rule.group.is_some() && matcher.rules[other].group == rule.group
                };
                if !rule.finds_its_key(marks)
                    && rule.conditions_hold(marks)
                    && !applying.iter().any(is_in_the_group)
                {
                    *keyless += requests;
                }
            }
        }

        let why_unmatched = |index: usize| {
            let rule = &matcher.rules[index];
            let never = |test: &dyn Fn(&[Mark]) -> bool| requests_with(test) == 0;
            let fits = |marks: &[Mark]| rule.conditions_hold(marks) && rule.finds_its_key(marks);
            match rule
                .conditions
                .iter()
                .position(|check| never(&|marks| check.holds(marks)))
            {
                Some(condition) => Unmatched::Condition(condition),
                None if never(&|marks| rule.conditions_hold(marks)) => {
                    Unmatched::ConditionsTogether
                }
                None if never(&fits) => Unmatched::Key,
                None if never(&|marks| fits(marks) && !matcher.is_exempt(marks)) => {
                    Unmatched::Exempt
                }
                None => Unmatched::Group,
            }
        };
        Ok(Self {
            exempt: requests_with(&|marks| matcher.is_exempt(marks)),
            by_exemption: matcher
                .exempt
                .iter()
                .map(|check| requests_with(&|marks| check.holds(marks)))
                .collect(),
            unlimited,
            keyless,
            unmatched: (0..is_matched.len())
                .map(|index| (!is_matched[index]).then(|| why_unmatched(index)))
                .collect(),
        })
    }
}
