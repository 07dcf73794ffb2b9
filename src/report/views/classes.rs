//! The figures for each class of traffic, and for each value of a field.

use std::cmp::Reverse;

use serde::Serialize;

use super::clients::name_among;
use super::{json_key, short_key};
use crate::model::text::{count, percent, plural, printable};
use crate::policy::Classes;
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::sheet::Sheet;
use crate::run::{Count, Estimate, Series, Toll};

const MOST_VALUES_SHOWN: usize = 20;

/// What the classes add to a result.
#[derive(Serialize)]
pub struct ClassResults {
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<Vec<ValueResult>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spared: Option<ClassResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped: Option<ClassResult>,
}

#[derive(Clone, Serialize)]
struct ClassResult {
    requests: u64,
    rejected: u64,
    keys_throttled: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    rejected_range: Option<[u64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keys_throttled_range: Option<[u64; 2]>,
}

#[derive(Serialize)]
struct ValueResult {
    value: String,
    #[serde(flatten)]
    class: ClassResult,
    accepted_cost: u64,
    rejected_cost: u64,
}

#[derive(Clone, Copy)]
enum Group<'a> {
    Spared,
    Stopped,
    Value(&'a [u8]),
}

impl Group<'_> {
    fn count_in(self, toll: &Toll) -> Count {
        match self {
            Self::Spared => toll.spared,
            Self::Stopped => toll.stopped,
            Self::Value(value) => toll.by_value.get(value).copied().unwrap_or_default(),
        }
    }

    fn likeliest(self, series: &Series) -> Count {
        self.count_in(&series.tolls[0])
    }

    fn rejected(self, series: &Series) -> Estimate {
        series.estimate(|toll| self.count_in(toll).rejected)
    }

    fn keys_throttled(self, series: &Series) -> Estimate {
        series.estimate(|toll| self.count_in(toll).keys_throttled)
    }

    /// As in "10, 25%".
    fn refusals(self, series: &Series) -> String {
        let likeliest = self.likeliest(series);
        format!(
            "{}, {}",
            self.rejected(series),
            percent(likeliest.rejected, likeliest.requests)
        )
    }

    fn result(self, series: &Series) -> ClassResult {
        let count = self.likeliest(series);
        ClassResult {
            requests: count.requests,
            rejected: count.rejected,
            keys_throttled: count.keys_throttled,
            rejected_range: self.rejected(series).range(),
            keys_throttled_range: self.keys_throttled(series).range(),
        }
    }

    fn with_costs(self, value: String, series: &Series) -> ValueResult {
        let count = self.likeliest(series);
        ValueResult {
            value,
            class: self.result(series),
            accepted_cost: count.accepted_cost,
            rejected_cost: count.rejected_cost,
        }
    }

    fn label(self, classes: &Classes) -> String {
        let field = printable(classes.by.as_deref().unwrap_or_default());
        match self {
            Self::Spared => "to spare".into(),
            Self::Stopped => "to stop".into(),
            Self::Value(b"") => format!("no {field}"),
            Self::Value(value) => format!("{field}={}", short_key(value)),
        }
    }
}

/// The values, those that any series refuses most first, and then the commonest.
fn values<'a>(all: &[&'a Series]) -> Vec<&'a [u8]> {
    let counts = &all[0].tolls[0].by_value;
    let mut values: Vec<&[u8]> = counts.keys().map(|value| &value[..]).collect();
    values.sort_by_cached_key(|&value| {
        let rejected = all
            .iter()
            .map(|series| Group::Value(value).likeliest(series).rejected);
        Reverse((rejected.max(), counts[value].requests))
    });
    values
}

impl ClassResults {
    pub fn of(series: &Series, classes: &Classes) -> Self {
        let of_value = |value| Group::Value(value).with_costs(json_key(value), series);
        let of_class = |group: Group| classes.has_conditions().then(|| group.result(series));
        Self {
            by: classes
                .by
                .as_ref()
                .map(|_| values(&[series]).into_iter().map(of_value).collect()),
            spared: of_class(Group::Spared),
            stopped: of_class(Group::Stopped),
        }
    }
}

/// A row of `classes.csv`. `class` is `spared`, `stopped` or the name of the field.
#[derive(Serialize)]
struct ClassRow<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    point: Option<&'a str>,
    algorithm: &'a str,
    variant: Option<&'a str>,
    policy: String,
    class: &'a str,
    #[serde(flatten)]
    figures: ValueResult,
}

fn groups<'a>(all: &[&'a Series], classes: &Classes) -> Vec<Group<'a>> {
    let mut groups = Vec::new();
    if classes.has_conditions() {
        groups.push(Group::Spared);
    }
    if !classes.stop.is_empty() {
        groups.push(Group::Stopped);
    }
    groups.extend(values(all).into_iter().map(Group::Value));
    groups
}

