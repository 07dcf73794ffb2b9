//! Reads recorded traffic from logs, tables and JSON files.
//!
//! A file goes: `source` (bytes) → `unwrap` (envelopes off) → `recognise` (which format, which
//! fields) → `plan` (which fields mean what) → `pipeline` (blocks of `rows` parsed side by side) →
//! the collector.

mod access_log;
mod address;
mod arrival;
mod blocks;
mod dates;
mod delimited;
mod document;
mod doubt;
mod duration;
mod envelope;
mod fields;
mod filter;
mod formats;
mod header;
mod json;
mod layout;
mod lookup;
mod names;
pub mod networks;
mod numbers;
mod option_list;
mod options;
mod other_lines;
mod pasted_format;
pub mod path;
mod pipeline;
mod plain_row;
mod plan;
mod reading;
mod recognise;
mod rows;
mod sample;
mod selection;
mod slots;
mod source;
mod sub_samples;
mod template;
#[cfg(test)]
mod tests;
mod times;
mod unwrap;
mod value_set;
mod w3c;
mod wanted;

pub use address::{
    Hop, Prefix, canonical as canonical_address, is_address, parse as parse_address, write_network,
};
pub use dates::{Moment, TimeUnit, Zone};
pub use doubt::doubt_about_keys;
pub use fields::Part;
pub use filter::{Filter, Pattern, Test};
pub use formats::Format;
pub use lookup::{Lookup, LookupFile};
pub use names::{may_hold_an_address, same_name};
pub use networks::address_range;
pub(crate) use option_list::with_reading_options;
pub use options::{OneOrMany, ReadOptions};
pub use pasted_format::PastedFormat;
pub use reading::Reading;
pub use rows::write_key_part;
pub use selection::{ChosenKey, Meaning, Selection};
pub use source::{RESULTS_MANIFEST, Source, decoded};

use self::blocks::{Blocks, Origin, read_error};
use self::plan::Plan;
use super::Collector;
use crate::model::text::{count, listed, plural};
use crate::model::{Progress, Result, bad_input};
use crate::option_name::OptionName;

/// Adds the requests in `sources` to the collector, and what was learnt to `reading`.
pub fn read(
    sources: &[Source],
    options: &ReadOptions,
    collector: &mut Collector,
    reading: &mut Reading,
    progress: &dyn Progress,
) -> Result<()> {
    options.check()?;
    let sizes: Result<Vec<u64>> = sources.iter().map(Source::size).collect();
    progress.stage("reading", sizes?.iter().sum());
    let before = reading.requests;
    for source in sources {
        read_one(source, options, collector, reading, progress)?;
    }
    if reading.requests > before {
        return Ok(());
    }
    let names = listed(sources.iter().map(Source::name));
    Err(match (reading.filtered, reading.skipped_examples.first()) {
        (0, None) => match &reading.first_other_line {
            Some(first) => {
                bad_input!(
                    "no requests, but only other lines. Give the access log. The first line: \
                     {first}"
                )
            }
            None => bad_input!("{names}: no requests: the trace is empty"),
        },
        (0, Some(first)) => {
            bad_input!([
                "no requests: all ",
                plural(reading.skipped, "row"),
                " are bad. The first: ",
                first.clone()
            ])
        }
        (rows, _) => {
            bad_input!([
                "{names}: no requests: ",
                OptionName::Where,
                ", ",
                OptionName::From,
                " or ",
                OptionName::Until,
                format!(" left out all {} rows", count(rows))
            ])
        }
    })
}

fn read_one(
    source: &Source,
    options: &ReadOptions,

    collector: &mut Collector,
    reading: &mut Reading,
    progress: &dyn Progress,
) -> Result<()> {
    let name = source.name();
    let unwrapped = unwrap::unwrap(source.open(progress)?, options)
        .map_err(|cause| read_error(&name, &cause))?;
    let mut blocks = Blocks::new(
        unwrapped.records,
        Origin {
            name: name.clone(),
            counts_entries: unwrapped.counts_entries,
        },
        options.skip_bad_rows,
    );
    let mut earlier = None;
    // This loop repeats only after a sample with no request, or when a W3C log's directives change
    // part-way.
    while let Some(sample) = blocks.sample()? {
        if earlier.is_none() && recognise::holds_no_request(sample, options) {
            let first = delimited::lines(sample).next().unwrap_or_default().to_vec();
            let lines = delimited::lines(sample).count() as u64;
            let length = sample.len();
            reading.pass_over(lines, &blocks.origin.place(blocks.lines_before), &first);
            blocks.skip(length);
            continue;
        }
        let mut layout = recognise::recognise(sample, options, earlier.as_ref())
            .map_err(|error| error.at(&name))?;
        for wrapping in &unwrapped.wrappings {
            layout.description += &format!(", inside {wrapping}");
        }
        let rows_start = layout.rows_start;
        let plan = Plan::new(
            layout,
            &sample[rows_start..],
            options,
            collector.extractor(),
        )
        .map_err(|error| error.at(&name))?;
        let selection = Selection::of_plan(&plan, &sample[rows_start..]);
        if !reading
            .selections
            .iter()
            .any(|known| known.means_the_same_as(&selection))
        {
            reading.selections.push(selection);
        }
        blocks.skip(rows_start);
        pipeline::read_rows(&mut blocks, &plan, collector, reading)?;
        reading.seems_to_log_the_end |= plan.arrival.is_in_doubt;
        reading.has_times_as_logged |= plan.arrival.is_as_logged();
        reading.has_coarse_ends |= plan.has_coarse_ends;
        let names_durations = options.duration.is_some() || options.duration_unit.is_some();
        reading.has_idle_durations |=
            names_durations && plan.duration.is_none() && plan.arrival.is_as_logged();
        reading.sole_sender = reading.sole_sender.or(plan.sole_sender);
        reading.expects_several_keys |= plan.expects_several_keys();
        reading.keyed_by_address |= plan.keyed_by_address;
        match reading
            .understood
            .iter_mut()
            .find(|(how, _)| *how == plan.description)
        {
            Some((_, names)) if names.contains(&name) => {}
            Some((_, names)) => names.push(name.clone()),
            None => reading
                .understood
                .push((plan.description, vec![name.clone()])),
        }
        earlier = Some(plan.layout);
    }
    Ok(())
}
