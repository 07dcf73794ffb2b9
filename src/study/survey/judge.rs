//! The evidence against one key, and the excuses that it may have.

use foldhash::HashMap;
use rayon::prelude::*;

use super::behaviour::{Shares, commonest, distinct, is_regular, peak_of};
use super::evidence::{Evidence, Excess, Excuse};
use super::{KeyKind, Keying, Label, Traffic};
use crate::model::Micros;
use crate::model::time::{HOUR, MINUTE};
use crate::trace::KeyId;
use crate::trace::field::route::{ANY, segments};

const SPANS: [Micros; 2] = [MINUTE, HOUR];
/// A person can send up to this much in each span by hand.
const BY_HAND: [u64; 2] = [30, 120];
/// A key is far above the rest if its peak is this many times the usual.
const TIMES_THE_USUAL: f64 = 15.0;
/// It takes this many other keys to say what is usual, and this many of them are asked.
const LEAST_PEERS: usize = 5;
const MOST_PEERS: usize = 2000;
pub(super) const LEAST_FAILURES: u64 = 15;
const LEAST_ADDRESSES_TOGETHER: u64 = 8;
const LEAST_ADDRESSES_OF_A_KEY: u64 = 20;
const LEAST_USERS_OF_A_CROWD: u64 = 10;
const LEAST_TARGETS_OF_A_WALK: u64 = 50;

/// One key, with the requests that no suspect has claimed.
pub(super) struct Sender<'k> {
    pub keying: &'k Keying,
    pub key: KeyId,
    pub rows: Vec<u32>,
    pub route: KeyId,
}

/// Every key's peak in each of `SPANS`, in order: on each route, and under `None` on all together.
type Peaks = HashMap<Option<KeyId>, [Vec<u64>; 2]>;

pub(super) struct Judge<'t, 'a> {
    pub traffic: &'t Traffic<'a>,
    /// The requests that have a label are no longer anyone's peers.
    pub labels: &'t [Label],
}

fn usual_of(sorted: &[u64]) -> u64 {
    sorted[(sorted.len() - 1) * 3 / 4]
}

