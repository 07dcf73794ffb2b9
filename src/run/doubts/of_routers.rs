//! The doubts about which way requests went through a gateway's configuration.

use std::cmp::Reverse;

use super::Doubt;
use crate::model::text::{count, listed};
use crate::model::{Place, Result, message};
use crate::trace::Workload;
use crate::trace::extras::{Doubt as RouterDoubt, Leaning, Legend, Profile};

const MOST_PLACES_NAMED: usize = 3;

/// The leanings under which some request goes another way, after the likeliest.
pub fn leanings_of(legend: &Legend) -> Vec<Leaning> {
    let routers = &legend.wants().routers;
    let is_in_use = |&leaning: &Leaning| {
        leaning == Leaning::Likeliest
            || routers
                .iter()
                .any(|router| legend.has_departures(router, leaning))
    };
    Leaning::ALL.into_iter().filter(is_in_use).collect()
}

/// The doubts of several lines that say the same.
struct Alike<'a> {
    first: &'a RouterDoubt,
    places: Vec<&'a Place>,
    profiles: Vec<Profile>,
}

/// The doubts about any request whose profile `matters`, those about the most requests first.
pub fn router_doubts(workload: &Workload, matters: impl Fn(Profile) -> bool) -> Result<Vec<Doubt>> {
    let legend = &workload.legend;
    let mut all: Vec<Alike> = Vec::new();
    for router in &legend.wants().routers {
        for profile in legend.profiles() {
            for doubt in router.doubts_among(&legend.marks(profile)) {
                let says_the_same = |known: &Alike| {
                    known.first.text == doubt.text && known.first.settle_with == doubt.settle_with
                };
                let index = all.iter().position(says_the_same).unwrap_or(all.len());
                if index == all.len() {
                    all.push(Alike {
                        first: doubt,
                        places: Vec::new(),
                        profiles: Vec::new(),
                    });
                }
                let alike = &mut all[index];
                alike.profiles.push(profile);
                if !alike.places.contains(&&doubt.place) {
                    alike.places.push(&doubt.place);
                }
            }
        }
    }
    all.retain(|alike| alike.profiles.iter().copied().any(&matters));
    if all.is_empty() {
        return Ok(Vec::new());
    }
    let requests = workload.requests_by_profile()?;
    let mut doubts: Vec<Doubt> = all
        .into_iter()
        .map(|alike| alike.merged(&requests))
        .collect();
    doubts.sort_by_key(|doubt| Reverse(doubt.requests));
    Ok(doubts)
}

impl Alike<'_> {
    fn merged(mut self, requests_by_profile: &[u64]) -> Doubt {
        self.profiles.sort_unstable();
        self.profiles.dedup();
        let requests = self
            .profiles
            .iter()
            .map(|&profile| requests_by_profile[profile as usize]);
        let mut places: Vec<String> = self.places.iter().map(ToString::to_string).collect();
        places.sort();
        if places.len() > MOST_PLACES_NAMED {
            let more = places.split_off(MOST_PLACES_NAMED).len();
            places.push(format!("{} more", count(more as u64)));
        }
        let text = message![self.first.text.clone(), " (", listed(places), ")"];
        Doubt::new(text, requests.sum(), self.first.settle_with.clone())
    }
}
