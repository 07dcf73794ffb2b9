//! The lines of a frontend: variables for a request's parts, and ACLs for conditions on them.

use std::fmt::Write;

use ipnet::IpNet;

use crate::gateway::writing::{Check, Condition, KeyPart, comment, header_name};
use crate::logs::Meaning;
use crate::model::Result;
use crate::trace::field::Prefix;

/// A request is followed back through at most this many trusted proxies.
const MOST_PROXIES: usize = 5;
/// These leave of an entry in a list only the address, in the spelling that the replay has.
const BARE_ADDRESS: [(&str, &str); 3] = [
    (r"^\[(.*)\](:[0-9]+)?$", r"\1"),
    (r"^([0-9.]+):[0-9]+$", r"\1"),
    (r"^::[fF]{4}:([0-9.]+)$", r"\1"),
];

/// The converters that make each of these replacements, wherever its expression matches.
fn replacing(replacements: &[(&str, &str)]) -> String {
    let converter = |(expression, replacement): &(&str, &str)| {
        format!(r#",regsub('"{expression}"','"{replacement}"',g)"#)
    };
    replacements.iter().map(converter).collect()
}

/// Tests of which one holds if the text is an address in these networks. HAProxy would take some
/// addresses of one kind for the other's, and a list for its first address, so each kind of network
/// is tried only on text of its own shape.
fn within(fetch: &str, networks: &[IpNet]) -> Vec<String> {
    let mut tests = Vec::new();
    for (is_v4, shape) in [(true, "[0-9.]+"), (false, "[0-9a-fA-F]*:[0-9a-fA-F:.]*")] {
        let only = replacing(&[(&format!("^(?!{shape}$).*"), "none")]);
        let own = networks
            .iter()
            .filter(|network| network.addr().is_ipv4() == is_v4);
        let own = Vec::from_iter(own.map(IpNet::to_string));
        tests.extend(
            own.chunks(32)
                .map(|some| format!("{fetch}{only} -m ip {}", some.join(" "))),
        );
    }
    tests
}

#[derive(Default)]
pub struct Frontend {
    pub text: String,
    /// The parts of the request that are in variables already.
    parts: Vec<KeyPart>,
    acls: usize,
}

impl Frontend {
    pub fn line(&mut self, line: &str) {
        let _ = writeln!(self.text, "    {line}");
    }

    pub fn comment(&mut self, text: &str) {
        self.line(comment(text).trim_end());
    }

    /// `conditions` is empty, or each has a space before it.
    pub fn request(&mut self, action: &str, conditions: &str) {
        self.act("http-request", action, conditions);
    }

    pub fn response(&mut self, action: &str, conditions: &str) {
        self.act("http-response", action, conditions);
    }

    fn act(&mut self, phase: &str, action: &str, conditions: &str) {
        let word = if conditions.is_empty() { "" } else { " if" };
        self.line(&format!("{phase} {action}{word}{conditions}"));
    }

    /// Makes the client's address the nearest one that is not a trusted proxy's.
    pub fn look_past(&mut self, proxies: &[IpNet]) {
        self.comment("The client is the nearest address that is not a trusted proxy's.");
        let client = self.variable(&KeyPart::whole(Meaning::Address));
        for test in within(&client, proxies) {
            self.line(&format!("acl is_a_proxy {test}"));
        }
        let bare = replacing(&BARE_ADDRESS);
        for hop in 1..=MOST_PROXIES {
            self.request(
                &format!("set-{client} req.hdr(x-forwarded-for,-{hop}){bare}"),
                " is_a_proxy",
            );
        }
    }

    /// Returns the fetch of a variable that holds the part as text, which is empty if it is absent.
    pub fn variable(&mut self, wanted: &KeyPart) -> String {
        if let Some(known) = self.parts.iter().position(|part| part == wanted) {
            return format!("var(txn.part{known})");
        }
        let fetch = match (&wanted.part, wanted.prefix) {
            (part, Some(Prefix { v4, v6 })) => {
                // ipmask would take a 6to4 address for IPv4, so it is moved to a range that no
                // client has.
                let address = self.variable(&KeyPart::whole(part.clone()));
                format!(
                    "{address}{},ipmask({v4},{v6})",
                    replacing(&[("^2002:", "ff02:")])
                )
            }
            (Meaning::Address, _) => format!("src{}", replacing(&BARE_ADDRESS[2..])),
            (Meaning::Method, _) => "method".into(),
            (Meaning::Path, _) => self.tidy_path(),
            (Meaning::PathAsSent, _) => "path".into(),
            (Meaning::PathAndQuery, _) => "pathq".into(),
            (Meaning::Host, _) => format!(
                "req.hdr(host),lower{}",
                replacing(&[(r"\.?(:[0-9]*)?$", "")])
            ),
            (Meaning::User, _) => "http_auth_user".into(),
            (Meaning::Header(name), _) => format!("req.fhdr({})", header_name(name)),
            // url_param would end an argument at a semicolon too.
            (Meaning::Argument(name), _) => {
                let first = format!("^(?:(?:[^&]*&)*?{name}=([^&]*))?.*");
                format!("query{}", replacing(&[(&first, r"\1")]))
            }
            (Meaning::Cookie(name), _) => format!("req.cook({name})"),
            (Meaning::Variables(_) | Meaning::PlainKey | Meaning::Unknown, _) => {
                unreachable!("a blueprint has only known parts")
            }
        };
        let variable = format!("var(txn.part{})", self.parts.len());
        if wanted.part != Meaning::Address || wanted.prefix.is_some() {
            self.request(&format!("set-{variable} str()"), "");
        }
        self.request(&format!("set-{variable} {fetch}"), "");
        self.parts.push(wanted.clone());
        variable
    }

    /// The same, with a dash taken for no value.
    pub fn key_part(&mut self, wanted: &KeyPart) -> String {
        let variable = self.variable(wanted);
        if wanted.may_be_absent() {
            format!("{variable},regsub(^-$,)")
        } else {
            variable
        }
    }

    /// HAProxy has the path only as it was sent. `normalize-uri` would change the request itself.
    fn tidy_path(&mut self) -> String {
        // url_dec gives up on a stray percent sign, and expressions end at a zero byte.
        const BEFORE_DECODING: [(&str, &str); 3] =
            [("#.*", ""), ("%(?![0-9a-fA-F]{2})", "%25"), ("%00", "%01")];
        const AFTER_DECODING: [(&str, &str); 4] = [
            // A final `.` or `..` gets a slash, like any other.
            (r"/(\.\.?)\z", r"/\1/"),
            (r"/(\.?/)+", "/"),
            // A segment goes with the `..` that undoes it, and with any such pairs between them.
            (r"/(?!\.\./)[^/]+(?R)*+/\.\.(?=/)", ""),
            (r"^(/\.\.)+/", "/"),
        ];
        self.comment("The path as servers route it: decoded, with its slashes and dots resolved.");
        self.request(
            &format!(
                "set-var(txn.decoded) path{},url_dec",
                replacing(&BEFORE_DECODING)
            ),
            "",
        );
        format!("var(txn.decoded){}", replacing(&AFTER_DECODING))
    }

    /// Declares an ACL that holds if any of these tests does, and returns its name.
    pub fn any_of(&mut self, tests: Vec<String>) -> String {
        self.acls += 1;
        let name = format!("c{}", self.acls);
        let never = tests.is_empty().then(|| "always_false".into());
        tests
            .into_iter()
            .chain(never)
            .for_each(|test| self.line(&format!("acl {name} {test}")));
        name
    }

    /// Returns the words that require the condition.
    pub fn acl(&mut self, condition: &Condition) -> Result<String> {
        let variable = self.variable(&KeyPart::whole(condition.part.clone()));
        // Nothing has a meaning between single quotes, but the quote itself.
        let test = |expression: String| {
            format!(
                "{variable} -m reg -- '{}'",
                expression.replace('\'', r"'\''")
            )
        };
        let expressions = condition.expressions(condition.pcre())?;
        let mut tests: Vec<String> = expressions.into_iter().map(test).collect();
        if let Check::Networks(networks) = &condition.check {
            let tidying = if condition.part == Meaning::Address {
                &[][..]
            } else {
                &BARE_ADDRESS
            };
            tests.extend(within(
                &format!("{variable}{}", replacing(tidying)),
                networks,
            ));
        }
        if condition.holds_if_absent {
            tests.push(format!("{variable} -m len 0"));
        }
        let not = if condition.is_negated { "!" } else { "" };
        Ok(format!(" {not}{}", self.any_of(tests)))
    }
}
