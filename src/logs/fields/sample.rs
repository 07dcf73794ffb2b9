//! The values that a field has in a file's first rows, by which its style is judged.

use super::by_name::Field;
use super::slots::Slots;
use crate::logs::format::layout::{Cells, FileLayout, Record};
use crate::logs::format::other_lines::is_a_known_message;

const SAMPLED_ROWS: usize = 2000;

/// Calls `visit` with the cells of each row that can be split, until enough rows have been taken.
/// `visit` returns whether it took the row.
pub fn visit_rows<'a>(
    layout: &FileLayout,
    sample: &'a [u8],
    columns: &[usize],
    mut visit: impl FnMut(&mut Cells<'a>) -> bool,
) {
    let mut cells = Cells::of(columns);
    let mut start = 0;
    let mut taken = 0;
    while start < sample.len() && taken < SAMPLED_ROWS {
        let (end, record) = layout.split(sample, start, &mut cells);
        if matches!(record, Record::Row | Record::CutOff)
            && !is_a_known_message(&sample[start..end])
        {
            taken += usize::from(visit(&mut cells));
        }
        start = end;
    }
}

/// A row that lacks the field gives an empty value.
pub fn values_of(layout: &FileLayout, sample: &[u8], field: &Field) -> Vec<Vec<u8>> {
    let mut slots = Slots::new(layout);
    let used = slots.take(field.clone());
    let mut values = Vec::new();
    visit_rows(layout, sample, &slots.columns, |cells| {
        values.push(used.get(cells).unwrap_or_default().to_vec());
        true
    });
    values
}
