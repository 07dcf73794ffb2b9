//! `ratesim verify --url`.

use serde::Serialize;
use serde_json::json;

use crate::model::text::{count, listed, plural, quoted};
use crate::model::time::{MILLISECOND, SECOND, approximate};
use crate::model::{Micros, Span};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::plots::verify::server_chart;
use crate::report::sheet::Sheet;
use crate::rules::RuleId;
use crate::verify::Contradiction;
use crate::verify::server::{Comparison, Phase, Settings, Verdict};

#[derive(Serialize)]
struct PhaseResult {
    phase: Phase,
    sent: u64,
    refused: u64,
    wrongly_served: u64,
    wrongly_refused: u64,
}

pub fn verify_server<'a>(verdict: &'a Verdict, settings: &Settings) -> Report<'a> {
    let closest = verdict.closest();
    let policy = closest.set.book.label();
    let phases = phases(verdict);
    let mut report = Report {
        title: match verdict.matches() {
            true if longest_window(verdict) > verdict.plan.duration() => format!(
                "✓ {} follows {policy}, as far as {} can show",
                settings.target,
                approximate(verdict.plan.duration().max(Micros(1)))
            ),
            true => format!("✓ {} follows {policy}", settings.target),
            false => format!("✗ {} departs from {policy}", settings.target),
        },
        warnings: verdict.plan.warnings.clone(),
        ..Report::default()
    };
    let headers = [
        "phase",
        "sent",
        "served",
        "refused",
        "served with\nno room",
        "refused\nwith room",
    ];
    let mut table = Table::new(1, headers);
    for result in &phases {
        let figures = [
            result.sent,
            result.sent - result.refused,
            result.refused,
            result.wrongly_served,
            result.wrongly_refused,
        ];
        table.push(
            [result.phase.to_string()]
                .into_iter()
                .chain(figures.map(count)),
        );
    }
    report.tables.push(Block::Table(table));
    if !closest.headers.is_empty() {
        let mut table = Table::new(1, ["header", "checked", "wrong"]);
        for result in &closest.headers {
            table.push([
                result.header.clone(),
                count(result.checked),
                count(result.wrong),
            ]);
        }
        report.tables.push(Block::Table(table));
    }
    let findings = match verdict.matches() {
        true => agreement(verdict),
        false => differences(verdict, &phases, settings),
    };
    let untested = untested(verdict, settings);
    report.conclusion = vec![Block::Bullets(findings.clone())];
    if verdict.matches() && !untested.is_empty() {
        report
            .conclusion
            .push(Block::Note(format!("Not tested: {}.", untested.join("; "))));
    }
    report.settings.push(("policy".into(), policy));
    report.charts.push(server_chart(verdict));
    report.sheets.push(sheet(verdict));

    let result = |comparison: &Comparison| {
        json!({
            "algorithm": comparison.set.contender,
            "matches": comparison.matches(),
            "differing": comparison.judgement.count(),
            "wrong_headers": comparison.wrong_headers(),
        })
    };
    report.set("matches", verdict.matches());
    report.set(
        "algorithm",
        verdict.matches().then_some(closest.set.contender),
    );
    report.set("closest", closest.set.contender);
    report.set("requests", verdict.replies.len());
    report.set("refused", verdict.refused());
    report.set("differing", closest.judgement.count());
    report.set("phases", phases);
    report.set("headers", &closest.headers);
    report.set(
        "results",
        verdict.comparisons.iter().map(result).collect::<Vec<_>>(),
    );
    report.set("findings", findings);
    report.set("untested", untested);
    report
}

fn phases(verdict: &Verdict) -> Vec<PhaseResult> {
    let mut results: Vec<PhaseResult> = Vec::new();
    for (row, planned) in verdict.plan.requests.iter().enumerate() {
        let phase = planned.phase;
        let index = results
            .iter()
            .position(|known| known.phase == phase)
            .unwrap_or_else(|| {
                results.push(PhaseResult {
                    phase,
                    sent: 0,
                    refused: 0,
                    wrongly_served: 0,
                    wrongly_refused: 0,
                });
                results.len() - 1
            });
        let result = &mut results[index];
        result.sent += 1;
        result.refused += u64::from(verdict.is_refused(row));
        match verdict.closest().judgement.contradictions[row] {
            Some(Contradiction::Served(_) | Contradiction::NotHeld(_)) => {
                result.wrongly_served += 1
            }
            Some(Contradiction::Refused) => result.wrongly_refused += 1,
            None => {}
        }
    }
    results
}

