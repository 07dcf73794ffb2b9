//! Where each variable gets its value: from the configuration, or from a field of the trace.

use std::net::Ipv4Addr;

use foldhash::HashMap;

use super::text::{Pattern, Template};
use super::wildcards::Wildcards;
use crate::trace::field::networks::Networks;

pub enum Source {
    Map(Map),
    Geo(Geo),
    /// Only a `set` or a named group gives the variable a value.
    Assigned,
    /// The variable is another way to write this text.
    Alias(Template),
    Input(Input),
    /// The address as the 4 or 16 bytes that nginx keeps.
    PackedAddress,
    Address,
    Host,
    RequestUri,
    Uri,
    Arguments,
    HasArguments,
    /// The argument's name, and a field of its own, for a log that lacks the query.
    Argument(String, Input),
    /// The cookie's name, a field of its own, and the whole header.
    Cookie(String, Input, Input),
    ServerName,
}

/// A value that comes from the trace.
#[derive(Default)]
pub struct Input {
    /// The indices of the fields that may hold the value. The first that the trace has is used.
    pub fields: Vec<usize>,
    pub assumed: Option<String>,
    /// The doubt that is raised if the trace has none of the fields.
    pub if_missing: usize,
    /// The doubt that is raised if the value is a dash.
    pub if_a_dash: usize,
}

/// A `map`, which works a variable out from some text.
#[derive(Default)]
pub struct Map {
    pub source: Template,
    /// These texts are in lower case, since case is ignored.
    pub by_text: HashMap<Vec<u8>, Template>,
    pub wildcards: Wildcards<Template>,
    pub patterns: Vec<(Pattern, Template)>,
    pub default: Template,
}

/// A `geo`, which works a variable out from an address.
pub struct Geo {
    pub source: Template,
    pub networks: Networks<String>,
    /// Each range's first and last address, and its value. The last range that fits is used.
    pub ranges: Vec<(Ipv4Addr, Ipv4Addr, String)>,
    pub default: String,
    pub doubt: Option<usize>,
}
