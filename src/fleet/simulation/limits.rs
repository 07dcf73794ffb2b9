//! Refuses a run whose rules, traffic or upstream the fleet cannot be simulated with.

use super::FleetRun;
use crate::fleet::sharing::Sharing;
use crate::model::text::count;
use crate::model::{Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::{Rule, Selector};

/// A way of sharing that decides on copies clones a key's state for each accepted request. Past
/// this many entries in all, the copying would take minutes.
const MOST_ENTRIES_COPIED: u64 = 20_000_000_000;

pub(super) fn check(run: FleetRun, selector: &Selector) -> Result<()> {
    let store = run.fleet.store;
    if store.characteristics().decides_on_copies {
        for terms in &run.set.terms {
            check_copying(run, terms.rule())?;
        }
    }
    if let Some(reason) = selector
        .differing_keys()
        .filter(|_| run.fleet.most_shards() > 1)
    {
        return Err(bad_input!(
            "one decision must be made on one shard, but {reason}: drop `shards`, or give the \
             rules one key"
        ));
    }
    if !store.characteristics().takes_several_rules && selector.most_claims() > 1 {
        return Err(bad_input!(
            "{store} changes one key at a time, so it cannot make several rules all or nothing: \
             use one rule, or the shared store"
        ));
    }
    if run.upstream.is_some() && run.set.policy.concurrent_rule().is_some() {
        check_for_places(run)?;
    }
    Ok(())
}

fn check_copying(run: FleetRun, Rule { algorithm, quota }: Rule) -> Result<()> {
    let facts = &run.workload.facts;
    let entries = quota.limit.min(facts.busiest_requests);
    let keeps_entries = algorithm.info().entry_bytes > 0;
    if keeps_entries
        && entries > 1000
        && entries.saturating_mul(facts.requests) > MOST_ENTRIES_COPIED
    {
        return Err(bad_input!([
            format!(
                "{algorithm} cannot run on the {} store at this size: it would copy up to {} \
                 entries for each of {} requests. Leave it out with ",
                run.fleet.store,
                count(entries),
                count(facts.requests)
            ),
            OptionName::Algorithm,
            ", or lower the limit or the traffic"
        ]));
    }
    Ok(())
}

/// A place is held until the upstream has finished its request, and that time cannot be written
/// into a copy of an account. So this fails if a place could be held in a copy.
fn check_for_places(FleetRun { fleet, .. }: FleetRun) -> Result<()> {
    let has_no_copies = |store: Sharing| !store.characteristics().decides_on_copies;
    if has_no_copies(fleet.store)
        && fleet.outages.is_empty()
        && fleet.timeout.is_none()
        && fleet.reshards.is_empty()
    {
        return Ok(());
    }
    Err(bad_input!(
        "a concurrent rule in front of an upstream needs the {} store, with no `outage`, \
         `timeout` or `reshard` in the fleet: change the fleet, or drop the upstream",
        Sharing::all_that(has_no_copies)
    ))
}
