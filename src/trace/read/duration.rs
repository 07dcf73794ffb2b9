//! Which field says how long a request took, and in what unit.

use super::dates::TimeUnit::{self, Microseconds, Milliseconds, Nanoseconds, Seconds};
use super::fields::Field;
use super::layout::{Cells, FileLayout};
use super::names::{folded, stem_and_unit, unit_in_name};
use super::numbers::{self, Flaw};
use super::options::ReadOptions;
use super::slots::{Slots, Used};
use crate::model::text::{listed, quoted};
use crate::model::time::MAX_DURATION;
use crate::model::{Message, Micros, OptionName, Result, bad_input, message};

/// Each log format's own field, folded, and its unit.
const OF_FORMATS: &[(&str, &str, TimeUnit)] = &[
    ("alb", "targetprocessingtime", Seconds),
    ("elb", "backendprocessingtime", Seconds),
    ("s3", "totaltime", Milliseconds),
    ("haproxy", HAPROXY_TIMERS, Milliseconds),
    ("envoy", "duration", Milliseconds),
    ("envoy-json", "duration", Milliseconds),
    ("caddy", "duration", Seconds),
    ("traefik", "duration", Nanoseconds),
    ("cloudflare", "originresponsedurationms", Milliseconds),
    ("kong", "latenciesrequest", Milliseconds),
    ("google", "httprequestlatency", Seconds),
    ("api-gateway", "responselatency", Milliseconds),
    ("cloudfront", "timetaken", Seconds),
    ("w3c", "timetaken", Seconds),
    ("har", "time", Milliseconds),
    ("jmeter", "elapsed", Milliseconds),
];
const HAPROXY_TIMERS: &str = "timers";

/// The names that any file may use, perhaps with a unit after them. The first that is there counts.
const USUAL_NAMES: &[&str] = &[
    "duration",
    "requesttime",
    "latency",
    "responsetime",
    "elapsed",
];

/// These formats give the time at which a request ended, as nginx's own do.
const LOG_THE_END: &[&str] = &["nginx-json", "caddy", "w3c", "cloudfront"];

pub struct DurationField {
    pub field: Used,
    unit: TimeUnit,
    /// HAProxy writes several timers with slashes between them, of which the last is the total.
    is_last_of_a_list: bool,
    /// Whether the file's times seem to be those at which the requests ended.
    pub seems_to_log_the_end: bool,
}

/// The unit in which this format writes the field, if that is its own field for durations.
fn unit_in_format(layout: &FileLayout, field: &str) -> Option<TimeUnit> {
    let own = (layout.format?.name, &*folded(field));
    let &(.., unit) = OF_FORMATS
        .iter()
        .find(|&&(format, name, _)| (format, name) == own)?;
    // The W3C's draft asks for seconds, but IIS writes milliseconds. It alone logs these fields.
    let is_of_iis = |name: &String| ["s-ip", "s-sitename", "sc-win32-status"].contains(&&**name);
    Some(
        match own.0 == "w3c" && layout.fields.iter().any(is_of_iis) {
            true => Milliseconds,
            false => unit,
        },
    )
}

/// A duration's name may also end as `duration_msec` and `latencyMS` do, which a time's may not:
/// nginx's `msec` is in seconds.
fn unit_of_name(name: &str) -> Option<TimeUnit> {
    let endings = [
        ("msec", "MS", Milliseconds),
        ("usec", "US", Microseconds),
        ("nsec", "NS", Nanoseconds),
    ];
    let follows_a_word = |stem: &str| stem.ends_with(char::is_lowercase);
    let found = endings.into_iter().find(|(word, capitals, _)| {
        folded(name).trim_end_matches('s').ends_with(word)
            || name.strip_suffix(capitals).is_some_and(follows_a_word)
    });
    found.map(|(.., unit)| unit).or(unit_in_name(name))
}

