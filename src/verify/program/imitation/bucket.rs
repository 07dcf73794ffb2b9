//! The token bucket, with its quirks. As in the real one, a token is `W` parts and each microsecond
//! adds `L` of them.

use super::{Quirk, State, Terms};

#[derive(Clone, PartialEq)]
pub struct Bucket {
    parts: i128,
    counted_at: i128,
    /// The time that a fixed beat of refills counts from.
    first_seen: i128,
}

impl Bucket {
    fn earned(&self, terms: &Terms, now: i128) -> i128 {
        let in_steps_of =
            |step: i128, from: i128, to: i128| ((to - from) * terms.limit).div_euclid(step) * step;
        let on_the_beat = |step: i128| {
            in_steps_of(step, self.first_seen, now)
                - in_steps_of(step, self.first_seen, self.counted_at)
        };
        let loses_parts = [
            Quirk::LosesParts,
            Quirk::LosesPartsOnRefill,
            Quirk::LosesPartsOnAccept,
        ];
        if terms.has(Quirk::RefillsByToken) {
            on_the_beat(terms.window)
        } else if terms.has(Quirk::RefillsByWindow) {
            on_the_beat((terms.limit * terms.window).max(1))
        } else if loses_parts.into_iter().any(|quirk| terms.has(quirk)) {
            in_steps_of(terms.window, self.counted_at, now)
        } else {
            in_steps_of(1, self.counted_at, now)
        }
    }

    fn parts_at(&self, terms: &Terms, now: i128) -> i128 {
        let parts = self.parts + self.earned(terms, now);
        if terms.has(Quirk::NoCap) {
            parts
        } else {
            parts.min(terms.capacity * terms.window)
        }
    }
}

impl State for Bucket {
    const HAS_EDGES: bool = false;

    fn new(terms: &Terms, first_seen: i128) -> Self {
        Self {
            parts: if terms.has(Quirk::StartsEmpty) {
                0
            } else {
                terms.capacity * terms.window
            },
            counted_at: first_seen,
            first_seen,
        }
    }

    fn allows(&self, terms: &Terms, now: i128, cost: i128) -> bool {
        let needed = if terms.has(Quirk::SpendsPartToken) {
            1
        } else {
            cost * terms.window + i128::from(terms.has(Quirk::NeedsSpareToken))
        };
        self.parts_at(terms, now) >= needed
    }

    fn record(&mut self, terms: &Terms, now: i128, cost: i128, is_accepted: bool) {
        let is_refused = !is_accepted;
        let keeps_tokens =
            is_refused && (terms.has(Quirk::DropsRefill) || terms.has(Quirk::LosesPartsOnAccept));
        let keeps_time = is_refused
            && (terms.has(Quirk::RefillsTwice) || terms.has(Quirk::LosesPartsOnAccept))
            || terms.has(Quirk::LosesPartsOnRefill) && self.earned(terms, now) == 0;
        if !keeps_tokens {
            self.parts = self.parts_at(terms, now);
        }
        if !keeps_time {
            self.counted_at = now;
        }
        if terms.is_charged(is_accepted) {
            self.parts -= cost * terms.window;
        } else if terms.has(Quirk::RefusalEmpties) {
            self.parts = 0;
        }
    }
}
