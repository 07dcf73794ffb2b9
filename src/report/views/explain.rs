//! `ratesim explain`.

use serde::Serialize;

use super::results::TermsResult;
use super::verdict::{
    check_row, headline, reply_in_words, request_title, standing, tightest_terms,
};
use super::{about, json_key};
use crate::model::text::{count, quoted};
use crate::model::{HttpReply, Micros, Quota};
use crate::policy::Contender;
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::run::Loaded;
use crate::scenario::Scenario;
use crate::study::explain::{Explanation, Lane, RuleCheck, Settles};

#[derive(Serialize)]
struct ExplainResult<'a> {
    key: String,
    key_requests: usize,
    steps: Vec<ExplainedRequest<'a>>,
}

#[derive(Serialize)]
struct ExplainedRequest<'a> {
    request: usize,
    time_us: Micros,
    cost: u64,
    decisions: Vec<ExplainedDecision<'a>>,
}

#[derive(Serialize)]
struct ExplainedDecision<'a> {
    algorithm: Contender,
    variant: Option<&'a str>,
    policy: String,
    #[serde(flatten)]
    of_the_only_rule: Option<OnlyRule<'a>>,
    accepted: bool,
    delay_us: u64,
    remaining: Option<u64>,
    retry_after_us: Option<u64>,
    reset_us: Option<u64>,
    http: Option<HttpReply>,
    refused_by: Option<&'a str>,
    exempt_by: Option<&'a str>,
    rules: Vec<ExplainedRule<'a>>,
}

#[derive(Serialize)]
struct OnlyRule<'a> {
    #[serde(flatten)]
    quota: Quota,
    state: &'a str,
    arithmetic: &'a str,
}

#[derive(Serialize)]
struct ExplainedRule<'a> {
    name: &'a str,
    key: String,
    cost: u64,
    standing: &'static str,
    state: &'a str,
    arithmetic: &'a str,
    charged: bool,
    banned_until_us: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    settles: Option<Settles>,
    #[serde(flatten)]
    terms: TermsResult,
}

impl<'a> ExplainedDecision<'a> {
    fn of(
        Lane {
            variant,
            set,
            verdicts,
        }: &'a Lane,
        index: usize,
        time: Micros,
    ) -> Self {
        let verdict = &verdicts[index];
        let (ruling, decision) = (verdict.ruling, verdict.ruling.decision);
        let rule = |check: &'a RuleCheck| ExplainedRule {
            name: set.name_of(check.rule),
            key: json_key(&check.key),
            cost: check.cost,
            standing: standing(check),
            state: &check.reasoning.state,
            arithmetic: &check.reasoning.arithmetic,
            charged: check.is_charged,
            banned_until_us: check.banned_until,
            settles: check.settles,
            terms: TermsResult::of(&check.terms),
        };
        let only = verdict.checks.first().filter(|_| set.policy.is_plain());
        Self {
            algorithm: set.contender,
            variant: variant.as_deref(),
            policy: set.policy.label(),
            of_the_only_rule: only.map(
                |RuleCheck {
                     terms, reasoning, ..
                 }| OnlyRule {
                    quota: terms.quota,
                    state: &reasoning.state,
                    arithmetic: &reasoning.arithmetic,
                },
            ),
            accepted: decision.accepted,
            delay_us: decision.delay_us,
            remaining: ruling.tightest.map(|_| decision.remaining),
            retry_after_us: decision.retry_after_us,
            reset_us: ruling.tightest.map(|_| decision.reset_us),
            http: tightest_terms(verdict).map(|terms| terms.http(time, &decision)),
            refused_by: ruling.refusal.map(|refusal| set.name_of(refusal.rule)),
            exempt_by: verdict.exemption.as_deref(),
            rules: verdict.checks.iter().map(rule).collect(),
        }
    }
}

pub fn explain<'a>(scenario: &Scenario, loaded: &Loaded, explanation: &Explanation) -> Report<'a> {
    let Explanation {
        key,
        clock,
        total,
        first,
        lanes,
        ..
    } = explanation;
    let mut report = about(scenario, loaded);
    let under = if has_one_policy(lanes) {
        format!(" under {}", lanes[0].set.policy.label())
    } else {
        String::new()
    };
    report.title = format!("Key {}{under}, step by step", quoted(key));
    report.intro = explanation
        .choices
        .iter()
        .cloned()
        .map(Block::Paragraph)
        .collect();

    let mut steps = Vec::new();
    for (index, request) in explanation.requests.iter().enumerate() {
        let decisions: Vec<_> = lanes
            .iter()
            .map(|lane| ExplainedDecision::of(lane, index, request.time))
            .collect();
        report.tables.extend([
            Block::Heading(request_title(
                first + index,
                *total,
                request.time,
                request.cost,
                *clock,
            )),
            Block::Table(table(explanation, index, &decisions)),
        ]);
        steps.push(ExplainedRequest {
            request: first + index + 1,
            time_us: request.time,
            cost: request.cost,
            decisions,
        });
    }
    if steps.len() < *total {
        report.conclusion.push(Block::Paragraph(format!(
            "This is {} of the key's {} requests; all before were replayed. For others give \
             --request {} or --at TIME, and --count for more.",
            count(steps.len() as u64),
            count(*total as u64),
            (first + steps.len()) % total + 1
        )));
    }
    report.set_result(&ExplainResult {
        key: json_key(key),
        key_requests: *total,
        steps,
    });
    report
}

fn has_one_policy(lanes: &[Lane]) -> bool {
    lanes
        .iter()
        .all(|lane| lane.set.policy == lanes[0].set.policy)
}

/// A plain policy has three rows for each algorithm, and any other a row for each rule.
fn table(explanation: &Explanation, index: usize, decisions: &[ExplainedDecision]) -> Table {
    let are_all_plain = decisions
        .iter()
        .all(|decision| decision.of_the_only_rule.is_some());
    let mut table = Table::new(3, ["", "", ""]);
    for (Lane { set, verdicts, .. }, decision) in explanation.lanes.iter().zip(decisions) {
        let verdict = &verdicts[index];
        let policy = (!has_one_policy(&explanation.lanes))
            .then(|| decision.variant.unwrap_or(&decision.policy));
        let reply = decision
            .http
            .as_ref()
            .map(|http| reply_in_words(http, &verdict.ruling.decision));
        if let Some(only) = decision.of_the_only_rule.as_ref().filter(|_| are_all_plain) {
            let outcome = match decision.retry_after_us {
                _ if decision.accepted => "✓ accepted",
                None => "✗ never fits",
                Some(_) => "✗ refused",
            };
            if policy.is_some() {
                table.group(&decision.policy);
            }
            table.push([set.lead().algorithm.name(), "state", only.state].map(String::from));
            table.push([
                format!("  {outcome}"),
                "check".into(),
                only.arithmetic.into(),
            ]);
            table.push([String::new(), "HTTP".into(), reply.unwrap_or_default()]);
            continue;
        }
        let policy = policy
            .map(|policy| format!("{policy}, "))
            .unwrap_or_default();
        table.group(&format!(
            "{policy}{}: {}",
            set.contender,
            headline(set, verdict)
        ));
        for check in &verdict.checks {
            table.push(check_row(
                set,
                check,
                verdict,
                &explanation.key,
                explanation.clock,
            ));
        }
        if let Some(reply) = reply {
            table.push(["  HTTP".into(), String::new(), reply]);
        }
    }
    table
}
