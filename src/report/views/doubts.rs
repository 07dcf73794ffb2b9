//! The doubts that change a figure, and the checks that they may leave open.

use serde::Serialize;

use super::changes::names_of;
use super::short_key;
use crate::model::Message;
use crate::model::text::{count, listed, plural};
use crate::report::Report;
use crate::report::views::answer::under;
use crate::run::{Checked, Doubt, Judgement, Series};

#[derive(Serialize)]
struct DoubtsResult<'a> {
    doubts: &'a [Doubt],
}

pub fn add_doubts(report: &mut Report, doubts: &[Doubt]) {
    report.doubts = doubts.iter().map(in_words).collect();
    report.set_result(&DoubtsResult { doubts });
    if !doubts.is_empty() {
        for finding in &mut report.findings {
            *finding = as_likeliest(finding);
        }
    }
}

pub fn in_words(doubt: &Doubt) -> String {
    let requests = plural(doubt.requests, "request");
    format!(
        "{} This bears on {requests}. Settle it with {}",
        doubt.text, doubt.settle_with
    )
}

/// Keeps a sentence from stating as a fact what may hold under only one reading.
pub fn as_likeliest(sentence: &str) -> String {
    format!("Likeliest reading: {sentence}")
}

#[derive(Serialize)]
struct ChecksResult {
    checks: Vec<CheckResult>,
}

#[derive(Serialize)]
struct CheckResult {
    check: String,
    most: u64,
    judgement: Judgement,
    clients: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    clients_range: Option<[u64; 2]>,
}

pub fn add_checks(report: &mut Report, all: &[Series], checks: &[Checked]) {
    if checks.is_empty() {
        return;
    }
    report.checks = checks
        .iter()
        .map(|checked| check_in_words(all, checked))
        .collect();
    let result = |Checked {
                      check,
                      judgement,
                      change,
                  }: &Checked| {
        let clients = change.estimate(check.clients);
        CheckResult {
            check: check.option.to_string(),
            most: check.most,
            judgement: *judgement,
            clients: clients.likeliest,
            clients_range: clients.range(),
        }
    };
    let checks = checks.iter().map(result).collect();
    report.set_result(&ChecksResult { checks });
}

pub fn check_in_words(
    all: &[Series],
    Checked {
        check,
        judgement,
        change,
    }: &Checked,
) -> String {
    let flag = Message::from(check.option.set_to(count(check.most))).with_flags();
    let verdict = match judgement {
        Judgement::Holds => format!("✓ {flag} holds"),
        Judgement::Open => format!("? {flag} could not be judged until the doubts are settled"),
        Judgement::Fails => format!("✗ {flag} fails"),
    };
    let clients = change.estimate(check.clients);
    let [_, policy] = names_of(&all[change.from], &all[change.to]);
    let mut sentence = format!(
        "{verdict}: {policy}{} leaves {} {}.",
        under(change.contender(all)),
        clients.with_noun("client"),
        check.harm
    );
    if clients.likeliest > check.most {
        let worst = change
            .shifts
            .worst_off()
            .take(clients.likeliest.min(3) as usize);
        sentence += &format!(
            " Most hurt: {}.",
            listed(worst.map(|client| short_key(&client.key)))
        );
    }
    sentence
}
