//! Works out when a request arrived, in a log that gives the time at which it ended.
//!
//! A limiter sees arrivals. Slow answers scatter a burst's ends over seconds, so a replay of the
//! ends would refuse far too few.

use crate::logs::fields::by_name::Field;
use crate::logs::fields::duration::{DurationField, unit_in_format};
use crate::logs::fields::duration_sum::DurationSum;
use crate::logs::fields::sample;
use crate::logs::fields::slots::Slots;
use crate::logs::format::known::NGINX_TIMES;
use crate::logs::format::layout::{Cells, FileLayout, Syntax};
use crate::logs::options::ReadOptions;
use crate::model::{Message, Micros, Result, bad_input, message};
use crate::option_name::OptionName;
use crate::trace::field::names::same_name;

/// Apache's and nginx's fields for the whole of a request's time, the most exact first.
const WHOLE_TIMES: &[&str] = &[
    "request_time_us",
    "request_time_ms",
    "request_time",
    "upstream_response_time",
];

/// ALB logs a request's time in three parts.
const PARTS_OF_ALB: [&str; 3] = [
    "request_processing_time",
    "target_processing_time",
    "response_processing_time",
];

#[derive(Default)]
pub struct Arrival {
    /// The fields that add up to the time from a request's arrival to its logged time. There are
    /// none if the logged time is read as the arrival.
    pub elapsed: Vec<DurationSum>,
    /// Whether the logged time is read as the arrival, although it seems to be the end.
    pub is_in_doubt: bool,
    /// Whether the user said that the time is the end, so that every row must have a duration.
    is_asked_for: bool,
}

impl Arrival {
    /// `time` is the name of the time's field.
    pub fn find(
        layout: &FileLayout,
        sample: &[u8],
        time: &str,
        options: &ReadOptions,
        slots: &mut Slots,
    ) -> Result<Self> {
        if options.time_is_start {
            return Ok(Self::default());
        }
        if options.time_is_end {
            let lacking = || bad_input!([DurationField::lacking(OptionName::TimeIsEnd)]);
            let duration = DurationSum::find(layout, options, slots)?.ok_or_else(lacking)?;
            return Ok(Self {
                elapsed: vec![duration],
                is_in_doubt: false,
                is_asked_for: true,
            });
        }
        let is_the_end = is_the_end(layout, time);
        let mut elapsed = Vec::new();
        if is_the_end {
            elapsed = elapsed_fields(layout, sample, options, slots)?;
        }
        let has_a_duration = || {
            let found = DurationSum::find(layout, options, &mut Slots::new(layout));
            found.is_ok_and(|field| field.is_some())
        };
        // A table with nginx's name for the duration was probably made from nginx's log.
        let may_be_the_end = is_the_end
            || layout.delimiter().is_some()
                && layout.fields.iter().any(|name| name == "request_time");
        Ok(Self {
            is_in_doubt: elapsed.is_empty() && may_be_the_end && has_a_duration(),
            elapsed,
            is_asked_for: false,
        })
    }

    pub fn is_as_logged(&self) -> bool {
        self.elapsed.is_empty()
    }

    /// The words that follow the description of the time.
    pub fn describe(&self) -> String {
        if self.is_as_logged() {
            return String::new();
        }
        let fields: Vec<String> = self.elapsed.iter().map(DurationSum::describe).collect();
        format!(", the request's end, less {}", fields.join(" and "))
    }

