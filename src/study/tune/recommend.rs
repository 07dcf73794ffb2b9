//! Picks one of the tuned answers for the user's need, and says why from the figures.

use super::answer::{Edge, TunedLimit};
use super::question::{Need, Question};
use crate::algorithm::Algorithm;
use crate::figures::Figure;
use crate::model::Micros;
use crate::model::text::{bytes, count, listed, percent};
use crate::model::time::approximate;
use crate::policy::Rule;

pub struct Recommendation {
    /// The recommended rule, or `None` if nothing meets both the target and the need.
    pub rule: Option<Rule>,
    pub reasons: Vec<String>,
}

pub fn recommend(
    question: &Question,
    answers: &[TunedLimit],
    unmet: &[Algorithm],
    spread: &[Edge],
    requests: u64,
) -> Recommendation {
    let bound = |answer: &TunedLimit| answer.series.bound().unwrap_or(u64::MAX);
    let memory = |answer: &TunedLimit| answer.series.figure(Figure::MemoryBytes);
    let suits = |answer: &&TunedLimit| {
        let algorithm = answer.series.rule().algorithm;
        let quota = answer.series.quota();
        match question.need {
            Some(Need::HardCap) => answer.series.bound().is_some_and(|bound| {
                algorithm.bound(&quota) <= quota.limit && answer.series.audit.worst.peak <= bound
            }),
            Some(Need::Bursts) => algorithm.has_burst() && !algorithm.queues(),
            Some(Need::Steady) => algorithm.queues(),
            Some(Need::LeastMemory) | None => true,
        }
    };
    // A queue ranks last, so that nobody waits unless the user asked for that or nothing else will
    // do.
    let rank = |answer: &&TunedLimit| match question.need {
        Some(Need::LeastMemory) => (answer.series.set.queues(), memory(answer), bound(answer)),
        _ => (answer.series.set.queues(), bound(answer), memory(answer)),
    };
    let Some(best) = answers.iter().filter(suits).min_by_key(rank) else {
        return Recommendation {
            rule: None,
            reasons: why_none(question, answers, unmet, spread),
        };
    };
    let series = &best.series;
    let window = approximate(question.window());
    let worst = count(series.audit.worst.peak);
    let bound = series.bound().map_or("unknown".into(), count);
    let is_global = series.variant.scope().mixes_clients();
    let mut reasons = vec![match question.need {
        Some(Need::HardCap) if is_global => {
            format!("It is a hard cap: no more than {bound} can be served in any {window}.")
        }
        Some(Need::Bursts) if is_global => format!(
            "It welcomes bursts: after a rest, {} may come at once, and nobody waits.",
            count(series.quota().burst)
        ),
        Some(Need::HardCap) => {
            format!("It is a hard cap: no key can be served more than {bound} in any {window}.")
        }
        Some(Need::Bursts) => format!(
            "It welcomes bursts: a rested key may send {} at once, and nobody waits.",
            count(series.quota().burst)
        ),
        Some(Need::Steady) => format!(
            "It serves at a steady rate. The price is a wait of {} at p99 and {} at most.",
            approximate(Micros(series.figure(Figure::P99Delay))),
            approximate(series.audit.max_delay)
        ),
        Some(Need::LeastMemory) => {
            "It needs the least memory, a queue's waiting requests aside.".into()
        }
        None if question.setup.policy.lead().algorithm.is_some() => {
            "The rule names this algorithm.".into()
        }
        None if series.bound().is_none() => "No worst case is proven here, so this is the one \
                                             that needs the least memory and no queue."
            .into(),
        None => format!(
            "Of the answers {}, it gives an attacker the least: {bound} in any {window}. Give \
             --need if bursts, a steady output or memory matter more.",
            if series.set.queues() {
                "that meet the target"
            } else {
                "that make nobody wait"
            }
        ),
    }];
    let noun = if question.setup.classes.has_conditions() {
        "spared request"
    } else {
        "request"
    };
    reasons.push(format!(
        "On this traffic it rejects {} ({}) from {}, and its worst window serves {worst}; the \
         proven worst case is {bound}.",
        best.rejected().with_noun(noun),
        percent(best.harm.rejected, requests),
        best.keys_throttled().with_noun("key"),
    ));
    let least = answers.iter().map(memory).min().unwrap_or(0);
    let most = answers.iter().map(memory).max().unwrap_or(0);
    let others = if least < most {
        format!(
            "; the settings here take from {} to {}",
            bytes(least),
            bytes(most)
        )
    } else {
        String::new()
    };
    reasons.push(format!(
        "Its modelled state takes {} at its fullest{others}.",
        bytes(memory(best))
    ));
    let (roomier, harm) = best.with_headroom;
    reasons.push(format!(
        "This {} only just meets the target. With {} headroom it is {roomier}, which rejects {}.",
        question.given.sought_name(),
        question.headroom,
        percent(harm.rejected, requests)
    ));
    if best.excluded_rejected > 0 {
        let whose = if series.variant.scope().mixes_clients() {
            "and they use up everyone's share, so block them first"
        } else {
            "as `export` will predict"
        };
        reasons.push(format!(
            "With the excluded keys in the traffic it rejects {} more, {whose}.",
            count(best.excluded_rejected)
        ));
    }
    reasons.extend(why_unmet(question, unmet, spread));
    Recommendation {
        rule: Some(series.rule()),
        reasons,
    }
}

fn why_none(
    question: &Question,
    answers: &[TunedLimit],
    unmet: &[Algorithm],
    spread: &[Edge],
) -> Vec<String> {
    let mut reasons = Vec::new();
    if let Some(need) = question.need.filter(|_| !answers.is_empty()) {
        let suited = match need {
            Need::HardCap => "sliding-log",
            Need::Steady => "leaky-bucket",
            Need::Bursts | Need::LeastMemory => "token-bucket",
        };
        reasons.push(format!(
            "None of the algorithms that meet the target suits the need \"{need}\", as {suited} \
             would."
        ));
    }
    reasons.extend(why_unmet(question, unmet, spread));
    reasons
}

fn why_unmet(question: &Question, unmet: &[Algorithm], spread: &[Edge]) -> Vec<String> {
    let mut reasons = Vec::new();
    if !unmet.is_empty() {
        let cure = match (question.given.burst(), question.target.delay) {
            (_, Some(_)) if question.given.seeks_burst() => {
                "A queue that holds enough makes requests wait too long at this rate: raise \
                 --limit or --max-delay"
            }
            (Some(_), _) => {
                "What comes at one instant, or as one large cost, needs a larger --burst, whatever \
                 the rate"
            }
            (None, Some(_)) => {
                "Requests that come at one instant must wait or be refused, so allow a longer --max-delay"
            }
            (None, None) => "Loosen the target",
        };
        reasons.push(format!(
            "No {} meets the target for {}. {cure}.",
            question.given.sought_name(),
            listed(unmet.iter().map(|unmet| unmet.name()))
        ));
    }
    if spread
        .iter()
        .any(|edge| edge.found.is_some() && unmet.contains(&edge.shape.algorithm))
    {
        reasons.push(
            "With the coarse timestamps spread it can be met: give --spread to tune for that."
                .into(),
        );
    }
    reasons
}
