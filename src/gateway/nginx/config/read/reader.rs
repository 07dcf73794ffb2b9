//! What reading gathers from all over a configuration: its zones, limits, variables and doubts.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use pcre2::bytes::Regex;

use crate::gateway::nginx::config::{Limits, RealIp, Template, VariableId, Zone};
use crate::gateway::nginx::parse::Directive;
use crate::model::{Message, Place};
use crate::policy::{Assumed, RuleId};
use crate::trace::extras::Doubt;

#[derive(Default)]
pub struct Reader<'a> {
    pub http: &'a [Directive],
    /// The directives of the server that is being read.
    pub server: &'a [Directive],
    pub assumed: Assumed,
    /// Each variable that the trace has under a name of its own, with that name.
    pub own_fields: Vec<(String, String)>,
    pub leaves_out_limit_conn: bool,
    pub zones: Vec<Zone>,
    /// Each variable that can bear on a limit, and where it is first used.
    pub variables: Vec<(String, Place)>,
    /// Whether any text that is in use has a numbered group, such as `$1`.
    pub uses_groups: bool,
    pub assigned_names: HashSet<String>,
    /// The variables that are looked for in the trace, and so can be assumed.
    pub inputs: HashSet<String>,
    pub fields: Vec<String>,
    pub regexes: HashMap<(String, bool), Arc<Regex>>,
    pub doubts: Vec<Doubt>,
    pub doubt_numbers: HashMap<(String, String), usize>,
    pub found: Found,
}

/// What the servers hold. It starts empty each time that they are read.
#[derive(Default)]
pub struct Found {
    pub limits: Limits,
    pub unlogged: Vec<(Place, Vec<RuleId>)>,
    /// Each `set` of a variable that is in use.
    pub assignments: Vec<(VariableId, Template)>,
    /// The variables that `auth_request_set` sets, after the limiter.
    pub set_after_auth: HashSet<String>,
    pub has_auth_requests: bool,
    pub has_mirrors: bool,
    pub real_ip: Option<RealIp>,
    pub has_limit_conn: bool,
}

/// The index of the first item that `is_same`. If there is none, `new` is added and numbered.
pub fn number_in<T>(list: &mut Vec<T>, new: T, is_same: impl Fn(&T) -> bool) -> usize {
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

    pub fn doubt(&mut self, place: &Place, text: String, settle_with: Message) -> usize {
        let identity = (place.name.clone(), text.clone());
        *self.doubt_numbers.entry(identity).or_insert_with(|| {
            self.doubts.push(Doubt {
                place: place.clone(),
                text,
                settle_with,
            });
            self.doubts.len() - 1
        })
    }
}
