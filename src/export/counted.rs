//! A policy as a gateway would really count it.

use crate::algorithm::Algorithm;
use crate::gateway::{Feature, Platform};
use crate::model::text::quoted;
use crate::model::{Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::Policy;

const MOST_OBSTACLES_SHOWN: usize = 20;

/// Pins each rule that names no algorithm: to `named`, or else to the one that suits the platform.
pub fn pinned(policy: &Policy, platform: Platform, named: Option<Algorithm>) -> Result<Policy> {
    if policy.routing().is_some() {
        return Err(bad_input!(
            "{} is a gateway's configuration already, and its locations cannot be written for \
             another server: write its limits as rules, as `ratesim init --policy` shows",
            policy.label()
        ));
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

/// Takes a pinned policy. Fails with all that the platform cannot express.
pub fn as_counted(policy: &Policy, platform: Platform, has_costs: bool) -> Result<Policy> {
    let mut counted = policy.clone();
    let mut obstacles = Vec::from_iter(platform.clash(policy));
    for rule in counted.rules_mut() {
        let found = if rule.is_concurrent() && !platform.has(Feature::RequestsInFlight) {
            vec![format!(
                "limits the requests in flight, which ratesim does not write for {}. Leave the rule out, and \
                  add that limit yourself",
                platform.product()
            )]
        } else {
            platform.count(rule, has_costs)
        };
        obstacles.extend(
            found
                .iter()
                .map(|obstacle| format!("the rule {} {obstacle}", quoted(&rule.name))),
        );
    }
    if obstacles.is_empty() {
        return Ok(counted);
    }
    obstacles.truncate(MOST_OBSTACLES_SHOWN);
    let problem = format!(
        "{} cannot express {}:\n  - {}",
        platform.product(),
        policy.label(),
        obstacles.join("\n  - ")
    );
    if policy.concurrent_rule().is_some() {
        return Err(bad_input!([problem]));
    }
    let able = Platform::MOST_ABLE;
    Err(bad_input!([
        problem,
        "\nA script for ",
        able.product(),
        " can do all of it: ",
        OptionName::For.set_to(able.name)
    ]))
}
