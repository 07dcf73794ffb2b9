//! Takes a request through each router, and notes its routes and keys under every leaning.

use super::pending::Draft;
use super::ways::{choose, doubts_that_matter};
use super::{Fields, Leaning, Logged, Mark, WantedRouter, Way};
use crate::trace::field::path::without_log_escapes;

/// Gives `ask` the request as the router is to see it.
pub(super) fn with_logged<T>(
    wanted: &WantedRouter,
    fields: &(impl Fields + ?Sized),
    client: &[u8],
    may_have_replaced_address: bool,
    ask: impl FnOnce(&Logged) -> T,
) -> T {
    let written: Vec<_> = wanted
        .fields
        .iter()
        .map(|&field| fields.given(field))
        .collect();
    let unescaped = Vec::from_iter(
        written
            .iter()
            .map(|text| text.as_deref().map(without_log_escapes)),
    );
    ask(&Logged {
        fields: &Vec::from_iter(unescaped.iter().map(Option::as_deref)),
        client,
        may_have_replaced_address,
    })
}

#[inline(never)]
pub(super) fn add_routed(
    routers: &[WantedRouter],
    fields: &(impl Fields + ?Sized),
    client: &[u8],
    draft: &mut Draft,
) {
    let may_have_replaced_address = routers
        .iter()
        .any(|wanted| wanted.router.replaces_addresses());
    let ways_through = |wanted: &WantedRouter| {
        let ways = |request: &Logged| wanted.router.ways(request);
        with_logged(wanted, fields, client, may_have_replaced_address, ways)
    };
    let all: Vec<Vec<Way>> = routers.iter().map(ways_through).collect();
    let likeliest = choose(&all, Leaning::Likeliest);
    for (wanted, way) in routers.iter().zip(&likeliest) {
        add_way(wanted, Leaning::Likeliest, way, client, draft);
    }
    let is_certain = |ways: &Vec<Way>| ways.iter().all(|way| way.has_the_effect_of(&ways[0]));
    if all.iter().all(is_certain) {
        return;
    }
    for ((wanted, ways), way) in routers.iter().zip(&all).zip(&likeliest) {
        let doubts = doubts_that_matter(ways, way).into_iter();
        draft
            .marks
            .extend(doubts.map(|doubt| wanted.mark_of_doubt(doubt)));
    }
    let mut leanings = vec![Leaning::Lenient, Leaning::Strict];
    if routers.len() > 1 {
        leanings.extend([Leaning::Harsher, Leaning::Milder]);
    }
    for leaning in leanings {
        for ((wanted, way), usual) in routers.iter().zip(choose(&all, leaning)).zip(&likeliest) {
            if !way.has_the_effect_of(usual) {
                draft.marks.push(wanted.mark_of_departure(leaning));
                add_way(wanted, leaning, way, client, draft);
            }
        }
    }
}

fn add_way(wanted: &WantedRouter, leaning: Leaning, way: &Way, client: &[u8], draft: &mut Draft) {
    let route = way.route.map(|route| wanted.mark_of_route(leaning, route));
    draft.marks.extend(route);
    for own in 0..wanted.router.key_count() {
        let column = wanted.key(leaning, own);
        match way.keys.iter().find(|(given, _)| *given == own) {
            None => draft.marks.push(Mark::lacking_key(column)),
            Some((_, key)) if key != client => draft.keys[column].clone_from(key),
            Some(_) => {}
        }
    }
}
