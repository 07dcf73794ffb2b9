//! `ratesim verify --url`.

use serde::Serialize;

use super::Match;
use super::server_findings::{agreement, differences, untested};
use crate::policy::Contender;
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::plots::verify::server_chart;
use crate::report::sheet::Sheet;
use crate::verify::Contradiction;
use crate::verify::server::{HeaderResult, Outcome, Phase, Setting, Settings, Verdict};

#[derive(Serialize)]
struct ServerResult<'a> {
    #[serde(flatten)]
    outcome: Match<Contender>,
    requests: usize,
    refused: u64,
    differing: u64,
    phases: &'a [PhaseResult],
    headers: &'a [HeaderResult],
    results: Vec<AlgorithmResult>,
    findings: Vec<String>,
    untested: Vec<String>,
    blind_spots: Vec<BlindSpotResult<'a>>,
}

#[derive(Serialize)]
pub struct PhaseResult {
    pub phase: Phase,
    pub sent: u64,
    pub refused: u64,
    pub wrongly_served: u64,
    pub wrongly_refused: u64,
}

#[derive(Serialize)]
struct AlgorithmResult {
    algorithm: Contender,
    matches: bool,
    differing: u64,
    wrong_headers: u64,
}

#[derive(Serialize)]
struct BlindSpotResult<'a> {
    rule: &'a str,
    setting: Setting,
    value: u64,
}

pub fn verify_server<'a>(verdict: &'a Verdict, settings: &Settings) -> Report<'a> {
    let closest = verdict.closest();
    let policy = closest.set.policy.label();
    let phases = phases(verdict);
    let matches = verdict.outcome == Outcome::Follows;
    let target = &settings.target;
    let mut report = Report {
        title: match verdict.outcome {
            Outcome::Follows if verdict.sensitivity.is_enough() => {
                format!("✓ {target} follows {policy}")
            }
            Outcome::Follows => {
                format!("✓ {target} follows {policy}, as far as this test can show")
            }
            Outcome::Departs => format!("✗ {target} departs from {policy}"),
            Outcome::Untested => format!("? {target} could not be tested against {policy}"),
        },
        warnings: verdict.plan.warnings.clone(),
        ..Report::default()
    };
    let table = Table::of(&phases)
        .text("phase", |row| row.phase)
        .count("sent", |row| row.sent)
        .count("served", |row| row.sent - row.refused)
        .count("refused", |row| row.refused)
        .count("served with\nno room", |row| row.wrongly_served)
        .count("refused\nwith room", |row| row.wrongly_refused);
    report.tables.push(Block::Table(table.finish()));
    if !closest.headers.is_empty() {
        let table = Table::of(&closest.headers)
            .text("header", |row| row.header.clone())
            .count("checked", |row| row.checked)
            .count("wrong", |row| row.wrong);
        report.tables.push(Block::Table(table.finish()));
    }
    let findings = match verdict.outcome {
        Outcome::Follows | Outcome::Untested => agreement(verdict, settings),
        Outcome::Departs => differences(verdict, &phases, settings),
    };
    let untested = untested(verdict, settings);
    report.conclusion = vec![Block::Bullets(findings.clone())];
    if verdict.outcome != Outcome::Departs && !untested.is_empty() {
        report
            .conclusion
            .push(Block::Note(format!("Not tested: {}.", untested.join("; "))));
    }
    report.settings.push(("policy".into(), policy));
    report.charts.push(server_chart(verdict));
    report.sheets.push(sheet(verdict));

    let results = verdict
        .comparisons
        .iter()
        .map(|comparison| AlgorithmResult {
            algorithm: comparison.set.contender,
            matches: comparison.matches(),
            differing: comparison.judgement.count(),
            wrong_headers: comparison.wrong_headers(),
        });
    let blind_spots = verdict.sensitivity.blind_spots.iter();
    let blind_spots = blind_spots.map(|spot| BlindSpotResult {
        rule: closest.set.name_of(spot.rule),
        setting: spot.setting,
        value: spot.value,
    });
    report.set_result(&ServerResult {
        outcome: Match::new(matches, closest.set.contender),
        requests: verdict.replies.len(),
        refused: verdict.refused(),
        differing: closest.judgement.count(),
        phases: &phases,
        headers: &closest.headers,
        results: results.collect(),
        findings,
        untested,
        blind_spots: blind_spots.collect(),
    });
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

fn sheet(verdict: &Verdict) -> Sheet<'_> {
    Sheet::new("replies.csv", |rows| {
        rows.header("request,phase,sent_us,answered_us,method,path,status,contradicts")?;
        let contradictions = &verdict.closest().judgement.contradictions;
        let both = verdict.plan.requests.iter().zip(&verdict.replies);
        for (row, (planned, reply)) in both.enumerate() {
            rows.number(row as u64 + 1)
                .text(planned.phase.to_string())
                .number(reply.sent.0)
                .number(reply.answered.0)
                .text(planned.method.as_str())
                .text(planned.uri.path())
                .number(reply.status.into())
                .number(contradictions[row].is_some().into())
                .end()?;
        }
        Ok(())
    })
}
