//! Finds the source of each variable that is in use.

use super::geo::read_geo;
use super::map::read_map;
use super::reader::Reader;
use super::text::read_template;
use crate::gateway::nginx::config::{Input, Source};
use crate::model::{Place, Result};

/// The names that logs give to a variable, besides its own.
fn usual_names(variable: &str) -> &'static [&'static str] {
    match variable {
        "remote_addr" => &["ip"],
        "request_uri" => &["url", "uri", "path"],
        "request_method" => &["method"],
        "host" => &["http_host", "vhost", "authority", "server_name"],
        "http_host" => &["host"],
        "http_user_agent" => &["agent"],
        "http_referer" => &["referer"],
        "http_x_forwarded_for" => &["forwarded-for"],
        "http_x_api_key" => &["x_api_key", "api_key"],
        "remote_user" => &["user"],
        "server_protocol" => &["protocol"],
        _ => &[],
    }
}

/// `without_it` says what is done if the trace lacks the variable.
pub fn read_input(reader: &mut Reader, name: &str, place: &Place, without_it: &str) -> Input {
    let names = [name].into_iter().chain(usual_names(name).iter().copied());
    let assumed = reader.assumed.value_of(name).map(String::from);
    let missing = format!(
        "the trace has no field for ${name}, so {without_it}. Log the variable, or give --assume \
         {name}=VALUE"
    );
    let dash = format!(
        "the trace has - for ${name}, and the dash is read as a real value. If it means no value, \
         leave the cell empty"
    );
    Input {
        fields: names.map(|name| reader.field(name)).collect(),
        assumed,
        if_missing: reader.doubt(place, missing, false),
        if_a_dash: reader.doubt(place, dash, false),
    }
}

pub fn source_of(reader: &mut Reader, name: &str, place: &Place) -> Result<Source> {
    const EMPTY: &str = "the variable is assumed to be empty";
    let defines_it = |last: &String| {
        last.strip_prefix('$')
            .is_some_and(|last| last.eq_ignore_ascii_case(name))
    };
    let mut tables = reader
        .http
        .iter()
        .filter(|directive| ["map", "geo"].contains(&&*directive.name));
    if let Some(table) = tables.rfind(|table| table.arguments.last().is_some_and(defines_it)) {
        return Ok(match (&*table.name, table.arguments.len()) {
            ("map", 2) => Source::Map(read_map(reader, table)?),
            ("geo", 1 | 2) => Source::Geo(read_geo(reader, table)?),
            _ => return Err(table.malformed("map $source $result { … } or geo $result { … }")),
        });
    }
    Ok(match name {
        "binary_remote_addr" => Source::PackedAddress,
        "remote_addr" => Source::Address,
        "host" => Source::Host,
        "request_uri" => Source::RequestUri,
        "uri" | "document_uri" => Source::Uri,
        "args" | "query_string" => Source::Arguments,
        "is_args" => Source::HasArguments,
        "server_name" => Source::ServerName,
        "request" => Source::Alias(read_template(
            reader,
            "$request_method $request_uri HTTP/1.1",
            place,
        )?),
        _ if reader.assigned_names.contains(name) => Source::Assigned,
        _ => match (name.strip_prefix("arg_"), name.strip_prefix("cookie_")) {
            (Some(argument), _) => {
                Source::Argument(argument.into(), read_input(reader, name, place, EMPTY))
            }
            (_, Some(cookie)) => Source::Cookie(
                cookie.into(),
                read_input(reader, name, place, EMPTY),
                read_input(reader, "http_cookie", place, EMPTY),
            ),
            _ => Source::Input(read_input(reader, name, place, EMPTY)),
        },
    })
}
