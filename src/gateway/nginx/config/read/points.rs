//! The words for each point that a log leaves open about nginx.

use super::reader::Reader;
use crate::gateway::nginx::config::{Files, Open};
use crate::model::random::stable_hash;
use crate::model::{Place, Result};
use crate::policy::Point;
use crate::trace::field::filter::compile;

fn text_of(point: Point) -> &'static str {
    match point {
        Point::Addresses => {
            "The log's addresses may have been taken from a header, and without set_real_ip_from \
             this configuration would see the proxy's. Logging $realip_remote_addr would tell"
        }
        Point::Auth => {
            "The log does not say whether auth_basic or auth_request ended a request before it was \
             redirected. One with a status that they give is taken to have ended there"
        }
        Point::BadRequests => {
            "nginx can answer 400, 413 or 414 before any limit. A request with such a status is \
             taken to have reached the limits"
        }
        Point::Dashes => {
            "A dash in a table's cell is taken for the value itself, but may mean none"
        }
        Point::Errors => {
            "The log does not say whether an error sent a request on to an error_page. Unless its \
             status shows one, there is taken to have been none"
        }
        Point::Files => {
            "The log does not say which files exist, and so which location a request ended in. A \
             path with a file's extension is taken to exist, and others not to"
        }
        Point::LimitConn => {
            "A request is taken to hold its place in limit_conn while limit_req makes it wait. In \
             nginx it does not, so limit_conn may refuse fewer"
        }
        Point::MergeSlashes => {
            "The servers differ in merge_slashes, and the log does not say which of them read a \
             path with doubled slashes"
        }
        Point::Redirects => {
            "The log has $uri, the path after any redirect, so a request may have met the limits \
             of an earlier location. Logging $request would tell"
        }
        Point::Scripts => {
            "ratesim cannot follow code in Lua, njs or Perl. The code is taken neither to answer \
             before the limiter nor to redirect"
        }
        Point::XAccelRedirect => {
            "Only an upstream's X-Accel-Redirect can lead to an internal location that has limits, \
             and the log does not show that header. No request is taken to have gone there"
        }
        _ => unreachable!("that point is about a whole trace"),
    }
}

impl Reader<'_> {
    pub fn open(&mut self, point: Point, place: &Place) -> Open {
        Open {
            doubt: self.doubt(place, text_of(point).into(), point.flag()),
            question: stable_hash(format!("{point} {}", place.line).as_bytes()),
            settled: self.assumed.answer(point),
        }
    }

    pub fn files(&self) -> Result<Files> {
        Ok(match self.assumed.on(Point::Files) {
            None => Files::Unknown,
            Some("by-extension") => Files::ByExtension,
            Some("none") => Files::None,
            Some(expression) => Files::Matching(compile(expression)?),
        })
    }
}
