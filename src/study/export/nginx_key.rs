//! Translates a trace's key and filters into the key of an nginx zone.
//!
//! nginx never limits a request whose key is empty. So a filter is a `map` that gives the key for
//! the requests that pass it, and an empty string for the others.

use super::order::Order;
use crate::model::text::quoted;
use crate::model::{OptionName, Result, bad_input};
use crate::trace::read::{ChosenField, ChosenKey, Filter, Hop, Meaning, Prefix, Test};

const ADDRESS: &str = "$remote_addr";
const PACKED_ADDRESS: &str = "$binary_remote_addr";

pub struct ZoneKey {
    /// The `map` blocks that the expression needs.
    pub maps: String,
    pub expression: String,
    /// The key that the trace gives to requests whose nginx key is empty, if that can happen.
    pub when_empty: Option<Vec<u8>>,
    pub assumes_addresses: bool,
    pub notes: Vec<String>,
}

impl ZoneKey {
    pub fn of(order: &Order, name: &str) -> Result<Self> {
        let mut maps = Maps::named(name);
        let mut key = Self {
            maps: String::new(),
            expression: String::new(),
            when_empty: None,
            assumes_addresses: false,
            notes: Vec::new(),
        };
        let parts = &order.selection.key[..];
        let is_unnamed = parts
            .iter()
            .all(|part| part.field.meaning == Meaning::PlainKey);
        match order.zone_key.as_deref() {
            _ if order.is_global => {
                key.expression = "all".into();
                key.notes.push("All clients share this one limit.".into());
            }
            Some(variables) => key.take_from_user(order, variables)?,
            None if is_unnamed && parts.iter().all(|part| part.hop.is_none()) => {
                key.expression = maps.address(parts.first().and_then(|part| part.prefix))?;
                key.assumes_addresses = true;
                key.notes.push(
                    "Each client address has its own limit. If your clients are told apart \
                     otherwise, give --zone-key."
                        .into(),
                );
            }
            None => key.take_from_fields(order, &mut maps)?,
        }
        for (field, filter) in order.selection.filters.iter().rev() {
            let is_the_key = matches!(parts, [only] if only.field.name == field.name);
            let variable = match order
                .zone_key
                .as_deref()
                .filter(|_| is_the_key && field.meaning != Meaning::Address)
            {
                Some(variables) => variables.into(),
                None if is_the_key && key.assumes_addresses => ADDRESS.into(),
                None => maps.variable(field).ok_or_else(|| cannot_filter(filter))?,
            };
            key.expression = maps.filter(&variable, filter, &key.expression)?;
        }
        key.notes.push(match order.selection.describe_filters() {
            Some(filters) => {
                format!("nginx counts only the requests where {filters}, and each as 1.")
            }
            None => "nginx counts every request where limit_req applies, and each as 1.".into(),
        });
        if maps.count > 0 {
            key.notes.push(
                "A map's regular expression resets $1, so use named captures in the locations \
                 that this limits."
                    .into(),
            );
        }
        Ok(Self {
            maps: maps.text,
            ..key
        })
    }

    /// Uses the variables that the user named as the key. They are checked against fields whose
    /// meaning is known, and trusted for the rest.
    fn take_from_user(&mut self, order: &Order, variables: &str) -> Result<()> {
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
        let parts = &order.selection.key;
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
        let described = order.selection.describe_key();
        let is_all_known = parts
            .iter()
            .all(|part| !matches!(part.field.meaning, Meaning::PlainKey | Meaning::Unknown));
        let adds_a_part = is_all_known && given.len() > parts.len();
        if let Some(key) = described
            .as_ref()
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
        self.expression = variables.into();
        self.notes.extend(
            described.map(|key| format!("{variables} must hold what the traffic has as {key}.")),
        );
        self.notes
            .push("nginx does not limit a request whose key is empty.".into());
        if !variables.contains(':') && !given.iter().any(is_by_address) {
            self.when_empty = Some(vec!["-"; parts.len().max(1)].join("|").into());
        }
        Ok(())
    }

