//! `ratesim live`.

use super::times;
use crate::backend::{Backend, OnFailure};
use crate::live::{Cost, CostPlan, Effort, Experiments, Outage, PLANNED_UTILISATION, Race, Tally};
use crate::model::text::{count, plural};
use crate::model::time::{approximate, round_step};
use crate::model::{Clock, Micros, Quota, message};
use crate::report::Report;
use crate::report::chart::palette::{EDGE, INK, OFFERED, OUTAGE, colour_of};
use crate::report::chart::{Axis, Chart, Mark, Panel, Swatch, Unit};
use crate::report::document::{Block, Table};
use crate::report::plots::bars::{Bars, bar_chart};

/// Builds the report. `plan` and `policy` are the settings under which any costs were measured.
pub fn live<'a>(result: &Experiments, plan: CostPlan, quota: Quota) -> Report<'a> {
    let server = &result.server;
    let mut report = Report {
        title: format!("Live on {server}"),
        ..Report::default()
    };
    let about = format!(
        "{}, each with its own thread and connection, on the real clock.",
        plural(result.gateways as u64, "gateway")
    );
    report.intro.push(Block::Paragraph(about));
    let compares_stores = result.compares_stores();
    if compares_stores {
        report.findings.push(
            "Compare the two stores' round trips, not their times: a private Memcached is reached \
             by a Unix socket and Redis by TCP, and neither crosses a network."
                .into(),
        );
    }
    report.settings.push(("server".into(), server.into()));
    let row_name = |backend: Backend, name: String| {
        if compares_stores {
            format!("{backend}: {name}")
        } else {
            name
        }
    };
    if !result.race.is_empty() {
        add_race(&mut report, &result.race, |race| match race.algorithm {
            Some(algorithm) => row_name(race.backend, format!("{algorithm} {}", race.method)),
            None => row_name(race.backend, race.method.into()),
        });
    }
    if !result.cost.is_empty() {
        let name = |cost: &Cost| row_name(cost.backend, cost.algorithm.to_string());
        add_cost(&mut report, &result.cost, plan, quota, name);
    }
    if let Some(outage) = &result.outage {
        add_outage(&mut report, outage);
    }
    report.set_result(result);
    report
}

/// The mean number of round trips in a decision.
fn trips_each(effort: Effort, decisions: u64) -> String {
    format!("{:.2}", effort.round_trips as f64 / decisions.max(1) as f64)
}

fn add_race(report: &mut Report, races: &[Race], name: impl Fn(&Race) -> String) {
    let capacity = races[0].capacity;
    let table = Table::of(races)
        .text("", &name)
        .count("requests", |race| race.requests)
        .count("accepted", |race| race.accepted)
        .count("overshoot", |race| race.overshoot)
        .figure("trips\neach", |race| trips_each(race.effort, race.requests))
        .count("cas\nretries", |race| race.effort.retries)
        .figure("trip\np50", |race| approximate(race.p50_round_trip_us))
        .figure("took", |race| approximate(race.took_us))
        .finish();
    let heading = format!(
        "The race: one key, room for {}, and nothing refills",
        count(capacity)
    );
    let note = "A trip is one round trip to the store. A cas retry is a decision that started again, \
                because another gateway had written first.";
    report.tables.extend([
        Block::Heading(heading),
        Block::Table(table),
        Block::Note(note.into()),
    ]);
    report.findings.extend(race_findings(races, capacity));

    let rows: Vec<_> = races
        .iter()
        .map(|race| (name(race), race.algorithm.map_or(EDGE, colour_of)))
        .collect();
    let accepted = Bars::counting(
        "",
        "requests accepted",
        races.iter().map(|race| race.accepted),
    );
    let chart = Chart::new(
        "race",
        "An atomic decision against read-then-write",
        "Measured on the real clock. The dashed line is the capacity.",
    );
    let mut figures = vec![accepted.against(capacity as f64)];
    if races.iter().any(|race| race.effort.retries > 0) {
        let trips = races
            .iter()
            .map(|race| Some(race.effort.round_trips as f64 / race.requests as f64));
        let retries = races.iter().map(|race| race.effort.retries);
        figures.push(Bars::new("", Unit::Number, "round trips a decision", trips));
        figures.push(Bars::counting("", "cas retries", retries));
    }
    report.charts.push(bar_chart(chart, &rows, figures));
}