fn usual_field(layout: &FileLayout) -> Result<Option<Field>> {
    let fields = || layout.fields.iter();
    let own: Vec<&String> = fields()
        .filter(|name| unit_in_format(layout, name).is_some())
        .collect();
    let named = |usual: &&str| {
        fields()
            .filter(|name| stem_and_unit(name).0 == *usual)
            .collect()
    };
    let mut groups = std::iter::once(own).chain(USUAL_NAMES.iter().map(named));
    match groups.find(|group| !group.is_empty()).as_deref() {
        None => Ok(None),
        Some([only]) => layout.lookup(only, OptionName::Duration),
        Some(several) => Err(bad_input!([
            listed(several.iter().map(quoted)),
            " could each be the duration. Choose one with ",
            OptionName::Duration
        ])),
    }
}

impl DurationField {
    /// Finds the field that the options name, or else the usual one.
    pub fn find(
        layout: &FileLayout,
        options: &ReadOptions,
        slots: &mut Slots,
    ) -> Result<Option<Self>> {
        let field = match &options.duration {
            Some(name) => Some(slots.require(name, OptionName::Duration)?),
            None => usual_field(layout)?,
        };
        let Some(field) = field else { return Ok(None) };
        let own_unit = unit_in_format(layout, &field.name);
        let unit = options
            .duration_unit
            .or(own_unit)
            .or(unit_of_name(&field.name));
        let logs_the_end = layout
            .format
            .is_some_and(|format| LOG_THE_END.contains(&format.name));
        Ok(Some(Self {
            unit: unit.unwrap_or(Seconds),
            is_last_of_a_list: own_unit.is_some() && field.name == HAPROXY_TIMERS,
            seems_to_log_the_end: logs_the_end || field.name == "request_time",
            field: slots.take(field),
        }))
    }

    pub fn lacking(why: impl Into<Message>) -> Message {
        message![
            why.into(),
            " needs each request's duration, and no field has a usual name for that. Name one with ",
            OptionName::Duration
        ]
    }

    pub fn describe(&self) -> String {
        let unit = match self.unit {
            Seconds => "seconds",
            Milliseconds => "milliseconds",
            Microseconds => "microseconds",
            Nanoseconds => "nanoseconds",
        };
        format!("duration {} in {unit}", quoted(&self.field.name))
    }

    pub fn read(&self, layout: &FileLayout, cells: &Cells) -> Result<Micros, Message> {
        let text = self.field.require(cells)?.trim_ascii();
        let mut number = text;
        if self.is_last_of_a_list {
            number = text.rsplit(|&byte| byte == b'/').next().unwrap_or(text);
        }
        // A server writes these for a request that it never passed on.
        if layout.format.is_some() && matches!(number, b"-" | b"-1") {
            return Ok(Micros::ZERO);
        }
        let (number, unit) = split_unit(number).unwrap_or((number, self.unit));
        let problem = match numbers::scaled(number, unit.shift(), layout.has_decimal_commas()) {
            Ok((micros, _)) if micros <= MAX_DURATION.0 => return Ok(Micros(micros)),
            Ok(_) | Err(Flaw::TooLarge) => message![
                "makes a duration of over 10^6 seconds. Check the unit, or give ",
                OptionName::DurationUnit
            ],
            Err(Flaw::AmbiguousMark) => {
                "has a mark that may be for thousands or for decimals. Write a point".into()
            }
            Err(_) if text.is_empty() => return Err(self.field.absent("empty")),
            Err(_) => "is not a duration. Write a number from 0".into(),
        };
        Err(self.field.wrong(text, problem))
    }
}

/// Splits a value that carries its own unit, such as `0.25s` or `250 ms`.
fn split_unit(text: &[u8]) -> Option<(&[u8], TimeUnit)> {
    let units = [
        ("ms", Milliseconds),
        ("us", Microseconds),
        ("µs", Microseconds),
        ("ns", Nanoseconds),
        ("s", Seconds),
    ];
    units
        .into_iter()
        .find_map(|(word, unit)| Some((text.strip_suffix(word.as_bytes())?.trim_ascii_end(), unit)))
}
