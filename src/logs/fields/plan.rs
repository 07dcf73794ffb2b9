//! Which fields give a request's time, key and cost.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::by_name::Field;
use super::cost::CostFields;
use super::duration::DurationField;
use super::duration_sum::DurationSum;
use super::proxied::Proxied;
use super::slots::{Join, JoinedUrl, Slots, Used};
use super::wanted::Wanted;
use super::{numbers, sample};
use crate::logs::format::known::Client;
use crate::logs::format::layout::{Cells, FileLayout, Syntax};
use crate::logs::options::ReadOptions;
use crate::logs::times::arrival::Arrival;
use crate::logs::times::reader::TimeReader;
use crate::model::text::quoted;
use crate::model::time::{FIRST_DATE, SECOND};
use crate::model::{Message, Micros, Result, bad_input};
use crate::option_name::OptionName;
use crate::trace::extras::Extractor;
use crate::trace::field::address;
use crate::trace::field::address::{Hop, Prefix};
use crate::trace::field::filter::Filter;
use crate::trace::field::names::folded;
use crate::trace::field::part::Part;

pub struct Plan {
    pub layout: FileLayout,
    pub description: String,
    pub keyed_by_address: bool,
    /// Whether a gateway's configuration says which address is the client's.
    pub is_keyed_by_the_gateway: bool,
    pub sole_sender: Option<&'static str>,
    /// The columns in use. A [`Used`] points into this list.
    pub columns: Vec<usize>,
    pub time: Vec<Used>,
    pub times: TimeReader,
    pub key: Vec<KeyPart>,
    pub cost: CostFields,
    /// This is set only if durations are in use.
    pub duration: Option<DurationSum>,
    pub arrival: Arrival,
    pub filters: Vec<(Used, Filter)>,
    /// The filters that tell a request from the other records that its log holds.
    pub request_filters: Vec<(Used, Filter)>,
    pub joined_url: Option<JoinedUrl>,
    pub proxied: Option<Proxied>,
    pub joins: Vec<Join>,
    pub wanted: Option<Wanted>,
    pub status: Option<Used>,
    /// The fields that only a request has in a server's JSON log. A record with none of them is one
    /// of the server's own messages.
    pub request_fields: Vec<Used>,
    /// Whether each request's line names its method, so that a line with no method is not a
    /// request.
    pub writes_methods: bool,
    pub range: Range<Micros>,
    pub skip_bad_rows: bool,
    /// Whether the rows that the filters leave out are collected too, for a second trace.
    pub keeps_filtered_rows: bool,
}

#[derive(Debug, Clone)]
pub struct KeyPart {
    pub field: Used,
    pub hop: Option<Hop>,
    /// The address that connected, which is used when the forwarded-for entry is not an address.
    pub peer: Option<Used>,
    pub prefix: Option<Prefix>,
}

/// The text of the time in a row: one cell, or a date's and a time's joined.
#[inline(always)]
pub fn time_text<'t>(
    time: &[Used],
    cells: &'t Cells,
    joined: &'t mut Vec<u8>,
) -> Result<&'t [u8], Message> {
    let first = time[0].require_cell(cells)?;
    let Some(second) = time.get(1) else {
        return Ok(first.trim_ascii());
    };
    joined.clear();
    joined.extend(first.iter().chain(b" ").chain(second.require_cell(cells)?));
    Ok(joined)
}

fn sampled_times(layout: &FileLayout, sample: &[u8], fields: &[Field]) -> Vec<Vec<u8>> {
    let mut slots = Slots::new(layout);
    let time: Vec<Used> = fields
        .iter()
        .map(|field| slots.take(field.clone()))
        .collect();
    let mut values = Vec::new();
    sample::visit_rows(layout, sample, &slots.columns, |cells| {
        let mut joined = Vec::new();
        let Ok(text @ [_, ..]) = time_text(&time, cells, &mut joined) else {
            return false;
        };
        values.push(text.to_vec());
        true
    });
    values
}

