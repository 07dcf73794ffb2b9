//! The figures of a result, by the names that `[expect]`, the JSON and the CSV share.

mod by_rule;
mod definition;
mod of_upstream;
mod table;

pub use by_rule::RuleFigure;
pub use definition::{Column, Measurements, Shown, TableName, Unit, When};
pub use of_upstream::UpstreamFigure;
pub use table::Figure;

use crate::model::parse::Words;
use definition::Value;

impl Figure {
    pub fn needs_fleet(self) -> bool {
        matches!(self.definition().value, Value::InFleet(_))
    }

    pub fn needs_one_limit(self) -> bool {
        matches!(self.definition().value, Value::AgainstTheLimit(_))
    }

    /// Returns `None` if the figure was not measured.
    pub fn of(self, measurements: &Measurements) -> Option<u64> {
        match self.definition().value {
            Value::Run(value) => value(measurements),
            Value::AgainstTheLimit(value) => measurements
                .has_one_limit
                .then(|| value(measurements.audit)),
            Value::InFleet(value) => measurements.fleet.map(value),
        }
    }

    /// The figures that a table shows, from left to right.
    pub fn columns_of(table: TableName) -> Vec<(Self, Column)> {
        let mut columns = Vec::new();
        for figure in Self::all() {
            let in_table = figure
                .definition()
                .columns
                .iter()
                .filter(|column| column.table == table);
            columns.extend(in_table.map(|&column| (figure, column)));
        }
        columns.sort_by_key(|(_, column)| column.place);
        columns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_names_every_figure() {
        let manual = [
            include_str!("../../docs/figures.md"),
            include_str!("../../docs/fleet.md"),
        ]
        .concat();
        for figure in Figure::all() {
            assert!(manual.contains(&format!("`{figure}`")), "{figure}");
        }
    }

    #[test]
    fn no_two_columns_of_a_table_share_a_place() {
        for table in [TableName::Comparison, TableName::Fleet, TableName::Retries] {
            let columns = Figure::columns_of(table);
            assert!(columns.is_sorted_by(|left, right| left.1.place < right.1.place));
        }
    }
}
