//! The `map` and `geo` blocks that make a request's parts into nginx variables.

use crate::gateway::writing::KeyPart;
use crate::logs::Meaning;
use crate::model::{Result, bad_input};
use crate::option_name::OptionName;
use crate::trace::field::{Hop, Prefix};

pub const ADDRESS: &str = "$remote_addr";
pub const PACKED_ADDRESS: &str = "$binary_remote_addr";

/// The variable that holds a field as the log has it, where that needs no map.
pub fn plain_variable(meaning: &Meaning) -> Option<String> {
    match meaning {
        Meaning::Address => Some(ADDRESS.into()),
        Meaning::Method => Some("$request_method".into()),
        Meaning::Path => Some("$uri".into()),
        Meaning::PathAndQuery => Some("$request_uri".into()),
        Meaning::Host => Some("$host".into()),
        Meaning::User => Some("$remote_user".into()),
        Meaning::Header(name) => Some(format!("$http_{name}")),
        Meaning::Argument(name) => Some(format!("$arg_{name}")),
        Meaning::Cookie(name) => Some(format!("$cookie_{name}")),
        Meaning::Variables(variables) => Some(variables.clone()),
        Meaning::PathAsSent | Meaning::PlainKey | Meaning::Unknown => None,
    }
}

/// Quotes and escapes text so that nginx reads it as one word.
pub fn nginx_string(text: &str) -> String {
    let is_one_word = !text.is_empty()
        && text
            .strip_prefix('$')
            .unwrap_or(text)
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_one_word {
        return text.into();
    }
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

pub struct Maps<'a> {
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

    pub fn variable(&mut self, part: &Meaning) -> String {
        if *part == Meaning::PathAsSent && self.path.is_none() {
            self.path = Some(self.add("$request_uri", "", &[("~^([^?]*)", "$1")]));
        }
        let variable = plain_variable(part).or(self.path.clone());
        variable.expect("a blueprint has only parts that a server knows")
    }

    pub fn key_part(&mut self, KeyPart { part, hop, prefix }: &KeyPart) -> Result<String> {
        match (hop, prefix) {
            (None, _) if *part == Meaning::Address => self.address(*prefix),
            (None, None) => Ok(self.variable(part)),
            (Some(hop), None) => {
                let list = self.variable(part);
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
}
