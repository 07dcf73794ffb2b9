//! What reading gathers from all over a configuration: its zones, routes, variables and doubts.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use pcre2::bytes::Regex;

use crate::gateway::nginx::config::{Unlogged, VariableId, Zone};
use crate::gateway::nginx::parse::Directive;
use crate::model::Place;
use crate::policy::{Assumed, Route};
use crate::trace::extras::Doubt;

#[derive(Default)]
pub struct Reader<'a> {
    pub http: &'a [Directive],
    pub assumed: Assumed,
    pub leaves_out_limit_conn: bool,
    pub zones: Vec<Zone>,
    pub routes: Vec<Route>,
    /// Each variable that can bear on a limit, and where it is first used.
    pub variables: Vec<(String, Place)>,
    pub assigned_names: HashSet<String>,
    pub fields: Vec<String>,
    pub regexes: HashMap<(String, bool), Arc<Regex>>,
    pub unlogged: Vec<Unlogged>,
    pub doubts: Vec<Doubt>,
    pub doubt_numbers: HashMap<(String, String), usize>,
}

/// The index of the first item that `is_same`. If there is none, `new` is added and numbered.
fn number_in<T>(list: &mut Vec<T>, new: T, is_same: impl Fn(&T) -> bool) -> usize {
    list.iter().position(is_same).unwrap_or_else(|| {
        list.push(new);
        list.len() - 1
    })
}

impl Reader<'_> {
    /// Numbers a variable, which is from then on in use.
    pub fn variable(&mut self, name: &str, place: &Place) -> VariableId {
        let name = name.to_ascii_lowercase();
        let is_known = |(known, _): &(String, Place)| *known == name;
        number_in(&mut self.variables, (name.clone(), place.clone()), is_known)
    }

    /// Notes that something gives the variable a value. Returns its number if it is in use.
    pub fn assigned(&mut self, name: &str) -> Option<VariableId> {
        let name = name.to_ascii_lowercase();
        let variable = self.variables.iter().position(|(known, _)| *known == name);
        self.assigned_names.insert(name);
        variable
    }

    pub fn field(&mut self, name: &str) -> usize {
        number_in(&mut self.fields, name.into(), |known| known == name)
    }

    /// Numbers a route. Blocks that limit alike share one.
    pub fn route(&mut self, route: Route) -> usize {
        number_in(&mut self.routes, route.clone(), |known| *known == route)
    }

    pub fn doubt(&mut self, place: &Place, text: String, is_a_directive: bool) -> usize {
        *self
            .doubt_numbers
            .entry((place.name.clone(), text.clone()))
            .or_insert_with(|| {
                self.doubts.push(Doubt {
                    place: place.clone(),
                    text,
                    is_a_directive,
                });
                self.doubts.len() - 1
            })
    }
}
