//! What the commands that study a single limiter share.

use super::args::{FleetArgs, PolicyArgs};
use super::console::Console;
use super::input::{InputArgs, load};
use crate::model::{Quota, Rate, Result, Span, bad_input};
use crate::run::{Loaded, budget_for};
use crate::scenario::{Overrides, Scenario, Variant};

pub const FLEET_LEFT_OUT: &str = "this is for one limiter, so the scenario's fleet is left out; `ratesim sweep` follows \
     it, and so do `tune` and `export` with --gateways";

/// The traffic, within a budget that allows for the scenario's first variant.
pub fn load_for_one_limiter(
    scenario: &Scenario,
    input: &InputArgs,
    console: &Console,
) -> Result<Loaded> {
    load(
        scenario,
        budget_for(scenario.variants[..1].iter(), input.max_memory),
        console,
    )
}

/// The scenario's own fleet takes part only if the flags ask for a fleet. Returns whether one was
/// left out.
pub fn keep_fleet_if_asked(variant: &mut Variant, flags: &FleetArgs) -> bool {
    !flags.is_given() && variant.fleet.take().is_some()
}

/// The scenario's policy over another window, if one is given.
pub fn template(scenario: &Scenario, window: Option<Span>) -> Result<Quota> {
    let quota = scenario.variants[0].quota();
    let per = window.map_or(quota.window, |Span(window)| window);
    quota.at_rate(Rate { amount: 1, per }, None)
}

/// The variant that flags alone, or flags over an input, describe; and that input's scenario.
pub fn policy_from(
    policy: &PolicyArgs,
    overrides: Overrides,
    input: &InputArgs,
) -> Result<(Variant, Option<Scenario>)> {
    policy.require_single()?;
    if !input.inputs.is_empty() {
        let (scenario, _) = input.scenario(overrides, None)?;
        return Ok((scenario.variants[0].clone(), Some(scenario)));
    }
    let start = overrides
        .starting_quota()?
        .ok_or_else(|| bad_input!("give a policy, such as --limit 100/60s, or a scenario"))?;
    Ok((overrides.variant_of(start)?, None))
}

/// For a command that takes only one plain limit.
pub fn require_plain_limit(variant: &Variant, command: &str, instead: &str) -> Result<()> {
    if variant.policy.is_plain() {
        return Ok(());
    }
    Err(bad_input!(
        "{command} takes one plain --limit, and cannot take {}: {instead}",
        variant.policy.label()
    ))
}
