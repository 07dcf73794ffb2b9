//! nginx: how `limit_req` counts, its configuration as a policy, and a policy as its configuration.

mod as_rules;
mod config;
mod counting;
mod parse;
mod patch;
mod rate;
mod read;
mod route;
mod write;
mod zone_memory;

#[cfg(test)]
pub use self::counting::COUNTING;
use self::rate::NginxRate;
use super::writing::{Order, Written, algorithm_of, beyond_a_plain_bucket};
use super::{Configuration, Deployment, Feature, Gateway};
use crate::model::time::MINUTE;
use crate::model::{MAX_AMOUNT, Micros, Quota, Result};
use crate::policy::{Counting, Policy, WrittenRule};

pub const NAME: &str = "nginx";
pub const GATEWAY: &dyn Gateway = &Nginx;

struct Nginx;

impl Gateway for Nginx {
    fn product(&self) -> &'static str {
        "nginx"
    }

    fn features(&self) -> &'static [Feature] {
        &[
            Feature::RequestsInFlight,
            Feature::DryRun,
            Feature::KeyVariables,
            Feature::Patches,
            Feature::Queues,
        ]
    }

    fn count(&self, rule: &mut WrittenRule, has_costs: bool) -> Vec<String> {
        if rule.is_concurrent() {
            return beyond_limit_conn(rule);
        }
        let mut obstacles = beyond_a_plain_bucket(rule, has_costs);
        match in_whole_requests_a_minute(rule) {
            Some(quota) => rule.quota = quota,
            None => obstacles.push(format!(
                "is {}, and nginx's rates go from 1/1m to 1M/1s, with a burst of up to 10^9. Use \
                 the nearest limit in that range",
                rule.quota
            )),
        }
        rule.counting = Counting::Natively(&counting::COUNTING);
        obstacles
    }

    fn write(&self, order: &Order) -> Result<Written> {
        write::write(order)
    }

    fn limit_step(&self, window: Micros) -> Option<u64> {
        Some(rate::exact_step(window))
    }

    fn read(&self, configuration: &Configuration) -> Option<Result<Policy>> {
        read::is_configuration(configuration.path, configuration.text)
            .then(|| read::read(configuration))
    }

    fn deployment(&self, configuration: &Configuration) -> Option<Result<Box<dyn Deployment>>> {
        read::is_configuration(configuration.path, configuration.text)
            .then(|| Ok(Box::new(patch::OwnFiles::read(configuration)?) as _))
    }
}

fn in_whole_requests_a_minute(rule: &WrittenRule) -> Option<Quota> {
    let Quota { burst, at_once, .. } = rule.quota;
    let at_once = if algorithm_of(rule).queues() {
        at_once
    } else {
        MAX_AMOUNT
    };
    let rate = NginxRate::nearest_to(rule.quota)?;
    let quota = Quota::per(rate.a_minute, MINUTE).and_then(|quota| quota.with_burst(burst));
    quota.ok()?.with_at_once(at_once).ok()
}

/// What keeps a limit on requests in flight from being written as `limit_conn`.
fn beyond_limit_conn(rule: &WrittenRule) -> Vec<String> {
    let mut obstacles = Vec::new();
    if rule.quota.burst > u16::MAX.into() {
        obstacles.push("has over 65,535 places. The closest choice is that many".into());
    }
    if rule.ban.is_some() {
        obstacles.push("has a ban. The closest choice is no ban".into());
    }
    obstacles
}