/// Whether a value is an instant and not, say, the milliseconds that a request took.
fn is_dated(value: &[u8]) -> bool {
    match numbers::scaled(value, 0, true) {
        Ok((number, _)) => number >= FIRST_DATE / SECOND,
        Err(_) => value.contains(&b':'),
    }
}

fn time_fields(layout: &FileLayout, sample: &[u8], options: &ReadOptions) -> Result<Vec<Field>> {
    if options.time.is_given() {
        return options
            .time
            .0
            .iter()
            .map(|name| layout.require(name, OptionName::Time))
            .collect();
    }
    let values_of = |field: &Field| sampled_times(layout, sample, std::slice::from_ref(field));
    let preferred = layout.format.iter().flat_map(|format| format.time);
    let mut preferred = preferred.filter_map(|name| layout.lookup(name, OptionName::Time).ok()?);
    let time = match preferred.find(|field| values_of(field).iter().any(|value| is_dated(value))) {
        Some(field) => field,
        None => layout.usual_time()?,
    };
    let is_time_of_day = |value: &Vec<u8>| value.iter().take(3).any(|&byte| byte == b':');
    if !values_of(&time).iter().any(is_time_of_day) {
        return Ok(vec![time]);
    }
    let date_name = if folded(&time.name) == "timelocal" {
        "date-local"
    } else {
        "date"
    };
    let date = layout
        .lookup(date_name, OptionName::Time)?
        .or(layout.lookup("date", OptionName::Time)?);
    Ok(date.into_iter().chain([time]).collect())
}

/// Chooses the key's fields, each with its forwarded-for hop and network prefix. Also returns
/// whether the key is simply a client's address.
fn key_parts(
    layout: &FileLayout,
    options: &ReadOptions,
    slots: &mut Slots,
) -> Result<(Vec<KeyPart>, bool)> {
    let fields: Vec<Field> = match layout.format.map(|format| format.client) {
        _ if options.no_key => Vec::new(),
        _ if options.key.is_given() => options
            .key
            .0
            .iter()
            .map(|name| slots.require(name, OptionName::Key))
            .collect::<Result<_>>()?,
        _ if options.forwarded.is_some() => {
            vec![layout.require("forwarded-for", OptionName::Forwarded)?]
        }
        Some(Client::Forwarded) => vec![layout.require("forwarded-for", OptionName::Key)?],
        Some(Client::One(_)) if !layout.has_key_column() => Vec::new(),
        _ => vec![layout.usual_key()?],
    };
    let alone = fields.len() == 1;
    let by_address = alone && layout.is_address(&fields[0]) && options.prefix.is_none();
    let peer = layout.lookup("ip", OptionName::Key).ok().flatten();
    let part = |mut field: Field| {
        let is_list = layout.is_forwarded_for(&field);
        let hop = options
            .forwarded
            .filter(|_| alone)
            .or(is_list.then(|| options.forwarded.unwrap_or(Hop::First)));
        let prefix = options
            .prefix
            .filter(|_| alone || is_list || layout.is_address(&field));
        if hop.is_some() {
            field.part = Part::Whole;
        }
        let peer = peer
            .clone()
            .filter(|_| hop.is_some())
            .map(|peer| slots.take(peer));
        KeyPart {
            field: slots.take(field),
            hop,
            peer,
            prefix,
        }
    };
    let parts: Vec<KeyPart> = fields.into_iter().map(part).collect();
    if options.prefix.is_some() && parts.iter().all(|part| part.prefix.is_none())
        || options.forwarded.is_some() && parts.iter().all(|part| part.hop.is_none())
    {
        return Err(bad_input!([
            OptionName::Prefix,
            " and ",
            OptionName::Forwarded,
            " need ip or forwarded-for among the ",
            OptionName::Key,
            " fields"
        ]));
    }
    Ok((parts, by_address))
}

