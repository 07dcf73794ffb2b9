//! Says how a server's replies agree with the policy, or how they differ and why they might.

use super::sensitivity::about_sensitivity;
use super::server::PhaseResult;
use crate::model::Micros;
use crate::model::text::{count, listed, plural, quoted};
use crate::model::time::MILLISECOND;
use crate::policy::RuleId;
use crate::report::views::answer::under;
use crate::verify::Contradiction;
use crate::verify::server::{Comparison, Phase, Setting, Settings, Verdict};

/// Names the algorithms that are as close as the closest, as in " under gcra".
fn under_the_closest(verdict: &Verdict) -> String {
    let distance = verdict.closest().distance();
    let closest = verdict
        .comparisons
        .iter()
        .filter(|comparison| comparison.distance() == distance);
    let names: Vec<String> = closest
        .filter_map(|comparison| Some(comparison.set.contender.algorithm()?.to_string()))
        .collect();
    match names.len() {
        0 => String::new(),
        1 => format!(" under {}", names[0]),
        _ => format!(" under any of {}", listed(names)),
    }
}

pub fn agreement(verdict: &Verdict, settings: &Settings) -> Vec<String> {
    let mut lines = vec![format!(
        "Every reply is one that the policy could give{}.",
        under_the_closest(verdict)
    )];
    lines.extend(about_sensitivity(verdict, settings));
    let slowest = verdict.slowest_answer();
    if slowest > 250 * MILLISECOND && verdict.closest().set.longest_queue() == Micros::ZERO {
        lines.push(
            "Nothing waits under this policy. If the slow replies were queued, the server is a \
             leaky-bucket."
                .into(),
        );
    }
    if verdict
        .closest()
        .headers
        .iter()
        .any(|header| header.is_constant)
    {
        lines.push(
            "Retry-After is always the policy's longest wait. That is safe, though often longer \
             than needed."
                .into(),
        );
    }
    lines.extend(about_statuses(verdict));
    lines
}

pub fn differences(verdict: &Verdict, phases: &[PhaseResult], settings: &Settings) -> Vec<String> {
    let closest = verdict.closest();
    let under = under(closest.set.contender);
    let mut lines = Vec::from_iter(at_the_start(verdict, phases));
    if closest.judgement.count() == 0 {
        lines.push(format!(
            "The statuses are ones that the policy could give{}.",
            under_the_closest(verdict)
        ));
    } else if verdict.comparisons.len() > 1 {
        lines.push(
            "No algorithm fits. The figures are those of the closest; --algorithm names the one \
             that is meant."
                .into(),
        );
    }
    for rule in 0..closest.set.terms.len() as RuleId {
        let number_of = |kind| {
            let found = closest
                .judgement
                .contradictions
                .iter()
                .filter(|&&found| found == Some(kind));
            Some(found.count() as u64)
                .filter(|&number| number > 0)
                .map(|number| plural(number, "request"))
        };
        let name = closest.set.policy.given_name(rule.into());
        let limit = name.map_or("the limit".into(), |name| {
            format!("the rule {}", quoted(name))
        });
        lines.extend(
            number_of(Contradiction::Served(rule)).map(|requests| {
                format!("It served {requests} that {limit} had no room for{under}.")
            }),
        );
        lines.extend(number_of(Contradiction::NotHeld(rule)).map(|requests| {
            format!(
                "It answered {requests} sooner than the queue of {limit} allows. In nginx, \
                 nodelay does that."
            )
        }));
    }
    let refused: u64 = phases.iter().map(|result| result.wrongly_refused).sum();
    if refused > 0 {
        lines.push(format!(
            "It refused {} that had room{under}.",
            plural(refused, "request")
        ));
    }
    if closest.judgement.count() > 0 {
        lines.extend(likely_cause(verdict, phases, settings));
    }
    let wrong_headers = closest.headers.iter();
    lines.extend(wrong_headers.filter_map(|result| {
        Some(format!(
            "{} is wrong: {}.",
            result.header,
            result.example.as_ref()?
        ))
    }));
    if closest.wrong_headers() > 0 {
        lines.push("To check only the statuses, give --ignore-headers.".into());
    }
    lines.extend(about_statuses(verdict));
    lines
}

