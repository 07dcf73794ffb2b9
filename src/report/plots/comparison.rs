//! The shortest names that tell a run's series apart.

use std::path::Path;

use crate::model::text::{needless_folder, printable, shortened};
use crate::report::chart::Swatch;
use crate::report::chart::palette::colour_of;
use crate::run::Series;
use crate::scenario::Variant;

#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub all: &'a [Series],
    /// Whether any request costs something other than 1.
    pub weighted: bool,
}

impl<'a> Comparison<'a> {
    /// Groups the series by variant.
    pub fn groups(&self) -> impl Iterator<Item = &'a [Series]> + use<'a> {
        self.all.chunk_by(|one, other| one.variant == other.variant)
    }

    pub fn has_groups(&self) -> bool {
        self.groups().count() > 1
    }

    pub fn has_one_algorithm(&self) -> bool {
        self.all
            .iter()
            .all(|series| series.algorithm == self.all[0].algorithm)
    }

    pub fn group(&self, variant: &Variant) -> String {
        let shares_name = |other: &Series| {
            other.variant.name == variant.name
                && other.variant.policy.label() != variant.policy.label()
        };
        match variant
            .name
            .as_ref()
            .map(|name| shortened(&printable(name), 40))
        {
            Some(name) if self.all.iter().any(shares_name) => {
                format!("{name}, {}", variant.policy.label())
            }
            Some(name) => name,
            None => shortened(&self.without_folders(&variant.policy.label()), 40),
        }
    }

    /// Cutting an absolute path short would keep its start, which says the least.
    fn without_folders(&self, label: &str) -> String {
        let path = Path::new(label);
        let others = self.all.iter().map(|other| other.variant.policy.label());
        let name = needless_folder(path, others).and_then(|folder| path.strip_prefix(folder).ok());
        name.unwrap_or(path).display().to_string()
    }

    pub fn series(&self, series: &Series) -> String {
        let is_alone = self
            .all
            .iter()
            .filter(|other| other.algorithm == series.algorithm)
            .count()
            == 1;
        match () {
            () if series.algorithm.algorithm().is_none() => self.group(&series.variant),
            () if self.has_groups() && self.has_one_algorithm() => self.group(&series.variant),
            () if is_alone && series.variant.name.is_none() => series.algorithm.to_string(),
            () => format!("{}, {}", series.algorithm, self.group(&series.variant)),
        }
    }

    /// Returns the legend's swatch for marks that are drawn in their algorithm's colour.
    pub fn swatch(&self) -> Swatch {
        if self.has_one_algorithm() {
            Swatch::Fill(colour_of(self.all[0].algorithm))
        } else {
            Swatch::Algorithms
        }
    }

    /// What is being counted against the limit.
    pub fn amount(&self) -> &'static str {
        if self.weighted { "cost" } else { "requests" }
    }

    /// Lays out the panels, with variants side by side where they fit. Returns the number of
    /// columns, and the series row by row.
    pub fn grid(&self) -> (usize, Vec<&'a Series>) {
        const MOST_PANELS: usize = 24;
        let groups: Vec<&[Series]> = self.groups().collect();
        let width = groups[0].len();
        let is_even = groups.iter().all(|group| group.len() == groups[0].len());
        let in_order = self.all.iter().take(MOST_PANELS).collect();
        match groups.len() {
            1 => (1, in_order),
            2 | 3 if is_even && width > 2 => (
                groups.len(),
                (0..width)
                    .flat_map(|row| groups.iter().map(move |group| &group[row]))
                    .collect(),
            ),
            _ if is_even && (2..=3).contains(&width) => (width, in_order),
            _ => (self.all.len().div_ceil(8).min(3), in_order),
        }
    }
}
