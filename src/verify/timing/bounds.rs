//! Plain algorithms that a rule lies between. The tests of timing need ones whose room never
//! shrinks when a request comes earlier, and not every way of counting is so.

use crate::algorithm::Algorithm;
use crate::algorithm::native::Bounds;
use crate::model::Micros;
use crate::rules::{Rule, Terms};

fn bounds(terms: &Terms) -> Bounds {
    let mut bounds = Bounds::exactly(terms.algorithm, terms.policy);
    if let Some(native) = terms.counting.native() {
        bounds = (native.bounds)(&terms.policy);
    } else if terms.algorithm == Algorithm::AnchoredWindow {
        bounds.strict.0 = Algorithm::SlidingLog;
    }
    bounds
}

pub fn lenient(terms: &Terms) -> Rule {
    let (algorithm, policy) = bounds(terms).lenient;
    Rule { algorithm, policy }
}

pub fn strict(terms: &Terms) -> Rule {
    let (algorithm, policy) = bounds(terms).strict;
    Rule { algorithm, policy }
}

pub fn forgets_after(terms: &Terms) -> Option<Micros> {
    bounds(terms).forgets_after
}

pub fn closes_after(terms: &Terms) -> Micros {
    bounds(terms).closes_after
}
