use std::io::{self, Write};

use super::{Columns, KeyId};
use crate::model::time::SECOND;

/// Converts a CSV error. Unlike the `csv` crate's own conversion, this keeps the I/O error's kind,
/// so that a closed pipe can be recognised.
pub fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// Writes a plain trace. Keys are written unchanged, so that it reads back as the same trace.
pub fn write_csv(columns: &Columns, out: impl Write) -> io::Result<()> {
    // The reader trims cells that are not quoted, so a key with spaces at either end needs quotes.
    let padded = |key| columns.names.name(key).trim_ascii() != columns.names.name(key);
    let any_padded = (0..columns.names.len() as KeyId).any(padded);
    let quoting = if any_padded {
        csv::QuoteStyle::Always
    } else {
        csv::QuoteStyle::Necessary
    };
    let mut csv = csv::WriterBuilder::new()
        .quote_style(quoting)
        .from_writer(out);
    let width = if columns.costs.is_some() { 3 } else { 2 };
    let mut write = |row: [&[u8]; 3]| csv.write_record(&row[..width]).map_err(io_error);
    write([b"time", b"key", b"cost"])?;
    let mut time = Vec::new();
    let mut cost = itoa::Buffer::new();
    for request in columns.iter() {
        time.clear();
        write!(
            time,
            "{}.{:06}",
            request.time / SECOND,
            request.time % SECOND
        )?;
        write([
            &time,
            columns.names.name(request.key),
            cost.format(request.cost).as_bytes(),
        ])?;
    }
    csv.flush()
}
