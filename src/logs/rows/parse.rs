//! Reads a block of rows by a plan.

use std::borrow::Cow;

use super::plain_row::{PlainRow, PlainWanted};
use crate::logs::Limiting;
use crate::logs::fields::duration_sum::DurationSum;
use crate::logs::fields::numbers;
use crate::logs::fields::numbers::Flaw;
use crate::logs::fields::plan::{KeyPart, Plan, time_text};
use crate::logs::fields::slots::{Slots, Used};
use crate::logs::fields::wanted::WantedCells;
use crate::logs::format::layout::{Cells, Record, Syntax};
use crate::logs::format::{other_lines, sub_samples};
use crate::logs::reading::EXAMPLES;
use crate::logs::source::blocks::{
    LONG_LINE, LONG_LINE_PROBLEM, MAX_RECORD_BYTES, TOO_LONG, count_lines,
};
use crate::model::text::quoted;
use crate::model::{MAX_AMOUNT, Message, Micros, message};
use crate::option_name::OptionName;
use crate::trace::extras::WantedField;
use crate::trace::field::address;
use crate::trace::field::filter::Filter;
use crate::trace::field::part::{Part, write_key_part};
use crate::trace::{Batch, MAX_KEY_BYTES, Name, ONE_KEY};

/// The result of parsing one block. Line numbers count from the block's start.
#[derive(Default)]
pub struct Parsed {
    pub batch: Batch,
    /// The same requests, and hidden among them those that the filters leave out, if the plan keeps
    /// those.
    pub unfiltered: Batch,
    pub lines: u64,
    pub filtered: u64,
    pub skipped: u64,
    pub skipped_examples: Vec<(u64, Message)>,
    pub other_lines: u64,
    pub first_other_line: Option<(u64, Vec<u8>)>,
    pub limiting: Limiting,
    pub fatal: Option<(u64, Message)>,
    pub status_429: u64,
    pub dash_keys: u64,
    pub unforwarded: u64,
    pub without_duration: u64,
    /// For each lookup table, how many requests it does not list.
    pub unlisted: Vec<u64>,
}

impl Parsed {
    fn count_unlisted(&mut self, tables: &[usize]) {
        for &table in tables {
            self.unlisted[table] += 1;
        }
    }
}

/// Why a record gave no request.
enum Untaken {
    NotARequest,
    Bad(Message),
    Fatal(&'static str),
}

impl From<Message> for Untaken {
    fn from(problem: Message) -> Self {
        Self::Bad(problem)
    }
}

#[derive(Default)]
struct Scratch {
    joined: Vec<u8>,
    /// The lookup tables that do not list the current row.
    unlisted_in: Vec<usize>,
    /// The last date's text and value. Logs repeat each second many times, and a date is slow to
    /// parse.
    last_date: (Vec<u8>, Micros),
}

impl Plan {
    /// Returns the fast reader for plain rows, or `None` if every row needs the general reader.
    pub fn plain_row(&self) -> Option<PlainRow<'_>> {
        let column = |field: &Used| {
            matches!(field.part, Part::Whole | Part::Address).then(|| self.columns[field.slot])
        };
        let (
            [time],
            [
                KeyPart {
                    field: key,
                    hop: None,
                    prefix: None,
                    ..
                },
            ],
        ) = (&self.time[..], &self.key[..])
        else {
            return None;
        };
        let uses_no_more = self.layout.format.is_none()
            && !self.is_keyed_by_the_gateway
            && self.filters.is_empty()
            && self.request_filters.is_empty()
            && self.status.is_none()
            && (!self.cost.is_given() || self.cost.sum.is_one_field())
            && self.arrival.is_as_logged()
            && self.joins.is_empty()
            && self.joined_url.is_none()
            && self.proxied.is_none()
            && self.request_fields.is_empty()
            && time.slot != key.slot;
        let plain_field = |(part, wanted): (&KeyPart, &WantedField)| {
            let column = self.columns[part.field.slot];
            if wanted.is_the_duration {
                // The duration has a column of its own below, so this one is never read.
                return Some((0, Part::Whole));
            }
            (part.hop.is_none() && column < Cells::OUTSIDE_THE_FILE)
                .then_some((column, part.field.part))
        };
        let duration = match &self.duration {
            Some(sum) => Some((
                column(&sum.only_field()?.field)?,
                sum.only_field()?.plain_shift()?,
            )),
            None => None,
        };
        let wanted = match &self.wanted {
            Some(wanted) => Some(PlainWanted {
                extractor: &wanted.extractor,
                fields: (wanted.fields.iter().zip(&wanted.extractor.wants.fields))
                    .map(plain_field)
                    .collect::<Option<_>>()?,
                duration,
            }),
            None => None,
        };
        Some(PlainRow {
            delimiter: self
                .layout
                .delimiter()
                .filter(|_| uses_no_more && !self.times.reads_dates())?,
            width: self.layout.fields.len(),
            time: column(time)?,
            key: column(key)?,
            key_is_an_address: key.part == Part::Address,
            cost: self
                .cost
                .fields
                .first()
                .map_or(Some(None), |cost| column(cost).map(Some))?,
            range: self.range.clone(),
            wanted,
        })
    }

