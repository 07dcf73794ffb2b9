//! A selector that is more than a list of conditions, as a gateway's own configuration is.

use std::sync::Arc;

use super::{Leaning, Mark, Way};
use crate::model::{Message, Place};

/// Works out from a request's fields which route it takes, and its keys there.
pub trait Router: Send + Sync {
    /// The fields that the router can use. A trace may lack any of them.
    fn fields(&self) -> &[String];

    fn route_count(&self) -> usize;

    fn key_count(&self) -> usize;

    fn doubts(&self) -> &[Doubt];

    /// The formats in which the gateway may have written its log.
    fn log_formats(&self) -> &[OwnFormat];

    /// Whether the gateway takes a client's address from a header that a proxy sets.
    fn replaces_addresses(&self) -> bool;

    /// The client's address, once any trusted proxy has been looked past.
    fn trusted_address(&self, request: &Logged) -> Vec<u8>;

    /// The ways that the request may have gone, the likeliest first. There is at least one.
    fn ways(&self, request: &Logged) -> Vec<Way>;

    /// Whether the field at this place says who sent the request, as its address does.
    fn is_about_the_client(&self, field: usize) -> bool;

    /// All that the ways can depend on in those fields, unless one of them `is_personal`. Two
    /// clients of one kind who send the same request differ only in those keys that are their own.
    /// Returns `None` if the client may be like no other.
    fn kind_of_client(&self, request: &Logged) -> Option<Vec<u8>>;
}

/// What a trace says of one request.
pub struct Logged<'a> {
    /// The value of each of the router's fields, or `None` if the trace has no such field.
    pub fields: &'a [Option<&'a [u8]>],
    pub client: &'a [u8],
    /// Whether any of the configurations that are compared replaces addresses. That one may have
    /// written the log.
    pub may_have_replaced_address: bool,
}

/// The names under which a router asks for fields that need more than a column of that name.
pub mod field_names {
    /// The client's address as the gateway logged it.
    pub const ADDRESS: &str = "remote_addr";
    /// The address that connected, before any was taken from a header.
    pub const PEER: &str = "realip_remote_addr";
    /// The path after every redirect, in a log that lacks the target as it was sent.
    pub const FINAL_PATH: &str = "final path";
    /// That path with its query, if the log has the query too.
    pub const FINAL_TARGET: &str = "final target";
}

/// A `log_format` of a configuration.
pub struct OwnFormat {
    pub name: String,
    pub text: String,
    /// Whether a variable with no value is written as nothing, and not as a dash.
    pub leaves_absent_empty: bool,
}

/// Something that a trace leaves open, and that can change a request's route or keys.
#[derive(Debug, Clone, PartialEq)]
pub struct Doubt {
    pub place: Place,
    /// What is in doubt and which reading is the likeliest, with no full stop.
    pub text: String,
    pub settle_with: Message,
}

/// A router, and where its results go among a trace's extras.
///
/// Each leaning has marks for the routes and columns for the keys. A request uses those of the
/// likeliest reading alone, unless it *departs* from that under the leaning. Its marks are, in
/// order: the routes, the departures and the doubts.
#[derive(Clone)]
pub struct WantedRouter {
    pub router: Arc<dyn Router>,
    pub(super) fields: Vec<usize>,
    pub(super) first_mark: usize,
    pub(super) first_key: usize,
}

impl WantedRouter {
    pub(super) fn mark_count(&self) -> usize {
        Leaning::ALL.len() * (self.router.route_count() + 1) + self.router.doubts().len()
    }

    fn mark(&self, offset: usize) -> Mark {
        Mark((self.first_mark + offset) as u16)
    }

    pub fn mark_of_route(&self, leaning: Leaning, route: usize) -> Mark {
        self.mark(leaning as usize * self.router.route_count() + route)
    }

    pub fn mark_of_departure(&self, leaning: Leaning) -> Mark {
        self.mark(Leaning::ALL.len() * self.router.route_count() + leaning as usize)
    }

    pub fn mark_of_doubt(&self, doubt: usize) -> Mark {
        self.mark(Leaning::ALL.len() * (self.router.route_count() + 1) + doubt)
    }

    /// The number among the trace's wanted keys of one of the router's own.
    pub fn key(&self, leaning: Leaning, own: usize) -> usize {
        self.first_key + leaning as usize * self.router.key_count() + own
    }

    /// The route of a request that has these marks.
    pub fn route_among(&self, leaning: Leaning, marks: &[Mark]) -> Option<usize> {
        let first = self.mark_of_route(leaning, 0);
        let offsets = marks.iter().filter_map(|mark| mark.0.checked_sub(first.0));
        offsets
            .map(usize::from)
            .find(|&route| route < self.router.route_count())
    }

    /// The doubts about a request that has these marks.
    pub fn doubts_among<'a>(&'a self, marks: &[Mark]) -> impl Iterator<Item = &'a Doubt> {
        let first = self.mark_of_doubt(0);
        let offsets = marks
            .iter()
            .filter_map(move |mark| mark.0.checked_sub(first.0));
        offsets.filter_map(|doubt| self.router.doubts().get(usize::from(doubt)))
    }

    /// Gives each leaning under which a request does not depart the marks of the likeliest reading.
    pub(super) fn fill_in(&self, marks: &mut Vec<Mark>) {
        let route = self.route_among(Leaning::Likeliest, marks);
        let is_lacking =
            |&own: &usize| marks.contains(&Mark::lacking_key(self.key(Leaning::Likeliest, own)));
        let lacking: Vec<usize> = (0..self.router.key_count()).filter(is_lacking).collect();
        for leaning in Leaning::ALL {
            if !marks.contains(&self.mark_of_departure(leaning)) {
                marks.extend(route.map(|route| self.mark_of_route(leaning, route)));
                marks.extend(
                    lacking
                        .iter()
                        .map(|&own| Mark::lacking_key(self.key(leaning, own))),
                );
            }
        }
    }
}
