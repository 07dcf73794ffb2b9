//! Which fields give a request's time, key and cost, and the reading of a block of rows by them.

use std::ops::Range;

use super::blocks::{MAX_RECORD_BYTES, TOO_LONG, count_lines};
use super::fields::{Field, Part};
use super::format::{Cells, Layout, Record};
use super::numbers::{self, Flaw};
use super::times::TimeReader;
use super::{EXAMPLES, Filter, Hop, Prefix, ReadOptions, address};
use crate::model::text::quoted;
use crate::model::{MAX_AMOUNT, Micros, Result, bad_input};
use crate::trace::{Batch, MAX_KEY_BYTES, ONE_KEY};

/// How many rows the style of the times is judged by.
const SAMPLED_ROWS: usize = 2000;

pub struct Plan {
    pub layout: Layout,
    pub description: String,
    pub keyed_by_address: bool,
    /// The columns in use. A [`Used`] points into this list.
    columns: Vec<usize>,
    time: Vec<Used>,
    times: TimeReader,
    key: Vec<KeyPart>,
    cost: Vec<Used>,
    filters: Vec<(Used, Filter)>,
    status: Option<Used>,
    range: Range<Micros>,
    skip_bad_rows: bool,
}

struct Used {
    name: String,
    slot: usize,
    part: Part,
}

struct KeyPart {
    field: Used,
    hop: Option<Hop>,
    prefix: Option<Prefix>,
}

/// What a block held. Lines count from the block's start.
#[derive(Default)]
pub struct Parsed {
    pub batch: Batch,
    pub lines: u64,
    pub filtered: u64,
    pub skipped: u64,
    pub skipped_examples: Vec<(u64, String)>,
    pub fatal: Option<(u64, String)>,
    pub status_429: u64,
    pub dash_keys: u64,
}

#[derive(Default)]
struct Scratch {
    joined: Vec<u8>,
    /// Logs repeat each second many times, and a date is slow to read.
    last_date: (Vec<u8>, Micros),
}

impl Used {
    fn new(field: Field, columns: &mut Vec<usize>) -> Self {
        if !columns.contains(&field.column) {
            columns.push(field.column);
        }
        let slot = columns.iter().take_while(|&&column| column != field.column).count();
        Self { name: field.name, slot, part: field.part }
    }

    #[inline(always)]
    fn get<'c>(&self, cells: &'c Cells) -> Option<&'c [u8]> {
        let value = cells.values[self.slot].as_deref();
        if self.part == Part::Whole { value } else { value.map(|value| self.part.of(value)) }
    }

    #[inline(always)]
    fn require<'c>(&self, cells: &'c Cells) -> Result<&'c [u8], String> {
        self.get(cells).ok_or_else(|| self.absent("missing"))
    }

    #[cold]
    fn absent(&self, how: &str) -> String {
        format!(
            "{} is {how}. Fill it in, or leave such rows out with --where '{}!='",
            quoted(&self.name),
            self.name
        )
    }

    #[cold]
    fn wrong(&self, value: &[u8], problem: &str) -> String {
        format!("{} in column {} {problem}", quoted(value), quoted(&self.name))
    }
}

/// The text of the time in a row: one cell, or a date's and a time's joined.
#[inline(always)]
fn time_text<'t>(time: &[Used], cells: &'t Cells, joined: &'t mut Vec<u8>) -> Result<&'t [u8], String> {
    let first = time[0].require(cells)?;
    let Some(second) = time.get(1) else { return Ok(first.trim_ascii()) };
    joined.clear();
    joined.extend(first.iter().chain(b" ").chain(second.require(cells)?));
    Ok(joined)
}

fn sampled_times(layout: &Layout, sample: &[u8], fields: &[Field]) -> Vec<Vec<u8>> {
    let mut columns = Vec::new();
    let time: Vec<Used> = fields.iter().map(|field| Used::new(field.clone(), &mut columns)).collect();
    let (mut cells, mut at, mut values) = (Cells::of(&columns), 0, Vec::new());
    while at < sample.len() && values.len() < SAMPLED_ROWS {
        let (next, record) = layout.split(sample, at, &mut cells);
        if let (Record::Row, Ok(text @ [_, ..])) = (record, time_text(&time, &cells, &mut Vec::new())) {
            values.push(text.to_vec());
        }
        at = next;
    }
    values
}

fn time_fields(layout: &Layout, sample: &[u8], options: &ReadOptions) -> Result<Vec<Field>> {
    let given: Result<Vec<Field>> =
        options.time.0.iter().map(|name| layout.require(name, "--time")).collect();
    let mut fields = if options.time.is_given() { given? } else { vec![layout.usual_time()?] };
    let is_time_of_day = |value: &Vec<u8>| value.iter().take(3).any(|&byte| byte == b':');
    if !options.time.is_given() && sampled_times(layout, sample, &fields).first().is_some_and(is_time_of_day)
    {
        fields.splice(0..0, layout.lookup("date", "--time")?);
    }
    Ok(fields)
}

