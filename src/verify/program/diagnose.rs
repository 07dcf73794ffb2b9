//! Looks for the simplest imitation that gives all of a program's answers.

use rayon::prelude::*;

use super::imitation::Imitation;
use super::quirk::{Quirk, Quirks};
use super::request::Exchange;
use crate::model::Micros;
use crate::model::parse::Words;
use crate::model::time::{MICROSECOND, MILLISECOND};
use crate::policy::Rule;

const MOST_QUIRKS: u32 = 3;
/// The error of 64-bit floats on today's clock is within the first of these tolerances.
const TOLERANCES: [Micros; 4] = [MICROSECOND, Micros(10), Micros(100), MILLISECOND];

/// `rules` are the algorithms to try, the likeliest first.
pub fn diagnose(rules: &[Rule], exchanges: &[&Exchange]) -> Option<Imitation> {
    let mut candidates: Vec<Imitation> = Vec::new();
    for &rule in rules {
        // A tolerance near the time between requests would excuse a real fault.
        let is_small = |tolerance: &Micros| {
            *tolerance == MICROSECOND || *tolerance * 10 <= rule.quota.window / rule.quota.limit
        };
        let tolerances = TOLERANCES.into_iter().filter(is_small);
        let inexact = tolerances.flat_map(|tolerance| [(tolerance, false), (tolerance, true)]);
        for (tolerance, rounds_everywhere) in [(Micros::ZERO, false)].into_iter().chain(inexact) {
            candidates.extend(sets_of_quirks(rule).into_iter().map(|quirks| Imitation {
                rule,
                quirks,
                tolerance,
                rounds_everywhere,
            }));
        }
    }
    // A tolerance counts as one more quirk, and one that holds everywhere as two. A named quirk is
    // preferred to either.
    let oddities = |imitation: &Imitation| {
        imitation.quirks.count()
            + u32::from(imitation.tolerance > Micros::ZERO)
            + u32::from(imitation.rounds_everywhere)
    };
    // On a clock that stands still, every request is at an edge and a tolerance excuses anything.
    // It would also add too many readings to those of unknown offsets.
    let is_vague = |Imitation {
                        quirks, tolerance, ..
                    }: &Imitation| {
        *tolerance > Micros::ZERO
            && [Quirk::SecondClock, Quirk::NeverRecovers, Quirk::KeyOffsets]
                .into_iter()
                .any(|quirk| quirks.has(quirk))
    };
    candidates.retain(|imitation| oddities(imitation) <= MOST_QUIRKS && !is_vague(imitation));
    // Offsets can explain a window whose edges are only rounded, so they are tried last.
    let has_offsets = |imitation: &Imitation| imitation.quirks.has(Quirk::KeyOffsets);
    candidates.sort_by_key(|imitation| {
        (
            has_offsets(imitation),
            oddities(imitation),
            imitation.rounds_everywhere,
            imitation.tolerance,
        )
    });
    candidates
        .into_par_iter()
        .by_exponential_blocks()
        .find_first(|imitation| exchanges.iter().all(|exchange| imitation.follows(exchange)))
}

/// Every set of a few quirks that the algorithm could have.
fn sets_of_quirks(rule: Rule) -> Vec<Quirks> {
    let mut sets = vec![Quirks::default()];
    for quirk in Quirk::all().filter(|quirk| quirk.fits(rule.algorithm)) {
        let with_room = sets.iter().filter(|set| set.count() < MOST_QUIRKS);
        let larger: Vec<Quirks> = with_room.map(|set| set.with(quirk)).collect();
        sets.extend(larger);
    }
    sets
}
