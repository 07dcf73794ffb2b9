//! Sentences on the rules that did nothing, and on effects of a policy that often surprise.

use super::times;
use crate::model::text::{count, did_you_mean, listed, percent, plural, quoted};
use crate::policy::{Condition, Coverage, Policy, RuleCost, RuleKey, Unmatched, WrittenRule};
use crate::run::Series;

/// No more rules than this are named for one reason.
const MOST_NAMED: usize = 5;

/// `group` holds the results of one policy.
pub fn rule_findings(group: &[Series], coverage: &Coverage) -> Vec<String> {
    let policy = &group[0].set.policy;
    let requests = group[0].requests;
    let has_a_fault = |index: usize| {
        let mut faults = policy
            .routing()
            .into_iter()
            .flat_map(|routing| routing.faults.iter());
        faults.any(|(rule, _)| usize::from(*rule) == index)
    };
    let each_rule = |sentence: &dyn Fn(usize, &WrittenRule) -> Option<String>| {
        let rules = policy.rules().iter().enumerate();
        first_few(
            rules
                .filter_map(|(index, rule)| sentence(index, rule))
                .collect(),
        )
    };
    [
        each_rule(&|index, rule| bunched_by_a_queue(rule, group, index)),
        each_rule(&|index, rule| {
            let why = coverage.unmatched[index].filter(|_| !has_a_fault(index))?;
            Some(unmatched(rule, why))
        }),
        first_few(
            policy
                .conditions_on_the_response()
                .iter()
                .map(|condition| read_as_count_if(condition, policy))
                .collect(),
        ),
        idle_exemptions(policy, coverage),
        never_alone(group),
        reach(coverage, requests).into_iter().collect(),
        each_rule(&|index, rule| keyless(rule, coverage.keyless[index])),
        each_rule(&|_, rule| lone_group(rule, policy)),
        each_rule(&|index, rule| shuts_out_all(rule, group, index)),
        each_rule(&|_, rule| known_only_afterwards(rule)),
    ]
    .concat()
}

fn first_few(mut sentences: Vec<String>) -> Vec<String> {
    if sentences.len() > MOST_NAMED {
        let more = sentences.split_off(MOST_NAMED).len() as u64;
        sentences.push(format!("The same is true of {} more.", count(more)));
    }
    sentences
}

fn key_fields(rule: &WrittenRule) -> String {
    match &rule.key {
        RuleKey::Made(recipe, _) => recipe.fields.join(" or "),
        RuleKey::Routed(_, text) => text.clone(),
        _ => "key".into(),
    }
}

fn unmatched(rule: &WrittenRule, why: Unmatched) -> String {
    let reason = match why {
        Unmatched::Condition(index) => {
            let condition = &rule.conditions[index];
            format!(
                "{} holds for no request ({})",
                condition.text, condition.place
            )
        }
        Unmatched::ConditionsTogether if rule.conditions.is_empty() => {
            "no request reaches a line that uses its zone".into()
        }
        Unmatched::ConditionsTogether => "no request meets all its conditions at once".into(),
        Unmatched::Key => format!("none of its requests has a value for {}", key_fields(rule)),
        Unmatched::Exempt => "all its requests are exempt".into(),
        Unmatched::Group => "an earlier rule of its group takes all its requests".into(),
    };
    format!("The rule {} matched nothing: {reason}.", quoted(&rule.name))
}

fn read_as_count_if(condition: &Condition, policy: &Policy) -> String {
    let exception = match policy.concurrent_rule() {
        Some(_) => " Under a limit on requests in flight, every request takes a place.",
        None => "",
    };
    format!(
        "{} ({}) is known only from the response, and no limiter can choose whom to refuse by \
         that. So it is read as `count_if`: it decides only whether a request counts.{exception}",
        condition.text, condition.place
    )
}

fn idle_exemptions(policy: &Policy, coverage: &Coverage) -> Vec<String> {
    let idle = policy
        .exempt()
        .iter()
        .zip(&coverage.by_exemption)
        .filter(|(_, requests)| **requests == 0);
    first_few(
        idle.map(|(condition, _)| {
            format!(
                "The exemption {} matched nothing ({}).",
                condition.text, condition.place
            )
        })
        .collect(),
    )
}

/// Names the rules that were never the only reason for a refusal, under any algorithm.
fn never_alone(group: &[Series]) -> Vec<String> {
    let is_idle = |&rule: &usize| {
        group.iter().all(|series| {
            series.rules[rule].refused_alone == 0 && series.rules[rule].audit.requests() > 0
        })
    };
    let rules = group[0].set.policy.rules();
    let mut names: Vec<String> = (0..rules.len())
        .filter(is_idle)
        .map(|rule| quoted(&rules[rule].name))
        .collect();
    if names.len() > MOST_NAMED {
        let more = names.split_off(MOST_NAMED).len() as u64;
        names.push(format!("{} more", count(more)));
    }
    if group.iter().all(|series| series.audit.rejected == 0) {
        return vec!["No rule refused anything.".into()];
    }
    match &names[..] {
        [] => Vec::new(),
        [only] => vec![format!(
            "The rule {only} refused nothing that another rule would not have refused."
        )],
        several => vec![format!(
            "The rules {} each refused nothing that another rule would not have refused.",
            listed(several)
        )],
    }
}

