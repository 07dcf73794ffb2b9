//! Which field says how long a request took, and in what unit.

use jiff::SignedDuration;

use super::by_name::Field;
use super::numbers;
use super::numbers::Flaw;
use super::slots::{Slots, Used};
use crate::logs::format::layout::{Cells, FileLayout, Syntax};
use crate::logs::times::dates::TimeUnit;
use crate::logs::times::dates::TimeUnit::{Microseconds, Milliseconds, Nanoseconds, Seconds};
use crate::logs::times::names::{stem_and_unit, unit_in_name};
use crate::model::text::{listed, quoted};
use crate::model::time::MAX_DURATION;
use crate::model::{Message, Micros, Result, bad_input, message};
use crate::option_name::OptionName;
use crate::trace::field::names::{folded, same_name};

/// The names that any file may use, perhaps with a unit after them. The first name that a file has
/// is used.
const USUAL_NAMES: &[&str] = &[
    "duration",
    "requesttime",
    "latency",
    "responsetime",
    "elapsed",
];

pub struct DurationField {
    pub field: Used,
    pub(super) unit: TimeUnit,
    form: Form,
}

#[derive(Clone, Copy)]
enum Form {
    Number,
    /// HAProxy writes several timers with slashes between them, of which the last is the total.
    LastOfTimers,
    /// nginx lists a time for each upstream that it tried, as in `0.250, 0.010 : 0.005`.
    SumOfUpstreams,
}

/// The unit in which this format writes the field, if that is its own field for durations.
pub fn unit_in_format(layout: &FileLayout, field: &str) -> Option<TimeUnit> {
    let mut own = layout.format?.durations.iter();
    let &(_, unit) = own.find(|(name, _)| same_name(name, field))?;
    // The W3C's draft asks for seconds, but IIS writes milliseconds.
    if matches!(&layout.syntax, Syntax::W3c(directives) if directives.are_of_iis()) {
        return Some(Milliseconds);
    }
    Some(unit)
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

pub(super) fn usual_field(layout: &FileLayout) -> Result<Option<Field>> {
    let fields = || layout.fields.iter();
    let own: Vec<&String> = fields()
        .filter(|name| unit_in_format(layout, name).is_some())
        .collect();
    let named = |usual: &&str| {
        fields()
            .filter(|name| stem_and_unit(name).0 == *usual)
            .collect()
    };
    if let Some(column) = layout.request_time_column {
        return Ok(Some(layout.whole(column)));
    }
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
    /// Without a `unit`, the log's format or the field's name gives one.
    pub fn new(
        layout: &FileLayout,
        field: Field,
        unit: Option<TimeUnit>,
        slots: &mut Slots,
    ) -> Self {
        let own_unit = unit_in_format(layout, &field.name);
        let form = match field.name.as_str() {
            "timers" if own_unit.is_some() => Form::LastOfTimers,
            "upstream_response_time" => Form::SumOfUpstreams,
            _ => Form::Number,
        };
        Self {
            unit: unit
                .or(own_unit)
                .or(unit_of_name(&field.name))
                .unwrap_or(Seconds),
            form,
            field: slots.take(field),
        }
    }

    pub fn lacking(why: impl Into<Message>) -> Message {
        message![
            why.into(),
            " needs each request's duration, and no field has a usual name for that. Name one with ",
            OptionName::Duration
        ]
    }

    pub(super) fn name_of(unit: TimeUnit) -> &'static str {
        match unit {
            Seconds => "seconds",
            Milliseconds => "milliseconds",
            Microseconds => "microseconds",
            Nanoseconds => "nanoseconds",
        }
    }

    pub fn describe(&self) -> String {
        format!(
            "{} in {}",
            quoted(&self.field.name),
            Self::name_of(self.unit)
        )
    }

    /// How many places the point moves to make microseconds, if each cell is a plain number.
    pub fn plain_shift(&self) -> Option<u32> {
        let shift = self.unit.shift().try_into().ok();
        shift.filter(|_| matches!(self.form, Form::Number))
    }

    pub fn read(&self, layout: &FileLayout, cells: &Cells) -> Result<Micros, Message> {
        let text = self.field.require_cell(cells)?.trim_ascii();
        let read = |number: &[u8]| self.read_number(layout, number.trim_ascii(), text);
        match self.form {
            Form::Number => read(without_label(text)),
            Form::LastOfTimers => read(text.rsplit(|&byte| byte == b'/').next().unwrap_or(text)),
            Form::SumOfUpstreams => text
                .split(|byte| b",:".contains(byte))
                .try_fold(Micros::ZERO, |total, number| {
                    Ok(MAX_DURATION.min(total + read(number)?))
                }),
        }
    }

    /// `text` is the whole cell, for an error to show.
    fn read_number(
        &self,
        layout: &FileLayout,
        number: &[u8],
        text: &[u8],
    ) -> Result<Micros, Message> {
        // A server writes these values for a request that it never passed on.
        if layout.is_access_log() && matches!(number, b"-" | b"-1") {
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
                "has a mark that may be for thousands or for decimals. Write a point for decimals"
                    .into()
            }
            Err(_) if text.is_empty() => return Err(self.field.absent("empty")),
            Err(_) => match in_several_units(text) {
                Some(duration) => return Ok(duration),
                None => "is not a duration. Write a number from 0".into(),
            },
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

/// Reads a duration as Go writes a long one, such as `1m2.5s`.
fn in_several_units(text: &[u8]) -> Option<Micros> {
    let text = str::from_utf8(text)
        .ok()
        .filter(|text| text.ends_with('s'))?;
    let duration: SignedDuration = text.parse().ok()?;
    let micros = Micros(duration.as_micros().try_into().ok()?);
    (micros <= MAX_DURATION).then_some(micros)
}

/// Takes off the label that many nginx logs put before `$request_time`.
pub fn without_label(text: &[u8]) -> &[u8] {
    let unlabelled = text
        .strip_prefix(b"rt=")
        .or(text.strip_prefix(b"request_time="));
    unlabelled.unwrap_or(text)
}