    fn take_from_fields(&mut self, order: &Order, maps: &mut Maps) -> Result<()> {
        let parts = &order.selection.key;
        let variables: Vec<String> = parts
            .iter()
            .map(|part| maps.key_part(part))
            .collect::<Result<_>>()?;
        self.expression = variables.join("|");
        if let [
            ChosenKey {
                field, hop: None, ..
            },
        ] = &parts[..]
        {
            if field.meaning == Meaning::Address {
                self.notes
                    .push("Each client address has its own limit.".into());
            } else {
                self.when_empty = Some(b"-".into());
                self.notes.push(format!(
                    "nginx does not limit a request that has no {}.",
                    quoted(&field.name)
                ));
            }
        }
        Ok(())
    }
}

fn cannot_filter(filter: &Filter) -> crate::Error {
    bad_input!([
        format!(
            "nginx cannot choose requests by {}: it does not know that field when a request \
             comes, so a prediction would not hold. Filter on the method, path, address or a \
             header, or drop this ",
            quoted(filter.to_string())
        ),
        OptionName::Where
    ])
}

/// The variable that holds a field as the log has it, where that needs no map.
fn plain_variable(meaning: &Meaning) -> Option<String> {
    let named = |prefix: &str, name: &str| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            .then(|| format!("{prefix}{name}"))
    };
    match meaning {
        Meaning::Address => Some(ADDRESS.into()),
        Meaning::Method => Some("$request_method".into()),
        Meaning::Path => Some("$uri".into()),
        Meaning::PathAndQuery => Some("$request_uri".into()),
        Meaning::Host => Some("$host".into()),
        Meaning::User => Some("$remote_user".into()),
        Meaning::Header(name) => named("$http_", name),
        Meaning::Argument(name) => named("$arg_", name),
        Meaning::Cookie(name) => named("$cookie_", name),
        Meaning::PathAsSent | Meaning::PlainKey | Meaning::Unknown => None,
    }
}

/// Quotes and escapes text so that nginx reads it as one word.
pub(super) fn nginx_string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

pub(super) struct Maps<'a> {
    name: &'a str,
    pub text: String,
    count: usize,
    /// The variable that holds the path as it was sent, once that has a map.
    path: Option<String>,
}

impl<'a> Maps<'a> {
    /// The variables' names start with `name`.
    pub fn named(name: &'a str) -> Self {
        Self {
            name,
            text: String::new(),
            count: 0,
            path: None,
        }
    }

    fn new_variable(&mut self) -> String {
        self.count += 1;
        format!("${}_{}", self.name, self.count)
    }

    /// Writes a `geo` that gives 1 for an address in these networks, and returns its variable.
    pub fn add_geo(&mut self, source: &str, networks: &[String]) -> String {
        let variable = self.new_variable();
        let lines: String = networks
            .iter()
            .map(|network| format!("    {network} 1;\n"))
            .collect();
        self.text += &format!("geo {source} {variable} {{\n    default 0;\n{lines}}}\n");
        variable
    }

    /// Writes a map whose cases are each a match and a result, and returns its variable.
    pub fn add(&mut self, source: &str, default: &str, cases: &[(&str, &str)]) -> String {
        let variable = self.new_variable();
        self.text += &format!(
            "map {source} {variable} {{\n    default {};\n",
            nginx_string(default)
        );
        for (matching, result) in cases {
            self.text += &format!("    {} {};\n", nginx_string(matching), nginx_string(result));
        }
        self.text += "}\n";
        variable
    }

    pub fn variable(&mut self, field: &ChosenField) -> Option<String> {
        match field.meaning {
            Meaning::PathAsSent => {
                if self.path.is_none() {
                    self.path = Some(self.add("$request_uri", "", &[("~^([^?]*)", "$1")]));
                }
                self.path.clone()
            }
            ref meaning => plain_variable(meaning),
        }
    }

    pub fn key_part(&mut self, ChosenKey { field, hop, prefix }: &ChosenKey) -> Result<String> {
        let unknown = || {
            bad_input!([
                format!(
                    "the traffic is keyed by {}, and nginx would go by address, so a prediction \
                     would not hold. Name the variable that holds that key, as in ",
                    quoted(&field.name)
                ),
                OptionName::ZoneKey,
                " '$http_x_api_key'"
            ])
        };
        match (hop, prefix) {
            (None, _) if field.meaning == Meaning::Address => self.address(*prefix),
            (None, None) => self.variable(field).ok_or_else(unknown),
            (Some(hop), None) => {
                let list = self.variable(field).ok_or_else(unknown)?;
                Ok(self.forwarded(&list, *hop))
            }
            (_, Some(_)) => Err(bad_input!([
                "nginx can take a prefix only of the address that connected. Let its realip \
                 module set that, and export without ",
                OptionName::Forwarded
            ])),
        }
    }

