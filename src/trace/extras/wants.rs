//! The tests, keys and costs that are to be taken from each request's fields.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Leaning, Router, WantedRouter};
use crate::model::text::count;
use crate::model::{Place, Result};
use crate::trace::field::{Filter, Part, Prefix, Sum, Test};

const MOST_TESTS: usize = 20_000;
/// The marks of routers come after the marks of tests. Together they may not exceed this number.
const MOST_MARKS: usize = 63_000;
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
    /// The mark of a request that uses up limits, but belongs to no figure.
    pub const HIDDEN: Self = Self(MOST_MARKS as u16);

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
    /// Makes a value what a gateway would have, if the trace is to be replayed as one sees it.
    pub as_received: Option<Respelling>,
    /// Where the field was first named.
    pub place: Place,
}

pub type Respelling = fn(&[u8]) -> Vec<u8>;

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
    pub(super) costs: Vec<(Sum, Vec<usize>)>,
    /// A request that no rule charges may have anything in its cost fields.
    pub cost_tests: Vec<CostTest>,
    /// Whether any rule charges a request when it ends.
    pub has_late_charges: bool,
    /// The number of the key that holds each request's route, if that is wanted.
    pub routes: Option<usize>,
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
                    as_received: None,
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
            check_room(
                self.keys.iter().flatten().count(),
                MOST_COLUMNS,
                "keys",
                place,
            )?;
            let fields = recipe
                .fields
                .iter()
                .map(|name| self.field(name, true, place))
                .collect();
            self.keys.push(Some((recipe.clone(), fields)));
        }
        Ok(())
    }

    /// Asks for each request's path with its identifiers folded. There are never very many of those.
    pub fn add_routes(&mut self, place: &Place) {
        // No field has an empty name, so no rule's key is taken for this one.
        let recipe = KeyRecipe {
            fields: vec![String::new()],
            prefix: None,
        };
        self.routes = Some(self.keys.len());
        let path = self.field("path", true, place);
        self.keys.push(Some((recipe, vec![path])));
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
        let earlier = self.routers.iter();
        let first_mark = MOST_TESTS + earlier.map(WantedRouter::mark_count).sum::<usize>();
        let first_key = self.keys.len();
        let keys = self.key_count() + router.key_count();
        check_room(keys, MOST_ROUTED_COLUMNS + 1, "keys", place)?;
        let columns = Leaning::ALL.len() * router.key_count();
        self.keys.resize(first_key + columns, None);
        let names = router.fields().iter();
        let fields =
            self.optionally(|wants| names.map(|name| wants.field(name, false, place)).collect());
        let wanted = WantedRouter {
            router: Arc::clone(router),
            fields,
            first_mark,
            first_key,
        };
        let marks = first_mark + wanted.mark_count() - MOST_TESTS;
        self.routers.push(wanted);
        check_room(marks, MOST_MARKS - MOST_TESTS, "routes", place)
    }

    /// The different keys, counting a router's once for all the leanings.
    fn key_count(&self) -> usize {
        let of_routers = self.routers.iter().map(|wanted| wanted.router.key_count());
        self.keys.iter().flatten().count() + of_routers.sum::<usize>()
    }

    pub fn router(&self, router: &Arc<dyn Router>) -> Option<&WantedRouter> {
        self.routers
            .iter()
            .find(|known| Arc::ptr_eq(&known.router, router))
    }

    pub fn add_cost(&mut self, sum: &Sum, place: &Place) -> Result<()> {
        if self.number_of_cost(sum).is_none() {
            check_room(self.costs.len(), MOST_COLUMNS, "costs", place)?;
            let fields = sum
                .fields()
                .map(|name| self.field(name, false, place))
                .collect();
            self.costs.push((sum.clone(), fields));
        }
        Ok(())
    }

    /// Whether the field at this place in `fields` is a term of a cost.
    pub fn is_in_a_cost(&self, field: usize) -> bool {
        self.costs.iter().any(|(_, fields)| fields.contains(&field))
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
            as_received: None,
            place: place.clone(),
        };
        match self.fields.iter_mut().find(|known| known.is_the_duration) {
            Some(known) if known.is_optional => *known = field,
            Some(_) => {}
            None => {
                self.costs.push((Sum::default(), vec![self.fields.len()]));
                self.fields.push(field);
            }
        }
    }

    pub fn duration_field(&self) -> Option<&WantedField> {
        self.fields.iter().find(|field| field.is_the_duration)
    }

    /// The duration's number among the costs.
    pub fn number_of_duration(&self) -> Option<usize> {
        self.number_of_cost(&Sum::default())
    }

    /// The mark that a request has if the filter's test holds, before any negation.
    pub fn mark_of(&self, filter: &Filter) -> Option<Mark> {
        self.marks.get(&text_of_test(filter)).copied()
    }

    /// Whether a filter that has been added holds for a request with these marks.
    pub fn holds(&self, filter: &Filter, marks: &[Mark]) -> bool {
        let mark = self.mark_of(filter).expect("its test was added");
        marks.contains(&mark) != filter.negated
    }

    pub fn number_of_key(&self, recipe: &KeyRecipe) -> Option<usize> {
        let is_it =
            |key: &Option<(KeyRecipe, _)>| key.as_ref().is_some_and(|(known, _)| known == recipe);
        self.keys.iter().position(is_it)
    }

    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn cost_count(&self) -> usize {
        self.costs.len()
    }

    pub fn number_of_cost(&self, sum: &Sum) -> Option<usize> {
        self.costs.iter().position(|(known, _)| known == sum)
    }

    /// The memory that the extras take for each request: in time order, grouped by key, and while
    /// they are sorted.
    pub fn bytes_per_request(&self) -> u64 {
        if self.is_empty() {
            0
        } else {
            12 * (1 + self.key_count() + 2 * self.costs.len()) as u64
        }
    }
}
