//! A policy in which each request takes a route, and the route says which rules apply and how.
//!
//! A rule owns the state and the rate. Each route that uses it brings its own burst and its own
//! order, as the locations of nginx do.

use std::fmt;
use std::sync::Arc;

use super::RuleId;
use crate::trace::extras::Router;

#[derive(Clone)]
pub struct Routing {
    pub router: Arc<dyn Router>,
    pub routes: Arc<Vec<Route>>,
    /// What the user should know about how the configuration was read.
    pub warnings: Arc<[String]>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    /// They are in the order in which they are checked.
    pub uses: Vec<RuleUse>,
    /// A dry run refuses and delays nothing, but charges what it would have accepted.
    pub is_dry_run: bool,
    pub refusal_status: u16,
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

impl Routing {
    pub fn uses_of(&self, rule: RuleId) -> impl Iterator<Item = &RuleUse> {
        let uses = self.routes.iter().flat_map(|route| &route.uses);
        uses.filter(move |used| used.rule == rule)
    }

    pub fn has_a_dry_run(&self) -> bool {
        self.routes
            .iter()
            .any(|route| route.is_dry_run && !route.uses.is_empty())
    }
}

impl PartialEq for Routing {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.routes, &other.routes)
    }
}

impl fmt::Debug for Routing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.routes.fmt(f)
    }
}
