//! `ratesim size`: the arithmetic step by step, with a column for each algorithm.

use crate::model::text::{bytes, compact, count, listed, plural, significant};
use crate::model::time::{SECOND, approximate};
use crate::report::Report;
use crate::report::chart::palette::colour_of;
use crate::report::chart::{Chart, Unit};
use crate::report::document::{Block, Table};
use crate::report::plots::bars::{Bars, bar_chart};
use crate::report::sheet::Sheet;
use crate::study::size::{Assumptions, MOST_SAMPLED_ENTRIES, RECORDED_ON, Sized, Sizing};

pub fn size(sized: &Sized) -> Report<'_> {
    let Assumptions {
        users, rate, quota, ..
    } = sized.assumptions;
    let per_second = rate.amount as f64 * SECOND.as_f64() / rate.per.as_f64();
    let mut report = Report {
        title: format!(
            "{} and {} requests a second, with a limit of {quota}",
            plural(users, "user"),
            compact(per_second)
        ),
        ..Report::default()
    };
    report.tables = vec![
        Block::Table(steps(sized)),
        Block::Heading("What this assumes".into()),
        Block::Bullets(assumptions(sized)),
    ];
    report.conclusion = vec![Block::Paragraph(answer(&sized.results))];
    report.charts.push(chart(&sized.results));
    report
        .sheets
        .push(Sheet::of_objects("size.csv", &sized.results));
    report.set_result(sized);
    report
}

fn steps(
    Sized {
        assumptions: given,
        results,
        ..
    }: &Sized,
) -> Table {
    let names = results
        .iter()
        .map(|result| result.algorithm.name().replace('-', "-\n"));
    let mut table = Table::new(2, ["step".into(), "from".into()].into_iter().chain(names));
    let mut step = |name: &str, from: &str, cell: fn(&Sizing) -> String| {
        let figures = results.iter().map(cell);
        table.push([name.into(), from.into()].into_iter().chain(figures));
    };
    let share = format!("{}%", significant(100.0 * given.utilisation));
    let copies = 1 + given.replicas;
    step("a key stays", "after one request", |one| {
        approximate(one.key_life_us)
    });
    step("live keys", "rate × that, at most the users", |one| {
        compact(one.live_keys as f64)
    });
    step("entries a key", "a log has one for each request", |one| {
        count(one.entries_per_key)
    });
    step("bytes a key", "name, state and Redis's tables", |one| {
        bytes(one.bytes_per_key)
    });
    step("memory", "live keys × bytes a key", |one| {
        bytes(one.memory_bytes)
    });
    step("with replicas", &format!("memory × {copies}"), |one| {
        bytes(one.memory_with_replicas_bytes)
    });
    step("calls a second", "one for each request", |one| {
        compact(one.calls_per_second as f64)
    });
    let from = format!("memory ÷ ({share} of {})", bytes(given.shard_memory_bytes));
    step("shards for memory", &from, |one| {
        count(one.shards_for_memory)
    });
    let from = format!(
        "calls ÷ ({share} of {})",
        compact(given.shard_calls_per_second as f64)
    );
    step("shards for load", &from, |one| count(one.shards_for_load));
    step("shards", "the larger of the two", |one| count(one.shards));
    step("servers", &format!("shards × {copies}"), |one| {
        count(one.servers)
    });
    let from = format!("calls × {}", bytes(given.call_bytes));
    step("network a second", &from, |one| {
        bytes(one.network_bytes_per_second)
    });
    table
}

fn assumptions(sized: &Sized) -> Vec<String> {
    let given = &sized.assumptions;
    let life = match given.key_life {
        Some(life) => format!("A key stays for {} after a request", approximate(life)),
        None => {
            "A key expires a second after its state stops mattering, as in `ratesim script`".into()
        }
    };
    let mut source = match &sized.measured_on {
        Some(server) => {
            format!("The bytes are the growth of used_memory on {server}, measured just now")
        }
        None => {
            format!("The bytes were not measured here. They are figures recorded on {RECORDED_ON}")
        }
    };
    let is_scaled = |result: &Sizing| result.entries_per_key > MOST_SAMPLED_ENTRIES;
    if sized.results.iter().any(is_scaled) {
        source += &format!(
            " and scaled up from a log of {}",
            count(MOST_SAMPLED_ENTRIES)
        );
    }
    vec![
        format!(
            "Requests are spread evenly over the users, which keeps the most keys live. A log can take more \
             memory if fewer users send them, so try fewer --users too. {life} (--key-life)."
        ),
        format!(
            "{source}, with names of {} bytes (--key-length).",
            given.key_length
        ),
        format!(
            "Each shard has {} (--replicas), {} of memory (--shard-memory), and can decide {} \
             requests a second (--shard-rate; `ratesim live cost` measures your machine).",
            plural(given.replicas, "replica"),
            bytes(given.shard_memory_bytes),
            count(given.shard_calls_per_second)
        ),
        format!(
            "A shard is filled to {}% (--utilisation), which leaves room for peaks and for fragmentation.",
            significant(100.0 * given.utilisation)
        ),
        format!(
            "A call and its reply take {} with their TCP headers (--call-bytes). Replication adds to that.",
            bytes(given.call_bytes)
        ),
    ]
}

fn answer(results: &[Sizing]) -> String {
    let span = |figure: fn(&Sizing) -> u64, show: fn(u64) -> String| {
        let all = || results.iter().map(figure);
        let [least, most] = [all().min(), all().max()].map(|end| show(end.unwrap_or(0)));
        if least == most {
            least
        } else {
            format!("{least} to {most}")
        }
    };
    let bound_by_memory = results
        .iter()
        .filter(|one| one.shards_for_memory > one.shards_for_load);
    let reason = match listed(bound_by_memory.map(|one| one.algorithm.name())) {
        _ if results.iter().all(|one| one.shards == 1) => "One shard has room to spare.".into(),
        names if names.is_empty() => "The load sets the shards, and not the memory.".into(),
        names => format!("The memory sets the shards under {names}."),
    };
    format!(
        "Memory: {}, or {} with replicas. Shards: {}. {reason}",
        span(|one| one.memory_bytes, bytes),
        span(|one| one.memory_with_replicas_bytes, bytes),
        span(|one| one.shards, count)
    )
}

fn chart(results: &[Sizing]) -> Chart {
    let row = |one: &Sizing| (one.algorithm.to_string(), colour_of(one.algorithm));
    let of = |figure: fn(&Sizing) -> u64| results.iter().map(figure);
    let figures = vec![
        Bars::of_counts(
            "memory",
            Unit::Bytes,
            "one copy",
            of(|one| one.memory_bytes),
        ),
        Bars::counting(
            "shards for memory",
            "shards",
            of(|one| one.shards_for_memory),
        )
        .against(results[0].shards_for_load as f64),
    ];
    let caption =
        "The dashed line is the number of shards that the load needs, under any algorithm.";
    let rows = Vec::from_iter(results.iter().map(row));
    bar_chart(
        Chart::new("size", "Memory and shards", caption),
        &rows,
        figures,
    )
}
