//! Works out how one file writes its times, and reads them.

use jiff::tz::TimeZone;

use super::dates::{
    DAY_FIRST, MONTH_FIRST, TimeUnit, Written, could_be_a_day_number, in_any_of, in_users_format,
    instant, out_of_range, unambiguous_date,
};
use super::names::unit_in_name;
use crate::logs::fields::numbers;
use crate::logs::fields::numbers::Flaw;
use crate::logs::options::ReadOptions;
use crate::model::text::quoted;
use crate::model::time::{FIRST_DATE, MAX_TIME};
use crate::model::{Message, Micros, Result, bad_input, message};
use crate::option_name::OptionName;

/// How one file's times are read.
pub struct TimeReader {
    style: Style,
    zone: TimeZone,
    pub description: String,
}

enum Style {
    /// Times are numbers in `unit`. If the unit was guessed from their size, a time before
    /// `earliest` reveals a row in another unit.
    Number {
        unit: TimeUnit,
        earliest: Micros,
        decimal_commas: bool,
    },
    Date,
    Slashed(&'static [&'static str]),
    Given(String),
}

impl TimeReader {
    /// Works out the style from the column's name and its first values.
    pub fn new(
        name: &str,
        values: &[Vec<u8>],
        decimal_commas: bool,
        options: &ReadOptions,
    ) -> Result<Self> {
        let zone_name = options.timezone.as_ref().map_or("UTC", |zone| &zone.name);
        let dated = |style, what: &str, written: Option<Written>| {
            let zone = if written.is_some_and(|(_, offset)| offset.is_none()) {
                format!(" in {zone_name}")
            } else {
                String::new()
            };
            Ok(Self {
                style,
                zone: options.zone(),
                description: format!("{what}{zone}"),
            })
        };
        if let Some(format) = &options.time_format {
            let written = values
                .iter()
                .find_map(|value| in_users_format(value, format));
            return dated(
                Style::Given(format.clone()),
                &format!("dates as {}", quoted(format)),
                written,
            );
        }
        let number = |value: &Vec<u8>| Some(numbers::scaled(value, 0, true).ok()?.0);
        let mut sizes: Vec<u64> = values.iter().filter_map(number).collect();
        let rounded = values
            .iter()
            .filter(|value| numbers::scaled(value, 0, true) == Err(Flaw::Rounded));
        if 2 * (sizes.len() + rounded.count()) >= values.len() {
            sizes.sort_unstable();
            let by_size = TimeUnit::by_size(sizes.get(sizes.len() / 2).copied().unwrap_or(0));
            let (unit, why, earliest) = match (options.time_unit, unit_in_name(name)) {
                (Some(unit), _) => (unit, "", Micros::ZERO),
                (_, Some(unit)) => (unit, ", by its name", Micros::ZERO),
                _ if by_size == TimeUnit::Seconds
                    && values
                        .iter()
                        .take(2)
                        .any(|value| could_be_a_day_number(value)) =>
                {
                    (
                        TimeUnit::Seconds,
                        " (if they are a spreadsheet's day numbers, save them as dates)",
                        Micros::ZERO,
                    )
                }
                _ if by_size == TimeUnit::Seconds => (by_size, "", Micros::ZERO),
                _ => (by_size, ", by their size", FIRST_DATE),
            };
            let word = ["seconds", "milliseconds", "microseconds", "nanoseconds"][unit as usize];
            let style = Style::Number {
                unit,
                earliest,
                decimal_commas,
            };
            return Ok(Self {
                style,
                zone: options.zone(),
                description: format!("{word}{why}"),
            });
        }
        let first_in = |formats| values.iter().find_map(|value| in_any_of(value, formats));
        let read_by = |formats| {
            values
                .iter()
                .filter(|value| in_any_of(value, formats).is_some())
                .count()
        };
        match (
            values.iter().find_map(|value| unambiguous_date(value)),
            read_by(DAY_FIRST),
            read_by(MONTH_FIRST),
        ) {
            (written @ Some(_), ..) | (written, 0, 0) => dated(Style::Date, "dates", written),
            (_, day, month) if day > month => dated(
                Style::Slashed(DAY_FIRST),
                "dates, day first,",
                first_in(DAY_FIRST),
            ),
            (_, day, month) if day < month => dated(
                Style::Slashed(MONTH_FIRST),
                "dates, month first,",
                first_in(MONTH_FIRST),
            ),
            _ => {
                let form = usize::from(values[0].to_ascii_uppercase().ends_with(b"M"));
                Err(bad_input!([
                    format!("the date {} is ambiguous. Give ", quoted(&values[0])),
                    OptionName::TimeFormat.set_to(format!("'{}'", DAY_FIRST[form])),
                    format!(
                        " if the day is first, or '{}' if the month is",
                        MONTH_FIRST[form]
                    )
                ]))
            }
        }
    }

