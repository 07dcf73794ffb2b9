//! A policy as a gateway would really count it.

use crate::algorithm::Algorithm;
use crate::gateway::{Feature, Platform};
use crate::model::text::{count, quoted};
use crate::model::time::SECOND;
use crate::model::{Error, Message, Quota, Result, bad_input, message};
use crate::option_name::OptionName;
use crate::policy::{Policy, WrittenRule};

const MOST_OBSTACLES_SHOWN: usize = 50;

/// Pins each rule that names no algorithm: to `named`, or else to the one that suits the platform.
pub fn pinned(policy: &Policy, platform: Platform, named: Option<Algorithm>) -> Result<Policy> {
    if policy.routing().is_some() {
        return Err(bad_input!([
            format!(
                "{} is a gateway's configuration, and counts as that gateway does: drop ",
                policy.label()
            ),
            OptionName::For
        ]));
    }
    let mut policy = policy.clone();
    for rule in policy.rules_mut() {
        rule.algorithm = rule
            .algorithm
            .or(named)
            .or(Some(platform.usual_algorithm(rule)));
    }
    Ok(policy)
}

/// Takes a pinned policy. Fails with all that the platform cannot count.
pub fn as_counted(policy: &Policy, platform: Platform, has_costs: bool) -> Result<Policy> {
    match count_natively(policy, platform, has_costs)? {
        (counted, obstacles) if obstacles.is_empty() => Ok(counted),
        (_, obstacles) => Err(refusal(policy, platform, obstacles, Vec::new())),
    }
}

/// Also returns what the platform cannot count. Such a rule is given a limit that any gateway has, so
/// that a writer can still look at its key and its conditions.
pub fn count_natively(
    policy: &Policy,
    platform: Platform,
    has_costs: bool,
) -> Result<(Policy, Vec<Message>)> {
    let mut counted = policy.clone();
    let mut obstacles = Vec::from_iter(platform.clash(policy).map(Message::from));
    for rule in counted.rules_mut() {
        let found = if rule.is_concurrent() && !platform.has(Feature::RequestsInFlight) {
            vec![format!(
                "limits the requests in flight, which ratesim does not write for {}. Leave the rule \
                 out, and add that limit yourself",
                platform.product()
            )]
        } else {
            platform.count(rule, has_costs)
        };
        let name = quoted(&rule.name);
        obstacles.extend(
            found
                .iter()
                .map(|obstacle| message!["the rule {name} {obstacle}"]),
        );
        if !found.is_empty() {
            *rule = WrittenRule {
                algorithm: Some(Algorithm::TokenBucket),
                key: rule.key.clone(),
                conditions: rule.conditions.clone(),
                group: rule.group.clone(),
                ..WrittenRule::new(rule.name.clone(), Quota::per(1, SECOND)?)
            };
        }
    }
    Ok((counted, obstacles))
}

/// Lists what the platform cannot count, and then what it cannot find in a request.
pub fn refusal(
    policy: &Policy,
    platform: Platform,
    of_counting: Vec<Message>,
    others: Vec<Message>,
) -> Error {
    let able_can_do_it = others.is_empty() && policy.concurrent_rule().is_none();
    let all = [of_counting, others].concat();
    let mut problem = message![format!(
        "{} cannot express {} as it stands:",
        platform.product(),
        policy.label()
    )];
    for obstacle in all.iter().take(MOST_OBSTACLES_SHOWN) {
        problem = message![problem, "\n  - ", obstacle.clone()];
    }
    if all.len() > MOST_OBSTACLES_SHOWN {
        let more = count((all.len() - MOST_OBSTACLES_SHOWN) as u64);
        problem = message![problem, "\n  - and {more} more"];
    }
    let able = Platform::MOST_ABLE;
    if able_can_do_it {
        let flag = OptionName::For.set_to(able.name);
        problem = message![
            problem,
            "\nA script for ",
            able.product(),
            " can do all of it: ",
            flag
        ];
    }
    bad_input!([problem])
}
