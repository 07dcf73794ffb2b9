//! `ratesim export`.

use serde_json::json;

use super::results::{Object, object, rule_fields};
use super::{about, tables, traffic_line};
use crate::figures::Figure;
use crate::model::text::{count, percent, plural, printable, quoted};
use crate::report::Report;
use crate::report::chart::{Chart, Unit};
use crate::report::document::{Block, Table};
use crate::report::plots::Comparison;
use crate::report::plots::bars::bar_chart;
use crate::report::plots::time::Timelines;
use crate::report::sheet::Sheet;
use crate::rules::Rule;
use crate::run::{Loaded, Series};
use crate::scenario::Scenario;
use crate::study::export::policy::{PolicyExport, PolicyOrder};
use crate::study::export::{Export, Order, Platform, Prediction};
use crate::trace::read::is_address;

/// Returns the report, and the configuration text to deploy.
pub fn export<'a>(
    order: &Order,
    export: &Export,
    traffic: Option<(&Scenario, &Loaded, &Prediction)>,
) -> (Report<'a>, String) {
    let Order {
        platform,
        rule: rule @ Rule { algorithm, policy },
        ..
    } = *order;
    let mut report = traffic.map_or_else(Report::default, |(scenario, loaded, _)| {
        about(scenario, loaded)
    });
    report.title = format!("{algorithm} at {policy}, for {platform}");
    if let Some((_, loaded, prediction)) = traffic {
        report
            .findings
            .push(harm(&prediction.series, prediction.unlimited));
        add_prediction(&mut report, loaded, prediction);
        let key = &loaded.workload.facts.busiest_key;
        if export.assumes_addresses
            && !is_address(key)
            && loaded.reading.requests > 0
            && loaded.reading.sole_sender.is_none()
        {
            let doubt = format!(
                "The prediction holds only if each key of the trace, such as {}, is one address. \
                 If not, give --zone-key.",
                quoted(key)
            );
            report.findings.push(doubt.clone());
            report.warnings.push(doubt.into());
        }
    }
    report.findings.extend(export.differences.iter().cloned());
    let source = format!("{algorithm} at {policy}, from ratesim.");
    let text = add_text(&mut report, platform, &source, &export.text);
    report.settings.push(("policy".into(), policy.to_string()));
    report.fields.extend(rule_fields(rule));
    report.set("exact", export.enforced == export.intended);
    report.set("export_name", order.name());
    report.set("differences", &export.differences);
    (report, text)
}

/// The same, for a whole policy.
pub fn export_policy<'a>(
    order: &PolicyOrder,
    export: &PolicyExport,
    traffic: Option<(&Scenario, &Loaded, &Prediction)>,
) -> (Report<'a>, String) {
    let (policy, product) = (order.book.label(), order.platform.product());
    let mut report = traffic.map_or_else(Report::default, |(scenario, loaded, _)| {
        about(scenario, loaded)
    });
    report.title = format!("{policy}, for {product}");
    if let Some((_, loaded, prediction)) = traffic {
        let [counted, written] =
            [0, prediction.series.len() - 1].map(|index| &prediction.series[index].audit);
        report.findings.push(format!(
            "As {product} counts it, this {} {} of {}, from {}, where the policy as written \
             refuses {}.",
            if order.is_dry_run {
                "would refuse"
            } else {
                "refuses"
            },
            count(counted.rejected),
            plural(counted.requests(), "request"),
            plural(counted.keys_throttled, "client"),
            count(written.rejected)
        ));
        add_prediction(&mut report, loaded, prediction);
        report.set(
            "as_written",
            figures(&prediction.series[prediction.series.len() - 1], 0),
        );
    }
    report.findings.extend(export.notes.iter().cloned());
    let text = add_text(
        &mut report,
        order.platform,
        &format!("{policy}, from ratesim."),
        &export.text,
    );
    report.set("policy", &policy);
    report.set("export_name", &order.name);
    report.set("differences", &export.notes);
    report.set("caller", &export.caller);
    report.set("memory", &export.memory);
    report.settings.push(("policy".into(), policy));
    (report, text)
}

