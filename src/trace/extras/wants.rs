//! The tests, keys and costs that are to be taken from each request's fields.

use std::sync::Arc;

use foldhash::HashMap;

use crate::model::text::count;
use crate::model::{Place, Result};
use crate::trace::read::{Filter, Prefix, Test};

const MOST_TESTS: usize = 20_000;
/// The most different keys, and the most different costs. Each is a column as long as the trace.
const MOST_COLUMNS: usize = 32;

fn check_room(used: usize, most: usize, what: &str, place: &Place) -> Result<()> {
    match used < most {
        true => Ok(()),
        false => Err(place.blame(format!(
            "the rules have over {} different {what}: use fewer",
            count(most as u64)
        ))),
    }
}

/// Something that is true of a request: a test holds for it, or it lacks a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(pub(super) u16);

impl Mark {
    /// The mark of a request in which every field of this wanted key is empty.
    pub fn lacking_key(key: usize) -> Self {
        Self(u16::MAX - key as u16)
    }
}

#[derive(Debug, Clone)]
pub struct WantedField {
    pub name: String,
    /// Whether it is part of a key. A forwarded-for list then stands for one of its addresses.
    pub is_in_a_key: bool,
    /// Whether a file may lack it. It is then empty.
    pub is_optional: bool,
    /// Where it was first named.
    pub place: Place,
}

/// How a key is made.
#[derive(Debug, Clone, PartialEq)]
pub struct KeyRecipe {
    /// With no fields, the key is made from the client's own.
    pub fields: Vec<String>,
    pub prefix: Option<Prefix>,
}

/// Says whether a request with these marks, in ascending order, must have this wanted cost.
pub type CostTest = Arc<dyn Fn(&[Mark], usize) -> bool + Send + Sync>;

/// Whatever is asked for twice is taken once. The `usize`s beside a test, a key or a cost are
/// indexes into `fields`.
#[derive(Clone, Default)]
pub struct Wants {
    pub fields: Vec<WantedField>,
    pub(super) tests: Vec<(usize, Test)>,
    marks: HashMap<String, Mark>,
    pub(super) keys: Vec<(KeyRecipe, Vec<usize>)>,
    pub(super) costs: Vec<(Vec<String>, Vec<usize>)>,
    /// A request that no one charges may have anything in its cost fields.
    pub cost_tests: Vec<CostTest>,
}

/// A filter and its opposite are answered by one test.
fn text_of_test(filter: &Filter) -> String {
    Filter {
        negated: false,
        ..filter.clone()
    }
    .to_string()
}

impl Wants {
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.keys.is_empty()
    }

    fn field(&mut self, name: &str, is_in_a_key: bool, place: &Place) -> usize {
        let is_known = |field: &WantedField| field.name == name && field.is_in_a_key == is_in_a_key;
        self.fields.iter().position(is_known).unwrap_or_else(|| {
            self.fields.push(WantedField {
                name: name.into(),
                is_in_a_key,
                is_optional: false,
                place: place.clone(),
            });
            self.fields.len() - 1
        })
    }

    pub fn add_test(&mut self, filter: &Filter, place: &Place) -> Result<()> {
        if self.mark_of(filter).is_none() {
            check_room(self.tests.len(), MOST_TESTS, "conditions", place)?;
            let field = self.field(&filter.field, false, place);
            self.marks
                .insert(text_of_test(filter), Mark(self.tests.len() as u16));
            self.tests.push((field, filter.test.clone()));
        }
        Ok(())
    }

    pub fn add_key(&mut self, recipe: &KeyRecipe, place: &Place) -> Result<()> {
        if self.number_of_key(recipe).is_none() {
            check_room(self.keys.len(), MOST_COLUMNS, "keys", place)?;
            let fields = recipe
                .fields
                .iter()
                .map(|name| self.field(name, true, place))
                .collect();
            self.keys.push((recipe.clone(), fields));
        }
        Ok(())
    }

    /// Asks for a key whose fields a file need not have, unless they were asked for before.
    pub fn add_optional_key(&mut self, recipe: &KeyRecipe, place: &Place) -> Result<()> {
        let known = self.fields.len();
        self.add_key(recipe, place)?;
        self.fields[known..]
            .iter_mut()
            .for_each(|field| field.is_optional = true);
        Ok(())
    }

    /// Asks for the sum of these fields.
    pub fn add_cost(&mut self, terms: &[String], place: &Place) -> Result<()> {
        if self.number_of_cost(terms).is_none() {
            check_room(self.costs.len(), MOST_COLUMNS, "costs", place)?;
            let fields = terms
                .iter()
                .map(|name| self.field(name, false, place))
                .collect();
            self.costs.push((terms.into(), fields));
        }
        Ok(())
    }

    /// The mark that a request has if the filter's test holds, before any negation.
    pub fn mark_of(&self, filter: &Filter) -> Option<Mark> {
        self.marks.get(&text_of_test(filter)).copied()
    }

    pub fn number_of_key(&self, recipe: &KeyRecipe) -> Option<usize> {
        self.keys.iter().position(|(known, _)| known == recipe)
    }

    pub fn number_of_cost(&self, terms: &[String]) -> Option<usize> {
        self.costs.iter().position(|(known, _)| known == terms)
    }

    /// The memory that the extras take for each request: in time order, grouped by key, and while
    /// they are sorted.
    pub fn bytes_per_request(&self) -> u64 {
        match self.is_empty() {
            true => 0,
            false => 12 * (1 + self.keys.len() + 2 * self.costs.len()) as u64,
        }
    }
}
