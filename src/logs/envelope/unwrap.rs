//! Decides which envelopes to take off a file, by trying to read what lies inside them.

use std::io::{self, Cursor, Read};

use super::document::Document;
use super::lines::Envelope;
use crate::logs::fields::plan::Plan;
use crate::logs::format::delimited::{last_line_end, lines};
use crate::logs::format::known::Format;
use crate::logs::format::recognise::{holds_no_request, recognise};
use crate::logs::options::ReadOptions;
use crate::logs::rows::parse::Parsed;
use crate::logs::source::blocks::MAX_RECORD_BYTES;
use crate::logs::source::input::Input;
use crate::model::Micros;

/// Envelopes can nest, as when grep's file names wrap a CRI log that holds syslog.
const MOST_ENVELOPES: usize = 4;
/// How many lines an envelope is judged by.
const JUDGED_LINES: usize = 200;

pub struct Unwrapped<'a> {
    pub records: Input<'a>,
    /// What was taken off, from the inside out.
    pub wrappings: Vec<&'static str>,
    /// Whether its lines stand for the entries of a document, and not for the lines of the file.
    pub counts_entries: bool,
}

pub fn unwrap<'a>(input: Input<'a>, options: &ReadOptions) -> io::Result<Unwrapped<'a>> {
    take_off(input, |sample| wrappings(sample, options))
}

/// The same for a file that is no log, and so has no envelopes.
pub fn document(input: Input) -> io::Result<Unwrapped> {
    take_off(input, |sample| {
        Ok((Vec::new(), Document::beginning_with(sample)))
    })
}

/// The envelopes from the outermost in, and the kind of JSON document inside them, if there is one.
type Wrappings = (Vec<&'static Envelope>, Option<Document>);

fn take_off<'a>(
    mut input: Input<'a>,
    find: impl Fn(&[u8]) -> io::Result<Wrappings>,
) -> io::Result<Unwrapped<'a>> {
    let mut start = Vec::new();
    let is_whole = input
        .by_ref()
        .take(MAX_RECORD_BYTES as u64)
        .read_to_end(&mut start)?
        < MAX_RECORD_BYTES;
    let sample_end = if is_whole {
        start.len()
    } else {
        last_line_end(&start).unwrap_or(start.len())
    };
    let (envelopes, document) = find(&start[..sample_end])?;
    let mut records: Input = Box::new(Cursor::new(start).chain(input));
    let mut wrappings = Vec::new();
    for envelope in envelopes {
        records = envelope.taken_off(records);
        wrappings.insert(0, envelope.title);
    }
    if let Some(document) = document {
        records = document.into_lines(records)?;
        wrappings.insert(0, document.title());
    }
    Ok(Unwrapped {
        records,
        wrappings,
        counts_entries: document.is_some(),
    })
}

fn document_in(sample: &[u8], options: &ReadOptions) -> Option<Document> {
    let may_be_json = options.pattern.is_none()
        && options.log_format.is_none()
        && !matches!(options.format, Some(Format::Csv | Format::Tsv));
    Document::beginning_with(sample).filter(|_| may_be_json)
}

fn wrappings(sample: &[u8], options: &ReadOptions) -> io::Result<Wrappings> {
    let envelope_around =
        |text: &[u8]| Envelope::around(&lines(text).take(JUDGED_LINES).collect::<Vec<_>>());
    let document = document_in(sample, options);
    if document.is_some() || envelope_around(sample).is_none() {
        return Ok((Vec::new(), document));
    }
    let mut envelopes = Vec::new();
    let mut text = sample.to_vec();
    let mut best = Trial::of(&text, options);
    let mut best_depth = 0;
    while let Some(envelope) = envelope_around(&text).filter(|_| envelopes.len() < MOST_ENVELOPES) {
        let mut inside = Vec::new();
        envelope
            .taken_off(Box::new(&text[..]))
            .read_to_end(&mut inside)?;
        text = inside;
        envelopes.push(envelope);
        if let Some(document) = document_in(&text, options) {
            return Ok((envelopes, Some(document)));
        }
        let trial = Trial::of(&text, options);
        if trial.is_better_than(&best, envelope) {
            best = trial;
            best_depth = envelopes.len();
        }
    }
    envelopes.truncate(best_depth);
    Ok((envelopes, None))
}

/// What came of reading a sample.
#[derive(Default)]
struct Trial {
    /// How many lines were understood: the requests, or every line if all are a server's messages.
    understood: usize,
    is_table: bool,
}

impl Trial {
    fn of(sample: &[u8], options: &ReadOptions) -> Self {
        if holds_no_request(sample, options) {
            return Self {
                understood: lines(sample).count(),
                is_table: false,
            };
        }
        let Ok(layout) = recognise(sample, options, None) else {
            return Self::default();
        };
        let rows = &sample[layout.rows_start..];
        let Ok(mut plan) = Plan::new(layout, rows, options, None) else {
            return Self::default();
        };
        // Which requests the user wants has no bearing on how the file is written.
        plan.filters.clear();
        plan.range = Micros::ZERO..Micros::MAX;
        plan.skip_bad_rows = true;
        let mut parsed = Parsed::default();
        plan.parse(rows, &mut parsed);
        Self {
            understood: parsed.batch.len(),
            is_table: plan.layout.delimiter().is_some(),
        }
    }

    /// Whether to take `envelope` off. `self` is the trial of its contents, and `outer` is the best
    /// trial with the envelope still on.
    fn is_better_than(&self, outer: &Self, envelope: &Envelope) -> bool {
        match (envelope.is_mistakable, self.is_table) {
            // Where neither can be read, the error should be about the record.
            (false, _) => self.understood > 0 || outer.understood == 0,
            (true, false) => self.understood > 0 && self.understood >= outer.understood,
            // A table often still parses with its first column stripped, but wrongly, so a tie is
            // not enough.
            (true, true) => self.understood > outer.understood,
        }
    }
}