    /// Whether the times are dates. Dates are slow to parse, so the last date is worth caching.
    #[inline]
    pub fn reads_dates(&self) -> bool {
        !matches!(self.style, Style::Number { .. })
    }

    /// Reads a cell of only digits and a point, quickly. Returns `None` for anything else, or for a
    /// time out of range.
    #[inline(always)]
    pub fn read_plain(&self, cell: &[u8]) -> Option<Micros> {
        let Style::Number { unit, earliest, .. } = self.style else {
            return None;
        };
        let time = match unit {
            TimeUnit::Nanoseconds => numbers::plain(cell, 0)? / 1000,
            _ => numbers::plain(cell, unit.shift() as u32)?,
        };
        Some(Micros(time)).filter(|time| (earliest..=MAX_TIME).contains(time))
    }

    /// Reads the time in a cell. An error says what is wrong and how to fix it.
    #[inline(always)]
    pub fn read(&self, cell: &[u8]) -> Result<Micros, Message> {
        let Style::Number {
            unit,
            earliest,
            decimal_commas,
        } = self.style
        else {
            return self.read_date(cell);
        };
        match numbers::scaled(cell, unit.shift(), decimal_commas) {
            Ok((time, _)) if (earliest..=MAX_TIME).contains(&Micros(time)) => Ok(Micros(time)),
            Ok((time, _)) if Micros(time) < earliest => Err(message![
                "is too small to be in the unit of the other rows. Mend it, or give ",
                OptionName::TimeUnit
            ]),
            Ok(_) | Err(Flaw::TooLarge | Flaw::Negative) => Err(out_of_range()),
            Err(Flaw::NotANumber) => Err(
                "is not a number like the other times. Write only digits, with a point \
                     for decimals"
                    .into(),
            ),
            Err(Flaw::AmbiguousMark) => {
                Err("has a comma that may mark thousands or decimals. Use a decimal point".into())
            }
            Err(Flaw::Rounded) => Err(
                "has lost digits to a spreadsheet's rounding. Save the column as whole \
                     numbers"
                    .into(),
            ),
        }
    }

    fn read_date(&self, cell: &[u8]) -> Result<Micros, Message> {
        let written = match &self.style {
            Style::Given(format) => in_users_format(cell, format).ok_or_else(|| {
                message![
                    "does not match ",
                    OptionName::TimeFormat,
                    ". Check the format"
                ]
            })?,
            Style::Slashed(formats) => {
                in_any_of(cell, formats).ok_or("is not a date like the others. Mend it")?
            }
            _ => unambiguous_date(cell).ok_or_else(|| {
                message![
                    "is not a date and time in a known form. Give ",
                    OptionName::TimeFormat,
                    ", such as '%d/%m/%Y %H:%M', or ",
                    OptionName::Time,
                    " twice for a date column and a time column"
                ]
            })?,
        };
        instant(written, &self.zone)
    }
}
