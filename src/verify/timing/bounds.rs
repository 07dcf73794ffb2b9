//! Simpler algorithms that bound a rule: one is at least as strict, and one at least as lenient.
//! The tests of timing need an algorithm whose room never shrinks when a request comes earlier, and
//! some ways of counting lack that property.

use crate::algorithm::Algorithm;
use crate::algorithm::native::Bounds;
use crate::model::Micros;
use crate::policy::{Rule, Terms};

fn bounds(terms: &Terms) -> Bounds {
    let mut bounds = Bounds::exactly(terms.algorithm, terms.quota);
    if let Some(native) = terms.counting.native() {
        bounds = (native.bounds)(&terms.quota);
    } else if terms.algorithm == Algorithm::AnchoredWindow {
        bounds.strict.0 = Algorithm::SlidingLog;
    }
    bounds
}

pub fn lenient(terms: &Terms) -> Rule {
    let (algorithm, quota) = bounds(terms).lenient;
    Rule { algorithm, quota }
}

pub fn strict(terms: &Terms) -> Rule {
    let (algorithm, quota) = bounds(terms).strict;
    Rule { algorithm, quota }
}

pub fn forgets_after(terms: &Terms) -> Option<Micros> {
    bounds(terms).forgets_after
}

pub fn closes_after(terms: &Terms) -> Micros {
    bounds(terms).closes_after
}
