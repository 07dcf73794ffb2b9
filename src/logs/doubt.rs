//! Whether the keys that were read look like clients, and if not, what probably went wrong.

use super::reading::Reading;
use super::times::dates;
use crate::model::text::{count, percent, quoted};
use crate::model::{Message, message};
use crate::option_name::OptionName;
use crate::trace::Facts;
use crate::trace::field::address;

/// Keys are not doubted in a log shorter than this, where it is plausible that every visitor came
/// once or that there was only one.
const LEAST_REQUESTS: u64 = 20;

pub fn doubt_about_keys(reading: &Reading, facts: &Facts) -> Option<Message> {
    if facts.requests < LEAST_REQUESTS || reading.requests < facts.requests {
        return None;
    }
    let key = &facts.busiest_key[..];
    let shown = quoted(key);
    let is_address = address::is_address(key);
    if facts.keys * 10 >= facts.requests * 8 {
        return Some(
            message![format!(
                "{} requests have {} different keys, such as {shown}, so hardly any limit will \
             be reached. ",
                count(facts.requests),
                count(facts.keys)
            )]
            .then(why_so_many(key)),
        );
    }
    let dominates = facts.busiest_requests * 10 >= facts.requests * 9;
    if dominates && reading.keyed_by_address && is_address {
        return Some(message![
            format!(
                "one address, {shown}, sent {} of the requests. If that address is a load \
                 balancer, take the client from the forwarded-for field with ",
                percent(facts.busiest_requests, facts.requests)
            ),
            OptionName::TrustedProxies,
            " or ",
            OptionName::Forwarded.set_to("last")
        ]);
    }
    (facts.keys == 1 && reading.expects_several_keys && !is_address && key != b"-").then(|| {
        message![
            "every request has the key {shown}, which looks like a label and not a client: a \
             server's name, or text in front of each line. Name the client's field with ",
            OptionName::Key,
            " or ",
            OptionName::LogFormat,
            ", or give ",
            OptionName::NoKey,
            " if one limit for all is meant"
        ]
    })
}

fn why_so_many(key: &[u8]) -> Message {
    let mut parts = key.split(|&byte| byte == b'|');
    let has_port =
        |part: &[u8]| address::is_address(part) && address::without_any_port(part) != part;
    let is_date = |part: &[u8]| part.len() >= 10 && dates::looks_like_time(part);
    if parts.clone().any(has_port) {
        message![
            "The keys hold a port, which changes with each connection: name the column ip or \
             client_ip, and the port is dropped"
        ]
    } else if parts.any(is_date) {
        message![
            "The keys look like times, so the wrong field is being read: name the client's with ",
            OptionName::Key,
            " or ",
            OptionName::LogFormat
        ]
    } else if address::is_address(key) {
        message![
            "If this is a sample of the traffic, give all of it; if clients change address, \
             group them with ",
            OptionName::Prefix
        ]
    } else {
        message![
            "The keys may be the ids of requests, and not of clients: name the client's field \
             with ",
            OptionName::Key
        ]
    }
}
