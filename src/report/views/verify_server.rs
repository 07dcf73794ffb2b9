//! `ratesim verify --url`.

use serde::Serialize;
use serde_json::json;

use crate::model::Micros;
use crate::model::text::{count, listed, plural, quoted};
use crate::model::time::approximate;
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
            Some(Contradiction::Served(_)) => result.wrongly_served += 1,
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
        "Every reply is one that the policy could give{under}. The slowest took {}, so an error in \
         timing below that would not show.",
        approximate(slowest.unwrap_or_default())
    )];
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
    let under = match closest.set.contender.algorithm() {
        Some(algorithm) if verdict.comparisons.len() > 1 => {
            format!(" even under {algorithm}, the closest algorithm")
        }
        Some(algorithm) => format!(" under {algorithm}"),
        None => String::new(),
    };
    let mut lines = Vec::new();
    for rule in 0..closest.set.terms.len() as RuleId {
        let contradictions = closest.judgement.contradictions.iter();
        let served = contradictions
            .filter(|&&found| found == Some(Contradiction::Served(rule)))
            .count();
        let limit = match closest.set.book.is_bare() {
            true => "the limit".into(),
            false => format!("the rule {}", quoted(closest.set.name_of(rule))),
        };
        lines.extend((served > 0).then(|| {
            format!(
                "It served {} that {limit} had no room for{under}, whenever they arrived.",
                plural(served as u64, "request")
            )
        }));
    }
    let refused: u64 = phases.iter().map(|result| result.wrongly_refused).sum();
    if refused > 0 {
        lines.push(format!(
            "It refused {} that had room{under}, whenever they arrived.",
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
    } else if burst.wrongly_served > 0 && second.is_none() {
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
    let window = reached.iter().map(|(rule, _)| rule.policy.window).max();
    if window.unwrap_or(Micros::ZERO) > verdict.plan.duration() {
        untested.push("that all room comes back, which takes longer than --max-duration".into());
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