/// The field of durations, if anything needs durations.
fn duration_field(
    layout: &FileLayout,
    options: &ReadOptions,
    extractor: Option<&Arc<Extractor>>,
    slots: &mut Slots,
) -> Result<Option<DurationSum>> {
    let Some(wanted) = extractor.and_then(|extractor| extractor.wants.duration_field()) else {
        if let Some(text) = &options.duration {
            DurationSum::terms_of(text, slots)?;
        }
        return Ok(None);
    };
    let found = DurationSum::find(layout, options, slots)?;
    if found.is_none() && !wanted.is_optional {
        return Err(bad_input!([DurationField::lacking(
            wanted.place.to_string()
        )]));
    }
    Ok(found)
}

/// Returns the format's filters that tell requests from other records. A filter is dropped if the
/// user filters on the same field, so that the user can choose other records.
fn request_filters(
    layout: &FileLayout,
    chosen: &[(Used, Filter)],
    slots: &mut Slots,
) -> Result<Vec<(Used, Filter)>> {
    let mut filters = Vec::new();
    for text in layout.format.iter().flat_map(|format| format.requests) {
        let filter: Filter = text.parse()?;
        let field = layout
            .lookup(&filter.field, OptionName::Where)?
            .map(|field| slots.take(field));
        let is_left_to_us = |field: &Used| chosen.iter().all(|(other, _)| other.slot != field.slot);
        filters.extend(field.filter(is_left_to_us).map(|field| (field, filter)));
    }
    Ok(filters)
}

impl KeyPart {
    fn describe(&self) -> String {
        let hop = self
            .hop
            .map(|hop| format!("the {hop} address of "))
            .unwrap_or_default();
        let prefix = self
            .prefix
            .map(|prefix| format!(" by /{} and /{}", prefix.v4, prefix.v6))
            .unwrap_or_default();
        format!("{hop}{}{prefix}", quoted(&self.field.name))
    }

    /// Returns this part of a row's key. Adds one to `unforwarded` if it has to fall back on the
    /// address that connected.
    #[inline(always)]
    pub fn value<'c>(
        &self,
        cells: &'c Cells,
        unforwarded: &mut u64,
    ) -> Result<Cow<'c, [u8]>, Message> {
        let Some(hop) = self.hop else {
            return self.field.require(cells);
        };
        if let Some(address) = self
            .field
            .cell(cells)
            .and_then(|list| address::hop(list, hop))
        {
            return Ok(address::canonical(address));
        }
        // Some servers are set to write the list in the peer's place.
        let in_peers_place = self
            .peer
            .as_ref()
            .and_then(|peer| peer.cell(cells))
            .filter(|list| list.contains(&b','));
        if let Some(address) = in_peers_place.and_then(|list| address::hop(list, hop)) {
            return Ok(address::canonical(address));
        }
        match &self.peer {
            Some(peer) => {
                *unforwarded += 1;
                peer.require(cells)
            }
            None => Ok(b"-".into()),
        }
    }
}

impl Plan {
    /// Whether a single key for all requests would be suspicious. A single key is expected in a
    /// plain trace, or where a filter may have chosen that key.
    pub fn expects_several_keys(&self) -> bool {
        let is_plain_trace = self.layout.delimiter().is_some()
            && self
                .key
                .iter()
                .all(|part| folded(&part.field.name) == "key");
        !self.key.is_empty() && !is_plain_trace && self.filters.is_empty()
    }

