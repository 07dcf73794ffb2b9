//! The requests that are to be sent to a server.

use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method, Uri};

use super::target::{Header, Target};
use crate::model::parse::word_enum;
use crate::model::text::quoted;
use crate::model::time::MAX_TIME;
use crate::model::{Message, Micros, Result, bad_input};

/// What the user has said about the test.
pub struct Settings {
    pub target: Target,
    pub client_header: Option<HeaderName>,
    /// Values for the client header. With none, fresh ones are made up.
    pub clients: Vec<String>,
    pub headers: Vec<Header>,
    pub caps: Caps,
    pub checks_headers: bool,
    /// Whether replies that fit the policy pass, even if they would fit a wrong one too.
    pub allows_untested: bool,
}

/// The most that a test may send.
#[derive(Clone, Copy)]
pub struct Caps {
    pub most_requests: usize,
    pub most_time: Micros,
}

impl Caps {
    pub const HIGHEST: Self = Self {
        most_requests: 5000,
        most_time: MAX_TIME,
    };
}

word_enum! {
    pub enum Phase {
        Fill = "using up the limit",
        Simultaneous = "a simultaneous burst",
        OneByOne = "a second client, one by one",
        Steady = "a steady overload",
        Rested = "a burst after a rest",
        Prolonged = "more overload, as answers are slow",
        Replay = "the trace",
    }
}

pub struct Planned {
    /// The time from the start of the test.
    pub at: Micros,
    pub phase: Phase,
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
}

/// The requests are in time order, and so are in the order of the rows of their trace.
pub struct Plan {
    pub requests: Vec<Planned>,
    pub warnings: Vec<Message>,
    /// The requests of [`Phase::Prolonged`] come last, and are sent only if the first answer takes
    /// longer than this.
    pub slow_answer: Micros,
    /// The caps that would cut no phase short. A replay has none.
    pub wanted_caps: Option<Caps>,
}

impl Plan {
    /// The requests that are sent however fast the server answers.
    pub fn usual_requests(&self) -> &[Planned] {
        let usual = self
            .requests
            .partition_point(|request| request.phase != Phase::Prolonged);
        &self.requests[..usual]
    }

    pub fn duration(&self) -> Micros {
        self.requests.last().map_or(Micros::ZERO, |last| last.at)
    }
}

impl Settings {
    /// One request's headers. `text_of` gives its fields. A header whose field is empty is left
    /// out.
    pub fn headers_for<'a>(
        &self,
        more: &[Header],
        client: &[u8],
        text_of: impl Fn(&str) -> &'a [u8],
    ) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let mut add = |name: &HeaderName, value: &[u8]| {
            let unfit = |_| bad_input!("{} cannot be sent in the header {name}", quoted(value));
            headers.insert(name, HeaderValue::from_bytes(value).map_err(unfit)?);
            Result::<()>::Ok(())
        };
        for header in more.iter().chain(&self.headers) {
            let text = header.field.as_deref().map(&text_of);
            if text.is_none_or(|text| !text.is_empty()) {
                let parts = [
                    header.before.as_bytes(),
                    text.unwrap_or_default(),
                    header.after.as_bytes(),
                ];
                add(&header.name, &parts.concat())?;
            }
        }
        if let Some(name) = &self.client_header {
            add(name, client)?;
        }
        Ok(headers)
    }
}
