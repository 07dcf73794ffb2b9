//! Writes `map` and `geo` blocks, and names their variables.

use std::net::Ipv4Addr;

use foldhash::HashMap;
use ipnet::IpNet;

use crate::gateway::writing::comment;

/// With nginx's usual hash sizes, a variable's name may have 46 bytes. Some are kept for a number.
const LONGEST_NAME: usize = 42;

/// Quotes and escapes text so that nginx reads it as one word.
pub fn nginx_string(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"$_".contains(&byte);
    if !text.is_empty() && text.bytes().all(is_plain) {
        return text.into();
    }
    let mut quoted = String::from('"');
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        // nginx keeps a backslash as it is, unless one of these follows.
        let would_escape = characters
            .peek()
            .is_none_or(|next| "\\\"'tnr\n".contains(*next));
        match character {
            '\\' if would_escape => quoted += r"\\",
            '"' => quoted += r#"\""#,
            '\n' => quoted += r"\n",
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

pub struct Maps<'a> {
    name: &'a str,
    pub text: String,
    /// The variable of each block that has been written, by the block's source and lines.
    known: HashMap<(String, String), String>,
    pub has_expressions: bool,
}

impl<'a> Maps<'a> {
    /// The variables' names start with `name`.
    pub fn named(name: &'a str) -> Self {
        Self {
            name,
            text: String::new(),
            known: HashMap::default(),
            has_expressions: false,
        }
    }

    /// Starts a paragraph.
    pub fn heading(&mut self, text: &str) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text += &comment(text);
    }

    pub fn has(&self, variable: &str) -> bool {
        self.known.values().any(|known| known == variable)
    }

    fn new_variable(&self, purpose: &str) -> String {
        let words = purpose.split(|character: char| !character.is_ascii_alphanumeric());
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let mut name = format!("{}_{}", self.name, words.join("_")).to_lowercase();
        name.truncate(LONGEST_NAME);
        let name = format!("${}", name.trim_end_matches('_'));
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let mut choices = [name.clone()].into_iter().chain(numbered);
        choices
            .find(|choice| !self.has(choice))
            .expect("the numbers do not end")
    }

    /// Returns the block's variable. A block that has been written already is not written again.
    fn block(&mut self, purpose: &str, head: String, lines: Vec<String>) -> String {
        let body = String::from_iter(lines.iter().map(|line| format!("    {line};\n")));
        if let Some(known) = self.known.get(&(head.clone(), body.clone())) {
            return known.clone();
        }
        let variable = self.new_variable(purpose);
        self.text += &format!("{head} {variable} {{\n{body}}}\n");
        self.known.insert((head, body), variable.clone());
        variable
    }

    /// Writes a map whose cases are each a match and a result.
    pub fn map(
        &mut self,
        purpose: &str,
        source: &str,
        default: &str,
        cases: &[(&str, &str)],
    ) -> String {
        self.has_expressions |= cases.iter().any(|(matching, _)| matching.starts_with('~'));
        let all = [("default", default)]
            .into_iter()
            .chain(cases.iter().copied());
        let lines = all.map(|(matching, result)| {
            format!("{} {}", nginx_string(matching), nginx_string(result))
        });
        self.block(
            purpose,
            format!("map {}", nginx_string(source)),
            lines.collect(),
        )
    }

    /// Writes a `geo` that gives `inside` for an address in these networks, and else `outside`.
    pub fn geo(
        &mut self,
        purpose: &str,
        source: &str,
        networks: &[IpNet],
        [outside, inside]: [&str; 2],
    ) -> String {
        // nginx takes a network of every address for the default.
        let halved = |network: &IpNet| {
            network
                .subnets(network.prefix_len().max(1))
                .into_iter()
                .flatten()
        };
        // nginx reads any text that is no address as this one, and takes it with no length.
        let unreadable = IpNet::V4(Ipv4Addr::BROADCAST.into());
        let mut lines = vec![format!("default {outside}")];
        let readable = networks
            .iter()
            .flat_map(halved)
            .filter(|network| *network != unreadable);
        lines.extend(readable.map(|network| format!("{network} {inside}")));
        if let Some(holder) = networks
            .iter()
            .find(|network| network.contains(&unreadable))
        {
            let result = if *holder == unreadable {
                inside
            } else {
                outside
            };
            lines.push(format!("{} {result}", unreadable.addr()));
        }
        self.block(purpose, format!("geo {source}"), lines)
    }
}
