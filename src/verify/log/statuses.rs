//! Reads from a log which requests were refused.

use crate::model::text::quoted;
use crate::model::{OptionName, Place, Result, bad_input};
use crate::trace::Workload;
use crate::trace::extras::Wants;
use crate::trace::read::Filter;
use crate::verify::RefusalStatuses;

pub struct StatusField {
    pub name: String,
    pub refusals: RefusalStatuses,
}

pub struct Logged {
    /// There is one for each row of the trace.
    pub is_refused: Vec<bool>,
    pub refusals: u64,
    /// The requests whose field holds no status. They count as served.
    pub without_status: u64,
    /// The requests with the status that [`RefusalStatuses::suspect`] names.
    pub suspects: u64,
}

impl StatusField {
    /// The tests for a refusal, for any status, and for the suspect status.
    fn tests(&self) -> Result<[Filter; 3]> {
        let starting_with = |expression: String| {
            let filter: Filter = format!(r"status~^({expression})\b").parse()?;
            Ok(Filter {
                field: self.name.clone(),
                ..filter
            })
        };
        let any_of = |statuses: &[u16]| {
            let statuses: Vec<String> = statuses.iter().map(u16::to_string).collect();
            starting_with(statuses.join("|"))
        };
        Ok([
            any_of(&self.refusals.0)?,
            starting_with("[1-5][0-9][0-9]".into())?,
            any_of(&[self.refusals.suspect().unwrap_or(u16::MAX)])?,
        ])
    }

    pub fn add_to(&self, wants: &mut Wants) -> Result<()> {
        let place = Place {
            name: "verify, which compares statuses (--status-field names another field)".into(),
            line: String::new(),
        };
        self.tests()?
            .iter()
            .try_for_each(|test| wants.add_test(test, &place))
    }

    pub fn read(&self, workload: &Workload) -> Result<Logged> {
        let legend = &workload.legend;
        let [is_refusal, is_a_status, is_suspect] = self.tests()?.map(|test| {
            let mark = legend.wants().mark_of(&test).expect("it was added");
            let by_profile = legend
                .profiles()
                .map(|profile| legend.marks(profile).contains(&mark));
            by_profile.collect::<Vec<bool>>()
        });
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
        let columns = workload.in_memory()?.0;
        let profiles = (0..columns.len()).map(|row| columns.extras.profile(row));
        Ok(Logged {
            is_refused: profiles
                .map(|profile| is_refusal[profile as usize])
                .collect(),
            refusals: count(&is_refusal),
            without_status: workload.facts.requests - count(&is_a_status),
            suspects: count(&is_suspect),
        })
    }
}
