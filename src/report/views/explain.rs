//! `ratesim explain`.

use serde_json::json;

use super::results::{object, rule_fields};
use super::{about, json_key};
use crate::model::text::{count, quoted};
use crate::model::time::approximate;
use crate::model::{Decision, HttpReply, Micros};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::rules::Rule;
use crate::run::{Loaded, Recording, Step};
use crate::scenario::Scenario;
use crate::study::explain::Explanation;

/// The status and headers that the client would get.
pub fn http_reply(rule: Rule, time: Micros, decision: &Decision) -> String {
    reply_in_words(&rule.http(time, decision), decision)
}

pub(super) fn reply_in_words(http: &HttpReply, decision: &Decision) -> String {
    let retry = http
        .retry_after
        .map(|seconds| format!(", Retry-After: {seconds}"))
        .unwrap_or_default();
    let wait = if decision.delay_us > 0 {
        format!(" after {}", approximate(Micros(decision.delay_us)))
    } else {
        String::new()
    };
    format!(
        "{}{wait}{retry}, X-RateLimit-Limit: {}, X-RateLimit-Remaining: {}, X-RateLimit-Reset: {}",
        http.status, http.limit, http.remaining, http.reset
    )
}

/// Says how to see other requests, unless all are shown.
pub(super) fn where_to_go_on(first: usize, shown: usize, total: usize) -> Option<Block> {
    (shown < total).then(|| {
        Block::Paragraph(format!(
            "This is {} of the key's {} requests; all before were replayed. For others give \
             --request {} or --at TIME, and --count for more.",
            count(shown as u64),
            count(total as u64),
            (first + shown) % total + 1
        ))
    })
}

pub fn explain<'a>(
    scenario: &Scenario,
    loaded: &Loaded,
    Explanation { recording, choices }: &Explanation,
) -> Report<'a> {
    let mut report = about(scenario, loaded);
    let Recording {
        key,
        rules,
        steps,
        total,
        clock,
    } = recording;
    let has_one_policy = recording.has_one_policy();
    let policy = if has_one_policy {
        format!(" under {}", rules[0].policy)
    } else {
        String::new()
    };
    report.title = format!("Key {}{policy}, step by step", quoted(key));
    report.intro = choices.iter().cloned().map(Block::Paragraph).collect();
    for step in steps {
        let mut table = Table::new(3, ["", "", ""]);
        for (&rule, (reasoning, decision)) in rules.iter().zip(&step.verdicts) {
            if !has_one_policy {
                table.group(&rule.policy.to_string());
            }
            let verdict = match decision {
                Decision { accepted: true, .. } => "✓ accepted",
                Decision {
                    retry_after_us: None,
                    ..
                } => "✗ never fits",
                _ => "✗ refused",
            };
            table.push([
                rule.algorithm.to_string(),
                "state".into(),
                reasoning.state.clone(),
            ]);
            table.push([
                format!("  {verdict}"),
                "check".into(),
                reasoning.arithmetic.clone(),
            ]);
            table.push([
                String::new(),
                "HTTP".into(),
                http_reply(rule, step.time, decision),
            ]);
        }
        report.tables.extend([
            Block::Heading(step.title(*total, *clock)),
            Block::Table(table),
        ]);
    }
    report
        .conclusion
        .extend(where_to_go_on(steps[0].index, steps.len(), *total));
    let step_fields = |step: &Step| {
        let verdicts = rules.iter().zip(&step.verdicts).map(|(&rule, (reasoning, decision))| {
            let mut fields = rule_fields(rule);
            let http = rule.http(step.time, decision);
            fields.extend(object(
                json!({ "state": reasoning.state, "arithmetic": reasoning.arithmetic, "http": http }),
            ));
            fields.extend(object(json!(decision)));
            fields
        });
        json!({ "request": step.index + 1, "time_us": step.time, "cost": step.cost, "decisions": verdicts.collect::<Vec<_>>() })
    };
    report.set("key", json_key(key));
    report.set("key_requests", total);
    report.set("steps", steps.iter().map(step_fields).collect::<Vec<_>>());
    report
}
