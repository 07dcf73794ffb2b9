//! Reads from a log which requests were refused.

use std::fmt::Display;

use crate::model::text::quoted;
use crate::model::{Place, Result, bad_input};
use crate::option_name::OptionName;
use crate::policy::{Route, Selector};
use crate::scenario::Variant;
use crate::trace::Workload;
use crate::trace::extras::{Mark, Wants};
use crate::trace::field::Filter;
use crate::verify::RefusalStatuses;

pub struct StatusField {
    pub name: String,
    pub refusals: RefusalStatuses,
}

pub struct Logged {
    /// For each row of the trace, whether the log shows a refusal.
    pub is_refused: Vec<bool>,
    /// For each profile, whether its requests are compared. They are not if the configuration can
    /// give a refusal's status by itself, or if a filter leaves them out.
    pub is_telling: Vec<bool>,
    pub refusals: u64,
    /// The requests whose field holds no status. They count as served.
    pub without_status: u64,
    /// The requests with the status that [`RefusalStatuses::suspect`] names.
    pub suspects: u64,
}

const ANY_STATUS: &str = "[1-5][0-9][0-9]";

impl StatusField {
    /// Builds a test of whether the field starts with a status that matches this expression.
    fn test(&self, expression: impl Display) -> Filter {
        Filter::matching(&self.name, &format!(r"^{expression}\b"))
            .expect("a status is a sound expression")
    }

    pub fn add_to(&self, wants: &mut Wants) -> Result<()> {
        let place = Place {
            name: "verify, which compares statuses (--status-field names another field)".into(),
            line: String::new(),
        };
        let statuses = self
            .refusals
            .all
            .iter()
            .copied()
            .chain(self.refusals.suspect());
        let mut tests = statuses
            .map(|status| self.test(status))
            .chain([self.test(ANY_STATUS)]);
        tests.try_for_each(|test| wants.add_test(&test, &place))
    }

    pub fn read(&self, workload: &Workload, variant: &Variant) -> Result<Logged> {
        let legend = &workload.legend;
        let by_profile = |test: Filter| -> Vec<bool> {
            let mark = legend.wants().mark_of(&test).expect("it was added");
            legend
                .profiles()
                .map(|profile| legend.marks(profile).contains(&mark))
                .collect()
        };
        let is_a_status = by_profile(self.test(ANY_STATUS));
        let is_suspect = self
            .refusals
            .suspect()
            .map_or(Vec::new(), |status| by_profile(self.test(status)));
        let set = variant.sets().next().expect("a variant has an algorithm");
        let selector = Selector::new(&set, legend);
        let mut is_refusal = vec![false; is_a_status.len()];
        for &status in &self.refusals.all {
            for (profile, has_it) in legend.profiles().zip(by_profile(self.test(status))) {
                let route = selector
                    .route(profile)
                    .filter(|_| self.refusals.goes_by_route);
                let is_its_own = !self.refusals.goes_by_route
                    || route.is_some_and(|route| route.refusal_status == status);
                is_refusal[profile as usize] |= has_it && is_its_own;
            }
        }
        let requests = workload.requests_by_profile()?;
        let count = |by_profile: &[bool]| -> u64 {
            let both = requests.iter().zip(by_profile);
            both.filter(|(_, holds)| **holds)
                .map(|(count, _)| count)
                .sum()
        };
        if count(&is_a_status) == 0 {
            return Err(bad_input!([
                format!(
                    "no request has an HTTP status such as 200 in the field {}",
                    quoted(&self.name)
                ),
                ": name the field that does with ",
                OptionName::StatusField
            ]));
        }
        let is_telling = |profile| {
            let route = selector
                .route(profile)
                .filter(|_| self.refusals.goes_by_route);
            route.is_none_or(Route::shows_refusals) && !legend.has_own_mark(profile, Mark::HIDDEN)
        };
        let columns = workload.in_memory()?.0;
        let profiles = (0..columns.len()).map(|row| columns.extras.profile(row));
        Ok(Logged {
            is_refused: profiles
                .map(|profile| is_refusal[profile as usize])
                .collect(),
            is_telling: legend.profiles().map(is_telling).collect(),
            refusals: count(&is_refusal),
            without_status: workload.facts.requests - count(&is_a_status),
            suspects: count(&is_suspect),
        })
    }
}