/// For a sweep, which has a series for each of its points. Its own tables show the two classes.
pub fn add_classes_along(report: &mut Report, points: &[(String, &Series)], classes: &Classes) {
    const MOST_COLUMNS: usize = 6;
    const MOST_ROWS: usize = 25;
    if !classes.is_given() {
        return;
    }
    let all: Vec<&Series> = points.iter().map(|&(_, series)| series).collect();
    let groups = groups(&all, classes);
    let rows = points
        .iter()
        .flat_map(|(point, series)| rows_of(series, Some(point), &groups, classes));
    report.sheets.push(Sheet::of_objects("classes.csv", rows));
    if classes.by.is_none() {
        return;
    }
    let mut table = Table::of(points)
        .text("", |(point, _)| point.clone())
        .text("algorithm", |(_, series)| series.full_label());
    let values = groups
        .iter()
        .filter(|group| matches!(group, Group::Value(_)));
    for group in values.take(MOST_COLUMNS) {
        table = table.figure(&group.label(classes), |(_, series)| group.refusals(series));
    }
    let table = Table {
        most_at_a_glance: Some(MOST_ROWS),
        ..table.finish()
    };
    report.classes = vec![
        Block::Heading("Requests refused in each class".into()),
        Block::Table(table),
        Block::AboutFile("Every point and every value is in classes.csv.".into()),
    ];
}

pub fn add_classes(report: &mut Report, all: &[&Series], classes: &Classes, has_costs: bool) {
    if !classes.is_given() || all.is_empty() {
        return;
    }
    let mut groups = groups(all, classes);
    let rows = all
        .iter()
        .flat_map(|series| rows_of(series, None, &groups, classes));
    report.sheets.push(Sheet::of_objects("classes.csv", rows));

    let values = all[0].tolls[0].by_value.len();
    groups.truncate(groups.len() - values.saturating_sub(MOST_VALUES_SHOWN));
    let settled_sums = all.iter().map(|series| series.set.policy.settled_sum());
    let settled_sum = settled_sums.flatten().next();
    let has_costs = has_costs || settled_sum.is_some();
    // Whoever settles costs asks how much was served, and only the full table has room for that.
    let settles = all
        .iter()
        .any(|series| series.set.policy.settled_rule().is_some());
    let is_in_full = all.len() <= 2 || settles && has_costs;
    let table = if is_in_full {
        in_full(all, &groups, classes, has_costs)
    } else {
        side_by_side(all, &groups, classes)
    };
    let heading = if is_in_full {
        "Each class"
    } else {
        "Requests refused in each class"
    };
    report.classes = vec![Block::Heading(heading.into()), Block::Table(table)];
    report.classes.extend(
        settled_sum
            .map(|sum| Block::Note(format!("A cost here is {}.", printable(sum.to_string())))),
    );
    if values > MOST_VALUES_SHOWN {
        report.classes.push(Block::Note(format!(
            "These are the {MOST_VALUES_SHOWN} that are refused most, of {}.",
            plural(values as u64, "value")
        )));
    }
    let about_the_file = "Every figure of each is in classes.csv.";
    report.classes.push(Block::AboutFile(about_the_file.into()));
}

fn in_full(all: &[&Series], groups: &[Group], classes: &Classes, has_costs: bool) -> Table {
    let mut headers = vec!["", "requests", "rejected", "share", "clients\nthrottled"];
    if has_costs {
        headers.extend(["cost\nserved", "cost\nrefused"]);
    }
    let mut table = Table::new(1, &headers);
    for series in all {
        if all.len() > 1 {
            table.group(&name_among(all, series));
        }
        for group in groups {
            let likeliest = group.likeliest(series);
            let cells = [
                group.label(classes),
                count(likeliest.requests),
                group.rejected(series).to_string(),
                percent(likeliest.rejected, likeliest.requests),
                group.keys_throttled(series).to_string(),
                count(likeliest.accepted_cost),
                count(likeliest.rejected_cost),
            ];
            table.push(cells.into_iter().take(headers.len()));
        }
    }
    table
}

fn side_by_side(all: &[&Series], groups: &[Group], classes: &Classes) -> Table {
    let mut table = Table::of(groups)
        .text("", |group| group.label(classes))
        .count("requests", |group| group.likeliest(all[0]).requests);
    for series in all {
        table = table.figure(&name_among(all, series).replace(", ", ",\n"), |group| {
            group.refusals(series)
        });
    }
    table.finish()
}

fn rows_of<'a>(
    series: &'a Series,
    point: Option<&'a str>,
    groups: &'a [Group],
    classes: &'a Classes,
) -> impl Iterator<Item = ClassRow<'a>> {
    groups.iter().map(move |group| {
        let (class, value) = match *group {
            Group::Spared => ("spared", String::new()),
            Group::Stopped => ("stopped", String::new()),
            Group::Value(value) => (classes.by.as_deref().unwrap_or_default(), json_key(value)),
        };
        ClassRow {
            point,
            algorithm: series.algorithm.name(),
            variant: series.variant.name.as_deref(),
            policy: series.set.policy.label(),
            class,
            figures: group.with_costs(value, series),
        }
    })
}
