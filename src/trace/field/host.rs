//! A request's host, as servers compare it.

/// The host in lower case, with no port and no final dot.
pub fn bare_host(host: &[u8]) -> Vec<u8> {
    let after_brackets = memchr::memchr(b']', host).unwrap_or(0);
    let end = memchr::memchr(b':', &host[after_brackets..])
        .map_or(host.len(), |colon| after_brackets + colon);
    host[..end]
        .strip_suffix(b".")
        .unwrap_or(&host[..end])
        .to_ascii_lowercase()
}
