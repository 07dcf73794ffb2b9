//! Finds the keys that stand out, and tells them from those that are only heavy.
//!
//! The ways of keying are tried in turn. Requests that one has claimed are left out of the next, so a
//! network's addresses are not named again one by one.

use std::cmp::Reverse;

use foldhash::HashMap;
use rayon::prelude::*;

use super::behaviour::commonest;
use super::evidence::{Evidence, Excuse, Heavy, Suspect};
use super::judge::{Judge, LEAST_FAILURES, Sender};
use super::members::{Said, said_by_profile};
use super::{KeyKind, Keying, Label, Members, Survey, Traffic};
use crate::model::{Progress, Result};
use crate::policy::Classes;
use crate::system::interrupt;
use crate::trace::KeyId;

/// Later suspects join the last of their kind.
const MOST_SUSPECTS: usize = 12;
/// Only the heaviest keys are looked at closely, and only if they have this many requests.
const MOST_EXAMINED: usize = 500;
const LEAST_REQUESTS: usize = 200;

struct Search<'t, 'a> {
    traffic: &'t Traffic<'a>,
    said: Vec<Said>,
    labels: Vec<Label>,
    suspects: Vec<Suspect>,
    heavy: Vec<Heavy>,
    members: Members,
}

pub(super) fn find<'a>(
    traffic: Traffic<'a>,
    classes: &Classes,
    progress: &dyn Progress,
) -> Result<Survey<'a>> {
    let mut search = Search {
        traffic: &traffic,
        said: said_by_profile(classes, &traffic.workload.legend),
        labels: vec![None; traffic.columns.len()],
        suspects: Vec::new(),
        heavy: Vec::new(),
        members: Members::default(),
    };
    let mut keyings = Vec::from_iter(&traffic.keyings);
    keyings.sort_by_key(|keying| match keying.kind {
        KeyKind::Name => 0,
        KeyKind::Network => 1,
        KeyKind::Address => 2,
        KeyKind::WideNetwork => 3,
    });
    progress.stage("looking for suspects", keyings.len() as u64);
    for keying in keyings {
        interrupt::check()?;
        search.examine(keying);
        progress.advance(1);
    }
    search.add_the_named();
    search.put_in_order();
    let Search {
        labels,
        suspects,
        heavy,
        members,
        ..
    } = search;
    Ok(Survey {
        traffic,
        suspects,
        heavy,
        members,
        labels,
    })
}

