//! A policy in which each request takes a route, and the route says which rules apply and how.
//!
//! A rule owns the state and the rate. Each route that uses it brings its own burst and its own
//! order, as the locations of nginx do.

use std::fmt;
use std::sync::Arc;

use super::{RuleId, WrittenRule};
use crate::model::{Place, Result};
use crate::trace::extras::{Leaning, Router};

#[derive(Clone)]
pub struct Routing {
    pub router: Arc<dyn Router>,
    pub routes: Arc<Vec<Route>>,
    /// What the user should know about how the configuration was read.
    pub warnings: Arc<[String]>,
    /// Each rule that the configuration's own mistake keeps from applying, and that mistake.
    pub faults: Arc<[(RuleId, String)]>,
    /// Each place whose requests use up these rules, but are not logged.
    pub unlogged: Arc<[(Place, Vec<RuleId>)]>,
    /// For each rule, the memory that its keys must share, if there is a bound.
    pub rooms: Arc<[Option<Room>]>,
    /// Whether the configuration has limits that were left out, and that may refuse more.
    pub has_other_limits: bool,
    /// Which way a request goes where the trace leaves that open.
    pub leaning: Leaning,
    /// Writes the routes as rules with conditions, which any gateway can be given.
    pub as_rules: Arc<dyn Fn() -> Result<Translation> + Send + Sync>,
}

pub struct Translation {
    pub rules: Vec<WrittenRule>,
    /// A sentence on each way in which the rules differ from the routes.
    pub changes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    /// They are in the order in which they are checked.
    pub uses: Vec<RuleUse>,
    /// Whether a request that a limit on requests in flight refuses never reaches the rates.
    pub places_come_first: bool,
    /// In a dry run, the limits on a rate refuse and delay nothing, but charge what they would have
    /// accepted.
    pub is_dry_run: bool,
    pub refusal_status: u16,
    /// Whether the configuration can give that status for another reason too, or change it to one
    /// that is not known.
    pub hides_refusals: bool,
    /// The status of a refusal by a limit on requests in flight.
    pub status_when_busy: u16,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RuleUse {
    pub rule: RuleId,
    pub burst: u64,
    /// It is `None` if nothing waits.
    pub at_once: Option<u64>,
}

/// When it is full, the key that was seen longest ago is forgotten.
#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: u64,
    /// The memory that a key of this length takes.
    pub bytes_for_a_key: fn(usize) -> u64,
}

impl Route {
    /// Whether a request's logged status says whether a limit refused it.
    pub fn shows_refusals(&self) -> bool {
        !self.uses.is_empty() && !self.hides_refusals
    }
}

impl Routing {
    pub fn uses_of(&self, rule: RuleId) -> impl Iterator<Item = &RuleUse> {
        let uses = self.routes.iter().flat_map(|route| &route.uses);
        uses.filter(move |used| used.rule == rule)
    }

    /// The statuses with which a limit on a rate refuses, in ascending order.
    pub fn refusal_statuses(&self) -> Vec<u16> {
        let limited = self.routes.iter().filter(|route| !route.uses.is_empty());
        let mut all: Vec<u16> = limited.map(|route| route.refusal_status).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    pub fn has_a_dry_run(&self) -> bool {
        self.routes
            .iter()
            .any(|route| route.is_dry_run && !route.uses.is_empty())
    }
}

impl PartialEq for Routing {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.routes, &other.routes) && self.leaning == other.leaning
    }
}

impl fmt::Debug for Routing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.routes.fmt(f)
    }
}
