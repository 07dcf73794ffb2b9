//! Finds the fields that a policy wants in a file's rows.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::by_name::Field;
use super::cost::with_hint;
use super::plan::{KeyPart, Plan};
use super::slots::Slots;
use crate::logs::format::access_log::FirstExtra;
use crate::logs::format::layout::{Cells, FileLayout, Syntax};
use crate::logs::options::ReadOptions;
use crate::model::random::stable_hash;
use crate::model::{Message, Micros, Result};
use crate::trace::extras::{
    About, Extractor, Fields, WantedField, WantedRouter, Wants, field_names, write_text,
};
use crate::trace::field::address::Hop;
use crate::trace::field::part::Part;

pub struct Wanted {
    pub extractor: Arc<Extractor>,
    /// Where each wanted field is.
    pub fields: Vec<KeyPart>,
    /// The slots from which each part of the routers' fields is made.
    sources: [Vec<usize>; 2],
    /// A hash of how the fields are made from the slots.
    layout: u64,
}

impl Wanted {
    pub fn find(
        extractor: &Arc<Extractor>,
        layout: &FileLayout,
        options: &ReadOptions,
        key: &[KeyPart],
        slots: &mut Slots,
    ) -> Result<Self> {
        // The user's word on the forwarded address holds for a gateway too, unless a configuration
        // has its own.
        let forwarded = key.iter().find(|part| part.hop.is_some());
        let forwarded = forwarded
            .filter(|_| options.forwarded.is_some() && extractor.replacing_router().is_none());
        let mut fields = Vec::new();
        for (
            number,
            WantedField {
                name,
                is_in_a_key,
                is_optional,
                is_the_duration,
                place,
                ..
            },
        ) in extractor.wants.fields.iter().enumerate()
        {
            let is_the_address = *is_optional && name == field_names::ADDRESS;
            if let Some(part) = forwarded.filter(|_| is_the_address) {
                fields.push(part.clone());
                continue;
            }
            let mut field = match slots.find(name, place.to_string().into()) {
                // The plan has its own way to find the duration.
                _ if *is_the_duration => Slots::always_empty(name),
                found if *is_optional => {
                    let found = for_a_router(name, found.ok(), layout, slots);
                    let is_overruled = forwarded.is_some() && name == field_names::PEER;
                    found
                        .filter(|_| !is_overruled)
                        .unwrap_or_else(|| Slots::always_empty(name))
                }
                Err(unknown) if extractor.wants.is_in_a_cost(number) => {
                    return Err(place.shown_under(with_hint(name, unknown)));
                }
                found => found.map_err(|error| place.shown_under(error))?,
            };
            let is_list = layout.is_forwarded_for(&field);
            if is_list {
                field.part = Part::Whole;
            }
            let hop = (is_list && *is_in_a_key).then(|| options.forwarded.unwrap_or(Hop::First));
            fields.push(KeyPart {
                field: slots.take(field),
                hop,
                peer: None,
                prefix: None,
            });
        }
        let is_filled = |&slot: &usize| slots.columns[slot] != Slots::NO_COLUMN;
        let sources = About::ALL.map(|about| {
            let parts = about
                .fields(&extractor.wants.routers)
                .map(|field| &fields[field]);
            let used = parts.flat_map(|part| part.peer.iter().chain([&part.field]));
            let slots: BTreeSet<usize> = used.map(|used| used.slot).filter(is_filled).collect();
            Vec::from_iter(slots)
        });
        let is_combined = matches!(layout.syntax, Syntax::Combined);
        Ok(Self {
            extractor: Arc::clone(extractor),
            layout: stable_hash(format!("{fields:?} {sources:?} {is_combined}").as_bytes()),
            sources,
            fields,
        })
    }
}

/// A router makes do without a field, and so must not be given one that only may be the right one.
fn for_a_router(
    name: &str,
    found: Option<Field>,
    layout: &FileLayout,
    slots: &Slots,
) -> Option<Field> {
    let path = || slots.find("url", Message::default()).ok();
    if name == field_names::FINAL_PATH {
        return path().filter(|_| layout.has_only_final_paths);
    }
    if name == field_names::FINAL_TARGET {
        let has_a_query = layout.query_column().is_some()
            || slots.find("request_uri", Message::default()).is_ok();
        return path().filter(|_| layout.has_only_final_paths && has_a_query);
    }
    found.filter(|field| {
        let is_a_final_path =
            layout.has_only_final_paths && path().is_some_and(|path| path.column == field.column);
        let is_unproved = matches!(layout.syntax, Syntax::Combined)
            && layout.is_forwarded_for(field)
            && layout.first_extra != FirstExtra::Addresses;
        !is_a_final_path && !is_unproved
    })
}

/// The wanted fields of one row.
pub struct WantedCells<'a> {
    pub plan: &'a Plan,
    pub wanted: &'a Wanted,
    pub cells: &'a Cells<'a>,
}

impl Fields for WantedCells<'_> {
    #[inline]
    fn text(&self, field: usize) -> &[u8] {
        self.wanted.fields[field]
            .field
            .cell(self.cells)
            .unwrap_or_default()
    }

    #[inline]
    fn value(&self, field: usize, _: &Wants) -> Cow<'_, [u8]> {
        match &self.wanted.fields[field] {
            KeyPart {
                field, hop: None, ..
            } => field.get(self.cells).unwrap_or_default(),
            list => list.value(self.cells, &mut 0).unwrap_or_default(),
        }
    }

    #[inline]
    fn means_absent(&self, field: usize, value: &[u8]) -> bool {
        self.wanted.fields[field].field.means_absent(value)
    }

    /// A line of a combined log may end before a field that its format allows.
    #[inline(always)]
    fn given(&self, field: usize) -> Option<Cow<'_, [u8]>> {
        let part = &self.wanted.fields[field];
        if part.peer.is_some() {
            return part.value(self.cells, &mut 0).ok();
        }
        let used = &part.field;
        let layout = &self.plan.layout;
        if self.plan.columns[used.slot] == Slots::NO_COLUMN {
            return None;
        }
        match used.get(self.cells) {
            None if matches!(layout.syntax, Syntax::Combined) => None,
            Some(text) if used.means_absent(&text) => Some(Cow::default()),
            text => Some(text.unwrap_or_default()),
        }
    }

    #[inline(always)]
    fn write_sources(&self, about: About, _: &[WantedRouter], out: &mut Vec<u8>) {
        for &slot in &self.wanted.sources[about as usize] {
            write_text(self.cells.values[slot].as_deref(), out);
        }
    }

    fn layout(&self) -> u64 {
        self.wanted.layout
    }

    fn duration(&self, _: usize) -> Result<Micros, Message> {
        self.plan.duration_of(self.cells)
    }

    fn amount(&self, field: usize, _: &Wants) -> Result<u64, Message> {
        self.plan
            .amount_in(&self.wanted.fields[field].field, self.cells)
    }
}
