//! Classes of traffic. They are chosen after the replay, so a request's neighbours still use up the
//! limits that they share with it.

use crate::model::Result;
use crate::option_name::OptionName;
use crate::trace::extras::{KeyRecipe, Legend, Mark, Wants};
use crate::trace::field::Filter;

#[derive(Debug, Clone, Default)]
pub struct Classes {
    /// The field for each of whose values the figures are given.
    pub by: Option<String>,
    /// A request is in a class if any of the conditions for that class holds.
    pub spare: Vec<Filter>,
    pub stop: Vec<Filter>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// The request should not be refused. Targets and checks count only these.
    Spared,
    Stopped,
    Other,
    /// The request uses up limits, but belongs to no figure.
    Hidden,
}

impl Classes {
    pub fn is_given(&self) -> bool {
        self.by.is_some() || self.has_conditions()
    }

    pub fn has_conditions(&self) -> bool {
        !self.spare.is_empty() || !self.stop.is_empty()
    }

    /// Each condition, with the option that gave it.
    pub fn conditions(&self) -> impl Iterator<Item = (OptionName, &Filter)> {
        let spare = self.spare.iter().map(|filter| (OptionName::Spare, filter));
        spare.chain(self.stop.iter().map(|filter| (OptionName::Stop, filter)))
    }

    fn recipe(&self) -> Option<KeyRecipe> {
        Some(KeyRecipe {
            fields: vec![self.by.clone()?],
            prefix: None,
        })
    }

    pub fn add_to(&self, wants: &mut Wants) -> Result<()> {
        if let Some(recipe) = self.recipe() {
            wants.add_key(&recipe, &OptionName::By.into())?;
        }
        self.conditions()
            .try_for_each(|(option, filter)| wants.add_test(filter, &option.into()))
    }

    /// The number among a trace's wanted keys of the field `by`.
    pub fn key_of_values(&self, wants: &Wants) -> Option<usize> {
        wants.number_of_key(&self.recipe()?)
    }

    /// The class of each of a trace's profiles.
    pub fn by_profile(&self, legend: &Legend) -> Vec<Class> {
        let class_of = |profile| {
            let marks = legend.marks(profile);
            let holds = |filter: &Filter| legend.wants().holds(filter, &marks);
            if marks.contains(&Mark::HIDDEN) {
                Class::Hidden
            } else if self.spare.iter().any(holds) {
                Class::Spared
            } else if self.stop.iter().any(holds) {
                Class::Stopped
            } else if self.spare.is_empty() {
                Class::Spared
            } else {
                Class::Other
            }
        };
        legend.profiles().map(class_of).collect()
    }
}
