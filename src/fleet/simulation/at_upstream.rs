//! Accepted attempts on their way through the upstream.
//!
//! The upstream affects the limiter in three ways. A request holds its place under a `concurrent`
//! rule until its work ends, it is settled only then, and a client that gets no answer in time may try again.

use foldhash::HashMap;

use super::Simulation;
use crate::audit::{Grid, Served};
use crate::fleet::config::Advice;
use crate::fleet::events::{Event, EventKind, Flight};
use crate::model::time::MAX_TIME;
use crate::model::{Micros, Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::{Change, Settlement};
use crate::replay::{AtUpstream, Outcome};
use crate::upstream::{Tally, Upstream, Workers};

/// The upstream behind the gateways, while it is being simulated.
pub(super) struct Behind {
    timeout: Option<Micros>,
    workers: Workers,
    pub tally: Tally,
    /// When each attempt that holds places will reach the upstream, by the clock that decided the
    /// attempt. The key is the sequence number of the attempt's event.
    reaches_by_its_clock: HashMap<u64, Micros>,
    /// When each attempt under a rule that settles was accepted, in the same way.
    reserved_at: HashMap<u64, Micros>,
}

impl Behind {
    pub fn new(upstream: Upstream, grid: Grid) -> Self {
        Self {
            timeout: upstream.timeout.map(|timeout| timeout.0),
            workers: Workers::new(upstream),
            tally: Tally::new(upstream, grid),
            reaches_by_its_clock: HashMap::default(),
            reserved_at: HashMap::default(),
        }
    }

    /// When the client stops waiting for this attempt.
    fn deadline(&self, flight: Flight) -> Micros {
        self.timeout
            .map_or(Micros::MAX, |timeout| flight.arrived + timeout)
    }
}

impl Simulation<'_, '_> {
    fn behind(&mut self) -> &mut Behind {
        self.behind
            .as_mut()
            .expect("only a run with an upstream sends to it")
    }

    /// Sends on an attempt that was accepted at `now`, by a clock that read `stamp`. The world must
    /// still hold the attempt's claims.
    pub(super) fn send_upstream(
        &mut self,
        flight: Flight,
        served: Served,
        stamp: Micros,
        now: Micros,
    ) {
        let event = self
            .world
            .queue
            .schedule(served.at, EventKind::ReachUpstream, flight);
        if self
            .world
            .claims
            .iter()
            .any(|claim| claim.terms.is_concurrent())
        {
            let reaches = stamp + (served.at - now);
            self.behind().reaches_by_its_clock.insert(event, reaches);
        }
        if self.world.claims.iter().any(|claim| claim.terms.settles) {
            self.behind().reserved_at.insert(event, stamp);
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
            .world
            .selector
            .duration(&self.world.columns.extras, flight.row as usize);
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
        if let Some(reserved_at) = self.behind().reserved_at.remove(&event.sequence) {
            self.note_fate(
                flight,
                turn.map_or(AtUpstream::DROPPED, |turn| {
                    AtUpstream::waited(turn.start - now)
                }),
                now > deadline,
            );
            let settlement = Settlement {
                reserved_at,
                is_dropped: turn.is_none(),
            };
            self.world.select(flight);
            if settlement.corrects_any(&self.world.claims) {
                let flight = flight.ending(end, settlement);
                self.world.queue.add(Event {
                    time: end,
                    kind: EventKind::End,
                    flight,
                    ..event
                });
            }
        }
        if turn.is_some() && end <= deadline {
            let first_sent = self.world.request(flight).time;
            self.figures.time_to_success.record(end - first_sent);
        } else if now <= deadline {
            self.send_again(flight, end.min(deadline));
        }
        Ok(())
    }

    /// Tells the audit what the upstream did. A client that has given up may have tried again, and
    /// the attempt's outcome is then among those that were sent again.
    fn note_fate(&mut self, flight: Flight, fate: AtUpstream, has_given_up: bool) {
        let is_this =
            |row: u32, outcome: &Outcome| row == flight.row && outcome.arrived == flight.arrived;
        let latest = &mut self.outcomes[flight.row as usize];
        if is_this(flight.row, latest) {
            latest.at_upstream = fate;
        }
        let was_sent_again =
            has_given_up && self.world.fleet.most_attempts() > flight.number.into();
        let mut earlier = self
            .sent_again
            .iter_mut()
            .rev()
            .take_while(|_| was_sent_again);
        if let Some((_, outcome)) = earlier.find(|(row, outcome)| is_this(*row, outcome)) {
            outcome.at_upstream = fate;
        }
    }

    /// Holds the request's places until its real end. They were taken as if the request would not
    /// wait for a worker. `now` and `end` are by the clock that decided the request.
    fn move_end(&mut self, flight: Flight, now: Micros, end: Micros, true_end: Micros) {
        self.world.select(flight);
        for claim in self
            .world
            .claims
            .iter()
            .filter(|claim| claim.terms.is_concurrent())
        {
            let slot = self.state.only_slot(claim, flight.gateway);
            let slot = slot.expect("a run that could hold a place in a copy is refused");
            slot.account
                .apply(claim, Change::Release(now + claim.duration), now);
            slot.account.apply(claim, Change::Hold(end), now);
            self.world.footprint.in_flight(flight.arrived, true_end);
        }
    }

    /// Retries an attempt that failed upstream. The limiter had accepted that attempt, so its
    /// outcome is kept for the audit.
    fn send_again(&mut self, flight: Flight, now: Micros) {
        if self.retry(flight, now, Advice::None) {
            self.sent_again
                .push((flight.row, self.outcomes[flight.row as usize]));
        }
    }
}
