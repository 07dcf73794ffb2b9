//! The variables for a request's parts, for conditions on them, and for keys.

use super::maps::Maps;
use crate::gateway::writing::{Check, Condition, KeyPart};
use crate::logs::Meaning;
use crate::model::{Result, bad_input};
use crate::option_name::OptionName;
use crate::trace::field::Prefix;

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

pub struct Variables<'a> {
    pub maps: Maps<'a>,
    /// Whether the keys are worked out before any `rewrite` has changed `$uri`.
    pub are_early: bool,
}

impl Variables<'_> {
    fn of(&mut self, part: &Meaning) -> String {
        match part {
            Meaning::PathAsSent => {
                self.maps
                    .map("sent path", "$request_uri", "", &[("~^([^?]*)", "$1")])
            }
            // A path that needs no tidying is taken from the target, which no rewrite changes.
            Meaning::Path if !self.are_early => {
                let tidy = r"~^((?:/(?![./])[^/%?#]*)+)(?:\?|$)";
                self.maps
                    .map("path", "$request_uri", "$uri", &[(tidy, "$1")])
            }
            _ => plain_variable(part).expect("a blueprint has only parts that a server knows"),
        }
    }

    /// Returns a variable that is 1 where the condition holds, and 0 elsewhere.
    pub fn flag(&mut self, condition: &Condition) -> Result<String> {
        let in_words = [
            ("!=", " is not "),
            ("!~", " lacks "),
            ("!in", "not in"),
            ("=", " is "),
            ("~", " has "),
        ];
        let purpose = in_words
            .iter()
            .fold(condition.text.clone(), |text, (sign, words)| {
                text.replacen(sign, words, 1)
            });
        let results @ [otherwise, if_found] = if condition.is_negated {
            ["1", "0"]
        } else {
            ["0", "1"]
        };
        let mut source = self.of(&condition.part);
        if let Check::Networks(networks) = &condition.check {
            if condition.part != Meaning::Address {
                let with_a_port = [(r"~^([0-9.]+):\d+$", "$1"), (r"~^\[(.+)\](?::\d+)?$", "$1")];
                source =
                    self.maps
                        .map(&format!("{source} address"), &source, &source, &with_a_port);
            }
            return Ok(self.maps.geo(&purpose, &source, networks, results));
        }
        // A map's plain strings ignore case, so even equality is written as an expression.
        let expressions = condition.expressions(condition.pcre())?;
        let mut matches = Vec::from_iter(
            expressions
                .iter()
                .map(|expression| format!("~{expression}")),
        );
        matches.extend(condition.holds_if_absent.then(String::new));
        let cases = Vec::from_iter(matches.iter().map(|matching| (matching.as_str(), if_found)));
        Ok(self.maps.map(&purpose, &source, otherwise, &cases))
    }

    /// A part that `is_alone` in its key need not be told from others.
    pub fn key_part(&mut self, key: &KeyPart, is_alone: bool) -> Result<String> {
        Ok(match (&key.part, key.prefix) {
            (Meaning::Address, Some(prefix)) => self.network(prefix)?,
            (Meaning::Address, None) if is_alone => PACKED_ADDRESS.into(),
            (Meaning::Variables(variables), _) => variables.clone(),
            (part, _) if key.may_be_absent() => {
                let variable = self.of(part);
                self.maps.map(
                    &variable.replace("$http_", ""),
                    &variable,
                    &variable,
                    &[("-", "")],
                )
            }
            (part, _) => self.of(part),
        })
    }

    fn network(&mut self, Prefix { v4, v6 }: Prefix) -> Result<String> {
        if v4 % 8 != 0 || v6 % 8 != 0 {
            return Err(bad_input!([
                "nginx can group addresses only by whole bytes: give a ",
                OptionName::Prefix,
                " such as 24,64"
            ]));
        }
        let first_bytes =
            |bits: u32, of: u32| format!(r"(.{{{}}}).{{{}}}\z", bits / 8, (of - bits) / 8);
        // A socket for both kinds of address has IPv4's in the form of IPv6's.
        let of_v4 = format!(r"~(?s)^(?:\x00{{10}}\xff\xff)?{}", first_bytes(v4, 32));
        let of_v6 = format!("~(?s)^{}", first_bytes(v6, 128));
        let cases = [(of_v4.as_str(), "4:$1"), (&of_v6, "6:$1")];
        Ok(self
            .maps
            .map("network", PACKED_ADDRESS, PACKED_ADDRESS, &cases))
    }

    /// Returns an empty variable. Reading it works the keys out, and leaves `$1` to `$9` as they were.
    pub fn keeping_the_groups(&mut self, keys: &str) -> String {
        let maps = &mut self.maps;
        maps.heading(
            "The maps above overwrite a location's $1 to $9, so these save them and put them back.",
        );
        // No client knows the request's id, so no group holds it, and it can stand between them.
        let joined = String::from_iter((1..=9).map(|number| format!("$request_id${number}")));
        let saved = maps.map("groups", "", &joined, &[]);
        // The first round takes the id as group 10, and the second splits the rest at it.
        let split = format!(
            r"~(?s)^(?(10){}|(.{{32}})){{2}}\z",
            ["(.*?)"; 9].join(r"\g{10}")
        );
        let restored = maps.map("groups back", &saved, "", &[(&split, "")]);
        maps.map("keys made", &format!("{saved}{keys}{restored}"), "", &[])
    }
}
