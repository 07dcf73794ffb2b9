//! The extras of a batch of requests, with their marks and keys still as text.

use super::legend::{Legend, Profile};
use super::{Extras, Mark};
use crate::trace::batch::Names;
use crate::trace::{KeyTable, Name};

#[derive(Default)]
pub struct PendingExtras {
    /// Each request's marks, as a number in `profiles`. Any thread may fill a batch, so these
    /// numbers hold for this batch alone.
    pub(super) profile_of: Vec<Profile>,
    pub(super) profiles: KeyTable,
    pub(super) keys: Vec<OtherKeys>,
    pub(super) costs: Vec<Vec<u64>>,
    /// The request that is being worked on. It joins the batch only if all its fields can be read.
    pub(super) draft: Draft,
}

/// The requests in which a wanted key differs from the client's own, and the key in each.
#[derive(Default)]
pub(super) struct OtherKeys {
    pub rows: Vec<u32>,
    pub names: Names,
}

#[derive(Default)]
pub struct Draft {
    pub marks: Vec<Mark>,
    /// A key is empty if it is the client's own, or if the request lacks it.
    pub keys: Vec<Vec<u8>>,
    pub costs: Vec<u64>,
    marks_as_bytes: Vec<u8>,
}

impl PendingExtras {
    /// Adds the draft as the batch's next request.
    #[inline]
    pub(super) fn keep_draft(&mut self) {
        let Draft {
            marks,
            keys,
            costs,
            marks_as_bytes,
            ..
        } = &mut self.draft;
        let row = self.profile_of.len() as u32;
        marks_as_bytes.clear();
        marks_as_bytes.extend(marks.iter().flat_map(|mark| mark.0.to_le_bytes()));
        self.profile_of.push(self.profiles.intern(marks_as_bytes));
        self.keys.resize_with(keys.len(), OtherKeys::default);
        for (others, key) in self
            .keys
            .iter_mut()
            .zip(keys)
            .filter(|(_, key)| !key.is_empty())
        {
            others.rows.push(row);
            others.names.push(Name::alone(key));
        }
        self.costs.resize_with(costs.len(), Vec::new);
        for (column, &mut cost) in self.costs.iter_mut().zip(costs) {
            column.push(cost);
        }
    }

    /// Makes the draft a copy of a request in another trace that has the same wants.
    pub(in crate::trace) fn draft_copy(
        &mut self,
        legend: &Legend,
        extras: &Extras,
        row: usize,
        client: &[u8],
    ) -> &mut Draft {
        let wants = legend.wants();
        let draft = &mut self.draft;
        draft.marks.clear();
        draft.marks.extend(legend.own_marks(extras.profile(row)));
        draft.keys.resize_with(wants.keys.len(), Vec::new);
        for (number, key) in draft.keys.iter_mut().enumerate() {
            let name = legend.key_name(number, extras.key(number, row));
            key.clear();
            if name != client {
                key.extend(name);
            }
        }
        draft.costs.clear();
        draft
            .costs
            .extend((0..wants.costs.len()).map(|cost| extras.cost(cost, row)));
        draft
    }

    /// Adds the draft as a request that may be hidden.
    pub fn keep_draft_as(&mut self, is_hidden: bool) {
        let marks = &mut self.draft.marks;
        marks.retain(|&mark| mark != Mark::HIDDEN);
        if is_hidden {
            marks.push(Mark::HIDDEN);
            marks.sort_unstable();
        }
        self.keep_draft();
    }

    pub(in crate::trace) fn hash_keys(&mut self) {
        self.keys.iter_mut().for_each(|others| others.names.hash());
    }

    pub(in crate::trace) fn clear(&mut self) {
        self.profile_of.clear();
        self.profiles.clear();
        for others in &mut self.keys {
            others.rows.clear();
            others.names.clear();
        }
        self.costs.iter_mut().for_each(Vec::clear);
    }
}
