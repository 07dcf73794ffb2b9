//! Traefik: how `rateLimit` counts, and a policy as its configuration.

mod counting;
mod matcher;
mod write;

use super::unread::Unread;
use super::writing::{
    Order, Written, algorithm_of, beyond_a_plain_bucket, may_overlap, under_comments,
};
use super::{Feature, Gateway};
use crate::model::Result;
use crate::model::text::quoted;
use crate::policy::{Counting, Policy, WrittenRule};

pub const NAME: &str = "traefik";
pub const GATEWAY: &dyn Gateway = &Traefik;

struct Traefik;

impl Gateway for Traefik {
    fn product(&self) -> &'static str {
        "Traefik"
    }

    fn features(&self) -> &'static [Feature] {
        &[Feature::Upstream, Feature::Routers]
    }

    fn count(&self, rule: &mut WrittenRule, has_costs: bool) -> Vec<String> {
        let mut obstacles = beyond_a_plain_bucket(rule, has_costs);
        if algorithm_of(rule).queues() {
            obstacles.push(
                "has a queue. The closest choice is algorithm = \"token-bucket\", which accepts the same \
                 requests"
                    .into(),
            );
        }
        rule.counting = Counting::Natively(&counting::COUNTING);
        obstacles
    }

    fn clash(&self, policy: &Policy) -> Option<String> {
        let rules = policy.rules();
        rules.iter().enumerate().find_map(|(index, rule)| {
            let earlier = rules[..index].iter().find(|earlier| may_overlap(rule, earlier))?;
            Some(format!(
                "the rules {} and {} may apply to one request, and a chain of limiters charges the \
                 first for what the second refuses. The closest choice is to give them one `group`, so that \
                 only the first applies",
                quoted(&earlier.name),
                quoted(&rule.name)
            ))
        })
    }

    fn write(&self, order: &Order) -> Result<Written> {
        write::write(order)
    }

    /// Traefik runs the file as a Go template first, comments and all.
    fn with_heading(&self, lines: &[String], text: &str) -> String {
        under_comments("#", lines, text).replace("{{", r#"{{"{{"}}"#)
    }

    fn unread(&self) -> Option<&'static Unread> {
        Some(&Unread {
            product: "Traefik",
            sign: r#"traefik\.|\bmiddlewares["']?\s*[:.\]]|\brateLimit["']?\s*[:\]]"#,
            example: "a rateLimit with average 10, period 1s and burst 50",
            settings: &[
                r#"limit = "10/1s""#,
                "burst = 50",
                r#"algorithm = "token-bucket""#,
            ],
        })
    }
}