fn reach(coverage: &Coverage, requests: u64) -> Option<String> {
    let part = |amount: u64, what: &str| {
        (amount > 0).then(|| {
            format!(
                "{} ({}) {what}",
                plural(amount, "request"),
                percent(amount, requests)
            )
        })
    };
    let parts = [
        part(coverage.exempt, "had an exemption"),
        part(coverage.unlimited, "met no rule, and so no limit"),
    ];
    Some(listed(parts.into_iter().flatten()) + ".").filter(|sentence| sentence != ".")
}

fn keyless(rule: &WrittenRule, requests: u64) -> Option<String> {
    // An empty key is how nginx is told to spare a request, so it is no surprise there.
    let is_meant = matches!(&rule.key, RuleKey::Routed(_, text) if !text.starts_with("$http_"));
    (requests > 0 && !is_meant).then(|| {
        format!(
            "{} had no {}, so the rule {} did not apply.",
            plural(requests, "request"),
            key_fields(rule),
            quoted(&rule.name)
        )
    })
}

/// A group of one does nothing, so its name may be a misspelling of another group's.
fn lone_group(rule: &WrittenRule, policy: &Policy) -> Option<String> {
    let group = rule.group.as_ref()?;
    let others = || {
        policy
            .rules()
            .iter()
            .filter(|other| other.name != rule.name)
            .flat_map(|other| &other.group)
    };
    others().all(|other| other != group).then(|| {
        format!(
            "The rule {} is alone in the group {}{}, so the group has no effect.",
            quoted(&rule.name),
            quoted(group),
            did_you_mean(group, others())
        )
    })
}

fn shuts_out_all(rule: &WrittenRule, group: &[Series], index: usize) -> Option<String> {
    let how = match (rule.ban, rule.counts_refused) {
        (Some(_), _) => "bans",
        (None, true) => "counts refusals",
        (None, false) => return None,
    };
    let has_refused = group.iter().any(|series| series.rules[index].rejected > 0);
    (rule.key == RuleKey::Global && has_refused).then(|| {
        format!(
            "The rule {} is global and {how}, so one client can shut out everyone.",
            quoted(&rule.name)
        )
    })
}

/// A rule counts a request when it arrives, so another rule's queue can bunch up requests that this
/// rule had spaced out.
fn bunched_by_a_queue(rule: &WrittenRule, group: &[Series], index: usize) -> Option<String> {
    group.iter().find_map(|series| {
        let own = series.set.terms[index];
        let audit = &series.rules[index];
        let peak = audit.audit.worst.peak;
        let has_a_bound = own.counts_by_algorithm()
            && !own.settles
            && series.fleet.is_none()
            && (audit.highest_cost <= 1 || !own.algorithm.queues());
        if !has_a_bound || peak <= own.algorithm.bound(&own.quota) {
            return None;
        }
        let mut others = series.set.policy.rules().iter().zip(&series.set.terms);
        let (queue, _) =
            others.find(|(other, terms)| other.name != rule.name && terms.algorithm.queues())?;
        Some(format!(
            "The rule {} served {} its limit in one window, more than {} allows by itself. That \
             rule counts requests when they arrive, and the queue of the rule {} held some back \
             and then served them together.",
            quoted(&rule.name),
            times(peak, own.quota.limit),
            own.algorithm,
            quoted(&queue.name)
        ))
    })
}

/// A rule that charges on arrival what only the response tells is better than any real gateway.
fn known_only_afterwards(rule: &WrittenRule) -> Option<String> {
    const WORDS: [&str; 5] = ["completion", "output", "generated", "response", "bytes"];
    let RuleCost::Sum(sum, _) = rule.reserve.as_ref().unwrap_or(&rule.cost) else {
        return None;
    };
    let is_late = |field: &&str| {
        let name = field.to_lowercase();
        WORDS.iter().any(|word| name.contains(word)) && !name.contains("max")
    };
    let late = sum
        .fields()
        .find(is_late)
        .filter(|_| rule.reserve.is_some() || !rule.settles())?;
    Some(format!(
        "The rule {} charges {} as a request comes, but a real gateway learns that amount only \
         from the response. Give the rule a `reserve` that is known beforehand, or 0 to charge \
         afterwards.",
        quoted(&rule.name),
        quoted(late)
    ))
}
