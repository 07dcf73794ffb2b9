//! The workbench: one client's requests, decided by five limiters side by side.

use serde::{Deserialize, Serialize};

use crate::algorithm::{Algorithm, Limiter};
use crate::audit::peak;
use crate::model::time::{DAY, HOUR, SECOND, seconds};
use crate::model::{Clock, Micros, Quota, Result, Silent, Span, bad_input};
use crate::policy::{Rule, RuleSet, Scope};
use crate::report::views::{Picture, Verdict, http_reply, picture};
use crate::report::{colour_of, in_hex};
use crate::run::load;
use crate::scenario::{Scenario, Variant};
use crate::study::attack::{Means, attack, joined_trace};
use crate::trace::{Budget, Requests, Workload};

const MOST_REQUESTS: usize = 5000;
const MOST_AMOUNT: u64 = 1000;
const LAST_INSTANT: Micros = DAY;

/// The state of the workbench: its limit, its requests and its clock.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bench {
    limit: u64,
    window_us: Micros,
    burst: u64,
    /// When each request is sent, in order. Those after `now_us` are still to come.
    times_us: Vec<Micros>,
    now_us: Micros,
}

/// One limiter, as it stands at the bench's time.
#[derive(Serialize)]
pub struct Lane {
    name: Algorithm,
    colour: String,
    /// The last decision, if a request has been sent.
    verdict: Option<Verdict>,
    picture: Picture,
    remaining: u64,
    room_in_us: Option<Micros>,
    in_last_window: usize,
    in_this_window: usize,
    /// The age of each request that was accepted within the last window.
    ages_us: Vec<Micros>,
    accepted: usize,
    rejected: usize,
    /// Each request's wait in the queue, or `None` if it was refused.
    waits_us: Vec<Option<Micros>>,
    worst_window: u64,
    bound: u64,
}

impl Default for Bench {
    fn default() -> Self {
        Self {
            limit: 5,
            window_us: 10 * SECOND,
            burst: 5,
            times_us: Vec::new(),
            now_us: Micros::ZERO,
        }
    }
}

impl Bench {
    /// Sets out a scenario's own limit and traffic, if they are small enough.
    pub fn of(scenario: &Scenario, workload: &Workload) -> Option<Self> {
        let (facts, variant) = (&workload.facts, &scenario.variants[0]);
        if facts.keys > 1
            || facts.weighted
            || facts.requests > MOST_REQUESTS as u64
            || !variant.policy.is_plain()
        {
            return None;
        }
        let quota = variant.quota();
        let times_us = times_from_zero(workload, quota).ok()?;
        let bench = Self {
            limit: quota.limit,
            window_us: quota.window,
            burst: quota.burst,
            now_us: *times_us.last()?,
            times_us,
        };
        bench.quota().is_ok().then_some(bench)
    }

    /// Fails if anything on the bench is out of bounds.
    pub fn quota(&self) -> Result<Quota> {
        let last = self
            .times_us
            .last()
            .map_or(self.now_us, |&last| last.max(self.now_us));
        let problem = if self.limit.max(self.burst) > MOST_AMOUNT {
            "the limit and the burst are at most 1,000 here"
        } else if self.window_us > HOUR {
            "the window is at most an hour here"
        } else if self.times_us.len() > MOST_REQUESTS {
            "there is room for 5,000 requests here: start again"
        } else if !self.times_us.is_sorted() || last > LAST_INSTANT {
            "the requests must be in order, and the clock stops after a day"
        } else {
            return Quota::per(self.limit, self.window_us)?.with_burst(self.burst);
        };
        Err(bad_input!("{problem}"))
    }

    fn sent(&self) -> &[Micros] {
        &self.times_us[..self.times_us.partition_point(|&time| time <= self.now_us)]
    }

    pub fn lanes(&self) -> Result<Vec<Lane>> {
        let quota = self.quota()?;
        Ok(Algorithm::CLASSIC
            .iter()
            .map(|&algorithm| self.lane(Rule { algorithm, quota }))
            .collect())
    }

