//! A few requests, of which the program decides only the last one wrongly.

use super::imitation::Imitation;
use super::process::Program;
use super::request::{Exchange, ProgramAnswer, Request, States, expected};
use super::shrink::shrink;
use super::trials::Setup;
use super::waits::is_right_wait;
use crate::algorithm::{Limiter, Reasoning};
use crate::model::time::MILLISECOND;
use crate::model::{Clock, Decision, Progress, Result};
use crate::policy::Rule;
use crate::trace::{Budget, Collector, Workload};

/// How often the program may be run to shrink a difference.
const MOST_RUNS: usize = 40;
/// An imitation costs far less than a run. It is tried on about this many requests in all.
const MOST_IMITATED: usize = 20_000_000;

pub struct CheckedRequest {
    pub request: Request,
    pub reasoning: Reasoning,
    pub expected: Decision,
    pub answer: ProgramAnswer,
}

pub struct Counterexample {
    pub steps: Vec<CheckedRequest>,
    pub clock: Clock,
}

impl Counterexample {
    fn of(rule: Rule, exchange: &Exchange, last: usize) -> Self {
        let clock = Clock::starting_at(exchange.requests[0].time);
        let mut states = States::new(rule.algorithm);
        let step = |(request, answer): (Request, ProgramAnswer)| {
            let Request { time, key, cost } = request;
            CheckedRequest {
                request,
                reasoning: states.of(key).describe(&rule.quota, time, cost, clock),
                expected: states.of(key).decide(&rule.quota, time, cost),
                answer,
            }
        };
        let steps = exchange.iter().take(last + 1).map(step).collect();
        Self { steps, clock }
    }

    pub fn trace(&self) -> Result<Workload> {
        let mut collector = Collector::new(Budget::unlimited());
        for CheckedRequest { request, .. } in &self.steps {
            collector.push(request.time, request.key_name().as_bytes(), request.cost)?;
        }
        collector.finish()
    }
}

/// The differences that are worth showing, the most telling first.
#[derive(Clone, Copy)]
enum Sought {
    /// A wrong decision that no rounding would excuse.
    ClearDecision,
    Decision,
    Wait,
}

pub struct Search<'a> {
    pub program: &'a Program,
    pub rule: Rule,
    pub setup: Setup,
    /// An imitation that gave all of the program's answers.
    pub imitation: Option<Imitation>,
    pub progress: &'a dyn Progress,
}

impl Search<'_> {
    /// Finds and shrinks a difference from the rule. Returns `None` if the program does not repeat
    /// it.
    pub fn run(
        &self,
        exchanges: &[&Exchange],
        seeks_a_wait: bool,
    ) -> Result<Option<Counterexample>> {
        let by_key: Vec<Exchange> = exchanges.iter().flat_map(|whole| whole.by_key()).collect();
        let by_key: Vec<&Exchange> = by_key.iter().collect();
        let all = [Sought::ClearDecision, Sought::Decision, Sought::Wait];
        for &sought in &all[if seeks_a_wait { 2 } else { 0 }..] {
            // One key's requests are enough, unless the program mixes its keys up.
            for candidates in [&by_key[..], exchanges] {
                let up_to_the_wrong = candidates.iter().filter_map(|exchange| {
                    Some(&exchange.requests[..=self.first_wrong(exchange, sought)?])
                });
                let Some(shortest) = up_to_the_wrong.min_by_key(|requests| requests.len()) else {
                    continue;
                };
                if let Some(found) = self.shrunk(shortest, sought)? {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    /// The same, for requests that are few already.
    pub fn shown_by(&self, requests: &[Request]) -> Result<Option<Counterexample>> {
        self.confirmed(requests, Sought::Decision)
    }

    fn shrunk(&self, requests: &[Request], sought: Sought) -> Result<Option<Counterexample>> {
        let Some(whole) = self.confirmed(requests, sought)? else {
            return Ok(None);
        };
        // Fewer requests must show the same fault: a wrong answer of the same kind, which the
        // imitation explains as it did the others.
        let was_accepted = whole.steps.last().map(|step| step.answer.accepted);
        let same_fault = |exchange: Exchange| {
            let index = self.first_wrong(&exchange, sought)?;
            let is_explained = self.imitation.is_none_or(|one| one.follows(&exchange));
            (is_explained && Some(exchange.answers[index].accepted) == was_accepted)
                .then_some(index)
        };
        if let Some(imitation) = self.imitation.filter(Imitation::is_definite)
            && !matches!(sought, Sought::Wait)
        {
            let tries = (MOST_IMITATED / requests.len()).min(5000);
            let few = shrink(requests, self.setup, tries, &mut |requests| {
                Ok(same_fault(imitated(imitation, requests)))
            })?;
            let exchange = self.program.ask(&few)?;
            if let Some(last) = same_fault(exchange.clone()) {
                return Ok(Some(Counterexample::of(self.rule, &exchange, last)));
            }
        }
        let few = shrink(requests, self.setup, MOST_RUNS, &mut |requests| {
            self.progress.advance(1);
            Ok(same_fault(self.program.ask(requests)?))
        })?;
        self.confirmed(&few, sought)
    }

    /// Whatever is shown comes from a run of the program on just these requests.
    fn confirmed(&self, requests: &[Request], sought: Sought) -> Result<Option<Counterexample>> {
        let exchange = self.program.ask(requests)?;
        let last = self.first_wrong(&exchange, sought);
        Ok(last.map(|last| Counterexample::of(self.rule, &exchange, last)))
    }

    fn first_wrong(&self, exchange: &Exchange, sought: Sought) -> Option<usize> {
        let mut both = expected(self.rule, &exchange.requests).zip(&exchange.answers);
        let is_wrong_decision =
            |(decision, answer): &(Decision, &ProgramAnswer)| decision.accepted != answer.accepted;
        if matches!(sought, Sought::Wait) {
            let mut agreed = both.take_while(|pair| !is_wrong_decision(pair));
            return agreed
                .position(|(decision, answer)| !is_right_wait(&decision, answer, self.setup.tick));
        }
        let index = both.position(|pair| is_wrong_decision(&pair))?;
        let is_rounding = || {
            let quota = self.rule.quota;
            let tolerant = Imitation {
                tolerance: MILLISECOND.min(quota.window / quota.limit / 10),
                ..Imitation::plain(self.rule)
            };
            tolerant.follows(&Exchange {
                requests: exchange.requests[..=index].to_vec(),
                answers: exchange.answers[..=index].to_vec(),
            })
        };
        (!matches!(sought, Sought::ClearDecision) || !is_rounding()).then_some(index)
    }
}

fn imitated(imitation: Imitation, requests: &[Request]) -> Exchange {
    let answer = |accepted| ProgramAnswer {
        accepted,
        retry_after: None,
    };
    Exchange {
        answers: imitation.decide(requests).into_iter().map(answer).collect(),
        requests: requests.to_vec(),
    }
}