    pub fn parse(&self, block: &[u8], parsed: &mut Parsed) {
        let mut batch = std::mem::take(&mut parsed.batch);
        batch.clear();
        *parsed = Parsed {
            batch,
            lines: count_lines(block),
            unlisted: vec![0; self.joins.len()],
            ..Parsed::default()
        };
        let mut cells = Cells::of(&self.columns);
        let mut scratch = Scratch::default();
        let plain_row = self.plain_row();
        let parents = sub_samples::parents(&self.layout, block);
        let mut start = 0;
        while parsed.fatal.is_none() {
            if let Some(plain_row) = &plain_row {
                start = plain_row.take_all(block, start, &self.times, &mut parsed.batch);
            }
            if start == block.len() {
                break;
            }
            let (end, record) = self.layout.split(block, start, &mut cells);
            let text = &block[start..end];
            let line = || count_lines(&block[..start]);
            let taken = match record {
                _ if text.starts_with(LONG_LINE) => {
                    self.note_bad_row(LONG_LINE_PROBLEM.into(), line, parsed);
                    Ok(())
                }
                _ if text.len() > MAX_RECORD_BYTES + 2 => Err(Untaken::Fatal(TOO_LONG)),
                Record::Row if parents.contains(&start) => Err(Untaken::NotARequest),
                Record::Row => self.take_row(&mut cells, false, &mut scratch, parsed),
                Record::CutOff => self.take_row(&mut cells, true, &mut scratch, parsed),
                Record::Blank => Ok(()),
                Record::Bad(problem) => Err(Untaken::Bad(problem)),
                Record::Fatal(problem) => Err(Untaken::Fatal(problem)),
            };
            match taken {
                Ok(()) => {}
                Err(Untaken::Fatal(problem)) => parsed.fatal = Some((line(), problem.into())),
                Err(Untaken::Bad(_)) if self.layout.is_header(text) => {}
                Err(Untaken::Bad(problem)) if self.is_meant_as_a_request(text.trim_ascii()) => {
                    self.note_bad_row(problem, line, parsed);
                }
                Err(Untaken::Bad(_) | Untaken::NotARequest) => {
                    parsed.other_lines += 1;
                    parsed.limiting.note(text.trim_ascii());
                    parsed
                        .first_other_line
                        .get_or_insert_with(|| (line(), text.trim_ascii().into()));
                }
            }
            start = end;
        }
        parsed.batch.hash_keys();
        parsed.unfiltered.hash_keys();
    }

    /// Whether a line that cannot be read is a damaged request, and not one of the server's own
    /// lines.
    fn is_meant_as_a_request(&self, line: &[u8]) -> bool {
        if other_lines::is_a_known_message(line) {
            return false;
        }
        match self.layout.syntax {
            Syntax::Delimited { .. } | Syntax::Pattern(_) => true,
            Syntax::JsonLines => {
                other_lines::looks_like_json(line) || other_lines::looks_like_a_request(line)
            }
            _ => !self.writes_methods || other_lines::looks_like_a_request(line),
        }
    }

    fn note_bad_row(&self, problem: Message, line: impl Fn() -> u64, parsed: &mut Parsed) {
        if !self.skip_bad_rows {
            parsed.fatal = Some((
                line(),
                message![
                    problem,
                    ". To go on without such rows, give ",
                    OptionName::SkipBadRows
                ],
            ));
            return;
        }
        parsed.skipped += 1;
        if parsed.skipped_examples.len() < EXAMPLES {
            parsed.skipped_examples.push((line(), problem));
        }
    }