    fn lane(&self, rule: Rule) -> Lane {
        let (Rule { algorithm, quota }, now) = (rule, self.now_us);
        let mut state = algorithm.new_state();
        let mut verdict = None;
        let mut waits: Vec<Option<Micros>> = Vec::new();
        for &time in self.sent() {
            if waits.len() + 1 < self.sent().len() {
                waits.push(state.admit(&quota, time, 1));
                continue;
            }
            let reasoning = state.describe(&quota, time, 1, Clock::Relative);
            let decision = state.decide(&quota, time, 1);
            waits.push(decision.accepted.then_some(Micros(decision.delay_us)));
            let reply = http_reply(rule, time, &decision).replace(", ", "\n");
            verdict = Some(Verdict {
                accepted: decision.accepted,
                state: format!("At {}: {}", Clock::Relative.show(time), reasoning.state),
                arithmetic: reasoning.arithmetic,
                reply: format!("HTTP {reply}"),
            });
        }
        let accepted = || {
            self.sent()
                .iter()
                .zip(&waits)
                .filter_map(|(&time, &wait)| Some((time, wait?)))
        };
        let served: Vec<Micros> = accepted().map(|(time, wait)| time + wait).collect();
        let accepted_in = |window: Micros| {
            accepted()
                .filter(|&(time, _)| time / quota.window * quota.window == window)
                .count()
        };
        let this_window = quota.window_start(now);
        let last_window = (this_window > Micros::ZERO).then(|| this_window - quota.window);
        let in_the_log = accepted()
            .map(|(time, _)| now - time)
            .filter(|&age| age < quota.window);
        let terms = RuleSet::of_one(rule, Scope::Key).terms[0];
        let served_requests = Requests {
            times: &served,
            costs: None,
        };
        Lane {
            name: algorithm,
            colour: in_hex(colour_of(algorithm)),
            verdict,
            picture: picture(&terms, &state.describe(&quota, now, 1, Clock::Relative)),
            remaining: state.remaining(&quota, now),
            room_in_us: state.wait_for(&quota, now, 1),
            in_last_window: last_window.map_or(0, accepted_in),
            in_this_window: accepted_in(this_window),
            ages_us: in_the_log.collect(),
            accepted: served.len(),
            rejected: waits.len() - served.len(),
            waits_us: waits,
            worst_window: peak(served_requests, quota.window),
            bound: algorithm.bound(&quota),
        }
    }

    /// The times of some ready-made traffic. `kind` is a type of traffic, or an algorithm to attack.
    pub fn traffic(&self, kind: &str) -> Result<Vec<Micros>> {
        let quota = self.quota()?;
        let (limit, window) = (quota.limit, Span(quota.window));
        let [quarter, length] = [quota.window / 4, 3 * quota.window].map(Span);
        let settings = match kind {
            "poisson" => format!(
                "rate = '{}/{window}'\nduration = '{length}'",
                (3 * limit).div_ceil(2)
            ),
            "bursty" => format!(
                "rate = '{}/{window}'\non = '{quarter}'\noff = '{window}'\nduration = '{length}'",
                6 * limit
            ),
            "boundary" => String::new(),
            algorithm => {
                let algorithm = algorithm.parse()?;
                let attacks = attack(&Variant::plain(quota, &[algorithm]), &Means::default())?;
                return times_of(&joined_trace(&attacks)?);
            }
        };
        let text = format!(
            "policy.limit = '{}'\n[[traffic]]\ntype = '{kind}'\n{settings}",
            quota.rate()
        );
        times_of(
            &load(
                &Scenario::from_text(kind, &text)?,
                Budget::default(),
                &Silent,
            )?
            .workload,
        )
    }

    /// A scenario of the requests sent so far, which expects the figures that are on the screen.
    pub fn scenario(&self) -> Result<String> {
        let quota = self.quota()?;
        if self.sent().is_empty() {
            let remedy = if self.times_us.is_empty() {
                "send a request"
            } else {
                "move the clock on, past the requests that are to be saved"
            };
            return Err(bad_input!("there is nothing to save yet: {remedy}"));
        }
        let mut text = format!(
            "format = 1\ntitle = \"From the playground\"\n\n[policy]\nlimit = \"{}\"\nburst = {}\n\n\
             [[traffic]]\ntype = \"times\"\ntimes = [\n",
            quota.rate(),
            quota.burst
        );
        for line in self.sent().chunks(8) {
            let times: Vec<String> = line
                .iter()
                .map(|&time| format!("\"{}s\",", seconds(time)))
                .collect();
            text += &format!("  {}\n", times.join(" "));
        }
        text += "]\n\n[expect]\n";
        for lane in self.lanes()? {
            let (algorithm, accepted, worst) = (lane.name, lane.accepted, lane.worst_window);
            text += &format!("{algorithm} = {{ accepted = {accepted}, peak_window = {worst} }}\n");
        }
        Ok(text)
    }
}

fn times_of(workload: &Workload) -> Result<Vec<Micros>> {
    Ok(workload.in_memory()?.0.times.clone())
}

/// The bench's clock has no dates. Moving dated requests back by whole windows changes no decision.
pub fn times_from_zero(workload: &Workload, quota: Quota) -> Result<Vec<Micros>> {
    let origin = match workload.facts.clock() {
        Clock::Dated => quota.window_start(workload.facts.start),
        Clock::Relative => Micros::ZERO,
    };
    Ok(Vec::from_iter(
        times_of(workload)?.into_iter().map(|time| time - origin),
    ))
}