    fn address(&mut self, prefix: Option<Prefix>) -> Result<String> {
        let Some(Prefix { v4, v6 }) = prefix else {
            return Ok(PACKED_ADDRESS.into());
        };
        if v4 % 8 != 0 || v6 % 8 != 0 {
            return Err(bad_input!([
                "nginx can group addresses only by whole bytes: give a ",
                OptionName::Prefix,
                " such as 24,64"
            ]));
        }
        let first_bytes =
            |bits: u32, of: u32| format!(r"~(?s)^(.{{{}}}).{{{}}}\z", bits / 8, (of - bits) / 8);
        Ok(self.add(
            PACKED_ADDRESS,
            PACKED_ADDRESS,
            &[
                (&first_bytes(v4, 32), "4:$1"),
                (&first_bytes(v6, 128), "6:$1"),
            ],
        ))
    }

    /// Writes a map that picks one address from a forwarded-for list, without its port. It falls
    /// back on the address that connected.
    fn forwarded(&mut self, list: &str, hop: Hop) -> String {
        let addresses = [
            r"((?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))(?::\d+)?",
            r"\[([\da-fA-F:.]+)\](?::\d+)?",
            r"([\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*)",
        ];
        let entries = addresses.map(|address| match hop {
            Hop::First => format!("~^ *{address} *(?:,|$)"),
            Hop::Last => format!("~(?:^|,) *{address} *$"),
        });
        self.add(
            list,
            ADDRESS,
            &entries.each_ref().map(|entry| (entry.as_str(), "$1")),
        )
    }

    /// Writes a map that gives `key` for requests that pass the filter and an empty string for the
    /// rest, and returns its variable.
    fn filter(&mut self, variable: &str, filter: &Filter, key: &str) -> Result<String> {
        // A map's plain strings ignore case, so even equality is written as an expression.
        let expression = match &filter.test {
            Test::Equals(value) => format!("^{}$", regex::escape(value)),
            Test::Matches(regex) => regex.as_str().into(),
            Test::In(set) if set.has_addresses() => {
                return Err(bad_input!(
                    "{} cannot be exported with addresses in its list: write a regular expression",
                    quoted(filter.to_string())
                ));
            }
            Test::In(set) => {
                let items: Vec<String> = set.items.iter().map(|item| regex::escape(item)).collect();
                format!("^(?:{})$", items.join("|"))
            }
        };
        check_portable(&expression, filter)?;
        let result = |passes: bool| if passes { key } else { "" };
        let matching = format!("~{expression}");
        let mut cases = vec![(matching.as_str(), result(!filter.negated))];
        // A map tries no expression on an empty value.
        let absent_passes = filter.keeps_if_absent();
        if absent_passes != filter.negated {
            cases.push(("", result(absent_passes)));
        }
        Ok(self.add(variable, result(filter.negated), &cases))
    }
}

/// Fails unless other engines read the filter's expression as ratesim does.
pub(super) fn check_portable(expression: &str, filter: &Filter) -> Result<()> {
    let differs_in_pcre = [
        "\\p", "\\P", "\\u", "\\U", "\\<", "\\>", "\\b{", "&&", "--", "~~", "(?<", "(?P",
    ];
    let is_rusts_own = matches!(filter.test, Test::Matches(_))
        && differs_in_pcre.iter().any(|mark| expression.contains(mark));
    // A log writes `\x22` where the request had a quote.
    let is_about_an_escape = expression.contains(r"\\x");
    if is_rusts_own
        || is_about_an_escape
        || !expression.bytes().all(|byte| (b' '..=b'~').contains(&byte))
    {
        return Err(bad_input!(
            "a server would not read {} as ratesim does: keep to ASCII, with no named groups, set \
             operations or log escapes",
            quoted(filter.to_string())
        ));
    }
    Ok(())
}
