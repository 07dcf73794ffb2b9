//! The refusals that a log has of its own.

use super::Loaded;
use crate::model::{Place, Result};
use crate::policy::{Routing, RuleSet, Selector};
use crate::scenario::Scenario;
use crate::trace::extras::Wants;
use crate::trace::field::Filter;

const TOO_MANY_REQUESTS: u16 = 429;

pub struct LoggedRefusals {
    pub requests: u64,
    pub statuses: Vec<u16>,
}

fn has_status(status: u16) -> Filter {
    format!("status={status}")
        .parse()
        .expect("it is a sound filter")
}

/// The first policy is the one that may have written the log.
fn own_statuses(scenario: &Scenario) -> Vec<u16> {
    let routing = scenario.variants[0].policy.routing();
    routing.map(Routing::refusal_statuses).unwrap_or_default()
}

impl LoggedRefusals {
    pub(super) fn add_to(wants: &mut Wants, scenario: &Scenario) -> Result<()> {
        wants.optionally(|wants| {
            let mut statuses = own_statuses(scenario).into_iter();
            statuses.try_for_each(|status| wants.add_test(&has_status(status), &Place::default()))
        })
    }

    /// Returns `None` if the log has none.
    pub(super) fn count(
        scenario: &Scenario,
        loaded: &Loaded,
        first: &RuleSet,
    ) -> Result<Option<Self>> {
        let mut counts = Vec::new();
        let legend = &loaded.workload.legend;
        let own = own_statuses(scenario);
        if !own.is_empty() {
            let selector = Selector::new(first, legend);
            for (profile, requests) in legend
                .profiles()
                .zip(loaded.workload.requests_by_profile()?)
            {
                let route = selector
                    .route(profile)
                    .filter(|route| route.shows_refusals());
                let status = route.map(|route| route.refusal_status);
                let is_logged = |&status: &u16| {
                    legend
                        .wants()
                        .holds(&has_status(status), &legend.marks(profile))
                };
                counts.extend(status.filter(is_logged).map(|status| (status, requests)));
            }
        }
        if !own.contains(&TOO_MANY_REQUESTS) {
            counts.push((TOO_MANY_REQUESTS, loaded.reading.status_429));
        }
        counts.retain(|&(_, requests)| requests > 0);
        let mut statuses: Vec<u16> = counts.iter().map(|&(status, _)| status).collect();
        statuses.sort_unstable();
        statuses.dedup();
        let requests = counts.iter().map(|(_, requests)| requests).sum();
        Ok((requests > 0).then_some(Self { requests, statuses }))
    }
}
