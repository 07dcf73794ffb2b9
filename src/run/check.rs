//! Checks on a comparison, for CI.

use serde::Serialize;

use super::change::ShiftCounts;
use super::{Change, Run};
use crate::option_name::OptionName;

/// How a check came out. Of several checks, the greatest counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Judgement {
    Holds,
    /// It holds under some readings of the inputs, and fails under others.
    Open,
    Fails,
}

impl Judgement {
    /// `readings` says whether the check holds under each.
    pub fn of(readings: impl IntoIterator<Item = bool>) -> Self {
        let (holding, failing): (Vec<bool>, Vec<bool>) =
            readings.into_iter().partition(|&holds| holds);
        if failing.is_empty() {
            Self::Holds
        } else if holding.is_empty() {
            Self::Fails
        } else {
            Self::Open
        }
    }
}

/// The most clients to whom the last policy may do something.
#[derive(Clone, Copy)]
pub struct Check {
    pub option: OptionName,
    pub most: u64,
    /// What is done to them, as in "newly throttled".
    pub harm: &'static str,
    pub clients: fn(&ShiftCounts) -> u64,
}

pub struct Checked<'a> {
    pub check: Check,
    pub judgement: Judgement,
    /// The comparison that does worst.
    pub change: &'a Change,
}

impl Check {
    pub fn max_newly_throttled(most: u64) -> Self {
        Self {
            option: OptionName::MaxNewlyThrottled,
            most,
            harm: "newly throttled",
            clients: |counts| counts.newly_throttled,
        }
    }

    pub fn max_worse(most: u64) -> Self {
        Self {
            option: OptionName::MaxWorse,
            most,
            harm: "worse off",
            clients: |counts| counts.worse,
        }
    }

    /// It must hold under every algorithm. Returns `None` if the run compares nothing.
    pub fn on(self, run: &Run) -> Option<Checked<'_>> {
        let checked = |change| Checked {
            check: self,
            judgement: self.judge(change),
            change,
        };
        let all = run.changes_to_the_last().rev().map(checked);
        all.max_by_key(|checked| {
            (
                checked.judgement,
                checked.change.estimate(self.clients).most,
            )
        })
    }

    fn judge(self, change: &Change) -> Judgement {
        let readings = change.counts.iter();
        Judgement::of(readings.map(|counts| (self.clients)(counts) <= self.most))
    }
}
