//! What it takes to declare a figure.

use crate::audit::Audit;
use crate::fleet::FleetFigures;

/// Makes the `Figure` enum and its definitions from one list.
macro_rules! figures {
    ($($figure:ident = $name:literal { $($field:ident: $value:expr,)+ })+) => {
        $crate::model::parse::word_enum! {
            pub enum Figure { $($figure = $name,)+ }
        }

        impl Figure {
            pub fn definition(self) -> Definition {
                match self {
                    $(Self::$figure => const { Definition { $($field: $value,)+ } },)+
                }
            }
        }
    };
}

pub(super) use figures;

pub struct Definition {
    pub unit: Unit,
    /// One sentence, for a reader who does not know the term.
    pub meaning: &'static str,
    pub(super) value: Value,
    /// Where the terminal and the page show it. The JSON and the CSV hold every figure.
    pub(super) columns: &'static [Column],
}

pub enum Unit {
    Count,
    /// A span in microseconds.
    Time,
    Bytes,
}

/// How a figure is worked out.
pub enum Value {
    /// Any run can have the figure. The function returns `None` if the run did not measure it.
    Run(fn(&Measurements) -> Option<u64>),
    /// A policy of several rules has no such figure, since it has no one limit.
    AgainstTheLimit(fn(&Audit) -> u64),
    /// Only a fleet has the figure.
    InFleet(fn(&FleetFigures) -> u64),
}

/// Everything that was measured of one algorithm on one backend.
pub struct Measurements<'a> {
    pub audit: &'a Audit,
    pub fleet: Option<&'a FleetFigures>,
    pub has_one_limit: bool,
    pub offered_cost: u64,
    pub memory_bytes: Option<u64>,
}

impl Measurements<'_> {
    /// The audit, unless it is the quick kind that searches and sweeps use.
    pub(super) fn full_audit(&self) -> Option<&Audit> {
        self.audit.served.is_some().then_some(self.audit)
    }

    pub(super) fn accepted_cost(&self) -> Option<u64> {
        Some(self.audit.served.as_ref()?.bins.iter().sum())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableName {
    Comparison,
    Fleet,
    Retries,
}

#[derive(Clone, Copy)]
pub struct Column {
    pub(super) table: TableName,
    /// Columns stand in the order of this number.
    pub(super) place: u8,
    /// A newline is where the heading may break.
    pub heading: &'static str,
    pub shown: Shown,
    pub when: When,
}

#[derive(Clone, Copy)]
pub enum Shown {
    InItsUnit,
    AsTimesTheLimit,
    PerRequest,
    AsShareOfRequests,
}

/// When a column is worth its room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    Always,
    /// One of the algorithms makes requests wait. The others' cells hold a dash.
    AnyQueues,
    /// A store had an outage, or did not answer in time.
    AnyStoreFailed,
    AnyCasRetried,
}

impl Column {
    pub(super) const fn new(table: TableName, place: u8, heading: &'static str) -> Self {
        Self {
            table,
            place,
            heading,
            shown: Shown::InItsUnit,
            when: When::Always,
        }
    }

    pub(super) const fn shown(self, shown: Shown) -> Self {
        Self { shown, ..self }
    }

    pub(super) const fn when(self, when: When) -> Self {
        Self { when, ..self }
    }
}
