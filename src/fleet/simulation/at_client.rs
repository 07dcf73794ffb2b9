//! What follows a verdict: the figures, the request's outcome, and the client's next attempt.

use super::answer::Answer;
use super::{Attempt, Simulation};
use crate::audit::Served;
use crate::fleet::config::Placement;
use crate::fleet::events::{Flight, Step};
use crate::fleet::retry::Advice;
use crate::model::time::MAX_TIME;
use crate::model::{Micros, Result};
use crate::replay::Outcome;
use crate::trace::Request;

impl Simulation<'_, '_> {
    /// The gateway has its answer at `now`, and tells the client.
    pub(super) fn conclude(
        &mut self,
        flight: Flight,
        now: Micros,
        Answer {
            verdict,
            ruling,
            is_fallback,
        }: Answer,
    ) -> Result<()> {
        let request = self.request(flight);
        let accepted = verdict.is_ok();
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
                row: flight.row as usize,
                request,
                number,
                gateway: flight.gateway.into(),
                ruling,
                accepted,
                is_fallback,
            })?;
        }
        let ending = verdict.map(|queued| Served::after(now, queued));
        self.outcomes[flight.row as usize] = Outcome {
            arrived: flight.arrived,
            ending,
        };
        match (ending.ok(), &self.fleet.retry) {
            (Some(served), _) => figures.time_to_success.record(served.at - request.time),
            (None, None) => {}
            (None, Some(retry)) => {
                let advice = ruling.map_or(Advice::None, |refusal| {
                    refusal
                        .decision
                        .retry_after_us
                        .map(Micros)
                        .map_or(Advice::Never, Advice::Wait)
                });
                let wait = retry.wait(flight.number, flight.waited, advice, &mut self.jitter);
                if let Some(waited) = wait.filter(|&wait| now + wait <= MAX_TIME) {
                    let next = Flight {
                        number: flight.number + 1,
                        restarts: 0,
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
