//! The extras of many requests, in columns.

use super::legend::Profile;
use crate::trace::KeyId;

/// A column may end early, and the rows past its end are 0. Most columns are all 0 in most traces,
/// and then take no memory.
#[derive(Clone, Default)]
pub struct Extras {
    pub(in crate::trace) columns: Vec<Vec<u32>>,
}

// The profile comes first. After the profile, each wanted key has one column, and each wanted cost
// has two for its 64 bits. Keys and costs alternate, so that a column's index does not depend on
// how many keys or costs there are.
const PROFILE: usize = 0;

fn key_column(key: usize) -> usize {
    3 * key + 1
}

fn cost_columns(cost: usize) -> [usize; 2] {
    [3 * cost + 2, 3 * cost + 3]
}

#[inline(always)]
pub(in crate::trace) fn cell(column: &[u32], row: usize) -> u32 {
    column.get(row).copied().unwrap_or(0)
}

impl Extras {
    #[inline(always)]
    fn get(&self, column: usize, row: usize) -> u32 {
        self.columns
            .get(column)
            .map_or(0, |column| cell(column, row))
    }

    #[inline]
    pub(in crate::trace) fn set(&mut self, column: usize, row: usize, value: u32) {
        if value == 0 {
            return;
        }
        if self.columns.len() <= column {
            self.columns.resize(column + 1, Vec::new());
        }
        let cells = &mut self.columns[column];
        if cells.len() <= row {
            cells.resize(row + 1, 0);
        }
        cells[row] = value;
    }

    #[inline(always)]
    pub fn profile(&self, row: usize) -> Profile {
        self.get(PROFILE, row)
    }

    #[inline(always)]
    pub fn key(&self, key: usize, row: usize) -> KeyId {
        self.get(key_column(key), row)
    }

    #[inline(always)]
    pub fn cost(&self, cost: usize, row: usize) -> u64 {
        let [low, high] = cost_columns(cost).map(|column| u64::from(self.get(column, row)));
        high << 32 | low
    }

    #[inline]
    pub(super) fn set_profile(&mut self, row: usize, profile: Profile) {
        self.set(PROFILE, row, profile);
    }

    #[inline]
    pub(super) fn set_key(&mut self, key: usize, row: usize, id: KeyId) {
        self.set(key_column(key), row, id);
    }

    #[inline]
    pub fn set_cost(&mut self, cost: usize, row: usize, amount: u64) {
        let [low, high] = cost_columns(cost);
        self.set(low, row, amount as u32);
        self.set(high, row, (amount >> 32) as u32);
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// Makes new extras by changing each column that is not all 0.
    pub(in crate::trace) fn map(&self, change: impl Fn(&[u32]) -> Vec<u32>) -> Self {
        let changed = |column: &Vec<u32>| {
            if column.is_empty() {
                Vec::new()
            } else {
                change(column)
            }
        };
        Self {
            columns: self.columns.iter().map(changed).collect(),
        }
    }

    /// Copies these rows, in this order.
    pub(in crate::trace) fn of_rows(&self, rows: impl Iterator<Item = usize> + Clone) -> Self {
        self.map(|column| rows.clone().map(|row| cell(column, row)).collect())
    }
}