/// The plainest fact about a wrong limit: how much a fresh client got.
fn at_the_start(verdict: &Verdict, phases: &[PhaseResult]) -> Option<String> {
    let opening = || {
        phases
            .iter()
            .filter(|result| matches!(result.phase, Phase::Fill | Phase::Simultaneous))
    };
    let served: u64 = opening().map(|result| result.sent - result.refused).sum();
    let is_wrong = opening().any(|result| result.wrongly_served + result.wrongly_refused > 0);
    let [terms] = verdict.closest().set.terms[..] else {
        return None;
    };
    (is_wrong
        && served > 0
        && served != terms.capacity()
        && opening().any(|result| result.refused > 0))
    .then(|| {
        format!(
            "A fresh client got {} through at once, where the policy has room for {}. If that is \
             a bucket's burst, give --burst {served}.",
            plural(served, "request"),
            count(terms.capacity())
        )
    })
}

fn likely_cause(verdict: &Verdict, phases: &[PhaseResult], settings: &Settings) -> Option<String> {
    let of = |phase| phases.iter().find(|result| result.phase == phase);
    let is_right = |result: &PhaseResult| result.wrongly_served + result.wrongly_refused == 0;
    let (first, burst, second) = (
        of(Phase::Fill)?,
        of(Phase::Simultaneous)?,
        of(Phase::OneByOne),
    );
    let cause = if verdict.refused() == 0 {
        let advice = match settings.client_header {
            Some(_) => "",
            None => " If it tells clients apart by a header, give --client-header.",
        };
        format!(
            "It refused nothing with status {}. Check that the limit covers this path.{advice}",
            verdict.refusals
        )
    } else if burst.wrongly_served > 0
        && second.is_some_and(|second| second.refused > 0 && is_right(second))
    {
        "It holds the limit when requests come one by one, but not when they come together. That \
         is the read-then-write race: check and charge in one atomic step."
            .into()
    } else if burst.wrongly_served > 0 && second.is_none() && !verdict.closest().set.queues() {
        "The limit may be set higher, or requests that come together may race. With \
         --client-header a second client would tell which."
            .into()
    } else if first.wrongly_refused > 0 {
        "Its very first requests were refused. An earlier test, or other traffic, may have used up \
         the limit."
            .into()
    } else if is_right(burst) && second.is_some_and(|second| second.wrongly_refused > 0) {
        format!(
            "The second client was refused for what the first had sent. The server may not tell \
             clients apart by {}.",
            settings.client_header.as_ref()?
        )
    } else {
        return None;
    };
    Some(cause)
}

/// Points out statuses that count as served, but may not be what the user meant to test.
fn about_statuses(verdict: &Verdict) -> Vec<String> {
    let mut others: Vec<u16> = verdict.replies.iter().map(|reply| reply.status).collect();
    others.retain(|&status| status >= 300 && !verdict.refusals.contains(status));
    others.sort_unstable();
    let sentence = |same: &[u16]| {
        let status = same[0];
        let advice = match status {
            _ if Some(status) == verdict.refusals.suspect() => format!(
                " nginx gives that status to refusals unless limit_req_status is set; if these \
                 are refusals, give --refusal-status {status}."
            ),
            300..400 => " No redirect is followed.".into(),
            _ => String::new(),
        };
        format!(
            "{} got status {status}, which counts as served.{advice}",
            plural(same.len() as u64, "request")
        )
    };
    others
        .chunk_by(|one, other| one == other)
        .map(sentence)
        .collect()
}

/// What a match does not show.
pub fn untested(verdict: &Verdict, settings: &Settings) -> Vec<String> {
    let Comparison {
        set,
        judgement,
        headers,
    } = verdict.closest();
    let mut untested = Vec::new();
    let rules = set.policy.rules().iter().zip(&judgement.may_have_refused);
    let (reached, idle): (Vec<_>, Vec<_>) =
        rules.partition(|(_, may_have_refused)| **may_have_refused);
    if reached.is_empty() {
        untested.push("refusals, since no request reached a limit".into());
    } else if !idle.is_empty() {
        untested.push(format!(
            "{}, which no request filled",
            listed(idle.iter().map(|(rule, _)| quoted(&rule.name)))
        ));
    }
    if verdict
        .sensitivity
        .blind_spots
        .iter()
        .any(|spot| spot.setting == Setting::Window)
    {
        untested.push("the length of the window".into());
    }
    if settings.client_header.is_none() {
        untested.push("that clients are counted apart, since there is no --client-header".into());
    }
    if headers.is_empty() {
        untested.push("Retry-After and the RateLimit headers".into());
    }
    untested
}
