//! One gateway's configuration as the source of an export to another.

use crate::algorithm::Algorithm;
use crate::gateway::{Feature, Platform};
use crate::model::text::quoted;
use crate::model::{Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::{Policy, Translation};

pub struct Source {
    pub policy: Policy,
    /// A sentence on each way in which the exported rules differ from it.
    pub changes: Vec<String>,
}

/// If the policy is a configuration, replaces it with rules, and returns the configuration.
pub fn translate(policy: &mut Policy, platform: Platform) -> Result<Option<Source>> {
    let Some(routing) = policy.routing() else {
        return Ok(None);
    };
    if platform.has(Feature::Patches) {
        return Err(bad_input!([
            format!(
                "{} is {}'s configuration already. To put a policy into it, give that as ",
                policy.label(),
                platform.product()
            ),
            OptionName::Policy,
            " and this as ",
            OptionName::Into
        ]));
    }
    let Translation {
        mut rules,
        mut changes,
    } = (routing.as_rules)()?;
    for rule in rules.iter_mut().filter(|_| !platform.has(Feature::Queues)) {
        if rule.algorithm.is_some_and(Algorithm::queues) {
            rule.algorithm = Some(Algorithm::TokenBucket);
            rule.quota = rule.quota.with_at_once(1)?;
            changes.push(format!(
                "Under {}, the same requests are accepted, but none waits its turn.",
                quoted(&rule.name)
            ));
        }
    }
    let translated =
        Policy::new(policy.label(), rules, Vec::new()).read_from(policy.files().into());
    Ok(Some(Source {
        policy: std::mem::replace(policy, translated),
        changes,
    }))
}
