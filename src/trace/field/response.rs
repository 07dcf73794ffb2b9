//! Which fields a gateway learns only from the response. They are known by their names.

use std::ops::Range;

use super::names::folded;
use super::{Filter, Test};

pub const STATUS_CODES: Range<u16> = 100..600;

/// The names here are folded, as [`folded`] does it.
const STATUSES: &[&str] = &[
    "downstreamstatus",
    "edgeresponsestatus",
    "elbstatuscode",
    "httprequeststatus",
    "httpresponsestatuscode",
    "httpstatus",
    "httpstatuscode",
    "originstatus",
    "scstatus",
    "status",
    "statuscode",
    "targetstatuscode",
];
const AMOUNTS: &[&str] = &["bodybytessent", "bytes", "bytessent", "scbytes"];
const TIMES: &[&str] = &["duration", "requesttime", "timetaken"];
const OF_A_LANGUAGE_MODEL: &[&str] = &[
    "completiontokens",
    "finishreason",
    "generatedtokens",
    "outputtokens",
    "totaltokens",
];
const STARTS: &[&str] = &[
    "respheaders",
    "response",
    "senthttp",
    "upstreambytes",
    "upstreamcache",
    "upstreamconnecttime",
    "upstreamheadertime",
    "upstreamhttp",
    "upstreamresponse",
    "upstreamstatus",
];

pub fn is_the_status(field: &str) -> bool {
    STATUSES.contains(&folded(field).as_str())
}

pub fn is_of_the_response(field: &str) -> bool {
    let name = folded(field);
    let is_listed = [STATUSES, AMOUNTS, TIMES, OF_A_LANGUAGE_MODEL]
        .iter()
        .any(|names| names.contains(&name.as_str()));
    // These two are what a client asks for, of a language model and of OAuth.
    let is_a_parameter = matches!(name.as_str(), "responseformat" | "responsetype");
    is_listed || !is_a_parameter && STARTS.iter().any(|start| name.starts_with(start))
}

impl Filter {
    /// Whether only the response can answer this condition.
    pub fn is_on_the_response(&self) -> bool {
        // An account has a status too, as in `status=trial`, and that is known beforehand.
        let is_a_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let tests_numbers = match &self.test {
            Test::Equals(value) => is_a_number(value),
            Test::In(set) => set.items.iter().any(|item| is_a_number(item)),
            Test::Matches(regex) => STATUS_CODES
                .into_iter()
                .any(|code| regex.is_match(code.to_string().as_bytes())),
        };
        is_of_the_response(&self.field) && (tests_numbers || folded(&self.field) != "status")
    }
}
