//! Where each variable gets its value: from the configuration, or from a field of the trace.

use std::net::{IpAddr, Ipv4Addr};

use foldhash::HashMap;

use super::open::Open;
use super::text::{Pattern, Template};
use super::wildcards::Wildcards;
use crate::trace::extras::Logged;
use crate::trace::field::networks::Networks;

pub enum Source {
    Map(Map),
    Geo(Geo),
    /// Only a `set` or a named group gives the variable a value.
    Assigned,
    /// The variable is another way to write this text.
    Alias(Template),
    Input(Input),
    /// nginx sets the variable only after the limiter. Until then it has this value, whatever the
    /// log says.
    Late(&'static str),
    /// `$status`, which is late too, but has an error's status once an `error_page` has taken that.
    Status,
    /// The address as the 4 or 16 bytes that nginx keeps.
    PackedAddress,
    Address,
    Peer,
    Method,
    Host,
    RequestUri,
    Uri,
    Arguments,
    HasArguments,
    /// The argument's name, and a field of its own, for a log that lacks the query.
    Argument(String, Input),
    /// The cookie's name, a field of its own, and the whole header.
    Cookie(String, Input, Input),
    /// The last word of the request line, or else a field of its own.
    Protocol(Input, Input),
    /// `$request`, which is made of its parts if the log does not have it whole.
    RequestLine(Template, Input),
    ServerName,
    ServerAddress,
    Port,
    Scheme,
    Https,
}

/// A value that comes from the trace.
#[derive(Clone)]
pub struct Input {
    /// The indices of the fields that may hold the value. The first that the trace has is used.
    pub fields: Vec<usize>,
    pub assumed: Option<String>,
    /// The doubt that is raised if the trace has none of the fields.
    pub if_missing: usize,
    /// Whether a dash in a table's cell is the value itself.
    pub if_a_dash: Open,
}

impl Input {
    /// Returns `None` if the trace lacks the value and the user has assumed none.
    pub fn given<'a>(&'a self, logged: &Logged<'a>) -> Option<&'a [u8]> {
        let in_the_log = self.fields.iter().find_map(|&field| logged.fields[field]);
        in_the_log.or(self.assumed.as_ref().map(String::as_bytes))
    }
}

/// A `map`, which works a variable out from some text. Its entries hold indexes into `values`.
#[derive(Default)]
pub struct Map {
    pub source: Template,
    /// These texts are in lower case, since case is ignored.
    pub by_text: HashMap<Vec<u8>, usize>,
    pub wildcards: Wildcards<usize>,
    pub patterns: Vec<(Pattern, usize)>,
    pub default: usize,
    /// The different values, each with a hash of its text.
    pub values: Vec<(u64, Template)>,
    pub has_host_names: bool,
    /// A volatile map is worked out again each time that it is used.
    pub is_volatile: bool,
    /// A hash of the map's first line.
    pub question: u64,
}

/// A `geo`, which works a variable out from an address. Its entries hold indexes into `values`.
#[derive(Default)]
pub struct Geo {
    /// With no source, the address is the client's.
    pub source: Option<Template>,
    pub networks: Networks<usize>,
    /// Each range's first and last address, and its value. The last range that fits is used.
    pub ranges: Vec<(Ipv4Addr, Ipv4Addr, usize)>,
    pub default: usize,
    pub values: Vec<String>,
    /// For a request from one of these, the address is taken from X-Forwarded-For.
    pub proxies: Networks<()>,
    pub has_recursive_proxies: bool,
    pub question: u64,
}

impl Geo {
    /// The index of the address's value.
    pub fn value_for(&self, address: Option<IpAddr>) -> usize {
        // nginx reads any text that is not an address as 255.255.255.255.
        let address = address.unwrap_or(Ipv4Addr::BROADCAST.into());
        let holds_it = |&&(first, last, _): &&(Ipv4Addr, Ipv4Addr, usize)| {
            (IpAddr::from(first)..=IpAddr::from(last)).contains(&address)
        };
        let in_a_network = self.networks.narrowest(address).copied();
        let found = in_a_network.or_else(|| Some(self.ranges.iter().rfind(holds_it)?.2));
        found.unwrap_or(self.default)
    }
}
