//! The names that people give to columns, whatever their case, spaces and punctuation.

pub const KEY_NAMES: &[&str] = &[
    "key",
    "apikey",
    "user",
    "userid",
    "username",
    "uid",
    "client",
    "clientid",
    "customer",
    "customerid",
    "tenant",
    "tenantid",
    "account",
    "accountid",
];

pub const ADDRESS_NAMES: &[&str] = &[
    "ip",
    "clientip",
    "ipaddress",
    "remoteaddr",
    "remoteaddress",
    "remoteip",
    "sourceip",
    "srcip",
    "cip",
];

/// Further names for a client's address. Unlike `ADDRESS_NAMES`, these do not make a column the
/// default key.
const OTHER_ADDRESS_NAMES: &[&str] = &[
    "client",
    "clientaddr",
    "clientaddress",
    "clienthost",
    "downstreamremoteaddress",
    "httprequestclientip",
    "httprequestremoteip",
    "httpcfconnectingip",
    "httptrueclientip",
    "httpxrealip",
    "peer",
    "realipremoteaddr",
    "remotehost",
    "requestclientip",
    "requestremoteaddr",
    "requestremoteip",
];

/// Whether a column of this name may hold a client's address, whose port is then no part of the
/// client.
pub fn may_hold_an_address(name: &str) -> bool {
    let name = folded(name);
    ADDRESS_NAMES.contains(&name.as_str()) || OTHER_ADDRESS_NAMES.contains(&name.as_str())
}

/// The request header that a log's field holds, in lower case and with underscores for hyphens.
pub fn header_in(field: &str) -> Option<String> {
    const PREFIXES: [&str; 4] = ["http_", "request.headers.", "httprequest.headers.", "cs("];
    let lower = field.to_lowercase().replace('-', "_");
    let name = PREFIXES
        .iter()
        .find_map(|prefix| lower.strip_prefix(prefix))?;
    Some(name.trim_end_matches(')').into())
}

/// Lowers a name's case and drops its spaces and punctuation, so that spellings compare equal.
pub fn folded(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

pub fn same_name(one: &str, other: &str) -> bool {
    one == other || (folded(one) == folded(other) && !folded(one).is_empty())
}

pub fn is_key_name(name: &str) -> bool {
    [KEY_NAMES, ADDRESS_NAMES]
        .concat()
        .contains(&folded(name).as_str())
}