fn race_findings(races: &[Race], capacity: u64) -> Vec<String> {
    let naive = races.iter().filter(|race| race.algorithm.is_none());
    let most_accepted = naive.map(|race| race.accepted).max().unwrap_or(0);
    let mut findings = vec![if most_accepted > capacity {
        format!(
            "Reading and then writing accepted {}, {} the capacity: gateways read the same count, \
             and each wrote one more.",
            count(most_accepted),
            times(most_accepted, capacity)
        )
    } else {
        "Reading and then writing lost no update this time: no two gateways overlapped. \
                  Try more --gateways."
            .into()
    }];
    let most_retried = races.iter().max_by_key(|race| race.effort.retries);
    if let Some(race) = most_retried.filter(|race| race.effort.retries > 0) {
        findings.push(format!(
            "With cas, accepting {} took up to {}, and each new start costs two more round trips. \
             A script never starts again, since nothing else runs while the script does.",
            count(race.accepted),
            plural(race.effort.retries, "new start")
        ));
    }
    findings
}

fn add_cost(
    report: &mut Report,
    costs: &[Cost],
    plan: CostPlan,
    quota: Quota,
    name: impl Fn(&Cost) -> String,
) {
    let latencies = |cost: &Cost| {
        [
            cost.p50_latency_us,
            cost.p99_latency_us,
            cost.p999_latency_us,
        ]
    };
    let table = Table::of(costs)
        .text("algorithm", &name)
        .count("decisions", |cost| cost.decisions)
        .count("accepted", |cost| cost.accepted)
        .count("a second", |cost| cost.decisions_per_second)
        .figure("trips\neach", |cost| {
            trips_each(cost.effort, cost.decisions)
        })
        .figure("p50", |cost| approximate(cost.p50_latency_us))
        .figure("p99", |cost| approximate(cost.p99_latency_us))
        .figure("p99.9", |cost| approximate(cost.p999_latency_us))
        .figure("server\nCPU", |cost| match cost.server_micros_each() {
            Some(each) => format!("{each:.1} µs"),
            None => "-".into(),
        })
        .figure("shards\n(estimate)", |cost| match cost.estimated_shards {
            // A server that sleeps between requests spends more on each than a busy one does.
            Some(most) if plan.rate.is_some() && cost.unsent == 0 => format!("≤ {}", count(most)),
            Some(shards) => count(shards),
            None => "-".into(),
        })
        .finish();
    for cost in costs {
        if cost.unsent > 0 {
            let unsent = plural(cost.unsent, "request");
            report.warnings.push(message![format!(
                "{} could not keep up with the rate: {unsent} were never sent",
                name(cost)
            )]);
        }
    }
    if costs.iter().any(|cost| cost.server_cpu_us.is_none()) {
        report.warnings.push(message![
            "the server gave no processor time, so there is no estimate of shards. That time \
             comes from Redis's INFO or Memcached's stats"
        ]);
    }
    let pace = plan.rate.map_or("flat out".into(), |rate| {
        format!("at {rate}, timed from when each was due")
    });
    let note = format!(
        "Server CPU is the processor time for one decision, by the server's own count, which \
         includes any work for its other clients. Shards are estimated from that time for {} \
         requests a second, with no pipelining and each shard using {PLANNED_UTILISATION}% of one \
         core.",
        count(plan.load)
    );
    report.tables.extend([
        Block::Heading(format!("The cost: 1,000 keys under {quota}, {pace}")),
        Block::Table(table),
        Block::Note(note),
    ]);

    let rows: Vec<_> = costs
        .iter()
        .map(|cost| (name(cost), colour_of(cost.algorithm)))
        .collect();
    let mut figures = vec![Bars::counting(
        "decisions",
        "a second",
        costs.iter().map(|cost| cost.decisions_per_second),
    )];
    let percentiles = ["p50", "p99", "p99.9"].into_iter().enumerate();
    figures.extend(percentiles.map(|(index, title)| {
        Bars::of_counts(
            title,
            Unit::Micros,
            "latency",
            costs.iter().map(|cost| latencies(cost)[index].0),
        )
    }));
    let chart = Chart::new(
        "cost",
        "What a decision costs",
        format!("Measured {pace}. Each panel has its own scale."),
    );
    report.charts.push(bar_chart(chart, &rows, figures));
}

