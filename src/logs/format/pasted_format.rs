//! nginx's `log_format` and Apache's `LogFormat`, as they are pasted from a configuration.

use std::str::FromStr;

use super::template::{Piece, Shape, Template, pieces_of};
use crate::model::parse::deserialize_from_text;
use crate::model::text::quoted;
use crate::model::{Error, Result, bad_input};

#[derive(Debug, Clone)]
pub struct PastedFormat {
    pub template: Template,
    /// The `strftime` pattern of the time field, if the format gives one.
    pub time_format: Option<String>,
    /// Whether the time is the request's end. For nginx this is `None`, since the name of the
    /// variable tells.
    pub time_is_end: Option<bool>,
    /// With `escape=json` or `escape=none`, nginx writes nothing for no value, and not a dash.
    pub leaves_absent_empty: bool,
    /// Whether its only path is nginx's `$uri`, which is the one after any redirect.
    pub has_only_final_paths: bool,
}

impl PastedFormat {
    pub fn of_nginx(text: &str, leaves_absent_empty: bool) -> Self {
        let names = Template::new(pieces_of(text)).names();
        let has = |wanted: &str| {
            names
                .iter()
                .any(|name| name.split('+').any(|name| name == wanted))
        };
        Self {
            template: Template::new(pieces_of(
                &text.replace("$uri$is_args$args", "$request_uri"),
            )),
            time_format: None,
            time_is_end: None,
            leaves_absent_empty,
            has_only_final_paths: has("uri") && !has("request") && !has("request_uri"),
        }
    }
}

impl FromStr for PastedFormat {
    type Err = Error;
    fn from_str(pasted: &str) -> Result<Self> {
        let text = format_text(pasted.trim())?;
        let text = text.trim();
        let names_a_variable =
            |after: &str| after.starts_with(|c: char| c.is_ascii_alphabetic() || c == '{');
        let format = if text.split('$').skip(1).any(names_a_variable) {
            Self::of_nginx(
                text,
                pasted.contains("escape=json") || pasted.contains("escape=none"),
            )
        } else {
            of_apache(&text.replace("%U%q", "%{request_uri}x"))?
        };
        if format.template.names().is_empty() {
            return Err(bad_input!(
                "{} has no field such as $remote_addr or %h. Give the format itself, not its \
                 name, and in single quotes so that the shell leaves it alone",
                quoted(pasted)
            ));
        }
        Ok(format)
    }
}

deserialize_from_text!(PastedFormat);

/// Strips the directive, the format's name and the quotes, leaving the format itself.
fn format_text(pasted: &str) -> Result<String> {
    let directive = pasted
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let is_wrapped =
        pasted.starts_with('\'') || (pasted.starts_with('"') && pasted.contains("\\\""));
    let is_directive = ["log_format", "logformat", "customlog"].contains(&directive.as_str());
    if !is_directive && !is_wrapped {
        return Ok(unescaped(pasted));
    }
    let words = words_of(pasted)?;
    let format = match directive.as_str() {
        // nginx joins all the strings after the name.
        "log_format" => words
            .iter()
            .skip(2)
            .filter(|word| !word.starts_with("escape="))
            .cloned()
            .collect(),
        "logformat" => words.get(1).cloned().unwrap_or_default(),
        "customlog" => words.get(2).cloned().unwrap_or_default(),
        _ if pasted.starts_with('"') => words[0].clone(),
        _ => words.concat(),
    };
    Ok(format)
}

/// A directive's words, up to any semicolon that ends it. Quotes hold a word together, and `#`
/// begins a comment.
fn words_of(directive: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    let mut rest = directive;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\\');
        let length = match rest.chars().next() {
            None | Some(';') => return Ok(words),
            Some('#') => rest.find('\n').unwrap_or(rest.len()),
            Some(quote @ ('"' | '\'')) => {
                let closing = closing_quote(rest, quote).ok_or_else(|| {
                    bad_input!(
                        "the quote at {} is never closed. Paste the whole directive",
                        quoted(rest)
                    )
                })?;
                words.push(unescaped(&rest[1..closing]));
                closing + 1
            }
            Some(_) => {
                let length = rest
                    .find(|c: char| c.is_whitespace() || c == ';')
                    .unwrap_or(rest.len());
                words.push(rest[..length].into());
                length
            }
        };
        rest = &rest[length..];
    }
}

fn closing_quote(text: &str, quote: char) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    loop {
        match characters.next()? {
            (at, character) if character == quote => return Some(at),
            (_, '\\') => drop(characters.next()),
            _ => {}
        }
    }
}

fn unescaped(text: &str) -> String {
    let unescape = |part: &str| {
        part.replace("\\\"", "\"")
            .replace("\\'", "'")
            .replace("\\t", "\t")
            .replace("\\n", "\n")
            .replace("\\\n", "")
    };
    text.split("\\\\")
        .map(unescape)
        .collect::<Vec<_>>()
        .join("\\")
}