    #[inline(always)]
    fn take_row<'a>(
        &'a self,
        cells: &mut Cells<'a>,
        is_cut_off: bool,
        scratch: &mut Scratch,
        parsed: &mut Parsed,
    ) -> Result<(), Untaken> {
        if let Some(url) = &self.joined_url {
            url.fill(cells);
        }
        if let Some(proxied) = &self.proxied {
            proxied.fill(cells);
        }
        scratch.unlisted_in.clear();
        for (table, join) in self.joins.iter().enumerate() {
            if !join.fill(cells) {
                scratch.unlisted_in.push(table);
            }
        }
        let cells = &*cells;
        let kept = |(field, filter): &(Used, Filter)| field.passes(filter, cells);
        let is_absent = |field: &Used| cells.values[field.slot].is_none();
        let lacks_a_request =
            !self.request_fields.is_empty() && self.request_fields.iter().all(is_absent);
        if is_cut_off {
            let filtered = self.filters.iter().map(|(field, _)| field);
            let wanted = self.wanted.iter().flat_map(|wanted| &wanted.fields);
            let is_in_the_file = |field: &&Used| self.columns[field.slot] != Slots::NO_COLUMN;
            if let Some(field) = filtered
                .chain(wanted.map(|part| &part.field).filter(is_in_the_file))
                .chain(self.duration.iter().flat_map(DurationSum::fields))
                .find(|field| is_absent(field))
            {
                return Err(message![
                    "the line is cut off before ",
                    quoted(&field.name),
                    ". Mend it"
                ]
                .into());
            }
        } else if lacks_a_request {
            return Err(Untaken::NotARequest);
        }
        if !self.request_filters.iter().all(kept) {
            return Err(Untaken::NotARequest);
        }
        let is_kept = self.filters.iter().all(kept);
        if self.keeps_filtered_rows {
            // A filter may be there to leave out rows that cannot be read. A kept row's fault is
            // reported below.
            let _ = self.add_unfiltered(cells, !is_kept, scratch, &mut parsed.unfiltered);
        }
        if !is_kept {
            parsed.filtered += 1;
            parsed.count_unlisted(&scratch.unlisted_in);
            return Ok(());
        }
        let logged = self.time_of(cells, scratch)?;
        let arrival = self.arrival.before(logged, &self.layout, cells)?;
        let time = arrival.unwrap_or(logged);
        if !self.range.contains(&time) {
            parsed.filtered += 1;
            parsed.count_unlisted(&scratch.unlisted_in);
            return Ok(());
        }
        let cost = self.cost_of(cells)?;
        let key = &*self.key_of(cells, &mut scratch.joined, &mut parsed.unforwarded)?;
        if let Some(wanted) = &self.wanted {
            let fields = WantedCells {
                plan: self,
                wanted,
                cells,
            };
            wanted
                .extractor
                .extract(&fields, key, &mut parsed.batch.extras)?;
        }
        parsed.dash_keys += u64::from(key == b"-");
        parsed.status_429 += u64::from(
            self.status
                .as_ref()
                .is_some_and(|status| status.cell(cells) == Some(b"429")),
        );
        parsed.batch.push(time, Name::alone(key), cost);
        if !self.arrival.is_as_logged() {
            parsed.batch.logged_times.push(logged);
            parsed.without_duration += u64::from(arrival.is_none());
        }
        parsed.count_unlisted(&scratch.unlisted_in);
        Ok(())
    }

    #[inline(never)]
    fn add_unfiltered(
        &self,
        cells: &Cells,
        is_hidden: bool,
        scratch: &mut Scratch,
        batch: &mut Batch,
    ) -> Result<(), Message> {
        let logged = self.time_of(cells, scratch)?;
        let time = self
            .arrival
            .before(logged, &self.layout, cells)?
            .unwrap_or(logged);
        if !self.range.contains(&time) {
            return Ok(());
        }
        let cost = self.cost_of(cells)?;
        let key = &*self.key_of(cells, &mut scratch.joined, &mut 0)?;
        if let Some(wanted) = &self.wanted {
            let fields = WantedCells {
                plan: self,
                wanted,
                cells,
            };
            wanted.extractor.draft(&fields, key, &mut batch.extras)?;
        }
        batch.extras.keep_draft_as(is_hidden);
        batch.push(time, Name::alone(key), cost);
        batch.logged_times.push(logged);
        Ok(())
    }

    #[inline(always)]
    fn cost_of(&self, cells: &Cells) -> Result<u64, Message> {
        if !self.cost.is_given() {
            return Ok(1);
        }
        self.cost
            .sum
            .total(|term| self.amount_in(&self.cost.fields[term], cells))
    }

    #[inline(always)]
    fn key_of<'k>(
        &self,
        cells: &'k Cells,
        joined: &'k mut Vec<u8>,
        unforwarded: &mut u64,
    ) -> Result<Cow<'k, [u8]>, Message> {
        let key = match &self.key[..] {
            [] => ONE_KEY.into(),
            [only @ KeyPart { prefix: None, .. }] => only.value(cells, unforwarded)?,
            _ => self.built_key(cells, joined, unforwarded)?.into(),
        };
        let key = if self.is_keyed_by_the_gateway {
            self.trusted_address(cells, key)
        } else {
            key
        };
        match key.len() {
            0 => Err(self.key[0].field.absent("empty")),
            1..=MAX_KEY_BYTES => Ok(key),
            _ => {
                let problem = "is longer than the 16 KiB that a key may be";
                Err(self.wrong_key(&self.key[0], &key, problem.into()))
            }
        }
    }

    #[inline(never)]
    fn trusted_address<'k>(&self, cells: &Cells, logged: Cow<'k, [u8]>) -> Cow<'k, [u8]> {
        let trusted = self.wanted.as_ref().and_then(|wanted| {
            let fields = WantedCells {
                plan: self,
                wanted,
                cells,
            };
            wanted.extractor.trusted_address(&fields, &logged)
        });
        trusted.map_or(logged, Cow::Owned)
    }

    /// A file with no durations gives 0.
    pub fn duration_of(&self, cells: &Cells) -> Result<Micros, Message> {
        let read = |field: &DurationSum| field.read(&self.layout, cells);
        self.duration.as_ref().map_or(Ok(Micros::ZERO), read)
    }

    #[inline(always)]
    fn time_of(&self, cells: &Cells, scratch: &mut Scratch) -> Result<Micros, Message> {
        let text = time_text(&self.time, cells, &mut scratch.joined)?;
        let read = || {
            self.times
                .read(text)
                .map_err(|problem| self.time[0].wrong(text, problem))
        };
        if !self.times.reads_dates() {
            return read();
        }
        let (last_text, last_time) = &mut scratch.last_date;
        if last_text != text || text.is_empty() {
            *last_time = read()?;
            text.clone_into(last_text);
        }
        Ok(*last_time)
    }

    /// Reads a field that is a term of a cost.
    pub fn amount_in(&self, field: &Used, cells: &Cells) -> Result<u64, Message> {
        let text = field.require_cell(cells)?.trim_ascii();
        let problem = match numbers::whole(text, self.layout.has_decimal_commas()) {
            // An access log writes `-` when no bytes were sent.
            _ if text == b"-" && self.layout.is_access_log() => return Ok(0),
            Ok(cost @ ..=MAX_AMOUNT) => return Ok(cost),
            Ok(_) | Err(Flaw::TooLarge) => "makes a cost above 10^12. Use a larger unit",
            Err(Flaw::Rounded) => {
                "has lost digits to a spreadsheet's rounding. Save the column as whole numbers"
            }
            Err(Flaw::AmbiguousMark) => {
                "has a mark that may be for thousands or for decimals. Write only digits"
            }
            Err(_) => "is not a cost. Write a whole number from 0",
        };
        Err(field.wrong(text, problem.into()))
    }

    #[cold]
    fn wrong_key(&self, part: &KeyPart, value: &[u8], problem: Message) -> Message {
        part.field
            .wrong(value, message![problem, ". Check ", OptionName::Key])
    }

    /// Joins the parts with `|`.
    fn built_key<'k>(
        &self,
        cells: &Cells,
        key: &'k mut Vec<u8>,
        unforwarded: &mut u64,
    ) -> Result<&'k [u8], Message> {
        key.clear();
        for (index, part) in self.key.iter().enumerate() {
            if index > 0 {
                key.push(b'|');
            }
            let value = &*part.value(cells, unforwarded)?;
            match part.prefix.filter(|_| value != b"-") {
                Some(prefix) => match address::parse(value) {
                    Some(address) => address::write_network(address, prefix, key),
                    None => {
                        return Err(self.wrong_key(
                            part,
                            value,
                            message!["is not an IP address, which ", OptionName::Prefix, " needs"],
                        ));
                    }
                },
                None => write_key_part(value, key),
            }
        }
        Ok(key)
    }
}
