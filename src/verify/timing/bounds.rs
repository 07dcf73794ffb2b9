//! Plain algorithms that a rule lies between. The tests of timing need ones whose room never
//! shrinks when a request comes earlier, and not every way of counting is so.

use crate::algorithm::native::{nginx, traefik};
use crate::algorithm::{Algorithm, Native};
use crate::model::time::SECOND;
use crate::model::{Micros, Policy};
use crate::rules::{Rule, Terms};

/// A rule that accepts all that these terms do, unless they forget a key.
pub fn lenient(terms: &Terms) -> Rule {
    let (algorithm, policy) = match terms.native {
        None => (terms.algorithm, terms.policy),
        Some(Native::InFlight) => unreachable!("only rates are verified"),
        Some(Native::Nginx) => (Algorithm::Gcra, at_nginxs_rate(terms.policy, 1000)),
        Some(Native::Haproxy) => (Algorithm::AnchoredWindow, terms.policy),
        Some(Native::Traefik) => (Algorithm::Gcra, terms.policy),
    };
    Rule { algorithm, policy }
}

/// A rule that never has more room than these terms, after the same requests.
pub fn strict(terms: &Terms) -> Rule {
    let policy = terms.policy;
    let (algorithm, policy) = match (terms.native, terms.algorithm) {
        (None, Algorithm::AnchoredWindow) => (Algorithm::SlidingLog, policy),
        // Rounding loses less than a thousandth of a request each time that one is accepted.
        (Some(Native::Nginx), _) if !nginx::rate_of(&policy).is_multiple_of(1000) => {
            (Algorithm::Gcra, at_nginxs_rate(policy, 1001))
        }
        (Some(Native::Haproxy), _) => (
            Algorithm::SlidingLog,
            Policy {
                window: 2 * policy.window,
                ..policy
            },
        ),
        _ => return lenient(terms),
    };
    Rule { algorithm, policy }
}

fn at_nginxs_rate(policy: Policy, thousandths_a_request: u64) -> Policy {
    Policy {
        limit: nginx::rate_of(&policy),
        window: thousandths_a_request * SECOND,
        ..policy
    }
}

/// The shortest silence after which a key may have been forgotten while its state still mattered.
pub fn forgets_after(terms: &Terms) -> Option<Micros> {
    (terms.native == Some(Native::Traefik)).then(|| traefik::memory(&terms.policy) - SECOND)
}

/// For windows that start at a key's first request, the silence after which none is open.
pub fn closes_after(terms: &Terms) -> Micros {
    terms.policy.window
        * if terms.native == Some(Native::Haproxy) {
            2
        } else {
            1
        }
}