/// Puts the source and the findings before the configuration as comments, and returns the whole.
fn add_text(
    report: &mut Report,
    platform: Platform,
    source: &String,
    configuration: &str,
) -> String {
    let comment = if platform == Platform::Redis {
        "-- "
    } else {
        "# "
    };
    let options = textwrap::Options::new(100)
        .initial_indent(comment)
        .subsequent_indent(comment);
    let notes = [source].into_iter().chain(&report.findings);
    let notes: String = notes
        .map(|note| textwrap::fill(&printable(note), &options) + "\n")
        .collect();
    let mut text = format!("{notes}\n{configuration}");
    if platform == Platform::Traefik {
        // Traefik runs the file as a Go template first, comments and all.
        text = text.replace("{{", r#"{{"{{"}}"#);
    }
    report.details = vec![
        Block::Heading("The text to deploy".into()),
        Block::Code(text.clone()),
    ];
    report.set("for", platform);
    report.set("text", &text);
    text
}

fn harm(all: &[Series], unlimited: u64) -> String {
    let audit = &all[0].audit;
    let as_asked = all
        .get(1)
        .map(|asked| asked.audit.rejected)
        .filter(|&asked| asked != audit.rejected);
    format!(
        "On the traffic given, this rejects {} of {}, from {}.{}",
        count(audit.rejected),
        plural(audit.requests() + unlimited, "request"),
        plural(audit.keys_throttled, "key"),
        as_asked
            .map(|asked| format!(" The policy as asked for rejects {}.", count(asked)))
            .unwrap_or_default()
    )
}

fn figures(Series { variant, audit, .. }: &Series, unlimited: u64) -> Object {
    object(json!({
        "variant": variant.name,
        "accepted": audit.accepted + unlimited,
        "rejected": audit.rejected,
        "keys_throttled": audit.keys_throttled,
        "max_delay_us": audit.max_delay,
        "unlimited": unlimited,
    }))
}

fn add_prediction(report: &mut Report, loaded: &Loaded, prediction: &Prediction) {
    let Prediction {
        series: ref all,
        window,
        unlimited,
        ref offered,
    } = *prediction;
    let facts = &loaded.workload.facts;
    let compared = Comparison {
        all,
        weighted: facts.weighted,
    };
    let mut table = Table::new(
        1,
        [
            "predicted",
            "accepted",
            "rejected",
            "share",
            "keys\nthrottled",
            "longest\nwait",
        ],
    );
    for series @ Series { audit, .. } in all {
        // A whole policy has no one algorithm to name.
        let of_a_policy = series
            .variant
            .name
            .clone()
            .filter(|_| !series.set.book.is_bare());
        table.push([
            of_a_policy.unwrap_or_else(|| compared.series(series)),
            count(audit.accepted + unlimited),
            count(audit.rejected),
            percent(audit.rejected, audit.requests() + unlimited),
            count(audit.keys_throttled),
            tables::longest_wait(series),
        ]);
    }
    report.intro.push(Block::Paragraph(traffic_line(loaded)));
    report.tables.push(Block::Table(table));
    if unlimited > 0 {
        report.findings.push(format!(
            "It never limits the {} with no key, and the charts leave them out.",
            plural(unlimited, "request")
        ));
    }
    report.set("predicted", figures(&all[0], unlimited));
    report.sheets.push(Sheet::of_objects(
        "summary.csv",
        all.iter()
            .map(|series| figures(series, unlimited))
            .collect(),
    ));

    let timelines = Timelines {
        compared,
        clock: facts.clock(),
        has_many_keys: facts.keys > 1,
        window: Some(window),
    };
    report.charts.extend(
        offered
            .as_ref()
            .and_then(|(grid, offered)| timelines.flow(*grid, offered)),
    );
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