fn agreement(verdict: &Verdict) -> Vec<String> {
    let fitting = verdict
        .comparisons
        .iter()
        .filter(|comparison| comparison.matches());
    let names: Vec<String> = fitting
        .filter_map(|comparison| Some(comparison.set.contender.algorithm()?.to_string()))
        .collect();
    let under = match names.len() {
        0 => String::new(),
        1 => format!(" under {}", names[0]),
        _ => format!(" under any of {}", listed(names)),
    };
    let slowest = verdict
        .replies
        .iter()
        .map(|reply| reply.answered - reply.sent)
        .max();
    let mut lines = vec![format!(
        "Every reply is one that the policy could give{under}. The slowest took {}, and the \
         server's clock may differ from ours, so a small error in timing would not show.",
        approximate(slowest.unwrap_or_default())
    )];
    if slowest > Some(250 * MILLISECOND) && verdict.closest().set.longest_queue() == Micros::ZERO {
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

fn differences(verdict: &Verdict, phases: &[PhaseResult], settings: &Settings) -> Vec<String> {
    let closest = verdict.closest();
    let algorithm = closest.set.contender.algorithm();
    let under = algorithm
        .map(|algorithm| format!(" under {algorithm}"))
        .unwrap_or_default();
    let mut lines = Vec::from_iter(at_the_start(verdict, phases));
    if verdict.comparisons.len() > 1 {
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
        let limit = match closest.set.book.is_bare() {
            true => "the limit".into(),
            false => format!("the rule {}", quoted(closest.set.name_of(rule))),
        };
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
    lines.extend(likely_cause(verdict, phases, settings));
    let wrong_headers = closest.headers.iter();
    lines.extend(wrong_headers.filter_map(|result| {
        Some(format!(
            "{} is wrong{under}: {}.",
            result.header,
            result.example.as_ref()?
        ))
    }));
    if closest.wrong_headers() > 0 {
        lines.push("The statuses are right. To check only those, give --ignore-headers.".into());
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
                " It is what nginx gives to refusals unless limit_req_status is set; if they are \
                 refusals, give --refusal-status {status}."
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

/// The longest window among the rules that may have refused a request.
fn longest_window(verdict: &Verdict) -> Micros {
    let Comparison { set, judgement, .. } = verdict.closest();
    let reached = set
        .terms
        .iter()
        .zip(&judgement.may_have_refused)
        .filter(|(_, is_reached)| **is_reached);
    reached
        .map(|(terms, _)| terms.policy.window)
        .max()
        .unwrap_or_default()
}

/// What a match does not show.
fn untested(verdict: &Verdict, settings: &Settings) -> Vec<String> {
    let Comparison {
        set,
        judgement,
        headers,
    } = verdict.closest();
    let mut untested = Vec::new();
    let rules = set.book.rules().iter().zip(&judgement.may_have_refused);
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
    if longest_window(verdict) > verdict.plan.duration() {
        let needed = Span((longest_window(verdict) * 5 / 2).next_multiple_of(SECOND));
        untested.push(format!(
            "the length of the window, which needs --max-duration {needed}"
        ));
    }
    if settings.client_header.is_none() {
        untested.push("that clients are counted apart, for want of --client-header".into());
    }
    if headers.is_empty() {
        untested.push("Retry-After and the RateLimit headers".into());
    }
    untested
}

fn sheet(verdict: &Verdict) -> Sheet<'_> {
    Sheet::new("replies.csv", |rows| {
        rows.header(&[
            "request",
            "phase",
            "sent_us",
            "answered_us",
            "method",
            "path",
            "status",
            "contradicts",
        ])?;
        let both = verdict.plan.requests.iter().zip(&verdict.replies);
        for (row, (planned, reply)) in both.enumerate() {
            rows.number(row as u64 + 1)
                .text(planned.phase.to_string())
                .number(reply.sent.0)
                .number(reply.answered.0)
                .text(planned.method.as_str())
                .text(planned.uri.path())
                .number(reply.status.into())
                .number(
                    verdict.closest().judgement.contradictions[row]
                        .is_some()
                        .into(),
                )
                .end()?;
        }
        Ok(())
    })
}