    /// When a request that ended at `end` arrived. Returns `None` if the row has no duration.
    #[inline]
    pub fn before(
        &self,
        end: Micros,
        layout: &FileLayout,
        cells: &Cells,
    ) -> Result<Option<Micros>, Message> {
        let way_back = || {
            if self.is_asked_for {
                message!["drop ", OptionName::TimeIsEnd]
            } else {
                message!["give ", OptionName::TimeIsStart]
            }
        };
        let mut elapsed = Micros::ZERO;
        for duration in &self.elapsed {
            let mut cells_of_fields = duration.fields().map(|field| field.cell(cells));
            let is_absent = cells_of_fields.any(|cell| cell.is_none_or(<[u8]>::is_empty));
            if is_absent && !self.is_asked_for {
                return Ok(None);
            }
            let read = duration.read(layout, cells);
            elapsed += read.map_err(|problem| message![problem, ", or ", way_back()])?;
        }
        if elapsed > end {
            return Err(message![
                "this request would have begun before time 0. Check the duration's unit, or ",
                way_back()
            ]);
        }
        Ok(Some(end - elapsed))
    }
}

/// Whether the field with this name is known to hold the time at which a request ended.
fn is_the_end(layout: &FileLayout, time: &str) -> bool {
    let ends = layout.format.map_or(NGINX_TIMES, |format| format.ends);
    let is_by_name = ends.iter().any(|name| same_name(name, time));
    layout.request_time_column.is_some() || layout.time_is_end.unwrap_or(is_by_name)
}

/// Prefers the format's own field to a field that the user named. The user's field may hold only a
/// part of the request's time, such as the time in the upstream.
fn elapsed_fields(
    layout: &FileLayout,
    sample: &[u8],
    options: &ReadOptions,
    slots: &mut Slots,
) -> Result<Vec<DurationSum>> {
    let own = own_fields(layout);
    let is_chosen = |field: &Field| {
        options
            .duration
            .as_ref()
            .is_none_or(|name| same_name(name, &field.name))
    };
    let has_a_known_unit = |field: &Field| {
        is_chosen(field) && options.duration_unit.is_some()
            || !is_unit_in_doubt(layout, sample, field)
    };
    if own.is_empty() || !own.iter().all(has_a_known_unit) {
        if options.duration.is_none() {
            return Ok(Vec::new());
        }
        return DurationSum::find(layout, options, slots).map(Vec::from_iter);
    }
    let taken = own.into_iter().map(|field| {
        let unit = options.duration_unit.filter(|_| is_chosen(&field));
        DurationSum::of_field(DurationField::new(layout, field, unit, slots))
    });
    Ok(taken.collect())
}

/// The fields in which this format logs the whole of a request's time.
fn own_fields(layout: &FileLayout) -> Vec<Field> {
    let named = |name: &str| {
        let column = layout
            .fields
            .iter()
            .position(|field| same_name(field, name))?;
        Some(layout.whole(column))
    };
    if let Some(column) = layout.request_time_column {
        return vec![layout.whole(column)];
    }
    match layout.format {
        Some(format) if format.name == "alb" => {
            PARTS_OF_ALB.into_iter().filter_map(named).collect()
        }
        Some(format) if !format.durations.is_empty() => {
            Vec::from_iter(format.durations.iter().find_map(|(name, _)| named(name)))
        }
        _ => Vec::from_iter(WHOLE_TIMES.iter().copied().find_map(named)),
    }
}

/// nginx and the W3C's draft write seconds with decimals. Other programs use the same names for
/// whole milliseconds or microseconds, which must not be taken off as seconds.
fn is_unit_in_doubt(layout: &FileLayout, sample: &[u8], field: &Field) -> bool {
    let is_a_shared_name = match &layout.syntax {
        Syntax::W3c(directives) => field.name == "time-taken" && !directives.are_of_iis(),
        Syntax::JsonLines => {
            unit_in_format(layout, &field.name).is_none() && same_name(&field.name, "request_time")
        }
        _ => false,
    };
    if !is_a_shared_name {
        return false;
    }
    let values = sample::values_of(layout, sample, field);
    let is_a_fraction = |value: &Vec<u8>| value.contains(&b'.') && !value.contains(&b':');
    let is_nothing = |value: &Vec<u8>| matches!(&value[..], b"" | b"0" | b"-");
    !values.iter().any(is_a_fraction) && !values.iter().all(is_nothing)
}
