//! What follows a verdict: the figures, the request's outcome, and the client's next attempt.

use super::{Attempt, Simulation};
use crate::audit::Served;
use crate::fleet::config::{Advice, Placement};
use crate::fleet::events::{EventKind, Flight};
use crate::fleet::reply::Reply;
use crate::fleet::sharing::Sharing;
use crate::model::time::MAX_TIME;
use crate::model::{Micros, Result};
use crate::replay::{AtUpstream, Outcome};
use crate::trace::Request;

impl Simulation<'_, '_> {
    /// The gateway has its reply at `now`, and tells the client.
    pub(super) fn conclude(&mut self, flight: Flight, now: Micros, reply: Reply) -> Result<()> {
        if flight.settlement.is_some() {
            return Ok(());
        }
        let Reply {
            verdict,
            ruling,
            stamp,
        } = reply;
        // The store's reply to an abandoned call never gets here, so the fallback made this one.
        let is_fallback = flight.abandoned;
        let fleet = self.world.fleet;
        let request = self.world.request(flight);
        let accepted = verdict.is_ok();
        let figures = &mut self.figures;
        figures.added_latency.record(now - flight.arrived);
        figures.policy_accepted += u64::from(is_fallback && accepted);
        figures.policy_rejected += u64::from(is_fallback && !accepted);
        figures.reached_application +=
            u64::from(accepted || fleet.placement == Placement::InProcess);
        if let Some(observe) = &mut self.observer.attempts {
            let request = Request {
                time: flight.arrived,
                ..request
            };
            let decider = if is_fallback {
                fleet.fallback()
            } else {
                Some(fleet.store)
            };
            observe(Attempt {
                row: flight.row as usize,
                request,
                number: flight.number,
                gateway: flight.gateway.into(),
                ruling,
                accepted,
                is_fallback,
                is_on_a_share: decider.is_some_and(Sharing::splits_limit),
            })?;
        }
        let ending = verdict.map(|queued| Served::after(now, queued));
        self.outcomes[flight.row as usize] = Outcome {
            arrived: flight.arrived,
            ending,
            at_upstream: AtUpstream::default(),
        };
        match ending {
            Ok(served) if self.behind.is_some() => self.send_upstream(flight, served, stamp, now),
            Ok(served) => {
                figures.time_to_success.record(served.at - request.time);
                self.expect_end(flight, served.at, stamp);
            }
            Err(_) => {
                let advice = ruling.map_or(Advice::None, |refusal| {
                    let wait = refusal.decision.retry_after_us;
                    wait.map(Micros).map_or(Advice::Never, Advice::Wait)
                });
                self.retry(flight, now, advice);
            }
        }
        Ok(())
    }

    /// The client learns at `now` that its attempt has failed. Returns whether it will try again.
    pub(super) fn retry(&mut self, flight: Flight, now: Micros, advice: Advice) -> bool {
        let retry = self.world.fleet.retry.as_ref();
        let wait = retry
            .and_then(|retry| retry.wait(flight.number, flight.waited, advice, &mut self.jitter));
        let Some(waited) = wait.filter(|&wait| now + wait <= MAX_TIME) else {
            return false;
        };
        let next = Flight {
            number: flight.number + 1,
            restarts: 0,
            abandoned: false,
            arrived: now + waited,
            waited,
            ..flight
        };
        self.world
            .queue
            .schedule(next.arrived, EventKind::Arrive, next);
        true
    }
}
