//! Accepted attempts on their way through the upstream.
//!
//! Two things reach back from there to the limiter. A request holds its place under a `concurrent`
//! rule until its work ends, and a client that gets no answer in time may send it again.

use foldhash::HashMap;

use super::Simulation;
use super::own_slots::OwnSlots;
use crate::audit::{Grid, Served};
use crate::fleet::config::{Fleet, Sharing};
use crate::fleet::events::{Event, Flight, Step};
use crate::fleet::retry::Advice;
use crate::model::time::MAX_TIME;
use crate::model::{Micros, OptionName, Result, bad_input};
use crate::replay::Slots;
use crate::rules::Change;
use crate::upstream::{Tally, Upstream, Workers};

pub(super) struct Behind {
    timeout: Option<Micros>,
    workers: Workers,
    pub tally: Tally,
    /// For each attempt on its way that holds places, by its event's sequence number: when it will
    /// reach the upstream, by the clock that those places are kept on.
    reaches_by_its_clock: HashMap<u64, Micros>,
}

impl Behind {
    pub fn new(upstream: Upstream, grid: Grid) -> Self {
        Self {
            timeout: upstream.timeout.map(|timeout| timeout.0),
            workers: Workers::new(upstream),
            tally: Tally::new(upstream, grid),
            reaches_by_its_clock: HashMap::default(),
        }
    }

    /// When the client stops waiting for this attempt.
    fn deadline(&self, flight: Flight) -> Micros {
        self.timeout
            .map_or(Micros::MAX, |timeout| flight.arrived + timeout)
    }
}

/// Fails if a place could be held in a copy of an account, where its end could not be put right.
pub(super) fn check_for_places(fleet: &Fleet) -> Result<()> {
    let has_no_copies = matches!(
        fleet.store,
        Sharing::Local | Sharing::Split | Sharing::Shared
    );
    if has_no_copies
        && fleet.outages.is_empty()
        && fleet.timeout.is_none()
        && fleet.reshards.is_empty()
    {
        return Ok(());
    }
    Err(bad_input!(
        "a concurrent rule in front of an upstream needs the shared, local or split store, with no \
         `outage`, `timeout` or `reshard` in the fleet: change that, or drop the upstream"
    ))
}

impl Simulation<'_, '_> {
    fn behind(&mut self) -> &mut Behind {
        self.behind
            .as_mut()
            .expect("only a run with an upstream sends to it")
    }

    /// Call this while `claims` are still the attempt's. It was accepted at `now`, by a clock that
    /// read `stamp`.
    pub(super) fn send_upstream(
        &mut self,
        flight: Flight,
        served: Served,
        stamp: Micros,
        now: Micros,
    ) {
        let event = self.queue.schedule(served.at, Step::ReachUpstream, flight);
        if self.claims.iter().any(|claim| claim.terms.is_concurrent()) {
            let reaches = stamp + (served.at - now);
            self.behind().reaches_by_its_clock.insert(event, reaches);
        }
        let deadline = self.behind().deadline(flight);
        if served.at > deadline {
            self.send_again(flight, deadline.max(now));
        }
    }

    pub(super) fn reach_upstream(&mut self, event: Event) -> Result<()> {
        let Event {
            flight, time: now, ..
        } = event;
        let duration = self
            .selector
            .duration(&self.columns.extras, flight.row as usize);
        let behind = self.behind();
        let turn = behind.workers.take(now, duration);
        let end = turn.map_or(now, |turn| turn.end);
        if end > MAX_TIME + MAX_TIME {
            return Err(bad_input!([
                "the upstream would need centuries for its work: check the durations' unit, or \
                 give more ",
                OptionName::Workers
            ]));
        }
        behind.tally.add(flight.arrived, now, turn);
        let deadline = behind.deadline(flight);
        if let Some(reaches) = behind.reaches_by_its_clock.remove(&event.sequence) {
            self.move_end(flight, reaches, reaches + (end - now), end);
        }
        if turn.is_some() && end <= deadline {
            let first_sent = self.request(flight).time;
            self.figures.time_to_success.record(end - first_sent);
        } else if now <= deadline {
            self.send_again(flight, end.min(deadline));
        }
        Ok(())
    }

    /// The places were taken as if the request would not wait for a worker. Now that its end is
    /// known, they are held until then. `now` and `end` are by the places' own clock.
    fn move_end(&mut self, flight: Flight, now: Micros, end: Micros, true_end: Micros) {
        self.select(flight);
        for claim in self
            .claims
            .iter()
            .filter(|claim| claim.terms.is_concurrent())
        {
            let mut own = OwnSlots {
                of_all: &mut self.local,
                machine: flight.gateway,
            };
            let slot = match self.fleet.store {
                Sharing::Shared => self.central.slots.slot(claim),
                _ => own.slot(claim),
            };
            slot.account
                .apply(claim, Change::Release(now + claim.duration), now);
            slot.account.apply(claim, Change::Hold(end), now);
            self.footprint.in_flight(flight.arrived, true_end);
        }
    }

    /// The limiter let this attempt through, so its outcome is kept beside that of the next.
    fn send_again(&mut self, flight: Flight, now: Micros) {
        if self.retry(flight, now, Advice::None) {
            self.sent_again
                .push((flight.row, self.outcomes[flight.row as usize]));
        }
    }
}