impl<'t> Judge<'t, '_> {
    pub fn peaks(&self, senders: &[Sender]) -> Peaks {
        let of_sender =
            |sender: &Sender| {
                let mut by_route = sender.rows.clone();
                by_route.sort_by_key(|&row| self.traffic.route(row));
                let routes = by_route
                    .chunk_by(|&one, &next| self.traffic.route(one) == self.traffic.route(next));
                let scopes = routes
                    .map(|rows| (Some(self.traffic.route(rows[0])), rows))
                    .chain([(None, &sender.rows[..])]);
                Vec::from_iter(scopes.map(|(route, rows)| {
                    (route, SPANS.map(|span| peak_of(self.traffic, rows, span)))
                }))
            };
        let mut peaks = Peaks::default();
        // A few keys at a time, since there may be a key for nearly every request.
        for some in senders.chunks(4096) {
            for (route, own) in some.par_iter().flat_map_iter(of_sender).collect::<Vec<_>>() {
                peaks
                    .entry(route)
                    .or_default()
                    .iter_mut()
                    .zip(own)
                    .for_each(|(all, own)| all.push(own));
            }
        }
        peaks
            .values_mut()
            .flatten()
            .for_each(|all| all.sort_unstable());
        peaks
    }

    pub fn addresses(&self, sender: &Sender) -> u64 {
        let of = |addresses: &Keying| {
            distinct(
                sender
                    .rows
                    .iter()
                    .map(|&row| addresses.of_row[row as usize]),
            )
        };
        self.traffic.addresses().map_or(1, of)
    }

    /// A network counts only if many of its addresses take part, and none sends most of it.
    fn addresses_together(&self, sender: &Sender, takes_part: impl Fn(u32) -> bool) -> Option<u64> {
        let addresses = self.traffic.addresses()?;
        let rows = Vec::from_iter(sender.rows.iter().filter(|&&row| takes_part(row)));
        let counts = commonest(rows.iter().map(|&&row| addresses.of_row[row as usize]));
        let is_spread =
            counts.len() as u64 >= LEAST_ADDRESSES_TOGETHER && 3 * counts[0].1 < rows.len() as u64;
        is_spread.then_some(counts.len() as u64)
    }

    pub fn failing(&self, sender: &Sender) -> Option<Evidence> {
        let statuses = commonest(
            sender
                .rows
                .iter()
                .filter_map(|&row| self.traffic.failure(row)),
        );
        let (failures, requests) = (
            statuses.iter().map(|(_, count)| count).sum::<u64>(),
            sender.rows.len() as u64,
        );
        if failures < LEAST_FAILURES || 2 * failures <= requests {
            return None;
        }
        if sender.keying.is_by_network() {
            self.addresses_together(sender, |row| self.traffic.failure(row).is_some())?;
        }
        // A poller may be told "not found" until there is something new.
        let polls = is_regular(self.traffic, &sender.rows)
            && self.is_steady(sender)
            && !self.walks_identifiers(sender);
        let common = statuses.iter().filter(|(_, count)| 20 * count >= failures);
        let statuses = common.map(|&(status, _)| status).collect();
        (!polls).then_some(Evidence::Failing {
            failures,
            requests,
            statuses,
        })
    }

    /// `all` holds how many addresses each key of the kind has, in order.
    pub fn shared(&self, sender: &Sender, all: &[u64]) -> Option<Evidence> {
        let addresses = (!all.is_empty()).then(|| self.addresses(sender))?;
        let usual = if all.len() > LEAST_PEERS {
            usual_of(all)
        } else {
            all[0].min(addresses / 10).max(1)
        };
        if addresses < LEAST_ADDRESSES_OF_A_KEY.max(10 * usual)
            || is_regular(self.traffic, &sender.rows) && self.is_steady(sender)
        {
            return None;
        }
        // A key that is built into an app comes from everywhere, at the hours of everyone else.
        let others = (0..self.labels.len() as u32).filter(|&row| {
            self.labels[row as usize].is_none() && sender.keying.of_row[row as usize] != sender.key
        });
        let rhythm = Shares::of_time(self.traffic, sender.rows.iter().copied())
            .overlap(&Shares::of_time(self.traffic, others));
        let is_most_of_the_log =
            2 * sender.rows.len() > self.labels.len() && self.is_steady(sender);
        (rhythm < 0.8 && !is_most_of_the_log).then_some(Evidence::Shared { addresses, usual })
    }

    pub fn far_above(&self, sender: &Sender, peaks: &Peaks) -> Option<Result<Evidence, Excuse>> {
        let is_on_the_route = |row: u32| self.traffic.route(row) == sender.route;
        let on_the_route = Vec::from_iter(
            sender
                .rows
                .iter()
                .copied()
                .filter(|&row| is_on_the_route(row)),
        );
        let mut excesses = Vec::new();
        for (route, rows) in [(None, &sender.rows), (Some(sender.route), &on_the_route)] {
            for ((span, by_hand), all) in SPANS.into_iter().zip(BY_HAND).zip(&peaks[&route]) {
                let peak = peak_of(self.traffic, rows, span);
                if all.len() > LEAST_PEERS && peak > by_hand {
                    let is_on_the_route = route.is_some() && self.traffic.routes.are_known();
                    excesses.push(Excess {
                        peak,
                        usual: usual_of(all),
                        span,
                        is_on_the_route,
                    });
                }
            }
        }
        let excess = excesses
            .into_iter()
            .max_by(|one, other| one.ratio().total_cmp(&other.ratio()))?;
        if excess.ratio() < TIMES_THE_USUAL {
            return None;
        }
        let evidence = if sender.keying.is_by_network() {
            Evidence::Together {
                addresses: self.addresses_together(sender, is_on_the_route)?,
                excess,
            }
        } else {
            Evidence::FarAbove(excess)
        };
        Some(self.excuse_for(sender).map_or(Ok(evidence), Err))
    }

    fn is_steady(&self, sender: &Sender) -> bool {
        Shares::of_time(self.traffic, sender.rows.iter().copied()).coverage() >= 0.9
    }

    fn walks_identifiers(&self, sender: &Sender) -> bool {
        let mut segments = segments(self.traffic.routes.names.name(sender.route));
        let targets = distinct(sender.rows.iter().map(|&row| self.traffic.target(row)));
        segments.any(|segment| segment == ANY) && targets >= LEAST_TARGETS_OF_A_WALK
    }

    /// How many users or API keys a sender's requests name, and whether most of them name one.
    fn users(&self, sender: &Sender) -> (u64, bool) {
        let fields = self
            .traffic
            .keyings
            .iter()
            .filter(|keying| keying.kind == KeyKind::Name && keying.field.is_some());
        let of_field = |keying: &Keying| {
            let names = sender.rows.iter().map(|&row| keying.of_row[row as usize]);
            let names = Vec::from_iter(names.filter(|&name| !keying.names.name(name).is_empty()));
            (2 * names.len() > sender.rows.len(), distinct(names))
        };
        let (is_named, users) = fields.map(of_field).max().unwrap_or_default();
        (users, is_named)
    }

    /// The other clients that use the sender's main route, each with all its rows.
    fn peers(&self, sender: &Sender) -> Vec<&'t [u32]> {
        let clients = &self.traffic.keyings[0];
        let is_a_peers = |&row: &u32| {
            self.traffic.route(row) == sender.route
                && sender.keying.of_row[row as usize] != sender.key
                && self.labels[row as usize].is_none()
        };
        let mut peers = Vec::from_iter(
            (0..self.labels.len() as u32)
                .filter(is_a_peers)
                .map(|row| clients.of_row[row as usize]),
        );
        peers.sort_unstable();
        peers.dedup();
        let some = peers
            .iter()
            .step_by(peers.len().div_ceil(MOST_PEERS).max(1));
        // Other heavy clients may be doing just what the sender does.
        let light = some
            .map(|&peer| clients.rows_of(peer))
            .filter(|rows| 4 * rows.len() < sender.rows.len());
        light.collect()
    }

    fn excuse_for(&self, sender: &Sender) -> Option<Excuse> {
        let (traffic, rows) = (self.traffic, &sender.rows[..]);
        let (users, is_named) = self.users(sender);
        if is_named && users >= LEAST_USERS_OF_A_CROWD {
            return Some(Excuse::ManyUsers(users));
        }
        let may_be_scraping = !is_named && self.walks_identifiers(sender);
        let is_on_a_timer = is_regular(traffic, rows) && !may_be_scraping;
        let (is_steady, is_modest) = (self.is_steady(sender), 5 * rows.len() < self.labels.len());
        if is_on_a_timer && (is_named || is_steady) || is_named && is_steady && is_modest {
            return Some(Excuse::Polls);
        }
        let own_hours = Shares::of_time(traffic, rows.iter().copied());
        let peers = self.peers(sender);
        if peers.len() < LEAST_PEERS {
            let others = (0..self.labels.len() as u32).filter(|&row| {
                self.labels[row as usize].is_none() && traffic.route(row) != sender.route
            });
            let keeps_usual_hours = own_hours.overlap(&Shares::of_time(traffic, others)) >= 0.7;
            return (is_named || is_on_a_timer || keeps_usual_hours).then_some(Excuse::OwnRoute);
        }
        let alike = Shares::of_routes(traffic, [rows])
            .overlap(&Shares::of_routes(traffic, peers.iter().copied()));
        let rhythm = own_hours.overlap(&Shares::of_time(traffic, peers.concat()));
        let agents = distinct(rows.iter().map(|&row| traffic.agent(row)));
        let is_a_crowd = rhythm >= 0.4 || agents >= 3 || users >= 3;
        (alike >= 0.6 && is_a_crowd).then_some(Excuse::LikeOthers(alike))
    }
}
