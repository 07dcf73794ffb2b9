//! Whether two rules can apply to one request.

use crate::policy::WrittenRule;
use crate::trace::field::{Filter, Test, same_name};

/// Returns false only if the rules are certain never to apply together.
pub fn may_overlap(one: &WrittenRule, other: &WrittenRule) -> bool {
    let are_tiers = one.group.is_some() && one.group == other.group;
    let mut pairs = one
        .conditions
        .iter()
        .flat_map(|mine| other.conditions.iter().map(move |theirs| (mine, theirs)));
    !are_tiers
        && !pairs.any(|(mine, theirs)| {
            excludes(&mine.filter, &theirs.filter) || excludes(&theirs.filter, &mine.filter)
        })
}

/// Whether no value that passes `one` passes `other`.
fn excludes(one: &Filter, other: &Filter) -> bool {
    let none_passes = |values: &[String]| !values.iter().any(|value| other.keeps(value.as_bytes()));
    same_name(&one.field, &other.field)
        && !(one.keeps_if_absent() && other.keeps_if_absent())
        && match &one.test {
            _ if one.to_string() == other.opposite().to_string() => true,
            _ if one.negated => false,
            Test::Equals(value) => none_passes(std::slice::from_ref(value)),
            Test::In(set) => !set.has_addresses() && none_passes(&set.items),
            Test::Matches(_) => match (start_of(one), start_of(other)) {
                (Some(mine), Some(theirs)) => {
                    !mine.starts_with(theirs) && !theirs.starts_with(mine)
                }
                _ => false,
            },
        }
}

fn start_of(filter: &Filter) -> Option<&str> {
    match &filter.test {
        Test::Matches(regex) if !filter.negated => fixed_start(regex.as_str()),
        _ => None,
    }
}

/// The text that every match must start with, as `/api/` for `^/api/.*`.
pub fn fixed_start(expression: &str) -> Option<&str> {
    let expression = expression
        .strip_prefix('^')
        .filter(|rest| !rest.contains('|'))?;
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "/_-".contains(character);
    let rest = expression.trim_start_matches(is_plain);
    // In PCRE, a quantifier reaches back past a comment or an empty quotation.
    let marks = ["?", "*", "{", "(?#", r"\Q", r"\E"];
    let is_last_optional = marks.iter().any(|mark| rest.starts_with(mark));
    expression.get(..(expression.len() - rest.len()).checked_sub(is_last_optional.into())?)
}