/// The nginx variable for each of Apache's letters, so that the fields of both have the same names.
const APACHE_LETTERS: &[(char, &str)] = &[
    ('a', "remote_addr"),
    ('A', "server_addr"),
    ('b', "body_bytes_sent"),
    ('B', "body_bytes_sent"),
    ('D', "request_time_us"),
    ('f', "request_filename"),
    ('h', "remote_host"),
    ('H', "server_protocol"),
    ('I', "request_length"),
    ('k', "connection_requests"),
    ('l', "ident"),
    ('L', "log_id"),
    ('m', "request_method"),
    ('O', "bytes_sent"),
    ('p', "server_port"),
    ('P', "pid"),
    ('q', "query_string"),
    ('r', "request"),
    ('R', "handler"),
    ('s', "status"),
    ('S', "bytes_transferred"),
    ('T', "request_time"),
    ('u', "remote_user"),
    ('U', "uri"),
    ('v', "server_name"),
    ('V', "host"),
    ('X', "connection_status"),
];

/// Parses Apache's `LogFormat`.
fn of_apache(text: &str) -> Result<PastedFormat> {
    let mut pieces = Vec::new();
    let mut time = TimeParts::default();
    let mut rest = text;
    while let Some((fixed, directive)) = rest.split_once('%') {
        // Status conditions and `<` or `>` (the original or the final request) do not affect the
        // line's layout, so they are skipped.
        let directive =
            directive.trim_start_matches(|c: char| c.is_ascii_digit() || "<>!,".contains(c));
        let braced = directive
            .strip_prefix('{')
            .and_then(|inner| inner.split_once('}'));
        let (argument, after) = braced.unwrap_or(("", directive));
        let letter = after.chars().next().unwrap_or(' ');
        rest = after.get(letter.len_utf8()..).unwrap_or_default();
        if letter == 't' && !argument.is_empty() {
            time.add(fixed, argument, &mut pieces);
            continue;
        }
        pieces.push(Piece::Fixed(fixed.into()));
        let named = |prefix: &str| {
            Piece::field(&(prefix.to_owned() + &argument.to_lowercase().replace('-', "_")))
        };
        match letter {
            '%' => pieces.push(Piece::Fixed("%".into())),
            't' => pieces.extend(pieces_of("[$time_local]")),
            'i' => pieces.push(named("http_")),
            'o' => pieces.push(named("sent_http_")),
            'C' => pieces.push(named("cookie_")),
            'e' | 'n' | 'x' => pieces.push(named("")),
            'a' if argument == "c" => pieces.push(Piece::field("realip_remote_addr")),
            'T' if matches!(argument, "ms" | "us") => pieces.push(named("request_time_")),
            'p' if argument == "remote" => pieces.push(Piece::field("remote_port")),
            _ => match APACHE_LETTERS.iter().find(|&&(known, _)| known == letter) {
                Some((_, name)) => pieces.push(Piece::field(name)),
                None => {
                    let shown = quoted(format!("%{directive}"));
                    return Err(bad_input!(
                        "{shown} does not begin with a directive of Apache's LogFormat. Mend it"
                    ));
                }
            },
        }
    }
    pieces.push(Piece::Fixed(rest.into()));
    Ok(PastedFormat {
        template: Template::new(pieces),
        time_format: time.is_a_date.then_some(time.format),
        time_is_end: Some(time.is_the_end),
        leaves_absent_empty: false,
        has_only_final_paths: false,
    })
}

/// Apache writes a finer time as several directives in a row, as in `%{%T}t.%{msec_frac}t`. They
/// make one field.
#[derive(Default)]
struct TimeParts {
    format: String,
    is_a_date: bool,
    /// Apache logs a request's arrival, unless the directive starts with `end:`.
    is_the_end: bool,
    /// The field's place among the pieces, once it has one.
    place: Option<usize>,
}

impl TimeParts {
    /// `fixed` is the text between this directive and the one before it.
    fn add(&mut self, fixed: &str, argument: &str, pieces: &mut Vec<Piece>) {
        let is_the_end = argument.starts_with("end:");
        let argument = argument
            .trim_start_matches("begin:")
            .trim_start_matches("end:");
        let part = match argument {
            "msec_frac" | "usec_frac" => "%f",
            "sec" | "msec" | "usec" => "",
            strftime => strftime,
        };
        match self.place {
            Some(place) if place + 1 == pieces.len() && is_the_end == self.is_the_end => {
                self.format += fixed;
            }
            Some(_) => {
                let shape = Shape::Time(part.matches(' ').count());
                return pieces.extend([
                    Piece::Fixed(fixed.into()),
                    Piece::Field {
                        name: "other_time".into(),
                        shape,
                    },
                ]);
            }
            None => {
                pieces.extend([Piece::Fixed(fixed.into()), Piece::field("time")]);
                self.place = Some(pieces.len() - 1);
                self.is_a_date = !part.is_empty();
                self.is_the_end = is_the_end;
            }
        }
        self.format += part;
        let shape = Shape::Time(self.format.matches(' ').count());
        pieces.pop();
        pieces.push(Piece::Field {
            name: "time".into(),
            shape,
        });
    }
}
