//! Takes a request through each router, and notes its routes and keys under every leaning.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::memo::{Memo, Routed};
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
    // This is done for every request, so the usual number of fields takes no allocation.
    const USUAL_MOST: usize = 20;
    let mut texts = SmallVec::<[_; USUAL_MOST]>::new();
    for &field in &wanted.fields {
        let mut text = fields.given(field);
        if let Some(Cow::Owned(unescaped)) = text.as_deref().map(without_log_escapes) {
            text = Some(unescaped.into());
        }
        texts.push(text);
    }
    ask(&Logged {
        fields: &SmallVec::<[_; USUAL_MOST]>::from_iter(texts.iter().map(Option::as_deref)),
        client,
        may_have_replaced_address,
    })
}

#[inline(never)]
pub(super) fn add_routed(
    routers: &[WantedRouter],
    memo: &mut Memo,
    fields: &(impl Fields + ?Sized),
    client: &[u8],
    draft: &mut Draft,
) {
    let may_have_replaced_address = routers
        .iter()
        .any(|wanted| wanted.router.replaces_addresses());
    let Draft {
        marks,
        keys,
        likeness,
        ..
    } = draft;
    let mut add = |routed: &Routed| {
        marks.extend(&routed.marks);
        for (column, key) in routed.keys.iter().filter(|(_, key)| key != client) {
            keys[*column].clone_from(key);
        }
    };
    likeness.clear();
    let has_a_likeness = routers.iter().all(|wanted| {
        let write = |request: &Logged| wanted.router.write_likeness(request, likeness);
        let is_written = with_logged(wanted, fields, client, may_have_replaced_address, write);
        likeness.extend([u8::MAX; 4]);
        is_written
    });
    if has_a_likeness && let Some(routed) = memo.recall(likeness) {
        return add(routed);
    }
    let ways_through = |wanted: &WantedRouter| {
        let ways = |request: &Logged| wanted.router.ways(request);
        with_logged(wanted, fields, client, may_have_replaced_address, ways)
    };
    let all: Vec<Vec<Way>> = routers.iter().map(ways_through).collect();
    let routed = routed_by(routers, &all, client);
    add(&routed);
    if has_a_likeness && !all.iter().flatten().any(|way| way.is_personal) {
        memo.remember(likeness, routed);
    }
}

/// `all` holds the ways through each router.
fn routed_by(routers: &[WantedRouter], all: &[Vec<Way>], client: &[u8]) -> Routed {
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
