//! Reads the inside of a server or of a location.

use super::handling::read_handling;
use super::reader::Reader;
use super::script::read_script;
use super::settings::{Settings, read_settings};
use super::text::read_pattern;
use crate::gateway::nginx::config::{Block, Form, Handling, LocationIndex, OtherMethods};
use crate::gateway::nginx::parse::Directive;
use crate::model::Result;

/// `settings` are the block's own.
pub fn read_block(
    reader: &mut Reader,
    directives: &[Directive],
    settings: Settings,
    is_a_location: bool,
) -> Result<Block> {
    let mut locations = Vec::new();
    for location in Directive::named(directives, "location") {
        let form = read_form(reader, location)?;
        let own = read_settings(reader, location.children(), &settings)?;
        let block = read_block(reader, location.children(), own, true)?;
        note_unlogged(reader, location, &form, &block);
        locations.push((form, block));
    }
    let handling = settings.handling;
    let limit_except = Directive::named(directives, "limit_except").next();
    let other_methods =
        limit_except.map(|directive| read_other_methods(reader, directive, &handling));
    Ok(Block {
        other_methods: other_methods.transpose()?,
        limits: settings.lines.add_to(reader, &handling),
        script: read_script(reader, directives, is_a_location.then_some(&handling))?,
        early_code: settings.early_code,
        real_ip: settings.real_ip,
        is_internal: settings.is_internal,
        handling,
        index: LocationIndex::of(&locations),
        locations,
    })
}

fn read_other_methods(
    reader: &mut Reader,
    directive: &Directive,
    outer: &Handling,
) -> Result<OtherMethods> {
    let mut listed: Vec<String> = directive
        .words()
        .into_iter()
        .map(str::to_uppercase)
        .collect();
    if listed.iter().any(|method| method == "GET") {
        listed.push("HEAD".into());
    }
    Ok(OtherMethods {
        listed,
        handling: read_handling(reader, directive.children(), outer.inside())?,
    })
}

/// Notes a location whose requests use up limits, but are not logged. One that has a single path,
/// such as /favicon.ico, or that serves nobody, has too few requests to matter.
fn note_unlogged(reader: &mut Reader, location: &Directive, form: &Form, block: &Block) {
    let named = |name| Directive::named(location.children(), name);
    let serves_nobody =
        named("return").next().is_some() || block.handling.access[..] == [(false, None)];
    if serves_nobody || matches!(form, Form::Exact(_)) {
        return;
    }
    let uses = &reader.found.limits.rates[block.limits.rates].uses;
    let zones = Vec::from_iter(uses.iter().map(|used| used.rule));
    let off = named("access_log").find(|log| log.words() == ["off"]);
    if let Some(off) = off.filter(|_| !zones.is_empty()) {
        reader.found.unlogged.push((off.place.clone(), zones));
    }
}

fn read_form(reader: &mut Reader, location: &Directive) -> Result<Form> {
    let (modifier, text) = match location.words()[..] {
        [modifier, text] => (modifier, text),
        [joined] => {
            let modifier = ["=", "~*", "~"]
                .into_iter()
                .find(|modifier| joined.starts_with(modifier));
            joined.split_at(modifier.map_or(0, str::len))
        }
        _ => ("?", ""),
    };
    Ok(match modifier {
        "=" => Form::Exact(text.into()),
        "~" | "~*" => Form::Regex(read_pattern(
            reader,
            text,
            modifier == "~*",
            &location.place,
        )?),
        "" if text.starts_with('@') => Form::Named(text.into()),
        "" | "^~" => Form::Prefix(text.into(), modifier == "^~"),
        _ => {
            return Err(
                location.malformed("location /api/ { … }, with a regular expression in quotes")
            );
        }
    })
}