/// The key's fields, each with the address to take from it and the prefix to cut that to.
fn key_parts(
    layout: &Layout,
    options: &ReadOptions,
    columns: &mut Vec<usize>,
) -> Result<(Vec<KeyPart>, bool)> {
    let fields: Vec<Field> = match options.forwarded {
        _ if options.no_key => Vec::new(),
        _ if options.key.is_given() => {
            options.key.0.iter().map(|name| layout.require(name, "--key")).collect::<Result<_>>()?
        }
        Some(_) => vec![layout.require("forwarded-for", "--forwarded")?],
        None => vec![layout.usual_key()?],
    };
    let alone = fields.len() == 1;
    let by_address = alone && layout.is_address(&fields[0]) && options.prefix.is_none();
    let part = |field: Field| {
        let is_list = layout.is_forwarded_for(&field);
        let hop =
            options.forwarded.filter(|_| alone).or(is_list.then(|| options.forwarded.unwrap_or(Hop::First)));
        let prefix = options.prefix.filter(|_| alone || is_list || layout.is_address(&field));
        KeyPart { field: Used::new(field, columns), hop, prefix }
    };
    let parts: Vec<KeyPart> = fields.into_iter().map(part).collect();
    if options.prefix.is_some() && parts.iter().all(|part| part.prefix.is_none())
        || options.forwarded.is_some() && parts.iter().all(|part| part.hop.is_none())
    {
        return Err(bad_input!("--prefix and --forwarded need ip or forwarded-for among the --key fields"));
    }
    Ok((parts, by_address))
}

impl KeyPart {
    fn describe(&self) -> String {
        let hop = self.hop.map(|hop| format!("the {hop} address of ")).unwrap_or_default();
        let prefix =
            self.prefix.map(|prefix| format!(" by /{} and /{}", prefix.v4, prefix.v6)).unwrap_or_default();
        format!("{hop}{}{prefix}", quoted(&self.field.name))
    }

    #[inline(always)]
    fn value<'c>(&self, cells: &'c Cells) -> Result<&'c [u8], String> {
        self.field.require(cells).map(|value| self.hop.map_or(value, |hop| address::hop(value, hop)))
    }
}

impl Plan {
    pub fn new(layout: Layout, sample: &[u8], options: &ReadOptions) -> Result<Self> {
        let mut columns = Vec::new();
        let time = time_fields(&layout, sample, options)?;
        let values = sampled_times(&layout, sample, &time);
        let times = TimeReader::new(&time[0].name, &values, layout.has_decimal_commas(), options)?;
        let (key, keyed_by_address) = key_parts(&layout, options, &mut columns)?;
        let cost_field = |name: &String| match layout.lookup(name, "--cost")? {
            Some(field) => Ok(vec![field]),
            None => {
                name.split('+').map(|term| layout.require(term.trim(), "--cost")).collect::<Result<Vec<_>>>()
            }
        };
        let cost = match options.cost.is_given() {
            true => options.cost.0.iter().map(cost_field).collect::<Result<Vec<_>>>()?.concat(),
            false => layout.lookup("cost", "--cost")?.into_iter().collect(),
        };
        let mut used = |field| Used::new(field, &mut columns);
        let time: Vec<Used> = time.into_iter().map(&mut used).collect();
        let cost: Vec<Used> = cost.into_iter().map(&mut used).collect();
        let status = layout.lookup("status", "--").ok().flatten().map(&mut used);
        let filter = |filter: &Filter| Ok((used(layout.require(&filter.field, "--where")?), filter.clone()));
        let filters = options.filters.0.iter().map(filter).collect::<Result<_>>()?;

        let names =
            |fields: &[Used]| fields.iter().map(|field| quoted(&field.name)).collect::<Vec<_>>().join(" + ");
        let mut description =
            format!("{}; time {} as {}; ", layout.description, names(&time), times.description);
        description += &match key.iter().map(KeyPart::describe).collect::<Vec<_>>().join(" + ") {
            none if none.is_empty() => "no key".into(),
            parts => format!("key {parts}"),
        };
        if !cost.is_empty() {
            description += &format!("; cost {}", names(&cost));
        }
        let (range, skip_bad_rows) = (options.time_range()?, options.skip_bad_rows);
        Ok(Self {
            layout,
            description,
            keyed_by_address,
            columns,
            time,
            times,
            key,
            cost,
            filters,
            status,
            range,
            skip_bad_rows,
        })
    }

