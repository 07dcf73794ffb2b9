//! Notes a request's routes and keys under every leaning, from its ways through the routers.

use super::pending::Draft;
use super::ways::{choose, doubts_that_matter};
use super::{Leaning, Mark, WantedRouter, Way};

/// What the routers add to a request's extras. A key that is the client's own is left out.
#[derive(Default, PartialEq)]
pub(super) struct Routed {
    marks: Vec<Mark>,
    keys: Vec<(usize, Vec<u8>)>,
}

impl Routed {
    #[inline]
    pub fn add_to(&self, draft: &mut Draft, client: &[u8]) {
        draft.marks.extend(&self.marks);
        for (column, key) in self.keys.iter().filter(|(_, key)| key != client) {
            draft.keys[*column].clone_from(key);
        }
    }

    /// About how much it holds on the heap.
    pub fn bytes(&self) -> usize {
        32 + self
            .keys
            .iter()
            .map(|(_, key)| key.len() + 64)
            .sum::<usize>()
    }
}

/// `all` holds the ways through each router.
pub(super) fn routed_by(routers: &[WantedRouter], all: &[Vec<Way>], client: &[u8]) -> Routed {
    let mut routed = Routed::default();
    let likeliest = choose(all, Leaning::Likeliest);
    for (wanted, way) in routers.iter().zip(&likeliest) {
        add_way(wanted, Leaning::Likeliest, way, client, &mut routed);
    }
    let is_certain = |ways: &Vec<Way>| ways.iter().all(|way| way.has_the_effect_of(&ways[0]));
    if all.iter().all(is_certain) {
        return routed;
    }
    for ((wanted, ways), way) in routers.iter().zip(all).zip(&likeliest) {
        let doubts = doubts_that_matter(ways, way).into_iter();
        routed
            .marks
            .extend(doubts.map(|doubt| wanted.mark_of_doubt(doubt)));
    }
    let mut leanings = vec![Leaning::Lenient, Leaning::Strict];
    if routers.len() > 1 {
        leanings.extend([Leaning::Harsher, Leaning::Milder]);
    }
    for leaning in leanings {
        for ((wanted, way), usual) in routers.iter().zip(choose(all, leaning)).zip(&likeliest) {
            if !way.has_the_effect_of(usual) {
                routed.marks.push(wanted.mark_of_departure(leaning));
                add_way(wanted, leaning, way, client, &mut routed);
            }
        }
    }
    routed
}

fn add_way(wanted: &WantedRouter, leaning: Leaning, way: &Way, client: &[u8], routed: &mut Routed) {
    let route = way.route.map(|route| wanted.mark_of_route(leaning, route));
    routed.marks.extend(route);
    for own in 0..wanted.router.key_count() {
        let column = wanted.key(leaning, own);
        match way.keys.iter().find(|(given, _)| *given == own) {
            None => routed.marks.push(Mark::lacking_key(column)),
            Some((_, key)) if key != client => routed.keys.push((column, key.clone())),
            Some(_) => {}
        }
    }
}
