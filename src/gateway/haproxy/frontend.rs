//! The lines of a frontend: variables for a request's parts, and ACLs for conditions on them.

use std::fmt::Write;

use crate::gateway::writing::{Check, Condition, KeyPart, as_bytes, comment, header_name};
use crate::logs::Meaning;
use crate::trace::field::{Hop, Prefix};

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
        let word = if conditions.is_empty() { "" } else { " if" };
        self.line(&format!("http-request {action}{word}{conditions}"));
    }

    /// Returns the fetch of a variable that holds the part as text, which is empty if it is absent.
    pub fn variable(&mut self, wanted: &KeyPart) -> String {
        if let Some(known) = self.parts.iter().position(|part| part == wanted) {
            return format!("var(txn.part{known})");
        }
        let set = format!("set-var-fmt(txn.part{})", self.parts.len());
        let mask = wanted
            .prefix
            .map(|Prefix { v4, v6 }| format!(",ipmask({v4},{v6})"))
            .unwrap_or_default();
        let fetch = match &wanted.part {
            _ if wanted.hop.is_some() => "src".into(),
            Meaning::Address => "src".into(),
            Meaning::Method => "method".into(),
            Meaning::Path | Meaning::PathAsSent => "path".into(),
            Meaning::PathAndQuery => "pathq".into(),
            Meaning::Host => "req.hdr(host),field(1,:),lower".into(),
            Meaning::User => "http_auth_user".into(),
            Meaning::Header(name) => format!("req.fhdr({})", header_name(name)),
            Meaning::Argument(name) => format!("url_param({name})"),
            Meaning::Cookie(name) => format!("req.cook({name})"),
            Meaning::Variables(_) | Meaning::PlainKey | Meaning::Unknown => {
                unreachable!("a blueprint has only known parts")
            }
        };
        self.request(&format!("{set} %[{fetch}{mask}]"), "");
        if wanted.part == Meaning::Path {
            self.tidy_path(&format!("txn.part{}", self.parts.len()));
        }
        if let (Some(hop), Meaning::Header(name)) = (wanted.hop, &wanted.part) {
            let forwarded = format!(
                "req.hdr_ip({},{})",
                header_name(name),
                if hop == Hop::First { 1 } else { -1 }
            );
            self.request(
                &format!("{set} %[{forwarded}{mask}]"),
                &format!(" {{ {forwarded} -m found }}"),
            );
        }
        self.parts.push(wanted.clone());
        self.variable(wanted)
    }

    /// HAProxy has the path only as it was sent. `normalize-uri` would change the request itself.
    fn tidy_path(&mut self, variable: &str) {
        const REPLACEMENTS: [(&str, &str); 4] = [
            // A final `.` or `..` gets a slash, like any other.
            (r"/(\.\.?)$", r"/\1/"),
            (r"/(\.?/)+", "/"),
            // A segment goes with the `..` that undoes it, and with any such pairs between them.
            (r"/(?!\.\./)[^/]+(?R)*+/\.\.(?=/)", ""),
            (r"^(/\.\.)+/", "/"),
        ];
        self.comment("The path as servers route it: decoded, with its slashes and dots resolved.");
        self.request(&format!("set-var({variable}) path,url_dec"), "");
        for (expression, replacement) in REPLACEMENTS {
            let replace = format!(r#"regsub('"{expression}"','"{replacement}"',g)"#);
            self.request(
                &format!("set-var({variable}) var({variable}),{replace}"),
                "",
            );
        }
    }

    /// Returns a fetch that has a value only if the variable holds exactly one address. HAProxy
    /// would read a list of addresses as the first address in the list.
    fn lone_address(&mut self, variable: &str) -> String {
        let name = format!("txn.address{}", self.acls);
        self.request(
            &format!("set-var({name}) {variable}"),
            &format!(" {{ {variable} -m reg '^([0-9.]+|[0-9a-fA-F]*:[0-9a-fA-F:.]*)$' }}"),
        );
        format!("var({name})")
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
    pub fn acl(&mut self, condition: &Condition) -> String {
        let variable = self.variable(&KeyPart::whole(condition.part.clone()));
        // Nothing has a meaning between single quotes, but the quote itself.
        let test = |expression: String| {
            format!(
                "{variable} -m reg -- '{}'",
                expression.replace('\'', r"'\''")
            )
        };
        let mut tests: Vec<String> = condition
            .check
            .expressions(as_bytes)
            .into_iter()
            .map(test)
            .collect();
        if let Check::Networks(networks) = &condition.check {
            let address = self.lone_address(&variable);
            tests.extend(
                networks
                    .chunks(32)
                    .map(|some| format!("{address} -m ip {}", some.join(" "))),
            );
        }
        if condition.holds_if_absent {
            tests.push(format!("{variable} -m len 0"));
        }
        let not = if condition.is_negated { "!" } else { "" };
        format!(" {not}{}", self.any_of(tests))
    }
}
