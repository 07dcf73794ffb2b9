//! `ratesim explain`, for a policy of rules.

use serde_json::{Value, json};

use super::explain::{reply_in_words, where_to_go_on};
use super::results::{object, terms_fields};
use super::{about, json_key, short_key};
use crate::model::text::{count, quoted, shortened};
use crate::model::{Clock, Micros};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::rules::{RuleSet, Terms};
use crate::run::{Loaded, request_title};
use crate::scenario::Scenario;
use crate::study::explain::{RuleCheck, RuleExplanation, RuleVerdict, Standing};

pub fn explain_rules<'a>(
    scenario: &Scenario,
    loaded: &Loaded,
    explanation: &RuleExplanation,
) -> Report<'a> {
    let RuleExplanation {
        key,
        clock,
        total,
        first,
        requests,
        sets,
        choices,
    } = explanation;
    let mut report = about(scenario, loaded);
    let label = |(name, set, _): &(Option<String>, RuleSet, _)| {
        name.clone().unwrap_or_else(|| set.book.label())
    };
    let has_one_policy = sets.iter().all(|entry| entry.1.book == sets[0].1.book);
    let policy = if has_one_policy {
        format!(" under {}", sets[0].1.book.label())
    } else {
        String::new()
    };
    report.title = format!("Key {}{policy}, step by step", quoted(key));
    report.intro = choices.iter().cloned().map(Block::Paragraph).collect();

    let mut steps = Vec::new();
    for (index, request) in requests.iter().enumerate() {
        let mut table = Table::new(3, ["", "", ""]);
        let mut decisions = Vec::new();
        for entry @ (name, set, verdicts) in sets {
            let verdict = &verdicts[index];
            let policy = if has_one_policy {
                String::new()
            } else {
                format!("{}, ", label(entry))
            };
            table.group(&format!(
                "{policy}{}: {}",
                set.contender,
                headline(set, verdict)
            ));
            for check in &verdict.checks {
                table.push(check_row(set, check, verdict, key, *clock));
            }
            if let Some(terms) = tightest_terms(verdict) {
                let decision = &verdict.ruling.decision;
                let reply = reply_in_words(&terms.http(request.time, decision), decision);
                table.push(["  HTTP".into(), String::new(), reply]);
            }
            decisions.push(decision_fields(name.as_deref(), set, verdict, request.time));
        }
        let title = request_title(first + index, *total, request.time, request.cost, *clock);
        report
            .tables
            .extend([Block::Heading(title), Block::Table(table)]);
        steps.push(json!({
            "request": first + index + 1,
            "time_us": request.time,
            "cost": request.cost,
            "decisions": decisions,
        }));
    }
    report
        .conclusion
        .extend(where_to_go_on(*first, requests.len(), *total));
    report.set("key", json_key(key));
    report.set("key_requests", total);
    report.set("steps", steps);
    report
}

/// The terms that the headers speak of, with the status of the rule that refused.
pub(super) fn tightest_terms(verdict: &RuleVerdict) -> Option<Terms> {
    let is_tightest = |check: &&RuleCheck| Some(check.rule) == verdict.ruling.tightest;
    let tightest = verdict.checks.iter().find(is_tightest)?.terms;
    let mut checks = verdict.checks.iter();
    let refusing = checks.find(|check| check.standing != Standing::HasRoom);
    Some(Terms {
        refusal_status: refusing
            .map_or(tightest.refusal_status, |check| check.terms.refusal_status),
        ..tightest
    })
}

pub(super) fn headline(set: &RuleSet, verdict: &RuleVerdict) -> String {
    match (verdict.ruling.refusal, &verdict.exemption) {
        (Some(refusal), _) => {
            let never_fits = verdict.ruling.decision.retry_after_us.is_none();
            let remark = if never_fits {
                ", and it never fits"
            } else {
                ""
            };
            format!("✗ refused by {}{remark}", set.name_of(refusal.rule))
        }
        (None, Some(condition)) => format!("✓ accepted, exempt by {condition}"),
        (None, None) if verdict.checks.is_empty() => "✓ accepted, since no rule applies".into(),
        (None, None) if verdict.checks[0].terms.is_dry_run => {
            "✓ accepted, as all is in a dry run".into()
        }
        (None, None) => "✓ accepted".into(),
    }
}

fn standing(check: &RuleCheck) -> &'static str {
    match check.standing {
        Standing::HasRoom => "has room",
        Standing::LacksRoom => "no room",
        Standing::Banned => "banned",
    }
}

/// What one rule made of a request of `client`: its name, its verdict, and why.
pub(super) fn check_row(
    set: &RuleSet,
    check: &RuleCheck,
    verdict: &RuleVerdict,
    client: &[u8],
    clock: Clock,
) -> [String; 3] {
    let ban_end = check.banned_until.map(|end| clock.show(end));
    let mut parts = Vec::new();
    if check.key != client {
        parts.push(format!("key {}", short_key(&check.key)));
    }
    match (check.standing, ban_end) {
        (Standing::Banned, Some(end)) => parts.push(format!("the ban lasts until {end}")),
        _ if check.cost == 0 => parts.push("it costs nothing".into()),
        (_, end) => {
            parts.extend([
                check.reasoning.state.clone(),
                check.reasoning.arithmetic.clone(),
            ]);
            parts.extend(end.map(|end| format!("a ban starts, until {end}")));
        }
    }
    match (verdict.ruling.refusal, check.is_charged) {
        (Some(_), true) => parts.push(format!("the refusal is charged {}", count(check.cost))),
        (Some(_), false) if check.standing == Standing::HasRoom => parts.push("not charged".into()),
        _ => {}
    }
    let mark = if check.standing == Standing::HasRoom {
        '✓'
    } else {
        '✗'
    };
    [
        format!("  {}", shortened(set.name_of(check.rule), 24)),
        format!("{mark} {}", standing(check)),
        parts.join("; "),
    ]
}

fn decision_fields(
    variant: Option<&str>,
    set: &RuleSet,
    verdict: &RuleVerdict,
    time: Micros,
) -> Value {
    let ruling = verdict.ruling;
    let decision = ruling.decision;
    let check_fields = |check: &RuleCheck| {
        let mut fields = object(json!({
            "name": set.name_of(check.rule),
            "key": json_key(&check.key),
            "cost": check.cost,
            "standing": standing(check),
            "state": check.reasoning.state,
            "arithmetic": check.reasoning.arithmetic,
            "charged": check.is_charged,
            "banned_until_us": check.banned_until,
        }));
        fields.extend(terms_fields(&check.terms));
        fields
    };
    json!({
        "algorithm": set.contender,
        "variant": variant,
        "policy": set.book.label(),
        "accepted": decision.accepted,
        "delay_us": decision.delay_us,
        "remaining": ruling.tightest.map(|_| decision.remaining),
        "retry_after_us": decision.retry_after_us,
        "reset_us": ruling.tightest.map(|_| decision.reset_us),
        "http": tightest_terms(verdict).map(|terms| terms.http(time, &decision)),
        "refused_by": ruling.refusal.map(|refusal| set.name_of(refusal.rule)),
        "exempt_by": verdict.exemption,
        "rules": verdict.checks.iter().map(check_fields).collect::<Vec<_>>(),
    })
}
