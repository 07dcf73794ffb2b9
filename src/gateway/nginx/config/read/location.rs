//! Reads the inside of a server or of a location.

use super::limit_conn::add_connections;
use super::reader::Reader;
use super::script::read_script;
use super::settings::{Settings, read_settings};
use super::text::read_pattern;
use super::unseen::note_unlogged;
use crate::gateway::nginx::config::{Block, Form};
use crate::gateway::nginx::parse::Directive;
use crate::model::Result;

pub fn read_block(
    reader: &mut Reader,
    directives: &[Directive],
    outer: &Settings,
) -> Result<Block> {
    let mut settings = read_settings(reader, directives, outer)?;
    let named = |name| Directive::named(directives, name);
    let mut locations = Vec::new();
    for location in named("location") {
        locations.push((
            read_form(reader, location)?,
            read_block(reader, location.children(), &settings)?,
        ));
    }
    let usual_methods = named("limit_except").next().map(|directive| {
        let mut methods: Vec<String> = directive
            .words()
            .into_iter()
            .map(str::to_uppercase)
            .collect();
        if directive.words().contains(&"GET") {
            methods.push("HEAD".into());
        }
        methods
    });
    add_connections(
        reader,
        &settings.connections,
        &mut settings.route,
        &mut settings.doubts,
    );
    note_unlogged(reader, directives, &settings.route);
    let mut replaced = settings.replaced_statuses.iter();
    let if_refused = replaced.find(|(status, _)| *status == settings.route.refusal_status);
    Ok(Block {
        if_refused: if_refused.map(|&(_, doubt)| doubt),
        route: reader.route(settings.route),
        script: read_script(reader, directives)?,
        doubts: settings.doubts,
        detours: settings.detours,
        is_internal: named("internal").next().is_some(),
        is_proxied: directives
            .iter()
            .any(|directive| directive.name.ends_with("_pass")),
        usual_methods,
        locations,
    })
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
