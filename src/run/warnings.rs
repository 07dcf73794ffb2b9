//! What in a trace or a result could mislead, and what to do about it.

use super::Series;
use crate::fleet::{Fleet, Sharing};
use crate::logs::{Reading, doubt_about_keys};
use crate::model::text::{count, plural, quoted};
use crate::model::time::{MILLISECOND, SECOND, approximate};
use crate::model::{Message, Micros, message};
use crate::option_name::OptionName;
use crate::policy::Point;
use crate::scenario::Scenario;
use crate::trace::Facts;
use crate::upstream::UpstreamFigures;

pub fn after_reading(reading: &Reading, facts: &Facts) -> Vec<Message> {
    let mut warnings = Vec::new();
    if reading.skipped > 0 {
        let mut warning = message!["skipped ", plural(reading.skipped, "bad row"), ", such as:"];
        for example in &reading.skipped_examples {
            warning = message![warning, "\n    ", example.clone()];
        }
        warnings.push(warning);
    }
    if let Some(first) = &reading.first_other_line {
        let lines = plural(reading.other_lines, "line");
        warnings.push(message![
            "passed over {lines} with no request. The first:\n    {first}"
        ]);
    }
    if reading.out_of_order > 0 {
        warnings.push(message![format!(
            "{} came out of order, so the trace was sorted by time",
            plural(reading.out_of_order, "row")
        )]);
    }
    if let Some(sender) = reading.sole_sender {
        warnings.push(message![
            "{sender} is one client, so all its requests count against one limit. To tell them \
             apart, name a field with ",
            OptionName::Key
        ]);
    }
    if reading.seems_to_log_the_end {
        warnings.push(message![
            "each time is taken for a request's arrival, but this log may give its end, as nginx \
             does. If so, give ",
            OptionName::TimeIsEnd,
            " and ",
            OptionName::DurationUnit,
            "; if not, give ",
            OptionName::TimeIsStart
        ]);
    }
    if reading.without_duration > 0 {
        warnings.push(message![format!(
            "{} of {} had no duration to take off, so their logged end is taken for their arrival",
            count(reading.without_duration),
            plural(reading.requests, "request")
        )]);
    }
    if reading.has_idle_durations {
        warnings.push(message![
            "the durations change nothing here, since they need ",
            OptionName::Workers,
            ", a `concurrent` rule or ",
            OptionName::TimeIsEnd
        ]);
    }
    warnings.extend(doubt_about_keys(reading, facts));
    if reading.unforwarded > 0 {
        warnings.push(message![format!(
            "{} of {} had no address at that place in the forwarded-for list, so their client is \
             the peer: the address that connected",
            count(reading.unforwarded),
            plural(reading.requests, "request")
        )]);
    }
    for table in &reading.lookups {
        let file = &table.file;
        if table.requests > 0 && table.unlisted == table.requests {
            warnings.push(message![
                "{file} lists no request's ",
                quoted(&table.by),
                ", so its fields are all empty: write that column as the trace does"
            ]);
        }
        if let Some([one, other]) = &table.two_spellings {
            warnings.push(message![
                "{file} has both {one} and {other}, and a condition matches only one of them: \
                 spell them alike"
            ]);
        }
    }
    if reading.dash_keys > 0 {
        warnings.push(message![
            format!(
                "the key of {} is \"-\", which means none; they count as one client. ",
                plural(reading.dash_keys, "request")
            ),
            OptionName::Where.set_to("'FIELD!=-'"),
            " leaves them out"
        ]);
    }
    warnings
}

/// For a command that does not compare its prediction with the log's own refusals.
pub fn already_limited(reading: &Reading) -> Option<Message> {
    (reading.status_429 > 0).then(|| {
        message![
            plural(reading.status_429, "request"),
            " had status 429: this traffic was limited already, so it holds clients' retries and \
             lacks what they gave up on. ",
            OptionName::Where.set_to("'status!=429'"),
            " leaves those rows out"
        ]
    })
}

