//! `--zone-key`: the nginx variables that, by the user's word, hold the trace's key.

use super::variables::{ADDRESS, PACKED_ADDRESS, plain_variable};
use crate::logs::{ChosenKey, Meaning, Selection};
use crate::model::text::quoted;
use crate::model::{Result, bad_input};
use crate::option_name::OptionName;

/// The variables are checked against fields whose meaning is known, and trusted for the rest.
pub fn check(variables: &str, selection: &Selection) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"$_:".contains(&byte);
    if !variables.starts_with('$') || !variables.bytes().all(is_plain) {
        return Err(bad_input!([
            OptionName::ZoneKey,
            format!(
                " {} must be nginx variables, such as '$http_x_api_key'",
                quoted(variables)
            )
        ]));
    }
    let parts = &selection.key;
    let given: Vec<&str> = variables
        .split(['$', ':'])
        .filter(|name| !name.is_empty())
        .collect();
    let is_given = |variable: &str| given.contains(&&variable[1..]);
    let is_by_address = |name: &&str| [&ADDRESS[1..], &PACKED_ADDRESS[1..]].contains(name);
    let is_covered = |part: &ChosenKey| match &part.field.meaning {
        _ if part.hop.is_some() || part.prefix.is_some() => true,
        Meaning::PlainKey => true,
        Meaning::Unknown => !given.iter().all(is_by_address),
        Meaning::Address => given.iter().any(is_by_address),
        Meaning::PathAsSent => is_given("$uri"),
        meaning => plain_variable(meaning).is_some_and(|variable| is_given(&variable)),
    };
    let is_all_known = parts
        .iter()
        .all(|part| !matches!(part.field.meaning, Meaning::PlainKey | Meaning::Unknown));
    let adds_a_part = is_all_known && given.len() > parts.len();
    if let Some(key) = selection
        .describe_key()
        .filter(|_| adds_a_part || !parts.iter().all(is_covered))
    {
        return Err(bad_input!([
            "the traffic is keyed by {key}, so a prediction would not hold for a zone keyed \
                 by {variables}. Name the field that holds that with ",
            OptionName::Key,
            ", or drop ",
            OptionName::ZoneKey
        ]));
    }
    Ok(())
}

/// Whether nginx's key is empty for a request that lacks what the variables hold.
pub fn may_be_empty(variables: &str) -> bool {
    !variables.contains(':') && !variables.contains(&ADDRESS[1..])
}
