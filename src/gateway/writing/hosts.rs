//! A gateway puts the host in lower case and drops its port, and a policy takes it as written.

use regex::Regex;

use super::condition::Check;
use crate::logs::Meaning;
use crate::model::text::{plural, quoted};
use crate::model::{Result, bad_input};
use crate::trace::Workload;
use crate::trace::extras::Wants;
use crate::trace::field::{Filter, same_name};

/// This finds a capital or a port in a host.
const NOT_BARE: &str = "[A-Z]|:[0-9]+$";
/// This finds the same in a regular expression, where `\S` and `[a-zA-Z]` ask for no capital.
const ASKS_FOR_MORE: &str = r"(^|[^\\A-Z-])[A-Z]($|[^-])|[^?]:([0-9]|\\d|\[)[^?]*$";

/// Refuses a condition on the host that no request could meet on a gateway.
pub fn require_bare(check: &Check, written: &str) -> Result<()> {
    let finds =
        |expression, text: &str| Regex::new(expression).expect("it is sound").is_match(text);
    let is_dead = match check {
        Check::OneOf(hosts) => finds(&format!("(?m){NOT_BARE}"), &hosts.join("\n")),
        Check::Regex(own) => finds(ASKS_FOR_MORE, own) && !own.starts_with("(?i)"),
        Check::Networks(_) => false,
    };
    if !is_dead {
        Ok(())
    } else {
        Err(bad_input!(
            "a gateway has the host in lower case and with no port, so it cannot test {}. The \
         closest choice is the same host written that way",
            quoted(written)
        ))
    }
}

/// Counts the requests whose host a gateway would not take as the trace has it.
pub struct OddHosts(Option<Filter>);

impl OddHosts {
    /// `wants` must already hold the policy's fields.
    pub fn add_to(wants: &mut Wants) -> Result<Self> {
        let is_a_host =
            |name: &str| same_name(name, "host") || Meaning::of_name(name) == Meaning::Host;
        let Some(field) = wants
            .fields
            .iter()
            .find(|field| is_a_host(&field.name))
            .cloned()
        else {
            return Ok(Self(None));
        };
        let test = Filter::matching(&field.name, NOT_BARE)?;
        wants.add_test(&test, &field.place)?;
        Ok(Self(Some(test)))
    }

    pub fn warning(&self, workload: &Workload) -> Result<Option<String>> {
        let legend = &workload.legend;
        let Some(mark) = self
            .0
            .as_ref()
            .and_then(|test| legend.wants().mark_of(test))
        else {
            return Ok(None);
        };
        let odd: u64 = legend
            .profiles()
            .zip(workload.requests_by_profile()?)
            .filter(|&(profile, _)| legend.marks(profile).contains(&mark))
            .map(|(_, requests)| requests)
            .sum();
        Ok((odd > 0).then(|| {
            format!(
                "The prediction may be wrong for {}, whose host has a port or a capital. It takes \
                 the host as written, and a gateway does not. Log the bare host, as nginx's $host \
                 is.",
                plural(odd, "request")
            )
        }))
    }
}
