//! What follows a verdict: the figures, the request's outcome, and the client's next attempt.

use super::verdict::Verdict;
use super::{Attempt, Simulation};
use crate::algorithm::KeyState;
use crate::audit::Served;
use crate::fleet::config::Placement;
use crate::fleet::events::{Flight, Step};
use crate::fleet::retry::Advice;
use crate::model::time::MAX_TIME;
use crate::model::{Micros, Result};
use crate::replay::Outcome;
use crate::trace::Request;

impl<State: KeyState> Simulation<'_, '_, State> {
    /// The gateway has its answer at `now`, and tells the client.
    pub(super) fn conclude(
        &mut self,
        flight: Flight,
        now: Micros,
        Verdict {
            admitted,
            decision,
            is_fallback,
        }: Verdict,
    ) -> Result<()> {
        let request = self.request(flight);
        let accepted = admitted.is_some();
        let figures = &mut self.figures;
        figures.added_latency.record(now - flight.arrived);
        figures.policy_accepted += u64::from(is_fallback && accepted);
        figures.policy_rejected += u64::from(is_fallback && !accepted);
        figures.reached_application +=
            u64::from(accepted || self.fleet.placement == Placement::InProcess);
        if let Some(observe) = &mut self.observer.attempts {
            let request = Request {
                time: flight.arrived,
                ..request
            };
            let number = flight.number;
            observe(Attempt {
                request,
                number,
                gateway: flight.gateway.into(),
                decision,
                accepted,
                is_fallback,
            })?;
        }
        let served = admitted.map(|queued| Served::after(now, queued));
        self.outcomes[flight.row as usize] = Outcome::new(flight.arrived, served);
        match (served, &self.fleet.retry) {
            (Some(served), _) => figures.time_to_success.record(served.at - request.time),
            (None, None) => {}
            (None, Some(retry)) => {
                let advice = decision.map_or(Advice::None, |refusal| {
                    refusal
                        .retry_after_us
                        .map(Micros)
                        .map_or(Advice::Never, Advice::Wait)
                });
                let wait = retry.wait(flight.number, flight.waited, advice, &mut self.jitter);
                if let Some(waited) = wait.filter(|&wait| now + wait <= MAX_TIME) {
                    let next = Flight {
                        number: flight.number + 1,
                        arrived: now + waited,
                        waited,
                        ..flight
                    };
                    self.queue.schedule(next.arrived, Step::Arrive, next);
                }
            }
        }
        Ok(())
    }
}