pub fn after_run(scenario: &Scenario, facts: &Facts, all: &[Series]) -> Vec<Message> {
    let mut warnings = Vec::new();
    let tick = facts.tick;
    let had_to_wait = |series: &Series| {
        let is_busy =
            |upstream: &UpstreamFigures| upstream.mean_wait > Micros::ZERO || upstream.dropped > 0;
        series.upstream.as_ref().is_some_and(is_busy) && tick >= 10 * MILLISECOND
    };
    let are_times_open = scenario.has_raw_times() && scenario.assumed.on(Point::Times).is_none();
    if are_times_open && all.iter().any(had_to_wait) {
        let unit = if tick == SECOND {
            "whole seconds".into()
        } else {
            format!("multiples of {}", approximate(tick))
        };
        warnings.push(message![
            "the timestamps are {unit}, so requests seem to come at once, which can change the \
             upstream's figures. ",
            OptionName::Spread,
            " scatters each tick's requests over the tick"
        ]);
    }
    warnings.extend(costs_that_never_fit(all));
    for series in all
        .chunk_by(|one, other| one.variant == other.variant)
        .map(|same| &same[0])
    {
        let name = series
            .variant
            .name
            .as_ref()
            .map(|name| format!("in variant {}, ", quoted(name)))
            .unwrap_or_default();
        warnings.extend(about_fleet(series, facts).map(|warning| message!["{name}{warning}"]));
    }
    let shares_zones = |series: &Series| {
        let fleet = series.variant.fleet.as_ref();
        series.set.policy.routing().is_some()
            && fleet.is_some_and(|fleet| !fleet.store.applies_whole_limit_alone())
    };
    if all.iter().any(shares_zones) {
        warnings.push(message![
            "real nginx servers each count alone: to predict that, give ",
            OptionName::Store.set_to(Sharing::Local)
        ]);
    }
    let stores = all.iter().flat_map(|series| &series.on_store);
    let unmeasured = stores
        .filter(|store| store.memory_bytes().is_none())
        .count() as u64;
    if let Some(kind) = Series::store_among(all).filter(|_| unmeasured > 0) {
        warnings.push(message![format!(
            "the server denies {}, so the {} memory of {} results is missing",
            kind.memory_command,
            kind.product,
            count(unmeasured)
        )]);
    }
    warnings
}

fn costs_that_never_fit(all: &[Series]) -> Vec<Message> {
    let mut warnings = Vec::new();
    for series in all {
        for (id, (terms, rule)) in (0..).zip(series.set.terms.iter().zip(&series.rules)) {
            let warning = || {
                message![format!(
                    "under the rule {}, some requests cost up to {}, and none above {} can ever \
                     pass: raise its limit or its burst to that cost",
                    quoted(series.set.name_of(id)),
                    count(rule.highest_cost),
                    count(terms.capacity())
                )]
            };
            if rule.highest_cost > terms.capacity() && !warnings.contains(&warning()) {
                warnings.push(warning());
            }
        }
    }
    warnings
}

/// Warns of fleet settings that can run, but are unlikely to be what was meant.
fn about_fleet(series: &Series, facts: &Facts) -> impl Iterator<Item = &'static str> {
    let misses_traffic =
        |&(from, until): &(Micros, Micros)| from > facts.end || until < facts.start;
    let warnings = [
        (
            series
                .variant
                .fleet
                .as_ref()
                .is_some_and(Fleet::always_times_out),
            "a round trip to the store is longer than `timeout`, so those calls all time out",
        ),
        (
            series
                .fleet
                .iter()
                .flat_map(|fleet| &fleet.outages)
                .any(misses_traffic),
            "an outage lies outside the traffic: check its `from` and `until`",
        ),
        (
            series.resharded().is_some_and(|change| {
                change
                    .times
                    .iter()
                    .any(|&time| time <= facts.start || time > facts.end)
            }),
            "a reshard lies outside the traffic: check its `at`",
        ),
    ];
    warnings
        .into_iter()
        .filter_map(|(applies, warning)| applies.then_some(warning))
}
