//! What each server of a fleet is given.

use crate::fleet::{Fleet, Sharing};
use crate::gateway::writing::algorithm_of;
use crate::gateway::{Feature, Platform};
use crate::model::text::{count, quoted};
use crate::model::{Rate, Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::Policy;

/// Returns each server's policy, and a sentence on what the servers then allow together.
pub fn share_out(
    mut policy: Policy,
    fleet: Option<&Fleet>,
    platform: Platform,
) -> Result<(Policy, Option<String>)> {
    let product = platform.product();
    let can_share = platform.has(Feature::SharedCounts);
    let Some(fleet) = fleet else {
        let note = format!(
            "Each {product} server counts alone, so N of them let a client through up to N times as \
             often. --gateways N predicts that."
        );
        return Ok((policy, Some(note).filter(|_| !can_share)));
    };
    let servers = fleet.gateway_count() as u64;
    let each = format!(
        "This is for each of {} {product} servers, with {} routing. Each counts alone",
        count(servers),
        fleet.routing
    );
    let note = match fleet.store {
        store if store.is_exact() && can_share => {
            format!("All the gateways must call the same {product}.")
        }
        store if store.applies_whole_limit_alone() => format!(
            "{each}, so together they allow up to {} times the limit. --store split divides it among them.",
            count(servers)
        ),
        store if store.splits_limit() => {
            divide(&mut policy, servers)?;
            format!("{each}, against its share of the rate and the burst.")
        }
        store => {
            let (why, choices) = if can_share {
                ("decide each request in one step", "shared")
            } else {
                ("count alone", "local or split")
            };
            return Err(bad_input!([
                "{product} servers {why}, so they cannot be the {store} store: give ",
                OptionName::Store.set_to(choices)
            ]));
        }
    };
    Ok((policy, Some(note)))
}

/// A bucket's share is the same limit over a longer window, which needs no rounding.
fn divide(policy: &mut Policy, servers: u64) -> Result<()> {
    for rule in policy.rules_mut() {
        if rule.is_concurrent() || !algorithm_of(rule).has_burst() {
            return Err(bad_input!([
                format!(
                    "only a bucket can be split, and {} is none: divide its limit yourself, and give ",
                    quoted(&rule.name)
                ),
                OptionName::Store.set_to(Sharing::Local)
            ]));
        }
        let share = Rate {
            amount: rule.quota.limit,
            per: rule.quota.window * servers,
        };
        rule.set_limit(share, Some(rule.quota.burst.div_ceil(servers)))?;
    }
    Ok(())
}
