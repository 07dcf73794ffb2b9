//! Chooses which key to explain, and which stretch of its requests.

use std::ops::Range;

use jiff::tz::TimeZone;

use super::Question;
use crate::audit::{Detail, Grid};
use crate::logs::Moment;
use crate::model::text::quoted;
use crate::model::time::MINUTE;
use crate::model::{Clock, Error, Micros, Progress, Result, bad_input};
use crate::option_name::OptionName;
use crate::run::{Measurer, Series};
use crate::scenario::{Scenario, Variant};
use crate::trace::{Facts, Workload};

/// Returns the key that was asked for, or else the most throttled. `seen` describes the keys that
/// there are to choose from.
pub fn key(
    question: &Question,
    variants: &[Variant],
    workload: &Workload,
    seen: &Facts,
    choices: &mut Vec<String>,
    progress: &dyn Progress,
) -> Result<Vec<u8>> {
    match &question.key {
        Some(key) => return workload.key_meant_by(key),
        None if seen.keys == 1 => return Ok(seen.busiest_key.clone()),
        None => {}
    }
    let detail = Detail::Full(Grid::covering(seen, variants[0].quota().window));
    let all = Measurer::plain(workload, detail, progress).measure(variants, None)?;
    let (why, key) = match Series::most_throttled(&all) {
        Some(throttled) => ("most throttled", throttled.key.to_vec()),
        None => ("busiest", seen.busiest_key.clone()),
    };
    choices.push(format!("This is the {why} key; --key chooses another."));
    Ok(key)
}

pub fn no_such_key(key: &[u8], seen: &Facts) -> Error {
    bad_input!([
        format!(
            "no request has the key {}. Keys here look like {}; `ratesim inspect` lists the \
             busiest, and ",
            quoted(key),
            quoted(&seen.busiest_key)
        ),
        OptionName::Key,
        " chooses the column"
    ])
}

/// Chooses among the key's requests, which came at `times`. `first_refusal` finds the first that is
/// refused from some index on.
pub fn stretch(
    question: &Question,
    scenario: &Scenario,
    facts: &Facts,
    times: &[Micros],
    first_refusal: impl Fn(usize) -> Option<usize>,
    choices: &mut Vec<String>,
) -> Result<Range<usize>> {
    let total = times.len();
    Ok(match (&question.at, question.request) {
        (_, Some(number)) if (1..=total).contains(&number) => {
            number - 1..total.min(number - 1 + question.count)
        }
        (_, Some(number)) => {
            return Err(bad_input!([
                OptionName::Request,
                " {number}: this key has requests 1 to {total}"
            ]));
        }
        (Some(at), None) => {
            let zone = scenario
                .recordings()
                .next()
                .map_or(TimeZone::UTC, |(_, options)| options.zone());
            let time = instant(at, times, facts, &zone)?;
            let index = times.partition_point(|&earlier| earlier < time);
            // "At 14:03" means some time in that minute, and the refusal is what is being asked
            // about.
            let soon = |&refusal: &usize| times[refusal] < time + MINUTE;
            if index == total {
                choices.push(
                    "The key has no request at that time or later, so these are its last.".into(),
                );
            }
            let refusal = first_refusal(index).filter(soon);
            around(
                refusal
                    .filter(|_| facts.clock() == Clock::Dated)
                    .unwrap_or(index),
                question.count,
                total,
            )
        }
        (None, None) => around(first_refusal(0).unwrap_or(0), question.count, total),
    })
}

/// Chooses at most `length` of `total` requests, centred on `index` where there is room.
fn around(index: usize, length: usize, total: usize) -> Range<usize> {
    let end = total.min(index.saturating_sub(length / 2).saturating_add(length));
    end.saturating_sub(length)..end
}

/// Parses a full time, or a time of day if all the key's requests fall on one day.
fn instant(text: &str, times: &[Micros], facts: &Facts, zone: &TimeZone) -> Result<Micros> {
    let is_time_of_day =
        text.bytes().take(3).any(|byte| byte == b':') && facts.clock() == Clock::Dated;
    if !is_time_of_day {
        let time = text
            .parse::<Moment>()
            .and_then(|moment| moment.resolve(zone))
            .map_err(|error| error.at_option(OptionName::At))?;
        // On a dated trace, a small number can only be an offset from its start.
        return Ok(if Clock::starting_at(time) == facts.clock() {
            time
        } else {
            facts.start + time
        });
    }
    let date = |time: Micros| {
        jiff::Timestamp::from_microsecond(time.0 as i64)
            .ok()
            .map(|time| zone.to_datetime(time).date())
    };
    let first = date(times[0]).unwrap_or_default();
    let last = date(times[times.len() - 1]).unwrap_or_default();
    if first != last {
        return Err(bad_input!([
            OptionName::At,
            format!(
                " {} could be any day from {first} to {last}: write the date, as in \
                 {first}T14:03",
                quoted(text)
            )
        ]));
    }
    let padding = if text.as_bytes()[1..].starts_with(b":") {
        "0"
    } else {
        ""
    };
    format!("{first}T{padding}{text}")
        .parse::<Moment>()
        .and_then(|moment| moment.resolve(zone))
        .map_err(|error| error.at_option(OptionName::At))
}
