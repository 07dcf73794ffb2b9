//! The tests, keys and costs that are to be taken from each request's fields.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Router, WantedRouter};
use crate::model::text::count;
use crate::model::{Place, Result};
use crate::trace::field::{Filter, Part, Prefix, Test};

const MOST_TESTS: usize = 20_000;
/// The marks of routers come after the marks of tests. Together they may not exceed this number.
const MOST_MARKS: usize = 65_000;
/// The most different keys, and the most different costs. Each is a column as long as the trace.
const MOST_COLUMNS: usize = 32;
/// A router leaves most of its keys empty for most requests, so it is allowed more columns.
const MOST_ROUTED_COLUMNS: usize = 255;

fn check_room(used: usize, most: usize, what: &str, place: &Place) -> Result<()> {
    if used < most {
        Ok(())
    } else {
        Err(place.blame(format!(
            "the rules have over {} different {what}: use fewer",
            count(most as u64)
        )))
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
    /// What counts of the field's text, unless a log's format knows better.
    pub part: Part,
    /// Whether the field is part of a key. A forwarded-for list then stands for one of its
    /// addresses.
    pub is_in_a_key: bool,
    /// Whether a file may lack the field, whose value is then empty.
    pub is_optional: bool,
    /// Whether the field is the duration, which a file may have under any name.
    pub is_the_duration: bool,
    /// Where the field was first named.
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
    /// A key that has no recipe is made by a router.
    pub(super) keys: Vec<Option<(KeyRecipe, Vec<usize>)>>,
    pub routers: Vec<WantedRouter>,
    /// The duration is kept as one more cost, in microseconds, which has no terms.
    pub(super) costs: Vec<(Vec<String>, Vec<usize>)>,
    /// A request that no rule charges may have anything in its cost fields.
    pub cost_tests: Vec<CostTest>,
}

/// A filter and its opposite are answered by one test.
fn text_of_test(filter: &Filter) -> String {
    if filter.negated {
        filter.opposite().to_string()
    } else {
        filter.to_string()
    }
}

impl Wants {
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.keys.is_empty()
    }

    fn field(&mut self, name: &str, is_in_a_key: bool, place: &Place) -> usize {
        let is_known = |field: &WantedField| {
            field.name == name && field.is_in_a_key == is_in_a_key && !field.is_the_duration
        };
        let known = self.fields.iter().position(is_known);
        known
            .inspect(|&field| self.fields[field].is_optional = false)
            .unwrap_or_else(|| {
                self.fields.push(WantedField {
                    name: name.into(),
                    part: Part::by_name(name),
                    is_in_a_key,
                    is_optional: false,
                    is_the_duration: false,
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
            self.keys.push(Some((recipe.clone(), fields)));
        }
        Ok(())
    }

    /// Runs `add`. The fields that it asks for need not be in a file, unless something else needs
    /// them.
    pub fn optionally<T>(&mut self, add: impl FnOnce(&mut Self) -> T) -> T {
        let are_needed: Vec<bool> = self.fields.iter().map(|field| !field.is_optional).collect();
        let added = add(self);
        for (index, field) in self.fields.iter_mut().enumerate() {
            field.is_optional = are_needed.get(index) != Some(&true);
        }
        added
    }

    pub fn add_router(&mut self, router: &Arc<dyn Router>, place: &Place) -> Result<()> {
        if self.router(router).is_some() {
            return Ok(());
        }
        let marks_of = |router: &Arc<dyn Router>| router.route_count() + router.doubts().len();
        let first_mark = MOST_TESTS
            + self
                .routers
                .iter()
                .map(|known| marks_of(&known.router))
                .sum::<usize>();
        check_room(
            first_mark + marks_of(router) - MOST_TESTS,
            MOST_MARKS - MOST_TESTS,
            "routes and expressions",
            place,
        )?;
        let first_key = self.keys.len();
        check_room(
            first_key + router.key_count(),
            MOST_ROUTED_COLUMNS + 1,
            "keys",
            place,
        )?;
        self.keys.resize(first_key + router.key_count(), None);
        let names = router.fields().iter();
        let fields =
            self.optionally(|wants| names.map(|name| wants.field(name, false, place)).collect());
        self.routers.push(WantedRouter {
            router: Arc::clone(router),
            fields,
            first_mark: first_mark as u16,
            first_key,
        });
        Ok(())
    }

    pub fn router(&self, router: &Arc<dyn Router>) -> Option<&WantedRouter> {
        self.routers
            .iter()
            .find(|known| Arc::ptr_eq(&known.router, router))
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

    /// Asks for how long each request takes. With `is_optional`, a trace may lack durations, and
    /// each request then takes no time.
    pub fn add_duration(&mut self, place: &Place, is_optional: bool) {
        let field = WantedField {
            name: "duration".into(),
            part: Part::Whole,
            is_in_a_key: false,
            is_optional,
            is_the_duration: true,
            place: place.clone(),
        };
        match self.fields.iter_mut().find(|known| known.is_the_duration) {
            Some(known) if known.is_optional => *known = field,
            Some(_) => {}
            None => {
                self.costs.push((Vec::new(), vec![self.fields.len()]));
                self.fields.push(field);
            }
        }
    }

    pub fn duration_field(&self) -> Option<&WantedField> {
        self.fields.iter().find(|field| field.is_the_duration)
    }

    /// The duration's number among the costs.
    pub fn number_of_duration(&self) -> Option<usize> {
        self.number_of_cost(&[])
    }

    /// The mark that a request has if the filter's test holds, before any negation.
    pub fn mark_of(&self, filter: &Filter) -> Option<Mark> {
        self.marks.get(&text_of_test(filter)).copied()
    }

    pub fn number_of_key(&self, recipe: &KeyRecipe) -> Option<usize> {
        let is_it =
            |key: &Option<(KeyRecipe, _)>| key.as_ref().is_some_and(|(known, _)| known == recipe);
        self.keys.iter().position(is_it)
    }

    pub fn number_of_cost(&self, terms: &[String]) -> Option<usize> {
        self.costs.iter().position(|(known, _)| known == terms)
    }

    /// The memory that the extras take for each request: in time order, grouped by key, and while
    /// they are sorted.
    pub fn bytes_per_request(&self) -> u64 {
        if self.is_empty() {
            0
        } else {
            12 * (1 + self.keys.len() + 2 * self.costs.len()) as u64
        }
    }
}
