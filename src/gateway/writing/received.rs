//! A log may spell a field in ways that a gateway never sees, such as a host with its port.

use std::sync::LazyLock;

use regex::Regex;

use super::condition::Check;
use crate::logs::Meaning;
use crate::model::text::quoted;
use crate::model::{Result, bad_input};
use crate::trace::extras::Wants;
use crate::trace::field::host::bare_host;
use crate::trace::field::path::split_host;
use crate::trace::field::same_name;

/// Makes the policy's fields what a gateway would have, so that a prediction is about the gateway.
pub fn see_as_received(wants: &mut Wants) {
    for field in wants.fields.iter_mut().filter(|field| !field.is_optional) {
        let is = |name| same_name(&field.name, name);
        let meaning = Meaning::of_name(&field.name);
        field.as_received = Some(if is("host") || meaning == Meaning::Host {
            bare_host
        } else if is("uri") || meaning == Meaning::PathAndQuery {
            |url| split_host(url).1.into()
        } else if field.is_in_a_key {
            |part| {
                if part == b"-" {
                    Vec::new()
                } else {
                    part.into()
                }
            }
        } else {
            <[u8]>::to_vec
        });
    }
}

/// Refuses a condition on the host that no request could meet on a gateway.
pub fn require_a_bare_host(check: &Check, written: &str) -> Result<()> {
    /// This finds a capital or a port in an expression, where `\S` and `[a-zA-Z]` ask for no capital.
    static ASKS_FOR_MORE: LazyLock<Regex> = LazyLock::new(|| {
        let expression = r"(^|[^\\A-Z-])[A-Z]($|[^-])|[^?]:([0-9]|\\d|\[)[^?]*$";
        Regex::new(expression).expect("it is sound")
    });
    let is_dead = match check {
        Check::OneOf(hosts) => hosts
            .iter()
            .any(|host| bare_host(host.as_bytes()) != host.as_bytes()),
        Check::Regex(own) => ASKS_FOR_MORE.is_match(own) && !own.contains("(?i"),
        Check::Networks(_) => false,
    };
    if is_dead {
        return Err(bad_input!(
            "a gateway has the host in lower case and with no port or final dot, so it cannot test {}. \
             The closest choice is the same host written that way",
            quoted(written)
        ));
    }
    Ok(())
}
