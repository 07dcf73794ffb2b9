//! Finds the source of each variable that is in use.

use super::geo::read_geo;
use super::map::read_map;
use super::reader::Reader;
use super::text::read_template;
use crate::gateway::nginx::config::{Input, Source};
use crate::model::{Place, Result};
use crate::policy::{Point, assumption_flag};

/// Stands for the folder that files are served from, whose real name does not matter.
pub const ROOT: &str = "/document-root";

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
        "http_x_real_ip" => &["x_real_ip"],
        _ => &[],
    }
}

/// What the variable is taken to be if the trace lacks it, and a value that would settle that.
fn guess_about(variable: &str) -> (&'static str, &'static str) {
    match variable {
        "request_uri" => ("/", "/"),
        "request_method" => ("GET", "GET"),
        "host" | "http_host" => ("the server's name", "NAME"),
        "scheme" => ("that of the server's first listen line", "https"),
        "server_port" => ("that of the server's first listen line", "PORT"),
        "server_addr" => ("that of the server's first listen line", "ADDRESS"),
        "server_protocol" => ("HTTP/1.1", "HTTP/1.1"),
        _ => ("empty, or as a whole key the client's own", ""),
    }
}

pub fn read_input(reader: &mut Reader, name: &str, place: &Place) -> Input {
    let is_for_it = |(variable, _): &&(String, String)| {
        variable.trim_start_matches('$').eq_ignore_ascii_case(name)
    };
    let own = reader
        .own_fields
        .iter()
        .find(is_for_it)
        .map(|(_, field)| field.clone());
    let names = own
        .as_deref()
        .into_iter()
        .chain([name])
        .chain(usual_names(name).iter().copied());
    let (guess, example) = guess_about(name);
    let text =
        format!("The log has no field for ${name}. Until it has, the value is taken to be {guess}");
    reader.inputs.insert(name.into());
    Input {
        fields: names.map(|name| reader.field(name)).collect(),
        assumed: reader.assumed.value_of(name).map(String::from),
        if_missing: reader.doubt(place, text, assumption_flag(name, example)),
        if_a_dash: reader.open(Point::Dashes, place),
    }
}

/// If nginx sets the variable only after the limiter, returns what the limiter sees.
fn early_value(name: &str) -> Option<&'static str> {
    const LATE_FAMILIES: [&str; 3] = ["upstream_", "sent_http_", "sent_trailer_"];
    match name {
        "body_bytes_sent" | "bytes_sent" => Some("0"),
        "request_time" => Some("0.000"),
        "gzip_ratio" | "limit_conn_status" | "limit_req_status" | "proxy_host" | "proxy_port"
        | "request_body" | "request_body_file" | "request_completion" => Some(""),
        _ => LATE_FAMILIES
            .iter()
            .any(|family| name.starts_with(family))
            .then_some(""),
    }
}

pub fn source_of(reader: &mut Reader, name: &str, place: &Place) -> Result<Source> {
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
    let mut alias = |text: &str| read_template(reader, text, place).map(Source::Alias);
    Ok(match name {
        "binary_remote_addr" => Source::PackedAddress,
        "remote_addr" => Source::Address,
        "realip_remote_addr" => Source::Peer,
        "request_method" => Source::Method,
        "host" => Source::Host,
        "request_uri" => Source::RequestUri,
        "uri" | "document_uri" => Source::Uri,
        "args" | "query_string" => Source::Arguments,
        "is_args" => Source::HasArguments,
        "server_name" => Source::ServerName,
        "server_addr" => Source::ServerAddress,
        "server_port" => Source::Port,
        "scheme" => Source::Scheme,
        "https" => Source::Https,
        "status" => Source::Status,
        "request" => Source::RequestLine(
            read_template(
                reader,
                "$request_method $request_uri $server_protocol",
                place,
            )?,
            read_input(reader, name, place),
        ),
        "document_root" | "realpath_root" => alias(ROOT)?,
        "request_filename" => alias("$document_root$uri")?,
        "fastcgi_script_name" => alias("$uri")?,
        "server_protocol" => Source::Protocol(
            read_input(reader, name, place),
            read_input(reader, "request", place),
        ),
        _ if reader.assigned_names.contains(name) => Source::Assigned,
        _ if reader.found.set_after_auth.contains(name) => Source::Late(""),
        _ => match (
            early_value(name),
            name.strip_prefix("arg_"),
            name.strip_prefix("cookie_"),
        ) {
            (Some(value), ..) => Source::Late(value),
            (_, Some(argument), _) => {
                Source::Argument(argument.into(), read_input(reader, name, place))
            }
            (.., Some(cookie)) => Source::Cookie(
                cookie.into(),
                read_input(reader, name, place),
                read_input(reader, "http_cookie", place),
            ),
            _ => Source::Input(read_input(reader, name, place)),
        },
    })
}
