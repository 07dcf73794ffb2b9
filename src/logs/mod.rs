//! Reads recorded traffic from logs, tables and JSON files.
//!
//! A file goes through these stages, each of which is a folder:
//!
//! ```text
//! source ─▶ envelope ─▶ format ─▶ fields and times ─▶ rows ─▶ the trace's collector
//! ```
//!
//! The first four look only at a sample of the file, and end in a plan by which `rows` reads it all.

mod destination;
mod doubt;
mod envelope;
mod error_log;
mod fields;
mod format;
mod option_list;
mod options;
mod reading;
mod rows;
mod source;
#[cfg(test)]
mod tests;
mod times;

pub use self::destination::Destination;
pub use self::doubt::doubt_about_keys;
pub use self::error_log::{Action, Limiting};
pub use self::fields::lookup::{Lookup, LookupFile};
pub use self::fields::selection::{ChosenKey, Meaning, Selection};
pub use self::format::known::Format;
pub use self::format::pasted_format::PastedFormat;
pub use self::format::pattern::Pattern;
pub(crate) use self::option_list::with_reading_options;
pub use self::options::{OneOrMany, ReadOptions};
pub use self::reading::Reading;
pub use self::source::input::{RESULTS_MANIFEST, Source, decoded};
pub use self::times::dates::{Moment, TimeUnit, Zone};

use self::envelope::unwrap;
use self::fields::plan::Plan;
use self::format::layout::FileLayout;
use self::format::{delimited, recognise};
use self::rows::pipeline;
use self::source::blocks::{Blocks, Origin, read_error};
use crate::model::text::{count, listed, plural};
use crate::model::{Progress, Result, bad_input};
use crate::option_name::OptionName;

/// Adds the requests in `sources` to the destination, and what was learnt to `reading`.
pub fn read(
    sources: &[Source],
    options: &ReadOptions,
    destination: &mut Destination,
    reading: &mut Reading,
    progress: &dyn Progress,
) -> Result<()> {
    options.check()?;
    let sizes: Result<Vec<u64>> = sources.iter().map(Source::size).collect();
    progress.stage("reading", sizes?.iter().sum());
    let before = reading.requests;
    for source in sources {
        read_one(source, options, destination, reading, progress)?;
    }
    if reading.requests > before {
        return Ok(());
    }
    reading.is_only_an_error_log =
        reading.filtered + reading.skipped == 0 && !reading.limiting.lines.is_empty();
    let names = listed(sources.iter().map(Source::name));
    Err(match (reading.filtered, reading.skipped_examples.first()) {
        (0, None) => match &reading.first_other_line {
            Some(_) if reading.is_only_an_error_log => bad_input!(
                "{names}: an error log has only the requests that were limited. Give the access log, \
                 or see those with `ratesim inspect`"
            ),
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
    destination: &mut Destination,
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
            delimited::lines(sample).for_each(|line| reading.limiting.note(line));
            reading.pass_over(lines, &blocks.origin.place(blocks.lines_before), &first);
            blocks.skip(length);
            continue;
        }
        let plan_for = |mut layout: FileLayout| {
            for wrapping in &unwrapped.wrappings {
                layout.description += &format!(", inside {wrapping}");
            }
            let rows = &sample[layout.rows_start..];
            Plan::new(layout, rows, options, destination.kept.extractor())
        };
        // A gateway's own format is passed over if it lacks a field that the user names.
        let by_own_format = |own| plan_for(recognise::by_own_format(own, sample, options)?).ok();
        let extractor = destination.kept.extractor();
        let routers = extractor
            .iter()
            .flat_map(|extractor| &extractor.wants.routers);
        let mut plan = match routers
            .flat_map(|wanted| wanted.router.log_formats())
            .find_map(by_own_format)
        {
            Some(plan) => plan,
            None => recognise::recognise(sample, options, earlier.as_ref())
                .and_then(plan_for)
                .map_err(|error| error.at(&name))?,
        };
        let rows_start = plan.layout.rows_start;
        plan.keeps_filtered_rows = destination.unfiltered.is_some() && !plan.filters.is_empty();
        let selection = Selection::of_plan(&plan, &sample[rows_start..]);
        if !reading
            .selections
            .iter()
            .any(|known| known.means_the_same_as(&selection))
        {
            reading.selections.push(selection);
        }
        blocks.skip(rows_start);
        pipeline::read_rows(&mut blocks, &plan, destination, reading)?;
        reading.seems_to_log_the_end |= plan.arrival.is_in_doubt;
        reading.has_times_as_logged |= plan.arrival.is_as_logged();
        reading.has_durations |= plan.duration.is_some();
        reading.has_times_from_ends |= !plan.arrival.is_as_logged();
        let names_durations = options.duration.is_some() || options.duration_unit.is_some();
        reading.has_idle_durations |=
            names_durations && plan.duration.is_none() && plan.arrival.is_as_logged();
        reading.sole_sender = reading.sole_sender.or(plan.sole_sender);
        reading.expects_several_keys |= plan.expects_several_keys();
        reading.has_paths |= matches!(plan.layout.lookup("path", OptionName::Where), Ok(Some(_)));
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
