//! `ratesim export`.

use serde::Serialize;

use super::{about, tables, traffic_line};
use crate::export::{Export, Prediction, Question};
use crate::figures::Figure;
use crate::gateway::writing::{Memory, algorithm_of};
use crate::model::Micros;
use crate::model::text::{count, percent, plural, quoted};
use crate::policy::Rule;
use crate::report::Report;
use crate::report::chart::{Chart, Unit};
use crate::report::document::{Block, Table};
use crate::report::plots::Comparison;
use crate::report::plots::bars::bar_chart;
use crate::report::plots::time::Timelines;
use crate::report::sheet::Sheet;
use crate::run::{Loaded, Series};
use crate::scenario::Scenario;
use crate::trace::field::is_address;

#[derive(Serialize)]
struct ExportResult<'a> {
    #[serde(rename = "for")]
    platform: &'a str,
    policy: String,
    /// The limit, if the policy has just one.
    #[serde(flatten)]
    limit: Option<Rule>,
    exact: bool,
    export_name: &'a str,
    differences: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    predicted: Option<&'a Predicted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    as_written: Option<&'a Predicted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patched: Option<&'a Predicted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    removed: Option<&'a [String]>,
    text: &'a str,
    caller: Option<&'a str>,
    memory: Option<&'a Memory>,
}

#[derive(Serialize)]
struct Predicted {
    variant: String,
    accepted: u64,
    rejected: u64,
    keys_throttled: u64,
    max_delay_us: Micros,
    unlimited: u64,
}

impl Predicted {
    fn of(Series { variant, audit, .. }: &Series, unlimited: u64) -> Self {
        Self {
            variant: variant.name.clone().unwrap_or_default(),
            accepted: audit.accepted + unlimited,
            rejected: audit.rejected,
            keys_throttled: audit.keys_throttled,
            max_delay_us: audit.max_delay,
            unlimited,
        }
    }
}

/// Returns the report, and the configuration text to deploy.
pub fn export<'a>(
    question: &Question,
    export: &Export,
    traffic: Option<(&Scenario, &Loaded, Prediction)>,
) -> (Report<'a>, String) {
    let (platform, written) = (question.platform, &export.written);
    let mut report = traffic
        .as_ref()
        .map_or_else(Report::default, |(scenario, loaded, _)| {
            about(scenario, loaded)
        });
    let policy = question.variant.policy.label();
    let limit = export.asked.is_plain().then(|| Rule {
        algorithm: algorithm_of(export.asked.lead()),
        quota: question.variant.quota(),
    });
    let source = limit.map_or(policy.clone(), |Rule { algorithm, quota }| {
        format!("{algorithm} at {quota}")
    });
    report.title = format!("{source}, for {}", platform.product());

    let mut predicted = Vec::new();
    if let Some((scenario, loaded, prediction)) = &traffic {
        predicted.extend(
            prediction
                .series
                .iter()
                .map(|series| Predicted::of(series, prediction.unlimited)),
        );
        report.findings = harm(question, &predicted, prediction.answered_early);
        report.intro.push(Block::Paragraph(traffic_line(loaded)));
        report
            .tables
            .push(Block::Table(table(&predicted, &prediction.series)));
        report
            .sheets
            .push(Sheet::of_objects("summary.csv", &predicted));
        add_charts(&mut report, scenario, loaded, prediction);
        if let Some(doubt) = doubt_about_keys(loaded).filter(|_| written.assumes_addresses) {
            report.findings.push(doubt.clone());
            report.warnings.push(doubt.into());
        }
    }
    let differences = [&written.roundings[..], &written.steps, &written.notes].concat();
    report.findings.extend_from_slice(&differences);
    let removed = written.patched.as_ref().map(|patched| &patched.removed[..]);
    if let Some(removed) = removed.filter(|removed| !removed.is_empty()) {
        report
            .findings
            .extend(removed.iter().map(|line| format!("Removes {line}")));
        report.tables.extend([
            Block::Heading("The patch removes".into()),
            Block::Bullets(removed.into()),
        ]);
    }
    let heading = [&[format!("{source}, from ratesim.")][..], &report.findings].concat();
    let text = platform.with_heading(&heading, &written.text);
    report.details = vec![
        Block::Heading("The text to deploy".into()),
        Block::Code(text.clone()),
    ];
    report.settings.push(("policy".into(), policy.clone()));
    report.set_result(&ExportResult {
        platform: platform.name,
        policy,
        limit,
        exact: written.roundings.is_empty(),
        export_name: &export.name,
        differences,
        predicted: predicted.first(),
        as_written: predicted.last(),
        patched: predicted.get(1).filter(|_| written.patched.is_some()),
        removed,
        text: &text,
        caller: written.caller.as_deref(),
        memory: written.memory.as_ref(),
    });
    (report, text)
}

