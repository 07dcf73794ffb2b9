//! HAProxy: how its stick tables count, and a policy as its configuration.

mod counting;
mod frontend;
mod obstacles;
mod rule;
mod write;

#[cfg(test)]
pub use self::counting::COUNTING;
use super::unread::Unread;
use super::writing::{Order, Written, algorithm_of, counts_each_as_one};
use super::{Feature, Gateway};
use crate::algorithm::Algorithm;
use crate::model::Result;
use crate::policy::{Counting, Policy, WrittenRule};

pub const NAME: &str = "haproxy";
pub const GATEWAY: &dyn Gateway = &Haproxy;

struct Haproxy;

impl Gateway for Haproxy {
    fn product(&self) -> &'static str {
        "HAProxy"
    }

    fn features(&self) -> &'static [Feature] {
        &[
            Feature::DryRun,
            Feature::Listener,
            Feature::Upstream,
            Feature::Threads,
        ]
    }

    fn usual_algorithm(&self, rule: &WrittenRule) -> Algorithm {
        if rule.fixed_burst.is_none() && counts_each_as_one(rule, false) {
            Algorithm::SlidingCounter
        } else {
            Algorithm::TokenBucket
        }
    }

    /// The other algorithms are built from variables, and so count exactly.
    fn count(&self, rule: &mut WrittenRule, has_costs: bool) -> Vec<String> {
        if algorithm_of(rule) == Algorithm::SlidingCounter {
            rule.counting = Counting::Natively(&counting::COUNTING);
        }
        obstacles::of_rule(rule, has_costs)
    }

    fn clash(&self, policy: &Policy) -> Option<String> {
        obstacles::counters(policy).err()
    }

    fn write(&self, order: &Order) -> Result<Written> {
        write::write(order)
    }

    fn unread(&self) -> Option<&'static Unread> {
        Some(&Unread {
            product: "HAProxy",
            sign: r"(?m)^\s*(stick-table\s|http-request\s|(frontend|backend)\s+[\w.-]+\s*$|defaults\s*$)",
            example: "a table of http_req_rate(10s) that tracks src, and denies above 20",
            settings: &[
                r#"limit = "20/10s""#,
                r#"algorithm = "sliding-counter""#,
                "count_refused = true",
            ],
        })
    }
}
