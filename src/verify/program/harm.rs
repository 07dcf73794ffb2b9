//! Measures what a program's wrong decisions cost.

use super::request::{Exchange, States, expected};
use crate::algorithm::{Algorithm, Limiter};
use crate::audit::peak;
use crate::model::Micros;
use crate::policy::Rule;
use crate::trace::Requests;

#[derive(Default)]
pub struct Harm {
    /// The most that one key got past the program in any one window, and past the algorithm.
    pub peak: u64,
    pub expected_peak: u64,
    /// The requests that the program accepted, although the algorithm had no room after what the
    /// program had accepted before.
    pub wrongly_accepted: u64,
    /// The requests that it refused although the algorithm had room.
    pub wrongly_refused: u64,
    /// Among the wrong refusals of a key that was under the limit, the least of the limit that the
    /// key had used in the last window.
    pub least_used_when_refused: Option<u64>,
}

impl Harm {
    pub fn of(rule: Rule, exchanges: &[&Exchange]) -> Self {
        let mut harm = Self::default();
        for exchange in exchanges {
            harm.count_wrong_decisions(rule, exchange);
            for part in exchange.by_key() {
                let given = part.answers.iter().map(|answer| answer.accepted);
                let right = expected(rule, &part.requests).map(|decision| decision.accepted);
                let window = rule.quota.window;
                harm.peak = harm.peak.max(peak_of(&part, given, window));
                harm.expected_peak = harm.expected_peak.max(peak_of(&part, right, window));
            }
        }
        harm
    }

    pub fn wrong_decisions(&self) -> u64 {
        self.wrongly_accepted + self.wrongly_refused
    }

    /// The algorithm is charged for what the program accepts, so that one wrong answer does not
    /// make all the later ones look wrong.
    fn count_wrong_decisions(&mut self, rule: Rule, exchange: &Exchange) {
        let quota = &rule.quota;
        let mut states = States::new(rule.algorithm);
        let mut logs = States::new(Algorithm::SlidingLog);
        for (request, answer) in exchange.iter() {
            let (state, log) = (states.of(request.key), logs.of(request.key));
            let has_room = state.allows(quota, request.time, request.cost);
            if answer.accepted {
                self.wrongly_accepted += u64::from(!has_room);
                state.charge(quota, request.time, request.cost);
                log.charge(quota, request.time, request.cost);
            } else if has_room {
                self.wrongly_refused += 1;
                let unused = log.remaining(quota, request.time);
                let used = (request.cost <= unused).then(|| quota.limit - unused);
                let least = self.least_used_when_refused.into_iter().chain(used).min();
                self.least_used_when_refused = least;
            }
        }
    }
}

fn peak_of(exchange: &Exchange, accepted: impl Iterator<Item = bool>, window: Micros) -> u64 {
    let served = exchange.requests.iter().zip(accepted);
    let (times, costs): (Vec<Micros>, Vec<u64>) = served
        .filter(|&(_, is_accepted)| is_accepted)
        .map(|(request, _)| (request.time, request.cost))
        .unzip();
    let requests = Requests {
        times: &times,
        costs: Some(&costs),
    };
    peak(requests, window)
}
