//! `ratesim live`.

use serde_json::json;

use super::times;
use crate::backend::OnFailure;
use crate::live::{Cost, CostPlan, Effort, Outage, PLANNED_UTILISATION, Race, Tally};
use crate::model::text::{count, plural};
use crate::model::time::{approximate, round_step};
use crate::model::{Clock, Micros, Policy, message};
use crate::report::Report;
use crate::report::chart::palette::{EDGE, INK, OFFERED, OUTAGE, colour_of};
use crate::report::chart::{Axis, Chart, Mark, Panel, Swatch, Unit};
use crate::report::document::{Block, Table};
use crate::report::plots::bars::{Bars, bar_chart};

pub fn live<'a>(servers: &[String], gateways: usize) -> Report<'a> {
    let server = &servers.join(" and ");
    let mut report = Report {
        title: format!("Live on {server}"),
        ..Report::default()
    };
    let about = format!(
        "{}, each with its own thread and connection, on the real clock.",
        plural(gateways as u64, "gateway")
    );
    report.intro.push(Block::Paragraph(about));
    if servers.len() > 1 {
        report.findings.push(
            "Compare the two stores' round trips, not their times: a private Memcached is reached \
             by a Unix socket and Redis by TCP, and neither crosses a network."
                .into(),
        );
    }
    report.settings.push(("server".into(), server.into()));
    report.set("server", server);
    report.set("gateways", gateways);
    report
}

/// The mean number of round trips in a decision.
fn trips_each(effort: Effort, decisions: u64) -> String {
    format!("{:.2}", effort.round_trips as f64 / decisions.max(1) as f64)
}

pub fn add_race(report: &mut Report, races: &[Race], capacity: u64) {
    let has_rival = races.iter().any(|race| race.backend != races[0].backend);
    let name = |race: &Race| {
        let how = match race.algorithm {
            Some(algorithm) => format!("{algorithm} {}", race.method),
            None => race.method.into(),
        };
        match has_rival {
            true => format!("{}: {how}", race.backend),
            false => how,
        }
    };
    let mut table = Table::new(
        1,
        [
            "",
            "requests",
            "accepted",
            "overshoot",
            "trips\neach",
            "cas\nretries",
            "trip\np50",
            "took",
        ],
    );
    let mut results = Vec::new();
    for race in races {
        let overshoot = race.accepted.saturating_sub(capacity);
        let round_trip = race.round_trip.percentile(50.0);
        let counts = [race.requests, race.accepted, overshoot].map(count);
        table.push(
            [name(race)]
                .into_iter()
                .chain(counts)
                .chain([
                    trips_each(race.effort, race.requests),
                    count(race.effort.retries),
                ])
                .chain([round_trip, race.took].map(approximate)),
        );
        results.push(json!({
            "algorithm": race.algorithm,
            "atomic": race.algorithm.is_some(),
            "requests": race.requests,
            "capacity": capacity,
            "accepted": race.accepted,
            "overshoot": overshoot,
            "p50_round_trip_us": round_trip,
            "took_us": race.took,
            "backend": race.backend,
            "round_trips": race.effort.round_trips,
            "cas_retries": race.effort.retries,
        }));
    }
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
    report.set("race", results);
    let rows: Vec<_> = races
        .iter()
        .map(|race| (name(race), race.algorithm.map_or(EDGE, colour_of)))
        .collect();
    let accepted = Bars::of_counts(
        "",
        Unit::Count,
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
        figures.push(Bars::of_counts("", Unit::Count, "cas retries", retries));
    }
    report.charts.push(bar_chart(chart, &rows, figures));
}

fn race_findings(races: &[Race], capacity: u64) -> Vec<String> {
    let naive = races.iter().filter(|race| race.algorithm.is_none());
    let most_accepted = naive.map(|race| race.accepted).max().unwrap_or(0);
    let mut findings = vec![match most_accepted > capacity {
        true => format!(
            "Reading and then writing accepted {}, {} the capacity: gateways read the same count, \
             and each wrote one more.",
            count(most_accepted),
            times(most_accepted, capacity)
        ),
        false => "Reading and then writing lost no update this time: no two gateways overlapped. \
                  Try more --gateways."
            .into(),
    }];
    let most_retried = races.iter().max_by_key(|race| race.effort.retries);
    findings.extend(most_retried.filter(|race| race.effort.retries > 0).map(|race| {
        format!(
            "With cas, {} accepted took up to {}, each of two more round trips. A script never \
             starts again, since nothing else runs while it does.",
            count(race.accepted),
            plural(race.effort.retries, "new start")
        )
    }));
    findings
}