    pub fn parse(&self, block: &[u8], parsed: &mut Parsed) {
        let mut batch = std::mem::take(&mut parsed.batch);
        batch.clear();
        *parsed = Parsed { batch, lines: count_lines(block), ..Parsed::default() };
        let (mut cells, mut scratch, mut next) = (Cells::of(&self.columns), Scratch::default(), 0);
        while next < block.len() && parsed.fatal.is_none() {
            let (start, record);
            (start, (next, record)) = (next, self.layout.split(block, next, &mut cells));
            let line = || count_lines(&block[..start]);
            let problem = match record {
                _ if next - start > MAX_RECORD_BYTES + 2 => Record::Fatal(TOO_LONG),
                Record::Row => match self.take_row(&cells, &mut scratch, parsed) {
                    Ok(()) => continue,
                    Err(problem) => Record::Bad(problem),
                },
                other => other,
            };
            match problem {
                Record::Row | Record::Blank => {}
                Record::Fatal(problem) => parsed.fatal = Some((line(), problem.into())),
                Record::Bad(_) if self.layout.is_header(&block[start..next]) => {}
                Record::Bad(problem) if self.skip_bad_rows => {
                    parsed.skipped += 1;
                    if parsed.skipped_examples.len() < EXAMPLES {
                        parsed.skipped_examples.push((line(), problem));
                    }
                }
                Record::Bad(problem) => {
                    parsed.fatal = Some((
                        line(),
                        format!("{problem}. To go on without such rows, give --skip-bad-rows"),
                    ));
                }
            }
        }
    }

    #[inline(always)]
    fn take_row(&self, cells: &Cells, scratch: &mut Scratch, parsed: &mut Parsed) -> Result<(), String> {
        let kept = |(field, filter): &(Used, Filter)| filter.keeps(field.get(cells).unwrap_or_default());
        let time = match self.filters.iter().all(kept) {
            true => Some(self.time_of(cells, scratch)?),
            false => None,
        };
        let Some(time) = time.filter(|time| self.range.contains(time)) else {
            parsed.filtered += 1;
            return Ok(());
        };
        let cost = if self.cost.is_empty() { 1 } else { self.cost_of(cells)? };
        let key = match &self.key[..] {
            [] => ONE_KEY,
            [only @ KeyPart { prefix: None, .. }] => only.value(cells)?,
            _ => self.built_key(cells, &mut scratch.joined)?,
        };
        match key.len() {
            0 => return Err(self.key[0].field.absent("empty")),
            1..=MAX_KEY_BYTES => parsed.dash_keys += u64::from(key == b"-"),
            _ => {
                return Err(self.key[0]
                    .field
                    .wrong(key, "is longer than the 16 KiB that a key may be. Check --key"));
            }
        }
        parsed.status_429 +=
            u64::from(self.status.as_ref().is_some_and(|status| status.get(cells) == Some(b"429")));
        parsed.batch.push(time, key, cost);
        Ok(())
    }

    #[inline(always)]
    fn time_of(&self, cells: &Cells, scratch: &mut Scratch) -> Result<Micros, String> {
        let text = time_text(&self.time, cells, &mut scratch.joined)?;
        let read = || self.times.read(text).map_err(|problem| self.time[0].wrong(text, problem));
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

    fn cost_of(&self, cells: &Cells) -> Result<u64, String> {
        let decimal_commas = self.layout.has_decimal_commas();
        self.cost.iter().try_fold(0u64, |total, field| {
            let text = field.require(cells)?.trim_ascii();
            let is_grouped = decimal_commas && numbers::could_group_thousands(text, b'.');
            let problem = match numbers::scaled(text, 0, decimal_commas) {
                // A log's way to say that no bytes were sent.
                _ if text == b"-" && self.layout.is_always_access_log() => return Ok(total),
                Ok((cost, true)) if !is_grouped && cost <= MAX_AMOUNT - total => return Ok(total + cost),
                Ok((_, true)) | Err(Flaw::TooLarge) if !is_grouped => {
                    "makes a cost above 10^12. Use a larger unit"
                }
                Err(Flaw::Rounded) => {
                    "has lost digits to a spreadsheet's rounding. Save the column as whole numbers"
                }
                _ => "is not a cost. Write a whole number from 0, without separators",
            };
            Err(field.wrong(text, problem))
        })
    }

    /// Joins the parts with `|`. A `|` or `\` in a part is escaped, so that different parts never give one key.
    fn built_key<'k>(&self, cells: &Cells, key: &'k mut Vec<u8>) -> Result<&'k [u8], String> {
        key.clear();
        for (index, part) in self.key.iter().enumerate() {
            key.extend((index > 0).then_some(b'|'));
            let value = part.value(cells)?;
            match part.prefix.filter(|_| value != b"-") {
                Some(prefix) => match address::parse(value) {
                    Some(address) => address::write_network(address, prefix, key),
                    None => {
                        return Err(part
                            .field
                            .wrong(value, "is not an IP address, which --prefix needs. Check --key"));
                    }
                },
                None => value.iter().for_each(|&byte| {
                    key.extend(b"|\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]))
                }),
            }
        }
        Ok(key)
    }
}
