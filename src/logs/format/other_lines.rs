//! Tells a server's own lines, such as banners and errors, from requests that are damaged.

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};

fn any_of(expressions: &[&str]) -> RegexSet {
    RegexSetBuilder::new(expressions)
        .unicode(false)
        .build()
        .expect("the expressions are valid")
}

/// How servers begin their own messages. Some of these quote a request, which the access log has
/// too.
static MESSAGES: LazyLock<RegexSet> = LazyLock::new(|| {
    any_of(&[
        // nginx, and the scripts that start it in a container.
        r"^\d{4}/\d\d/\d\d \d\d:\d\d:\d\d \[(debug|info|notice|warn|error|crit|alert|emerg)\]",
        r"^nginx: ",
        r"^(/docker-entrypoint|\d+-[\w-]+)\.sh: ",
        // Apache.
        r"^\[\w{3} \w{3} +\d+ [\d:.]+ \d{4}\] \[",
        r"^AH\d{5}: ",
        // HAProxy, and a connection that failed before it brought any request.
        r"^\[(NOTICE|WARNING|ALERT)\]",
        r"^\S+ \[[^\]]+\] [^\s/]+/\S+: ",
        // The TCP connections of HAProxy and of ingress-nginx.
        r"^\S+ \[[^\]]+\] \S+ \S+ [-+\d]+/[-+\d]+/[-+\d]+ ",
        r"^\[[\w.:]+\] ?\[[^\]]+\] ?(TCP|UDP) ",
        // PHP-FPM's own line for a request that its web server has logged too.
        r#"^\S+ - \S* \d\d/\w{3}/\d{4}:\S+ [+-]\d{4} "\w+ \S+" \d{3}$"#,
        // Envoy, Kubernetes' controllers, Traefik and PHP-FPM.
        r"^\[\d{4}-\d\d-\d\d [\d:.]+\]\[\d+\]\[",
        r"^[IWEF]\d{4} \d\d:\d\d:\d\d",
        r#"^time="[^"]+" level=(debug|warning|error) msg="#,
        r"^\[\d\d-\w{3}-\d{4} [\d:]+\] (NOTICE|WARNING|ERROR): ",
    ])
});

/// Patterns that still mark a line as a request after it has been cut off or mangled.
static SIGNS_OF_A_REQUEST: LazyLock<RegexSet> = LazyLock::new(|| {
    any_of(&[
        r#"\b(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|CONNECT)[\s",|]"#,
        r" HTTP/[0-3]",
        r"\d\d/[A-Z][a-z]{2}/\d{4}:",
        r#"" \d{3} [\d-]"#,
        // The line begins with an address.
        r"^(\d{1,3}(\.|$)|\[?([[:xdigit:]]{4}:[[:xdigit:]:]|::))",
        // Syslog has put one line in the place of many.
        r"message repeated \d+ times",
    ])
});

pub fn is_a_known_message(line: &[u8]) -> bool {
    MESSAGES.is_match(line)
}

pub fn looks_like_a_request(line: &[u8]) -> bool {
    SIGNS_OF_A_REQUEST.is_match(line)
}

/// Whether a line is JSON, or a fragment of JSON.
pub fn looks_like_json(line: &[u8]) -> bool {
    line.starts_with(b"{")
        || line.ends_with(b"}")
        || memchr::memmem::find(line, b"\":").is_some()
        || serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok()
}

/// Whether these lines come from a server that has logged no request among them, as in an error
/// log.
pub fn are_all_a_servers_own<'a>(mut lines: impl Iterator<Item = &'a [u8]> + Clone) -> bool {
    lines.clone().take(100).any(is_a_known_message)
        && lines.all(|line| {
            is_a_known_message(line) || !(looks_like_a_request(line) || line.starts_with(b"{"))
        })
}