/// Adds the measured cost of decisions. `load` is the decisions a second to estimate shards for.
pub fn add_cost(report: &mut Report, costs: &[Cost], plan: CostPlan, policy: Policy, load: u64) {
    let has_rival = costs.iter().any(|cost| cost.backend != costs[0].backend);
    let name = |cost: &Cost| match has_rival {
        true => format!("{}: {}", cost.backend, cost.algorithm),
        false => cost.algorithm.to_string(),
    };
    let latencies =
        |cost: &Cost| [50.0, 99.0, 99.9].map(|percent| cost.latency.percentile(percent));
    let mut table = Table::new(
        1,
        [
            "algorithm",
            "decisions",
            "accepted",
            "a second",
            "trips\neach",
            "p50",
            "p99",
            "p99.9",
            "server\nCPU",
            "shards\n(estimate)",
        ],
    );
    let mut results = Vec::new();
    for cost in costs {
        let needed = cost.shards_for(load);
        let [p50, p99, p999] = latencies(cost);
        let counts = [cost.latency.len(), cost.accepted, cost.per_second()].map(count);
        // A server that sleeps between requests spends more on each than a full one does.
        let bound = if plan.rate.is_some() && cost.unsent == 0 {
            "≤ "
        } else {
            ""
        };
        let estimate = needed.map_or("-".into(), |needed| format!("{bound}{}", count(needed)));
        let server_time = cost
            .server_micros_each()
            .map_or("-".into(), |each| format!("{each:.1} µs"));
        table.push(
            [name(cost)]
                .into_iter()
                .chain(counts)
                .chain([trips_each(cost.effort, cost.latency.len())])
                .chain([p50, p99, p999].map(approximate))
                .chain([server_time, estimate]),
        );
        results.push(json!({
            "algorithm": cost.algorithm,
            "decisions": cost.latency.len(),
            "accepted": cost.accepted,
            "unsent": cost.unsent,
            "decisions_per_second": cost.per_second(),
            "p50_latency_us": p50,
            "p99_latency_us": p99,
            "p999_latency_us": p999,
            "server_cpu_us": cost.server_time,
            "estimated_shards": needed,
            "backend": cost.backend,
            "round_trips": cost.effort.round_trips,
            "cas_retries": cost.effort.retries,
        }));
        if cost.unsent > 0 {
            let unsent = plural(cost.unsent, "request");
            report.warnings.push(message![format!(
                "{} could not keep up with the rate: {unsent} were never sent",
                name(cost)
            )]);
        }
    }
    if costs.iter().any(|cost| cost.server_time.is_none()) {
        report.warnings.push(message![
            "the server gave no processor time, so there is no estimate of shards. It comes from \
             Redis's INFO or Memcached's stats"
        ]);
    }
    let pace = plan.rate.map_or("flat out".into(), |rate| {
        format!("at {rate}, timed from when each was due")
    });
    let note = format!(
        "Server CPU is the processor time for one decision, by the server's own count, which takes \
         in any work for its other clients. Shards are an estimate from it for {} requests a \
         second, with no pipelining and each shard using {PLANNED_UTILISATION}% of one core.",
        count(load)
    );
    report.tables.extend([
        Block::Heading(format!("The cost: 1,000 keys under {policy}, {pace}")),
        Block::Table(table),
        Block::Note(note),
    ]);
    report.set("cost", results);
    let rows: Vec<_> = costs
        .iter()
        .map(|cost| (name(cost), colour_of(cost.algorithm)))
        .collect();
    let mut figures = vec![Bars::of_counts(
        "decisions",
        Unit::Count,
        "a second",
        costs.iter().map(Cost::per_second),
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

pub fn add_outage(report: &mut Report, outage: &Outage) {
    let plan = outage.plan;
    let down = &outage.down;
    let phases = [
        ("before", Micros::ZERO..down.start),
        ("during", down.clone()),
        ("after", down.end..plan.duration),
    ];
    let mut table = Table::new(
        1,
        [
            "",
            "accepted\nby Redis",
            "rejected\nby Redis",
            "no answer:\naccepted",
            "no answer:\nrejected",
        ],
    );
    let mut fields = super::results::object(json!({
        "fault": plan.fault,
        "on_failure": plan.on_failure,
        "timeout_us": plan.timeout,
        "from_us": down.start,
        "until_us": down.end,
        "recovery_us": outage.recovery(),
    }));
    for (name, stretch) in phases {
        let tally = outage.tally(stretch);
        table.push(
            [name.into()].into_iter().chain(
                [
                    tally.accepted,
                    tally.rejected,
                    tally.policy_accepted,
                    tally.policy_rejected,
                ]
                .map(count),
            ),
        );
        fields.insert(name.into(), json!(tally));
    }
    let heading = format!(
        "The outage: {} offered to {} at {}; {} for {}; timeout {}; fail {}",
        plan.rate,
        plan.rule.algorithm,
        plan.rule.policy,
        plan.fault,
        approximate(down.end - down.start),
        approximate(plan.timeout),
        plan.on_failure
    );
    report
        .tables
        .extend([Block::Heading(heading.clone()), Block::Table(table)]);
    let during = outage.tally(down.clone());
    let effect = match plan.on_failure {
        OnFailure::Open => format!(
            "Failing open let {} through unchecked",
            count(during.policy_accepted)
        ),
        OnFailure::Closed => format!(
            "Failing closed refused {} unasked",
            count(during.policy_rejected)
        ),
        OnFailure::Local | OnFailure::Split => format!(
            "Counting alone, the gateways let {} through and refused {}",
            count(during.policy_accepted),
            count(during.policy_rejected)
        ),
    };
    let recovery = outage
        .recovery()
        .map_or("decided nothing more before the end".into(), |wait| {
            format!(
                "was deciding again {} after it came back",
                approximate(wait)
            )
        });
    report
        .findings
        .push(format!("{effect} while Redis was away. Redis {recovery}."));
    report.set("outage", fields);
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
        from: (outage.down.start.as_f64(), 0.0),
        to: (outage.down.end.as_f64(), f64::MAX),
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
            marks.extend((height > 0).then_some(Mark::Block { from, to, colour }));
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
    Chart {
        legend,
        ..Chart::new(
            "outage",
            "An outage and the recovery",
            format!("{caption}."),
        )
    }
    .with_panels(1, vec![panel])
}
