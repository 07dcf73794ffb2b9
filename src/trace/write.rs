use std::io::{self, Write};

use super::extras::Legend;
use super::{Columns, KeyId, KeyTable};
use crate::model::Micros;
use crate::model::time::{SECOND, seconds};

/// Converts a CSV error. Unlike the `csv` crate's own conversion, this keeps the I/O error's kind,
/// so that a closed pipe can be recognised.
pub fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// Writes a plain trace. Keys are written unchanged, so that the file reads back as the same trace.
/// Each of the trace's wanted keys is one more column, under the name in `fields`, and so are any
/// durations.
pub fn write_csv(
    legend: &Legend,
    columns: &Columns,
    fields: &[&str],
    out: impl Write,
) -> io::Result<()> {
    // The reader trims cells that are not quoted, so a key with spaces at either end needs quotes.
    let has_padding = |names: &KeyTable| {
        (0..names.len() as KeyId).any(|key| names.name(key).trim_ascii() != names.name(key))
    };
    let mut other_names = (0..fields.len()).filter_map(|field| legend.key_names(field));
    let any_padded = has_padding(&columns.names) || other_names.any(|names| has_padding(names));
    let quoting = if any_padded {
        csv::QuoteStyle::Always
    } else {
        csv::QuoteStyle::Necessary
    };
    let mut csv = csv::WriterBuilder::new()
        .quote_style(quoting)
        .from_writer(out);
    let width = if columns.costs.is_some() { 3 } else { 2 };
    let header = ["time", "key", "cost"][..width].iter().chain(fields);
    let durations = legend.wants().number_of_duration();
    let header = header.chain(durations.map(|_| &"duration"));
    csv.write_record(header).map_err(io_error)?;
    let mut time = Vec::new();
    let mut cost = itoa::Buffer::new();
    for (row, request) in columns.iter().enumerate() {
        time.clear();
        write!(
            time,
            "{}.{:06}",
            request.time / SECOND,
            request.time % SECOND
        )?;
        let client = columns.names.name(request.key);
        let own = [&time[..], client, cost.format(request.cost).as_bytes()];
        let others =
            (0..fields.len()).map(|field| legend.text_of_key(field, &columns.extras, row, client));
        let duration = durations.map(|number| seconds(Micros(columns.extras.cost(number, row))));
        let duration = duration.as_ref().map(String::as_bytes);
        csv.write_record(own.into_iter().take(width).chain(others).chain(duration))
            .map_err(io_error)?;
    }
    csv.flush()
}