fn add_outage(report: &mut Report, outage: &Outage) {
    let Outage {
        plan,
        before,
        during,
        after,
        ..
    } = outage;
    let table = Table::of(&[("before", before), ("during", during), ("after", after)])
        .text("", |&(phase, _)| phase)
        .count("accepted\nby Redis", |(_, tally)| tally.accepted)
        .count("rejected\nby Redis", |(_, tally)| tally.rejected)
        .count("no answer:\naccepted", |(_, tally)| tally.policy_accepted)
        .count("no answer:\nrejected", |(_, tally)| tally.policy_rejected)
        .finish();
    let heading = format!(
        "The outage: {} offered to {} at {}; {} for {}; timeout {}; fail {}",
        plan.rate,
        plan.rule.algorithm,
        plan.rule.quota,
        plan.fault,
        approximate(outage.until_us - outage.from_us),
        approximate(plan.timeout),
        plan.on_failure
    );
    report
        .tables
        .extend([Block::Heading(heading.clone()), Block::Table(table)]);

    let effect = match plan.on_failure {
        OnFailure::Open => format!(
            "Failing open let {} through unchecked",
            count(during.policy_accepted)
        ),
        OnFailure::Closed => format!(
            "Failing closed refused {} without checking the limit",
            count(during.policy_rejected)
        ),
        OnFailure::Local | OnFailure::Split => format!(
            "Counting alone, the gateways let {} through and refused {}",
            count(during.policy_accepted),
            count(during.policy_rejected)
        ),
    };
    let recovery =
        outage
            .recovery_us
            .map_or("decided nothing more before the end".into(), |wait| {
                format!(
                    "was deciding again {} after it came back",
                    approximate(wait)
                )
            });
    report
        .findings
        .push(format!("{effect} while Redis was away. Redis {recovery}."));

    report.charts.push(outage_chart(outage, &heading));
}

fn outage_chart(outage: &Outage, caption: &str) -> Chart {
    let duration = outage.plan.duration;
    let width = round_step(outage.plan.duration / 60);
    let layers = [
        (colour_of(outage.plan.rule.algorithm), "accepted by Redis"),
        (OFFERED, "rejected by Redis"),
        (INK, "no answer: accepted"),
        (EDGE, "no answer: rejected"),
    ];
    let mut marks = vec![Mark::Block {
        from: (outage.from_us.as_f64(), 0.0),
        to: (outage.until_us.as_f64(), f64::MAX),
        colour: OUTAGE,
    }];
    let mut highest = 0;
    for start in Micros::ZERO
        .every(width)
        .take_while(|&start| start < duration)
    {
        let Tally {
            accepted,
            rejected,
            policy_accepted,
            policy_rejected,
        } = outage.tally(start..start + width);
        let mut below = 0;
        for (height, (colour, _)) in [accepted, rejected, policy_accepted, policy_rejected]
            .into_iter()
            .zip(layers)
        {
            let from = (start.as_f64(), below as f64);
            let to = (
                start.as_f64() + 0.85 * width.as_f64(),
                (below + height) as f64,
            );
            if height > 0 {
                marks.push(Mark::Block { from, to, colour });
            }
            below += height;
        }
        highest = highest.max(below);
    }
    let y = Axis::up_to(
        highest as f64,
        Unit::Count,
        format!("requests per {}", approximate(width)),
    );
    let legend = layers
        .into_iter()
        .chain([(OUTAGE, "Redis away")])
        .map(|(colour, text)| (Swatch::Fill(colour), text.into()))
        .collect();
    let panel = Panel {
        marks,
        ..Panel::new("", Axis::time(Micros::ZERO, duration, Clock::Relative), y)
    };
    let title = "An outage and the recovery";
    Chart::new("outage", title, format!("{caption}."))
        .with_legend(legend)
        .with_panels(1, vec![panel])
}
