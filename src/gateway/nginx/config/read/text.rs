//! Reads text with variables in it, and regular expressions.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use pcre2::bytes::RegexBuilder;

use super::reader::Reader;
use crate::gateway::nginx::config::{Pattern, Piece, Template};
use crate::model::text::quoted;
use crate::model::{Place, Result};

pub fn read_template(reader: &mut Reader, text: &str, place: &Place) -> Result<Template> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        pieces.push(Piece::Text(before.into()));
        if let Some(digit @ b'1'..=b'9') = after.bytes().next() {
            pieces.push(Piece::Group((digit - b'0').into()));
            reader.uses_groups = true;
            rest = &after[1..];
            continue;
        }
        let is_in_a_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let name_and_rest = match after.strip_prefix('{') {
            Some(braced) => braced.split_once('}'),
            None => Some(
                after.split_at(
                    after
                        .find(|next| !is_in_a_name(next))
                        .unwrap_or(after.len()),
                ),
            ),
        };
        let Some((name, after)) = name_and_rest.filter(|(name, _)| !name.is_empty()) else {
            return Err(place.blame(format!(
                "a $ in {} is followed by no variable's name",
                quoted(text)
            )));
        };
        pieces.push(Piece::Variable(reader.variable(name, place)));
        rest = after;
    }
    pieces.push(Piece::Text(rest.into()));
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
    Ok(Template(pieces))
}

pub fn read_pattern(
    reader: &mut Reader,
    text: &str,
    ignores_case: bool,
    place: &Place,
) -> Result<Pattern> {
    let regex = match reader.regexes.entry((text.into(), ignores_case)) {
        Entry::Occupied(known) => Arc::clone(known.get()),
        Entry::Vacant(unknown) => {
            let compiled = RegexBuilder::new().caseless(ignores_case).build(text);
            let refused = |cause| {
                place.blame(format!(
                    "nginx would refuse the regular expression {}: {cause}",
                    quoted(text)
                ))
            };
            Arc::clone(unknown.insert(Arc::new(compiled.map_err(refused)?)))
        }
    };
    let mut named_groups = Vec::new();
    for (group, name) in regex.capture_names().iter().enumerate() {
        if let Some(variable) = name.as_ref().and_then(|name| reader.assigned(name)) {
            named_groups.push((group, variable));
        }
    }
    Ok(Pattern {
        regex,
        ignores_case,
        named_groups,
    })
}