/// Adds the patch that `tune` has written.
pub fn add_patch(report: &mut Report, text: &str) {
    #[derive(Serialize)]
    struct PatchResult<'a> {
        text: &'a str,
    }
    report.set_result(&PatchResult { text });
    report
        .details
        .extend([Block::Heading("The patch".into()), Block::Code(text.into())]);
}

fn doubt_about_keys(loaded: &Loaded) -> Option<String> {
    let key = &loaded.workload.facts.busiest_key;
    let is_of_clients = loaded.reading.requests > 0 && loaded.reading.sole_sender.is_none();
    (is_of_clients && !is_address(key)).then(|| {
        format!(
            "The prediction holds only if each key of the trace, such as {}, is one address. If \
             not, name the header that carries it with --field.",
            quoted(key)
        )
    })
}

fn harm(question: &Question, predicted: &[Predicted], answered_early: Option<u64>) -> Vec<String> {
    let (counted, written) = (&predicted[0], &predicted[predicted.len() - 1]);
    let mut sentences = vec![format!(
        "As {} counts it, this {} {} of {}, from {}.",
        question.platform.product(),
        if question.choices.is_dry_run {
            "would refuse"
        } else {
            "refuses"
        },
        count(counted.rejected),
        plural(counted.accepted + counted.rejected, "request"),
        plural(counted.keys_throttled, "client")
    )];
    if written.rejected != counted.rejected {
        sentences.push(format!(
            "The policy as written refuses {}.",
            count(written.rejected)
        ));
    }
    if let Some(early) = answered_early {
        let mut sentence =
            "Read back, the patched files apply the policy to every request".to_owned();
        if early > 0 {
            sentence += &format!(
                " but the {} that they answer before any limit",
                count(early)
            );
        }
        sentences.push(format!(
            "{sentence}. They refuse {}.",
            count(predicted[1].rejected)
        ));
    }
    if counted.unlimited > 0 {
        sentences.push(format!(
            "It never limits the {} with no key, and the charts leave them out.",
            plural(counted.unlimited, "request")
        ));
    }
    sentences
}

fn table(predicted: &[Predicted], all: &[Series]) -> Table {
    let headers = [
        "predicted",
        "accepted",
        "rejected",
        "share",
        "keys\nthrottled",
        "longest\nwait",
    ];
    let mut table = Table::new(1, headers);
    for (row, series) in predicted.iter().zip(all) {
        table.push([
            row.variant.clone(),
            count(row.accepted),
            count(row.rejected),
            percent(row.rejected, row.accepted + row.rejected),
            count(row.keys_throttled),
            tables::longest_wait(series),
        ]);
    }
    table
}

fn add_charts(report: &mut Report, scenario: &Scenario, loaded: &Loaded, prediction: &Prediction) {
    let facts = &loaded.workload.facts;
    let compared = Comparison {
        all: &prediction.series,
        weighted: facts.weighted,
    };
    let timelines = Timelines {
        compared,
        clock: facts.clock(),
        has_many_keys: facts.keys > 1,
        window: Some(scenario.shortest_window()),
    };
    report
        .charts
        .extend(timelines.flow(prediction.grid, &prediction.offered));
    let bars = vec![
        compared.bars("accepted", Unit::Count, "requests", Figure::Accepted),
        compared.bars("rejected", Unit::Count, "requests", Figure::Rejected),
        compared.bars("throttled", Unit::Count, "keys", Figure::KeysThrottled),
    ];
    let caption = "What this would have done to the traffic given. Each panel has its own scale.";
    report.charts.push(bar_chart(
        Chart::new("counts", &report.title, caption),
        &compared.rows(),
        bars,
    ));
}
