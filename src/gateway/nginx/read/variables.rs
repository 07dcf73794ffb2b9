//! Where each variable gets its value: from the configuration, or from a field of the trace.

use super::geo::Geo;
use super::map::Map;
use super::reader::Reader;
use super::template::Template;
use crate::model::{Place, Result};

pub type VariableId = usize;

pub enum Source {
    Map(Map),
    Geo(Geo),
    /// Only a `set` or a named group gives it a value.
    Assigned,
    /// It is another way to write this text.
    Alias(Template),
    Input(Input),
    /// The address as the 4 or 16 bytes that nginx keeps.
    PackedAddress,
    Address,
    Host,
    RequestUri,
    Uri,
    Arguments,
    HasArguments,
    /// The argument's name, and a field of its own, for a log that lacks the query.
    Argument(String, Input),
    /// The cookie's name, a field of its own, and the whole header.
    Cookie(String, Input, Input),
    ServerName,
}

/// A value that comes from the trace.
#[derive(Default)]
pub struct Input {
    /// The places among the router's fields that may hold it. The first that the trace has is used.
    pub fields: Vec<usize>,
    pub assumed: Option<String>,
    /// The doubt if the trace has none of the fields, and the doubt if the value is a dash.
    pub if_missing: usize,
    pub if_a_dash: usize,
}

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

impl Reader<'_> {
    /// Numbers a variable, which is from then on in use.
    pub fn variable(&mut self, name: &str, place: &Place) -> VariableId {
        let name = name.to_ascii_lowercase();
        self.variables
            .iter()
            .position(|(known, _)| *known == name)
            .unwrap_or_else(|| {
                self.variables.push((name, place.clone()));
                self.variables.len() - 1
            })
    }

    /// Notes that something gives the variable a value. Returns its number if it is in use.
    pub fn assigned(&mut self, name: &str) -> Option<VariableId> {
        let name = name.to_ascii_lowercase();
        let variable = self.variables.iter().position(|(known, _)| *known == name);
        self.assigned_names.insert(name);
        variable
    }

    /// `without_it` says what is done if the trace lacks the variable.
    pub fn input(&mut self, name: &str, place: &Place, without_it: &str) -> Input {
        let names = [name].into_iter().chain(usual_names(name).iter().copied());
        let assumed = self
            .assumed
            .iter()
            .rfind(|assumed| assumed.variable == name);
        let missing = format!(
            "the trace has no field for ${name}, so {without_it}. Log it, or give --assume \
             {name}=VALUE"
        );
        let dash = format!(
            "the trace has - for ${name}, which is taken for a real value. If it means none, \
             leave the cell empty"
        );
        Input {
            fields: names.map(|name| self.field(name)).collect(),
            assumed: assumed.map(|assumed| assumed.value.clone()),
            if_missing: self.doubt(place, missing, false),
            if_a_dash: self.doubt(place, dash, false),
        }
    }

    fn field(&mut self, name: &str) -> usize {
        self.fields
            .iter()
            .position(|known| known == name)
            .unwrap_or_else(|| {
                self.fields.push(name.into());
                self.fields.len() - 1
            })
    }

    pub fn source_of(&mut self, name: &str, place: &Place) -> Result<Source> {
        const EMPTY: &str = "it is taken to be empty";
        let defines_it = |last: &String| {
            last.strip_prefix('$')
                .is_some_and(|last| last.eq_ignore_ascii_case(name))
        };
        let mut tables = self
            .http
            .iter()
            .filter(|directive| ["map", "geo"].contains(&&*directive.name));
        if let Some(table) = tables.rfind(|table| table.arguments.last().is_some_and(defines_it)) {
            return Ok(match (&*table.name, table.arguments.len()) {
                ("map", 2) => Source::Map(self.map(table)?),
                ("geo", 1 | 2) => Source::Geo(self.geo(table)?),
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
            "request" => {
                Source::Alias(self.template("$request_method $request_uri HTTP/1.1", place)?)
            }
            _ if self.assigned_names.contains(name) => Source::Assigned,
            _ => match (name.strip_prefix("arg_"), name.strip_prefix("cookie_")) {
                (Some(argument), _) => {
                    Source::Argument(argument.into(), self.input(name, place, EMPTY))
                }
                (_, Some(cookie)) => Source::Cookie(
                    cookie.into(),
                    self.input(name, place, EMPTY),
                    self.input("http_cookie", place, EMPTY),
                ),
                _ => Source::Input(self.input(name, place, EMPTY)),
            },
        })
    }
}