impl<'t> Search<'t, '_> {
    fn said(&self, row: u32) -> Said {
        self.said[self.traffic.columns.extras.profile(row as usize) as usize]
    }

    fn sender(
        &self,
        keying: &'t Keying,
        key: KeyId,
        is_wanted: impl Fn(u32) -> bool,
    ) -> Option<Sender<'t>> {
        let rows = keying.rows_of(key).iter().copied();
        let rows = Vec::from_iter(
            rows.filter(|&row| self.labels[row as usize].is_none() && is_wanted(row)),
        );
        let route = commonest(rows.iter().map(|&row| self.traffic.route(row)))
            .first()?
            .0;
        Some(Sender {
            keying,
            key,
            rows,
            route,
        })
    }

    fn examine(&mut self, keying: &'t Keying) {
        let keys = Vec::from_iter(keying.keys());
        let mut senders: Vec<Sender> = keys
            .par_iter()
            .filter_map(|&key| self.sender(keying, key, |_| true))
            .collect();
        let judge = Judge {
            traffic: self.traffic,
            labels: &self.labels,
        };
        let peaks = judge.peaks(&senders);
        let mut addresses = Vec::from_iter(
            senders
                .iter()
                .filter(|_| keying.kind == KeyKind::Name)
                .map(|sender| judge.addresses(sender)),
        );
        addresses.sort_unstable();
        senders.retain(|sender| sender.rows.len() as u64 >= LEAST_FAILURES);
        senders.sort_by_key(|sender| (Reverse(sender.rows.len()), keying.names.name(sender.key)));
        let verdict = |(rank, sender): (usize, &Sender)| {
            let is_heavy = rank < MOST_EXAMINED && sender.rows.len() >= LEAST_REQUESTS;
            let shared = || {
                is_heavy
                    .then(|| judge.shared(sender, &addresses))
                    .flatten()
                    .map(Ok)
            };
            let far_above = || is_heavy.then(|| judge.far_above(sender, &peaks)).flatten();
            judge
                .failing(sender)
                .map(Ok)
                .or_else(shared)
                .or_else(far_above)
        };
        let verdicts: Vec<_> = senders.par_iter().enumerate().map(verdict).collect();
        for (sender, verdict) in senders.iter().zip(verdicts) {
            let is_spared = 2 * sender
                .rows
                .iter()
                .filter(|&&row| self.said(row) == Said::Spare)
                .count()
                > sender.rows.len();
            match verdict {
                Some(Ok(_)) if is_spared => self.excuse(sender, Excuse::Spared),
                Some(Ok(evidence)) => self.accuse(sender, evidence),
                Some(Err(excuse)) => self.excuse(sender, excuse),
                None => {}
            }
        }
    }

    fn excuse(&mut self, sender: &Sender, excuse: Excuse) {
        // A wide network of ordinary clients is heavy as a matter of course.
        if sender.keying.kind != KeyKind::WideNetwork {
            let name = sender.keying.names.name(sender.key).into();
            self.heavy.push(Heavy {
                name,
                route: sender.route,
                requests: sender.rows.len() as u64,
                excuse,
            });
        }
    }

    /// Returns the place of the suspect that the sender has joined or started.
    fn suspect_for(&mut self, sender: &Sender, evidence: Evidence) -> u8 {
        let noun = sender.keying.noun();
        let is_of_its_kind =
            |suspect: &Suspect| suspect.evidence.kind() == evidence.kind() && suspect.noun == noun;
        let has_no_room = self.suspects.len() >= MOST_SUSPECTS;
        let same = self
            .suspects
            .iter()
            .position(|suspect| is_of_its_kind(suspect) && suspect.route == sender.route);
        let joined = same.or(self
            .suspects
            .iter()
            .rposition(is_of_its_kind)
            .filter(|_| has_no_room));
        let place = joined.unwrap_or_else(|| {
            self.suspects.push(Suspect {
                evidence,
                noun,
                names: Vec::new(),
                route: sender.route,
                requests: 0,
            });
            self.suspects.len() - 1
        });
        self.suspects[place]
            .names
            .push(sender.keying.names.name(sender.key).into());
        place as u8
    }

    fn claim(&mut self, rows: &[u32], place: u8) {
        for &row in rows {
            if self.said(row) != Said::Spare && self.labels[row as usize].is_none() {
                self.labels[row as usize] = Some(place);
                self.suspects[usize::from(place)].requests += 1;
            }
        }
    }

    fn accuse(&mut self, sender: &Sender, evidence: Evidence) {
        let (traffic, keying) = (self.traffic, sender.keying);
        let place = self.suspect_for(sender, evidence);
        if let Some(field) = keying.field.filter(|_| !keying.is_by_network()) {
            let fields = &mut self.members.by_field;
            if fields.last().is_none_or(|(last, _)| *last != field) {
                fields.push((field, HashMap::default()));
            }
            let last = fields.len() - 1;
            fields[last]
                .1
                .insert(keying.names.name(sender.key).into(), place);
            return self.claim(&sender.rows, place);
        }
        // A network may have bystanders, who mostly ask for other things.
        let routes = commonest(sender.rows.iter().map(|&row| traffic.route(row)));
        let is_common = |&(_, count): &(KeyId, u64)| 10 * count >= routes[0].1;
        let common = foldhash::HashSet::from_iter(
            routes
                .iter()
                .filter(|route| is_common(route))
                .map(|&(route, _)| route),
        );
        let clients = &traffic.keyings[0];
        for (client, _) in commonest(sender.rows.iter().map(|&row| clients.of_row[row as usize])) {
            let rows = clients.rows_of(client);
            let taking_part = rows
                .iter()
                .filter(|&&row| common.contains(&traffic.route(row)))
                .count();
            if !keying.is_by_network() || 2 * taking_part > rows.len() {
                self.members
                    .clients
                    .entry(clients.names.name(client).into())
                    .or_insert(place);
                self.claim(rows, place);
            }
        }
    }

    /// What the user said to stop may be several things, so it is grouped by route.
    fn add_the_named(&mut self) {
        if !self.said.contains(&Said::Stop) {
            return;
        }
        let clients = &self.traffic.keyings[0];
        let senders = clients
            .keys()
            .filter_map(|client| self.sender(clients, client, |row| self.said(row) == Said::Stop));
        let mut senders = Vec::from_iter(senders);
        senders.sort_by_key(|sender| Reverse(sender.rows.len()));
        for sender in senders {
            let place = self.suspect_for(&sender, Evidence::Named);
            self.members
                .stopped
                .insert(clients.names.name(sender.key).into(), place);
            self.claim(&sender.rows, place);
        }
    }

    fn put_in_order(&mut self) {
        let mut numbered =
            Vec::from_iter(std::mem::take(&mut self.suspects).into_iter().enumerate());
        numbered.sort_by_key(|(_, suspect)| Reverse(suspect.requests));
        let mut new_places = vec![0; numbered.len()];
        for (new_place, (old_place, suspect)) in (0..).zip(numbered) {
            new_places[old_place] = new_place;
            self.suspects.push(suspect);
        }
        self.labels
            .iter_mut()
            .flatten()
            .for_each(|place| *place = new_places[usize::from(*place)]);
        self.members.renumber(&new_places);
        self.heavy.sort_by_key(|heavy| Reverse(heavy.requests));
    }
}
