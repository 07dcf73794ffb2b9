//! A request's duration: one field, or an estimate such as `0.4 + 0.025*output_tokens`.

use super::by_name::Field;
use super::cost::{is_a_name, with_hint};
use super::duration::{DurationField, usual_field};
use super::numbers;
use super::slots::{Slots, Used};
use crate::logs::format::layout::{Cells, FileLayout};
use crate::logs::options::ReadOptions;
use crate::logs::times::dates::TimeUnit;
use crate::model::text::quoted;
use crate::model::time::MAX_DURATION;
use crate::model::{Message, Micros, Result, message};
use crate::option_name::OptionName;
use crate::trace::field::Sum;

pub struct DurationSum {
    /// Each term's weight in billionths, and its field unless it is a constant.
    terms: Vec<(i64, Option<DurationField>)>,
    unit_of_constants: TimeUnit,
    /// The sum as the user wrote it, unless it is one field.
    written: Option<String>,
}

/// Multiplies a weight by millionths of a unit. The result counts in 10^-24 seconds, so that nothing
/// is rounded before the terms are added.
fn weighed(weight: i64, millionths: u64, unit: TimeUnit) -> i128 {
    let nanoseconds_in_a_unit = 10i128.pow((unit.shift() + 3) as u32);
    (i128::from(weight) * i128::from(millionths)).saturating_mul(nanoseconds_in_a_unit)
}

impl DurationSum {
    /// Finds what the options name, or else the usual field.
    pub fn find(
        layout: &FileLayout,
        options: &ReadOptions,
        slots: &mut Slots,
    ) -> Result<Option<Self>> {
        let terms = match &options.duration {
            Some(text) => Self::terms_of(text, slots)?,
            None => match usual_field(layout)? {
                Some(field) => vec![(Sum::BILLION, Some(field))],
                None => return Ok(None),
            },
        };
        let is_one_field = matches!(terms[..], [(Sum::BILLION, Some(_))]);
        let take = |(weight, field): (i64, Option<Field>)| {
            let unit = options.duration_unit;
            (
                weight,
                field.map(|field| DurationField::new(layout, field, unit, slots)),
            )
        };
        Ok(Some(Self {
            terms: terms.into_iter().map(take).collect(),
            unit_of_constants: options.duration_unit.unwrap_or(TimeUnit::Seconds),
            written: options.duration.clone().filter(|_| !is_one_field),
        }))
    }

    pub fn of_field(field: DurationField) -> Self {
        Self {
            unit_of_constants: field.unit,
            terms: vec![(Sum::BILLION, Some(field))],
            written: None,
        }
    }

    /// A name comes before arithmetic, and a whole number alone is the number of a column.
    pub fn terms_of(text: &str, slots: &Slots) -> Result<Vec<(i64, Option<Field>)>> {
        let field = |name: &str| slots.require(name, OptionName::Duration);
        if is_a_name(text, slots) || text.parse::<u64>().is_ok() {
            return Ok(vec![(Sum::BILLION, Some(field(text)?))]);
        }
        let sum =
            Sum::with_decimals(text).map_err(|error| error.at_option(OptionName::Duration))?;
        let mut terms = Vec::new();
        for term in sum.terms {
            let found = |name: String| field(&name).map_err(|unknown| with_hint(&name, unknown));
            terms.push((term.weight, term.field.map(found).transpose()?));
        }
        Ok(terms)
    }

    pub fn fields(&self) -> impl Iterator<Item = &Used> {
        self.terms
            .iter()
            .filter_map(|(_, field)| Some(&field.as_ref()?.field))
    }

    /// The field, if the duration is just one.
    pub fn only_field(&self) -> Option<&DurationField> {
        self.terms[0].1.as_ref().filter(|_| self.written.is_none())
    }

    pub fn describe(&self) -> String {
        match self.only_field() {
            Some(field) => field.describe(),
            None => format!(
                "{} in {}",
                quoted(self.written.as_deref().unwrap_or_default()),
                DurationField::name_of(self.unit_of_constants)
            ),
        }
    }

    pub fn read(&self, layout: &FileLayout, cells: &Cells) -> Result<Micros, Message> {
        const MILLION: u64 = 1_000_000;
        if let Some(field) = self.only_field() {
            return field.read(layout, cells);
        }
        let mut total: i128 = 0;
        for &(weight, ref field) in &self.terms {
            total = total.saturating_add(match field {
                None => weighed(weight, MILLION, self.unit_of_constants),
                Some(field) if weight.abs() == Sum::BILLION => {
                    weighed(weight, field.read(layout, cells)?.0, TimeUnit::Seconds)
                }
                Some(field) => {
                    weighed(weight, millionths(&field.field, layout, cells)?, field.unit)
                }
            });
        }
        let micros = total.max(0) / weighed(Sum::BILLION, MILLION, TimeUnit::Microseconds);
        if micros > MAX_DURATION.0.into() {
            return Err(message![
                "this row makes a duration of over 10^6 seconds. Check the weights in ",
                OptionName::Duration
            ]);
        }
        Ok(Micros(micros as u64))
    }
}

/// A field that has a weight is any number, such as a count of tokens.
fn millionths(field: &Used, layout: &FileLayout, cells: &Cells) -> Result<u64, Message> {
    let text = field.require_cell(cells)?.trim_ascii();
    match numbers::scaled(text, 6, layout.has_decimal_commas()) {
        Ok((number, _)) => Ok(number),
        Err(_) if text == b"-" && layout.is_access_log() => Ok(0),
        Err(_) => Err(field.wrong(
            text,
            "is not a number. Write one from 0 to 10^12, with a point for decimals".into(),
        )),
    }
}
