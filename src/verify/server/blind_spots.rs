//! Finds the errors that a test could not have caught.
//!
//! Replies that fit the policy prove little if they also fit a wrong one. So each rule's limit,
//! window and burst is moved by a fifth, each way, and the replies must contradict each result.

use super::clock::is_on_the_clock;
use super::evidence::Evidence;
use crate::model::Micros;
use crate::model::parse::word_enum;
use crate::policy::{RuleId, RuleSet};

word_enum! {
    pub enum Setting {
        Limit = "limit",
        Window = "window",
        Burst = "burst",
    }
}

/// A wrong setting under which the server could have given the same statuses.
#[derive(Clone, Copy)]
pub struct BlindSpot {
    pub rule: RuleId,
    pub setting: Setting,
    /// A window is in microseconds.
    pub value: u64,
}

#[derive(Default)]
pub struct Sensitivity {
    pub blind_spots: Vec<BlindSpot>,
    /// Whether no request fell under a rule that could refuse it.
    pub met_no_rule: bool,
    /// Set if errors were ruled out only by taking every request to have reached the limiter within
    /// this time.
    pub arrives_within: Option<Micros>,
    /// Set if the policy fits only because a served request may have taken longer than this to
    /// reach the limiter, which no refused request did.
    pub needs_arrival_after: Option<Micros>,
}

impl Sensitivity {
    /// The replies must fit one of `sets`.
    pub fn of(evidence: Evidence, sets: &[RuleSet]) -> Self {
        let certain = Self::given(evidence, sets);
        if certain.blind_spots.is_empty() {
            return certain;
        }
        let prompt = evidence.as_prompt_as_refusals();
        if !sets.iter().any(|set| prompt.fits(set)) {
            return Self {
                needs_arrival_after: prompt.arrives_within,
                ..certain
            };
        }
        let assumed = Self::given(prompt, sets);
        if assumed.blind_spots.len() < certain.blind_spots.len() {
            assumed
        } else {
            certain
        }
    }

    pub fn is_enough(&self) -> bool {
        self.blind_spots.is_empty() && !self.met_no_rule
    }

    fn given(evidence: Evidence, sets: &[RuleSet]) -> Self {
        let rules = 0..sets[0].terms.len() as RuleId;
        let enforced: Vec<RuleId> = rules
            .filter(|&rule| evidence.accounts.is_enforced(rule))
            .collect();
        let mut blind_spots = Vec::new();
        for &rule in &enforced {
            for setting in [Setting::Limit, Setting::Window, Setting::Burst] {
                for change in [a_fifth_less, a_fifth_more] {
                    let mistake = Mistake {
                        rule,
                        setting,
                        change,
                    };
                    blind_spots
                        .extend(sets.iter().find_map(|set| mistake.hidden_in(evidence, set)));
                }
            }
        }
        Self {
            blind_spots,
            met_no_rule: enforced.is_empty(),
            arrives_within: evidence.arrives_within,
            needs_arrival_after: None,
        }
    }
}

fn a_fifth_less(amount: u64) -> u64 {
    (amount - amount.div_ceil(5)).max(1)
}

fn a_fifth_more(amount: u64) -> u64 {
    amount + amount.div_ceil(5)
}

struct Mistake {
    rule: RuleId,
    setting: Setting,
    change: fn(u64) -> u64,
}

impl Mistake {
    fn hidden_in(&self, evidence: Evidence, right: &RuleSet) -> Option<BlindSpot> {
        let Self {
            rule,
            setting,
            change,
        } = *self;
        let mut wrong = right.clone();
        let terms = &mut wrong.terms[usize::from(rule)];
        let mut accounts = evidence.accounts.clone();
        let figure = match setting {
            Setting::Limit => &mut terms.quota.limit,
            Setting::Window => &mut terms.quota.window.0,
            Setting::Burst if terms.algorithm.has_burst() => {
                terms.quota.burst = accounts
                    .largest_route_burst(rule)
                    .unwrap_or(terms.quota.burst);
                accounts.change_route_bursts(rule, change);
                &mut terms.quota.burst
            }
            Setting::Burst => return None,
        };
        let value = change(*figure);
        if value == *figure {
            return None;
        }
        *figure = value;

        let mut starts = evidence.clock.possible_starts(right);
        if setting == Setting::Window && is_on_the_clock(right) {
            let window = right.terms[usize::from(rule)].quota.window;
            starts.extend(sharing_an_edge(&starts, window, Micros(value)));
        }
        let evidence = Evidence {
            accounts: &accounts,
            ..evidence
        };
        evidence
            .fits_from_any(&wrong, &starts)
            .then_some(BlindSpot {
                rule,
                setting,
                value,
            })
    }
}

/// Shifts the server's clock so that a window of the wrong length ends on one of the right window's
/// first two edges. One edge does not show a window's length: a window of 20 s ends on the minute
/// too.
fn sharing_an_edge(starts: &[Micros], right: Micros, wrong: Micros) -> Vec<Micros> {
    let moved = |&start: &Micros| {
        let until_first_edge = right - start % right;
        let wrong_edge = (start + 2 * right).next_multiple_of(wrong);
        [until_first_edge, until_first_edge + right].map(|until| wrong_edge - until)
    };
    starts.iter().flat_map(moved).collect()
}

#[cfg(test)]
mod tests {
    use ureq::http::HeaderMap;

    use super::super::clock::ServerClock;
    use super::super::send::Reply;
    use super::*;
    use crate::algorithm::Algorithm;
    use crate::model::time::{MILLISECOND, SECOND};
    use crate::policy::{Policy, Scope};
    use crate::trace::{Budget, Collector};
    use crate::verify::RefusalStatuses;
    use crate::verify::timing::Accounts;

    /// Asks a right fixed window of 5 a minute twice a second, from 7 s before a minute ends.
    fn hidden_windows(seconds: u64) -> Vec<Micros> {
        let quota = "5/1m".parse().unwrap();
        let set = Policy::of_limit(quota, Scope::Key).following(Algorithm::FixedWindow);
        let mut collector = Collector::new(Budget::unlimited());
        let mut replies = Vec::new();
        for index in 0..2 * seconds {
            let sent = SECOND.times(1_780_315_193) + 500 * MILLISECOND * index;
            let place_in_window = if index < 14 {
                index
            } else {
                (index - 14) % 120
            };
            collector.push(sent, b"key", 1).unwrap();
            replies.push(Reply {
                sent,
                answered: sent + MILLISECOND,
                status: if place_in_window < 5 { 200 } else { 429 },
                headers: HeaderMap::new(),
            });
        }
        let evidence = Evidence {
            replies: &replies,
            refusals: &RefusalStatuses::named(&[429]),
            accounts: &Accounts::of(&set, &collector.finish().unwrap()).unwrap(),
            clock: &ServerClock::from_replies(&replies),
            arrives_within: None,
        };
        assert!(evidence.fits(&set));
        let spots = Sensitivity::of(evidence, &[set]).blind_spots;
        spots.iter().map(|spot| Micros(spot.value)).collect()
    }

    #[test]
    fn it_takes_two_edges_to_show_the_length_of_a_fixed_window() {
        assert_eq!(hidden_windows(15), [48 * SECOND, 72 * SECOND]);
        assert_eq!(hidden_windows(70), []);
    }
}
