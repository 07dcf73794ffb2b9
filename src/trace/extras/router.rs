//! A selector that is more than a list of conditions, as a gateway's own configuration is.

use std::sync::Arc;

use super::Mark;
use crate::model::Place;

/// Works out from a request's fields which route it takes, and its keys there.
pub trait Router: Send + Sync {
    /// The fields that the router can use. A trace may lack any of them.
    fn fields(&self) -> &[String];

    fn route_count(&self) -> usize;

    fn key_count(&self) -> usize;

    fn doubts(&self) -> &[Doubt];

    /// `field` takes a place in `fields`, and gives `None` if the trace has no such field.
    fn route<'a>(&self, field: &dyn Fn(usize) -> Option<&'a [u8]>, client: &'a [u8]) -> Routed;
}

#[derive(Default)]
pub struct Routed {
    /// The route is `None` if the request is answered before it reaches a limiter.
    pub route: Option<usize>,
    /// The keys that the route needs and that are not empty, each with its number.
    pub keys: Vec<(usize, Vec<u8>)>,
    pub doubts: Vec<usize>,
}

/// Something that could make a prediction wrong for the requests that it touches.
#[derive(Debug, Clone, PartialEq)]
pub struct Doubt {
    pub place: Place,
    /// What is in doubt and what was assumed, with no full stop.
    pub text: String,
    /// Whether the doubt is about a directive. Such a doubt is named even if it touches no request.
    pub is_a_directive: bool,
}

/// A router, and where its results go among a trace's extras.
#[derive(Clone)]
pub struct WantedRouter {
    pub router: Arc<dyn Router>,
    pub(super) fields: Vec<usize>,
    pub(super) first_mark: u16,
    pub first_key: usize,
}

impl WantedRouter {
    pub fn mark_of_route(&self, route: usize) -> Mark {
        Mark(self.first_mark + route as u16)
    }

    pub fn mark_of_doubt(&self, doubt: usize) -> Mark {
        self.mark_of_route(self.router.route_count() + doubt)
    }

    /// The route of a request that has these marks.
    pub fn route_among(&self, marks: &[Mark]) -> Option<usize> {
        let routes = marks
            .iter()
            .filter_map(|mark| mark.0.checked_sub(self.first_mark));
        routes
            .map(usize::from)
            .find(|&route| route < self.router.route_count())
    }

    /// The doubts about a request that has these marks.
    pub fn doubts_among<'a>(
        &'a self,
        marks: &'a [Mark],
    ) -> impl Iterator<Item = (usize, &'a Doubt)> {
        let doubts = self.router.doubts().iter().enumerate();
        doubts.filter(|&(doubt, _)| marks.binary_search(&self.mark_of_doubt(doubt)).is_ok())
    }
}
