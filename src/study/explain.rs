//! Chooses which key to explain, and which stretch of its requests.

use jiff::tz::TimeZone;

use crate::audit::{Detail, Grid};
use crate::model::text::quoted;
use crate::model::{Clock, Micros, OptionName, Progress, Result, bad_input};
use crate::rules::{Rule, select};
use crate::run::{Measurer, Recording, Series};
use crate::scenario::{Scenario, Variant};
use crate::trace::read::Moment;
use crate::trace::{Facts, Workload};

pub struct Question {
    pub key: Option<Vec<u8>>,
    pub at: Option<String>,
    /// The number of the request to explain among the key's own, counted from 1.
    pub request: Option<usize>,
    pub count: usize,
}

pub struct Explanation {
    pub recording: Recording,
    /// Sentences that explain each choice made on the user's behalf, such as the key or the
    /// stretch.
    pub choices: Vec<String>,
}

pub fn explain(
    scenario: &Scenario,
    workload: &Workload,
    question: &Question,
    progress: &dyn Progress,
) -> Result<Explanation> {
    let mut choices = Vec::new();
    let scope = scenario.variants[0].scope();
    let variants: Vec<Variant> = scenario
        .variants
        .iter()
        .filter(|variant| variant.scope() == scope)
        .map(|variant| Variant {
            fleet: None,
            ..variant.clone()
        })
        .collect();
    if scenario
        .variants
        .iter()
        .any(|variant| variant.fleet.is_some() || variant.scope() != scope)
    {
        choices.push(format!(
            "This is one limiter with the {scope} scope. For a fleet's decisions, give `run` \
             --decisions."
        ));
    }
    let rules = Rule::distinct(
        variants
            .iter()
            .flat_map(Variant::sets)
            .map(|set| set.lead()),
    );
    let seen = select(workload, scope)?.traffic;
    let key = match &question.key {
        Some(key) => key.clone(),
        None if seen.facts.keys == 1 => seen.facts.busiest_key.clone(),
        None => {
            let detail = Detail::Full(Grid::covering(&seen.facts, scenario.policy().window));
            let all = Measurer::plain(workload, detail, progress).measure(&variants, None)?;
            let throttled = Series::most_throttled(&all);
            let why = if throttled.is_some() {
                "most throttled"
            } else {
                "busiest"
            };
            choices.push(format!("This is the {why} key; --key chooses another."));
            throttled.map_or(seen.facts.busiest_key.clone(), |throttled| {
                throttled.key.to_vec()
            })
        }
    };
    let history = seen.history_of(&key)?.ok_or_else(|| {
        bad_input!([
            format!(
                "no request has the key {}. Keys here look like {}; `ratesim inspect` lists the \
             busiest, and ",
                quoted(&key),
                quoted(&seen.facts.busiest_key)
            ),
            OptionName::Key,
            " chooses the column"
        ])
    })?;
    let requests = history.requests();
    let total = history.times.len();
    let shown = match (&question.at, question.request) {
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
            let time = instant(at, &history.times, &seen.facts, &zone)?;
            let index = history.times.partition_point(|&earlier| earlier < time);
            // "At 14:03" means some time in that minute, and the refusal is what is being asked
            // about.
            let soon =
                |&refusal: &usize| history.times[refusal] < time + crate::model::time::MINUTE;
            if index == total {
                choices.push(
                    "The key has no request at that time or later, so these are its last.".into(),
                );
            }
            let refusal = Recording::first_refusal(requests, &rules, index).filter(soon);
            Recording::around(
                refusal
                    .filter(|_| seen.facts.clock() == Clock::Dated)
                    .unwrap_or(index),
                question.count,
                total,
            )
        }
        (None, None) => Recording::around(
            Recording::first_refusal(requests, &rules, 0).unwrap_or(0),
            question.count,
            total,
        ),
    };
    Ok(Explanation {
        recording: Recording::of(&key, requests, rules, shown, seen.facts.clock()),
        choices,
    })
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
