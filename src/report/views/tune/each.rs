//! `ratesim tune --each`.

use serde::Serialize;

use crate::model::Quota;
use crate::model::text::{count, listed, percent, printable};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::plots::Comparison;
use crate::report::sheet::Sheet;
use crate::report::views::doubts::add_doubts;
use crate::report::views::{about, json_key, short_key};
use crate::run::{Estimate, Loaded, Toll};
use crate::scenario::{Scenario, policy_text};
use crate::study::tune::Question;
use crate::study::tune::each::{EachTuned, TunedValue};

const MOST_NAMED: usize = 5;

#[derive(Serialize)]
struct EachResult<'a> {
    field: &'a str,
    each: &'a [ValueResult<'a>],
    policy: &'a str,
}

#[derive(Serialize)]
struct ValueResult<'a> {
    value: String,
    rule: &'a str,
    #[serde(flatten)]
    quota: Quota,
    requests: u64,
    rejected: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    rejected_range: Option<[u64; 2]>,
    keys_throttled: u64,
    rejected_by_other_rules: u64,
    rejected_with_no_limit: u64,
    meets_target: bool,
    #[serde(skip)]
    label: String,
    #[serde(skip)]
    estimate: Estimate,
}

impl<'a> ValueResult<'a> {
    fn of(tuned: &TunedValue, found: &'a EachTuned) -> Self {
        let series = &found.series;
        let own = |toll: &Toll| {
            toll.by_value
                .get(&tuned.value[..])
                .copied()
                .unwrap_or_default()
        };
        let likeliest = own(&series.tolls[0]);
        let estimate = series.estimate(|toll| own(toll).rejected);
        let rule = &series.set.policy.rules()[tuned.rule];
        Self {
            value: json_key(&tuned.value),
            rule: &rule.name,
            quota: rule.quota,
            requests: likeliest.requests,
            rejected: likeliest.rejected,
            rejected_range: estimate.range(),
            keys_throttled: likeliest.keys_throttled,
            rejected_by_other_rules: likeliest
                .rejected
                .saturating_sub(series.tolls[0].rejected_by_rule[tuned.rule]),
            rejected_with_no_limit: tuned.rejected_with_no_limit,
            meets_target: tuned.meets_target,
            label: match &tuned.value[..] {
                [] => format!("no {}", printable(&found.field)),
                value => short_key(value),
            },
            estimate,
        }
    }
}

/// Returns the report, and the text of the policy.
pub fn tune_each<'a>(
    scenario: &Scenario,
    loaded: &Loaded,
    question: &Question,
    found: &EachTuned,
) -> (Report<'a>, String) {
    let results = Vec::from_iter(
        found
            .values
            .iter()
            .map(|tuned| ValueResult::of(tuned, found)),
    );
    let field = printable(&found.field);
    let text = as_policy(question, found, &results);
    let mut report = about(scenario, loaded);
    report.title = format!("A limit for each {field}");
    report.intro.push(Block::Paragraph(format!(
        "The target for each {field} is {}, under {}.",
        question.target, question.algorithms[0]
    )));
    let mut table = Table::of(&results)
        .text(&field, |result| result.label.clone())
        .figure("limit", |result| result.quota.rate().to_string())
        .count("requests", |result| result.requests)
        .figure("rejected", |result| result.estimate.to_string())
        .figure("share", |result| percent(result.rejected, result.requests))
        .count("clients\nthrottled", |result| result.keys_throttled);
    if question.setup.policy.rules().len() > 1 {
        table = table.count("by other\nrules", |result| result.rejected_by_other_rules);
    }
    report.tables.push(Block::Table(table.finish()));
    report.tables.extend(missed(&results).map(Block::Note));
    add_doubts(&mut report, &found.doubts);
    report.conclusion = vec![
        Block::Heading("The policy".into()),
        Block::Code(text.clone()),
    ];
    let compared = Comparison {
        all: std::slice::from_ref(&found.series),
        weighted: loaded.workload.facts.weighted,
    };
    report.charts.extend(compared.rules());
    report
        .sheets
        .push(Sheet::of_objects("summary.csv", &results));
    report.set_result(&EachResult {
        field: &found.field,
        each: &results,
        policy: &text,
    });
    (report, text)
}

fn missed(results: &[ValueResult]) -> Option<String> {
    let missing = Vec::from_iter(results.iter().filter(|result| !result.meets_target));
    let with_its_floor = |result: &&ValueResult| {
        format!(
            "{} ({})",
            result.label,
            percent(result.rejected_with_no_limit, result.requests)
        )
    };
    let mut names = Vec::from_iter(missing.iter().take(MOST_NAMED).map(with_its_floor));
    if missing.len() > MOST_NAMED {
        names.push(format!(
            "{} more",
            count((missing.len() - MOST_NAMED) as u64)
        ));
    }
    (!missing.is_empty()).then(|| {
        format!(
            "✗ The target is missed for {}. The brackets give what the other rules refuse when this \
             one has no limit at all, so it is those that must change.",
            listed(names)
        )
    })
}

fn as_policy(question: &Question, found: &EachTuned, results: &[ValueResult]) -> String {
    let field = printable(&found.field);
    let policy = &found.series.set.policy;
    let remark = |place: usize| match found.values.iter().position(|tuned| tuned.rule == place) {
        Some(index) => {
            let ValueResult {
                rejected,
                requests,
                meets_target,
                ..
            } = results[index];
            let verdict = if meets_target {
                ""
            } else {
                ", which misses the target"
            };
            Some(format!(
                "{} of {} requests are refused{verdict}.",
                count(rejected),
                count(requests)
            ))
        }
        None => found
            .rules
            .contains(&place)
            .then(|| "No request met this rule, so its limit is not tuned.".into()),
    };
    let heading = format!(
        "A limit for each {field}, with {}. Run it with the same flags for reading the traffic.",
        question.target
    );
    policy_text(&heading, policy, remark)
}
