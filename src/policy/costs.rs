//! Where a rule finds what a request costs.

use super::matcher::WANTED;
use super::{RuleCost, WrittenRule};
use crate::trace::extras::Wants;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CostColumn {
    Requests,
    Fixed(u64),
    /// One of the trace's wanted costs, by its number.
    Other(usize),
}

#[derive(Clone, Copy)]
pub(super) struct CostColumns {
    pub cost: CostColumn,
    /// This has a use only if the rule settles.
    pub reserve: CostColumn,
}

impl CostColumn {
    /// `wanted` gives one of the request's wanted costs.
    #[inline(always)]
    pub fn amount(self, own_cost: u64, wanted: impl FnOnce(usize) -> u64) -> u64 {
        match self {
            Self::Requests => own_cost,
            Self::Fixed(cost) => cost,
            Self::Other(number) => wanted(number),
        }
    }
}

impl CostColumns {
    pub fn of(rule: &WrittenRule, wants: &Wants) -> Self {
        let column = |cost: &RuleCost| match cost {
            RuleCost::Request => CostColumn::Requests,
            RuleCost::Fixed(cost) => CostColumn::Fixed(*cost),
            RuleCost::Sum(sum, _) => CostColumn::Other(wants.number_of_cost(sum).expect(WANTED)),
        };
        Self {
            cost: column(&rule.cost),
            reserve: rule.reserve.as_ref().map_or(CostColumn::Fixed(0), column),
        }
    }
}
