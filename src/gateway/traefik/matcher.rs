//! A condition as a part of a router's rule.

use ipnet::IpNet;

use crate::gateway::writing::{Check, Condition, Dialect, header_name};
use crate::logs::Meaning;
use crate::model::text::quoted;
use crate::model::{Result, bad_input};

pub const EVERY_REQUEST: &str = "PathPrefix(`/`)";
const METHODS: [&str; 9] = [
    "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT",
];
/// Traefik does not decode these in a path.
const RESERVED: &str = ":/?#[]@!$&'()*+,;=%";
/// An encoded slash beside a slash or a dot hides which path is meant.
const DOUBTFUL_PATH: &str = r"PathRegexp(`(?:/|%2F)\.{0,2}%2F|%2F\.{0,2}/|%2F\.\.?$`)";

const PATH: Dialect = Dialect {
    respelled: |character| match character {
        '%' => Some("%25".into()),
        _ if RESERVED.contains(character) => {
            let plain = regex::escape(&character.to_string());
            Some(format!("(?:{plain}|%{:02X})", u32::from(character)))
        }
        _ => None,
    },
    ..Dialect::GO
};
/// Traefik leaves the final dot on a host.
const HOST: Dialect = Dialect {
    end: r"\.?$",
    ..Dialect::GO
};

pub fn any_of(mut matchers: Vec<String>) -> String {
    match matchers.len() {
        0 => format!("(!{EVERY_REQUEST})"),
        1 if !matchers[0].starts_with('!') => matchers.remove(0),
        _ => format!("({})", matchers.join(" || ")),
    }
}

pub fn from_one_of(networks: &[IpNet]) -> String {
    any_of(
        networks
            .iter()
            .map(|network| format!("ClientIP(`{network}`)"))
            .collect(),
    )
}

/// Matches the requests that a rule with this condition limits, or with `is_an_exemption` those that
/// it does not exempt. A doubtful path counts as limited either way.
pub fn limited_by(
    condition: &Condition,
    is_an_exemption: bool,
    is_behind_proxies: bool,
) -> Result<String> {
    let found = any_of(tests(condition, is_behind_proxies)?);
    let not = if condition.is_negated != is_an_exemption {
        "!"
    } else {
        ""
    };
    Ok(match condition.part {
        Meaning::Path | Meaning::PathAsSent => format!("({not}{found} || {DOUBTFUL_PATH})"),
        _ => format!("{not}{found}"),
    })
}

/// Tests of which one holds if the condition's check does.
fn tests(condition: &Condition, is_behind_proxies: bool) -> Result<Vec<String>> {
    let with_each = |start: &str, dialect| -> Result<Vec<String>> {
        let call = |expression: String| {
            // The first slash is never encoded.
            let expression = expression.replace("^(?:/|%2F)", "^/");
            format!("{start}`{}`)", expression.replace('`', r"\x60"))
        };
        Ok(condition
            .expressions(dialect)?
            .into_iter()
            .map(call)
            .collect())
    };
    let with_absence = |start: String| {
        let mut tests = with_each(&start, Dialect::GO)?;
        tests.extend(condition.holds_if_absent.then(|| format!("!{start}`.`)")));
        Ok(tests)
    };
    let cannot = |why: &str| {
        Err(bad_input!(
            "Traefik cannot test {}{why}. The closest choice is a test of the path, the method, the \
             host or a header",
            quoted(&condition.text)
        ))
    };
    match (&condition.part, &condition.check) {
        (Meaning::Address, _) if is_behind_proxies => {
            cannot(", since its routers see only the proxy's address")
        }
        (Meaning::Address, Check::Networks(networks)) => Ok(vec![from_one_of(networks)]),
        (_, Check::Networks(_)) => cannot(""),
        (Meaning::Method, _) => methods(condition),
        (Meaning::PathAsSent, _) if condition.text.contains('%') => {
            cannot(", since it decodes a path")
        }
        (Meaning::Path | Meaning::PathAsSent, _) => with_each("PathRegexp(", PATH),
        (Meaning::Host, _) => with_each("HostRegexp(", HOST),
        (Meaning::Header(name), _) => {
            with_absence(format!("HeaderRegexp(`{}`, ", header_name(name)))
        }
        (Meaning::Argument(name), _) => with_absence(format!("QueryRegexp(`{name}`, ")),
        _ => cannot(""),
    }
}

/// Traefik has no expressions for methods, so an expression is tried on the usual ones.
fn methods(condition: &Condition) -> Result<Vec<String>> {
    let mut methods = Vec::from(METHODS.map(String::from));
    if let Check::OneOf(listed) = &condition.check {
        let is_a_method = |method: &&String| {
            method
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte == b'-')
        };
        methods = listed
            .iter()
            .filter(is_a_method)
            .filter(|method| !method.is_empty())
            .cloned()
            .collect();
    }
    let expressions = condition.expressions(Dialect::GO)?;
    let regexes = regex::RegexSet::new(expressions).map_err(|cause| bad_input!("{cause}"))?;
    methods.retain(|method| regexes.is_match(method));
    Ok(methods
        .iter()
        .map(|method| format!("Method(`{method}`)"))
        .collect())
}
