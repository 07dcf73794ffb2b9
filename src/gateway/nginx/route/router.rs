//! Finds every way that a request may have gone, and rules out those that its status contradicts.

use std::collections::VecDeque;

use super::guesser::Guesser;
use super::phases::Answer;
use super::request::Request;
use crate::gateway::nginx::config::{Configuration, Server};
use crate::trace::extras::{Doubt, Logged, OwnFormat, Router, Way};

/// No more walks than this are made for one request. Those with the fewest unlikely guesses come
/// first.
const MOST_WALKS: usize = 400;

/// How well a way fits the logged status, from the best on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// The configuration gives just that redirect or error by itself.
    Explains,
    Possible,
    RuledOut,
}

impl Router for Configuration {
    fn fields(&self) -> &[String] {
        &self.fields
    }

    fn route_count(&self) -> usize {
        self.limits.routes.len()
    }

    fn key_count(&self) -> usize {
        self.keys.len()
    }

    fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    fn log_formats(&self) -> &[OwnFormat] {
        &self.log_formats
    }

    fn replaces_addresses(&self) -> bool {
        self.real_ip.is_some()
    }

    fn trusted_address(&self, logged: &Logged) -> Vec<u8> {
        self.with_its_address(logged).address.bytes.into_vec()
    }

    fn ways(&self, logged: &Logged) -> Vec<Way> {
        self.walks(logged)
            .into_iter()
            .map(|walk| walk.way)
            .collect()
    }

    fn is_about_the_client(&self, field: usize) -> bool {
        self.is_personal(field)
    }

    fn kind_of_client(&self, logged: &Logged) -> Option<Vec<u8>> {
        self.kind_of(logged)
    }
}

struct Walk<'a> {
    fit: Fit,
    choices: Vec<usize>,
    way: Way,
    /// The server whose limiter it reached, if it reached one.
    server: Option<&'a Server>,
    is_named_by_the_host: bool,
}

impl Configuration {
    /// The likeliest comes first.
    fn walks<'a>(&'a self, logged: &'a Logged) -> Vec<Walk<'a>> {
        let mut walks = Vec::new();
        let mut to_try = VecDeque::from([Vec::new()]);
        while let Some(choices) = to_try.pop_front().filter(|_| walks.len() < MOST_WALKS) {
            let mut request = Request::new(self, logged, Guesser::making(choices));
            let answer = request.walk();
            walks.push(Walk {
                fit: request.fit_of(answer),
                way: request.finish(),
                choices: request.guesser.choices(),
                server: request
                    .met
                    .has_reached_a_limiter()
                    .then_some(request.server),
                is_named_by_the_host: request.is_named_by_the_host,
            });
            to_try.extend(request.guesser.others());
        }
        walks.sort_by(|one, other| (one.fit, &one.choices).cmp(&(other.fit, &other.choices)));
        // If no way fits, another configuration wrote the log, and its status is no evidence.
        let is_evidence = walks[0].fit != Fit::RuledOut;
        // Another client's request might fit a way that is ruled out for this one.
        walks[0].way.is_personal = walks.iter().any(|walk| walk.way.is_personal);
        walks.retain(|walk| !is_evidence || walk.fit != Fit::RuledOut);
        walks
    }

    /// The identity of each server whose limiter the request may have reached. If some server has
    /// the request's host as its name, the others do not count.
    pub fn servers_reached(&self, logged: &Logged) -> Vec<u64> {
        let walks = self.walks(logged);
        let is_named = walks.iter().any(|walk| walk.is_named_by_the_host);
        let likely = walks
            .iter()
            .filter(|walk| walk.is_named_by_the_host == is_named);
        likely
            .filter_map(|walk| Some(walk.server?.identity))
            .collect()
    }
}

impl Request<'_> {
    fn fit_of(&self, answer: Answer) -> Fit {
        let Some(logged) = self.logged_status() else {
            return Fit::Possible;
        };
        let has_reached_a_limiter = self.met.has_reached_a_limiter();
        let gives_it = match answer {
            Answer::Exactly(status) => status == logged,
            Answer::File => matches!(logged, 200 | 206 | 304 | 403 | 412 | 416),
            Answer::Anything => true,
        };
        if answer == Answer::Exactly(logged)
            && logged >= 300
            && !has_reached_a_limiter
            && !self.has_failed_early
        {
            Fit::Explains
        } else if gives_it || has_reached_a_limiter && self.may_come_from_a_check(logged) {
            Fit::Possible
        } else {
            Fit::RuledOut
        }
    }

    /// The policy that wrote the log may have had other limits, so a refusal says nothing of where
    /// a request would have gone after the limiter. Nor does a client's leaving, which is 499.
    fn may_come_from_a_check(&self, status: u16) -> bool {
        let mut routes = self.configuration.limits.routes.iter();
        matches!(status, 429 | 499 | 503)
            || self.may_be_unauthorised && matches!(status, 401 | 403 | 500)
            || routes
                .any(|route| route.refusal_status == status || route.status_when_busy == status)
    }
}
