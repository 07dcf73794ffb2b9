//! Which fields give a request's time, key and cost.

use std::ops::Range;

use super::address::{self, Hop, Prefix};
use super::fields::{Field, Part};
use super::filter::Filter;
use super::layout::{Cells, Layout, Record};
use super::options::{KeyFlag, ReadOptions};
use super::times::TimeReader;
use crate::model::text::quoted;
use crate::model::{Micros, Result, bad_input};

/// How many rows the style of the times is judged by.
const SAMPLED_ROWS: usize = 2000;

pub struct Plan {
    pub layout: Layout,
    pub description: String,
    pub keyed_by_address: bool,
    /// The columns in use. A [`Used`] points into this list.
    pub columns: Vec<usize>,
    pub time: Vec<Used>,
    pub times: TimeReader,
    pub key: Vec<KeyPart>,
    pub key_flag: KeyFlag,
    pub cost: Vec<Used>,
    pub filters: Vec<(Used, Filter)>,
    pub status: Option<Used>,
    pub range: Range<Micros>,
    pub skip_bad_rows: bool,
}

pub struct Used {
    pub name: String,
    pub slot: usize,
    pub part: Part,
}

pub struct KeyPart {
    pub field: Used,
    pub hop: Option<Hop>,
    /// Where the client is when that entry of the forwarded-for list is not an address.
    pub peer: Option<Used>,
    pub prefix: Option<Prefix>,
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
    pub fn get<'c>(&self, cells: &'c Cells) -> Option<&'c [u8]> {
        let value = cells.values[self.slot].as_deref();
        if self.part == Part::Whole { value } else { value.map(|value| self.part.of(value)) }
    }

    #[inline(always)]
    pub fn require<'c>(&self, cells: &'c Cells) -> Result<&'c [u8], String> {
        self.get(cells).ok_or_else(|| self.absent("missing"))
    }

    #[cold]
    pub fn absent(&self, how: &str) -> String {
        format!(
            "{} is {how}. Fill it in, or leave such rows out with --where '{}!='",
            quoted(&self.name),
            self.name
        )
    }

    #[cold]
    pub fn wrong(&self, value: &[u8], problem: &str) -> String {
        format!("{} in column {} {problem}", quoted(value), quoted(&self.name))
    }
}

/// The text of the time in a row: one cell, or a date's and a time's joined.
#[inline(always)]
pub fn time_text<'t>(time: &[Used], cells: &'t Cells, joined: &'t mut Vec<u8>) -> Result<&'t [u8], String> {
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
    let flag = options.key_flag.0;
    let fields: Vec<Field> = match options.forwarded {
        _ if options.no_key => Vec::new(),
        _ if options.key.is_given() => {
            options.key.0.iter().map(|name| layout.require(name, flag)).collect::<Result<_>>()?
        }
        Some(_) => vec![layout.require("forwarded-for", "--forwarded")?],
        None => vec![layout.usual_key(flag)?],
    };
    let alone = fields.len() == 1;
    let by_address = alone && layout.is_address(&fields[0]) && options.prefix.is_none();
    let peer = layout.lookup("ip", flag).ok().flatten();
    let part = |mut field: Field| {
        let is_list = layout.is_forwarded_for(&field);
        let hop =
            options.forwarded.filter(|_| alone).or(is_list.then(|| options.forwarded.unwrap_or(Hop::First)));
        let prefix = options.prefix.filter(|_| alone || is_list || layout.is_address(&field));
        if hop.is_some() {
            field.part = Part::Whole;
        }
        let peer = peer.clone().filter(|_| hop.is_some()).map(|peer| Used::new(peer, columns));
        KeyPart { field: Used::new(field, columns), hop, peer, prefix }
    };
    let parts: Vec<KeyPart> = fields.into_iter().map(part).collect();
    if options.prefix.is_some() && parts.iter().all(|part| part.prefix.is_none())
        || options.forwarded.is_some() && parts.iter().all(|part| part.hop.is_none())
    {
        return Err(bad_input!("--prefix and --forwarded need ip or forwarded-for among the {flag} fields"));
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

    /// Adds one to `unforwarded` if the row has no forwarded address where one is wanted.
    #[inline(always)]
    pub fn value<'c>(&self, cells: &'c Cells, unforwarded: &mut u64) -> Result<&'c [u8], String> {
        let Some(hop) = self.hop else { return self.field.require(cells) };
        if let Some(address) = self.field.get(cells).and_then(|list| address::hop(list, hop)) {
            return Ok(address);
        }
        match &self.peer {
            Some(peer) => {
                *unforwarded += 1;
                peer.require(cells)
            }
            None => Ok(b"-"),
        }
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
            key_flag: options.key_flag,
            cost,
            filters,
            status,
            range,
            skip_bad_rows,
        })
    }
}