    pub fn new(
        layout: FileLayout,
        sample: &[u8],
        options: &ReadOptions,
        extractor: Option<&Arc<Extractor>>,
    ) -> Result<Self> {
        let mut slots = Slots::new(&layout);
        for file in &options.lookup.0 {
            slots.join(file)?;
        }
        let time = time_fields(&layout, sample, options)?;
        let values = sampled_times(&layout, sample, &time);
        let with_the_files_word = ReadOptions {
            timezone: options.timezone.clone().or(layout.zone.clone()),
            time_unit: options.time_unit.or(layout.time_unit),
            time_format: options.time_format.clone().or(layout.time_format.clone()),
            ..options.clone()
        };
        let times = TimeReader::new(
            &time[0].name,
            &values,
            layout.has_decimal_commas(),
            &with_the_files_word,
        )?;
        let time_name = &time[time.len() - 1].name;
        let arrival = Arrival::find(&layout, sample, time_name, options, &mut slots)?;
        let (key, keyed_by_address) = key_parts(&layout, options, &mut slots)?;
        let of_the_key = key
            .iter()
            .map(|part| (slots.columns[part.field.slot], "key"));
        let taken = Vec::from_iter(
            time.iter()
                .map(|time| (time.column, "time"))
                .chain(of_the_key),
        );
        let cost = CostFields::find(&layout, options, &taken, &mut slots)?;
        let mut used = |field| slots.take(field);
        let time: Vec<Used> = time.into_iter().map(&mut used).collect();
        let status = layout
            .lookup("status", OptionName::Where)
            .ok()
            .flatten()
            .map(&mut used);
        let mut filters = Vec::new();
        for filter in &options.filters.0 {
            let field = slots.require(&filter.field, OptionName::Where)?;
            filters.push((slots.take(field), filter.clone()));
        }
        let request_filters = request_filters(&layout, &filters, &mut slots)?;
        let is_a_servers_json =
            layout.format.is_some() && matches!(layout.syntax, Syntax::JsonLines);
        let known = |name| layout.lookup(name, OptionName::Where).ok().flatten();
        let request_fields = match known("ip").filter(|_| is_a_servers_json) {
            Some(ip) => [ip]
                .into_iter()
                .chain(known("status"))
                .map(|field| slots.take(field))
                .collect(),
            None => Vec::new(),
        };
        let writes_methods = known("method").is_some();
        let duration = duration_field(&layout, options, extractor, &mut slots)?;
        let wanted = extractor
            .map(|extractor| Wanted::find(extractor, &layout, options, &key, &mut slots))
            .transpose()?;
        let proxies = options.trusted_proxies.as_ref();
        let proxied = proxies.and_then(|proxies| Proxied::find(proxies, &layout, &mut slots));
        let is_keyed_as_usual = key.len() == 1
            && !options.key.is_given()
            && options.forwarded.is_none()
            && options.prefix.is_none();
        let is_keyed_by_the_gateway = is_keyed_as_usual
            && (keyed_by_address || key[0].hop.is_some())
            && extractor.is_some_and(|extractor| extractor.replacing_router().is_some());
        let Slots {
            columns,
            joined_url,
            joins,
            ..
        } = slots;
        let sole_sender = match layout.format.map(|format| format.client) {
            Some(Client::One(sender)) if key.is_empty() && !options.no_key => Some(sender),
            _ => None,
        };

        let names = |fields: &[Used]| {
            fields
                .iter()
                .map(|field| quoted(&field.name))
                .collect::<Vec<_>>()
                .join(" + ")
        };
        let mut description = format!(
            "{}; time {} as {}{}; ",
            layout.description,
            names(&time),
            times.description,
            arrival.describe()
        );
        description += &match key
            .iter()
            .map(KeyPart::describe)
            .collect::<Vec<_>>()
            .join(" + ")
        {
            none if none.is_empty() => sole_sender.map_or("no key".into(), |sender| {
                format!("one client, as {sender} is")
            }),
            _ if is_keyed_by_the_gateway => "key the address that the configuration trusts".into(),
            parts => format!("key {parts}"),
        };
        if proxied.is_some() {
            description += "; each address is the one behind the trusted proxies";
        }
        if cost.is_given() {
            description += &format!("; cost {}", cost.sum.in_words());
        }
        if let Some(duration) = &duration {
            description += &format!("; duration {}", duration.describe());
        }
        let range = options.time_range()?;
        let skip_bad_rows = options.skip_bad_rows;
        Ok(Self {
            layout,
            description,
            keyed_by_address,
            is_keyed_by_the_gateway,
            columns,
            time,
            times,
            key,
            cost,
            duration,
            arrival,
            filters,
            request_filters,
            request_fields,
            writes_methods,
            joined_url,
            proxied,
            joins,
            wanted,
            sole_sender,
            status,
            range,
            skip_bad_rows,
            keeps_filtered_rows: false,
        })
    }
}
