//! Writes a policy as a configuration for HAProxy 2.6 or later.
//!
//! The usual way, to track a request and then deny it, counts refusals. Here every rule first reads
//! its table and works out a wait, and only a request with no wait is tracked.

use std::fmt::Write;

use super::blueprint::{Blueprint, KeyPart, Limit, header_name};
use super::condition::{Check, Condition, as_bytes};
use super::overlap::may_overlap;
use super::{PolicyExport, PolicyOrder, algorithm_of, comment, counts_each_as_one};
use crate::algorithm::{Algorithm, Native};
use crate::model::text::{listed, quoted};
use crate::model::time::{DAY, MILLISECOND, SECOND};
use crate::model::{Micros, Policy, Result, bad_input};
use crate::rules::{RuleCost, Rulebook, WrittenRule};
use crate::trace::read::{Hop, Meaning, Prefix};

/// A request has this many counters, `sc0` to `sc2`.
const COUNTERS: usize = 3;
/// HAProxy's times stop at 24.8 days, and a key must be kept for two windows.
const LONGEST: Micros = DAY.times(12);
/// A line has up to 64 words, and a rule needs some for itself.
const MOST_CONDITIONS: usize = 45;
/// A table holds numbers of 32 bits.
const WORD: u64 = 1 << 32;

/// Changes the rule to what HAProxy will count, and returns what it cannot express.
pub fn count(rule: &mut WrittenRule, has_costs: bool) -> Vec<String> {
    use Algorithm::{FixedWindow, Gcra, LeakyBucket, SlidingCounter, TokenBucket};
    let algorithm = algorithm_of(rule);
    let policy = rule.policy;
    let refill = if algorithm.has_burst() {
        policy.rate().time_of(policy.burst)
    } else {
        Micros::ZERO
    };
    let times = [policy.window, rule.ban.unwrap_or_default()];
    let is_plain = counts_each_as_one(rule, has_costs);
    let obstacles = [
        match algorithm {
            SlidingCounter | FixedWindow | TokenBucket | Gcra => None,
            LeakyBucket => Some(
                "has a queue. The nearest is algorithm = \"token-bucket\", which accepts the same \
                 requests"
                    .into(),
            ),
            _ => Some(format!(
                "is a {algorithm}. The nearest is algorithm = \"sliding-counter\""
            )),
        },
        match rule.cost {
            _ if is_plain => None,
            RuleCost::Fixed(1..WORD) if algorithm != SlidingCounter => None,
            RuleCost::Fixed(1..WORD) => Some(
                "has a cost, and a rate counts requests. The nearest is algorithm = \
                 \"token-bucket\""
                    .into(),
            ),
            _ => Some(
                "has costs that are not known when a request comes. The nearest is a fixed cost \
                 for each route"
                    .into(),
            ),
        },
        (times.into_iter().chain([refill]).any(|time| time > LONGEST)
            || !times.iter().all(|time| time.is_multiple_of(MILLISECOND)))
        .then(|| {
            "has a window, a ban or a refill that is not whole milliseconds up to 12 days. The \
             nearest is a shorter one at the same rate"
                .into()
        }),
        (policy.limit > 1_000_000 || policy.burst > 1_000_000_000).then(|| {
            "has a limit over a million. The nearest is a shorter window at the same rate".into()
        }),
    ];
    rule.native = (algorithm == SlidingCounter).then_some(Native::Haproxy);
    obstacles.into_iter().flatten().collect()
}

/// Gives each rule a counter. Rules that never apply together can share one.
pub fn counters(book: &Rulebook) -> Result<Vec<usize>, String> {
    let mut counters: Vec<usize> = Vec::new();
    for rule in book.rules() {
        let rivals = || {
            book.rules()
                .iter()
                .zip(&counters)
                .filter(|(earlier, _)| may_overlap(rule, earlier))
        };
        let free = (0..COUNTERS).find(|counter| rivals().all(|(_, taken)| taken != counter));
        counters.push(free.ok_or_else(|| {
            format!(
                "the rule {} may apply together with {}, and a request has only three counters. \
                 The nearest is to drop one, or to give two of them one `group`",
                quoted(&rule.name),
                listed(rivals().take(6).map(|(earlier, _)| quoted(&earlier.name)))
            )
        })?);
    }
    Ok(counters)
}

pub fn write(order: &PolicyOrder, blueprint: &Blueprint) -> Result<PolicyExport> {
    let counters = counters(order.book).map_err(|obstacle| bad_input!("{obstacle}"))?;
    let mut frontend = Frontend::default();
    frontend.request("set-var(txn.now) date(0,ms)", "");
    frontend.request("set-var(txn.wait) int(0)", "");
    frontend.line("acl refused var(txn.wait) -m int gt 0");
    let not_exempt = match blueprint.exempt.is_empty() {
        true => "",
        false => " !{ var(txn.exempt) -m found }",
    };
    for condition in &blueprint.exempt {
        frontend.comment(&format!("Exempt: {}", condition.text));
        let holds = frontend.acl(condition)?;
        frontend.request("set-var(txn.exempt) bool(1)", &holds);
    }
    let mut tables = String::new();
    let mut charges = Frontend::default();
    for (index, limit) in blueprint.limits.iter().enumerate() {
        let group = limit.rule.group.as_ref().and_then(|_| {
            blueprint
                .limits
                .iter()
                .position(|first| first.rule.group == limit.rule.group)
        });
        let writer = RuleWriter {
            limit,
            number: index + 1,
            counter: counters[index],
        };
        frontend.text += "\n";
        frontend.comment(&format!("{}: {}", limit.rule.name, limit.rule.describe()));
        writer.choose(&mut frontend, not_exempt, group)?;
        tables += &writer.check_and_charge(&mut frontend, &mut charges);
    }
    frontend.text += "\n";
    frontend.comment("Every rule has been checked, so now they are charged.");
    frontend.text += &charges.text;
    let refusal = match order.is_dry_run {
        true => "set-header X-RateLimit-Dry-Run refused",
        false => {
            "deny deny_status 429 content-type text/plain string \"Too many requests\\n\" hdr \
             Retry-After %[var(txn.wait),add(999),div(1000)]"
        }
    };
    frontend.request(refusal, " refused");
    let PolicyOrder {
        name,
        listen,
        upstream,
        ..
    } = order;
    let text = format!(
        "global\n    nbthread 1\n\ndefaults\n    mode http\n    timeout connect 5s\n    timeout \
         client 60s\n    timeout server 60s\n\n{tables}frontend {name}\n    bind {listen}\n    \
         default_backend {name}-upstream\n{}\nbackend {name}-upstream\n    server upstream \
         {upstream}\n",
        frontend.text
    );
    Ok(PolicyExport {
        text,
        notes: notes(order, blueprint),
        ..PolicyExport::default()
    })
}

fn notes(order: &PolicyOrder, blueprint: &Blueprint) -> Vec<String> {
    let uses_rates = blueprint
        .limits
        .iter()
        .any(|limit| limit.terms.native.is_some());
    let is_sized = blueprint.limits[0].usage.is_some();
    let notes = [
        Some(
            "This runs as it is. For a configuration of your own, copy the tables, and the acl \
             and http-request lines.",
        ),
        Some(
            "A check and its charge are two steps, so with more than one thread, requests that \
             come together can pass the limit.",
        ),
        uses_rates.then_some(
            "HAProxy's rate is a sliding counter whose windows start at a key's first request. \
             Its Retry-After is the longest wait that the rule can have.",
        ),
        Some(match is_sized {
            true => "Each table holds at least twice the keys that it met in the trace.",
            false => "Each table holds 100,000 keys. Give a trace to size them by its clients.",
        }),
        order.is_dry_run.then_some(
            "In this dry run, a request that would be refused goes on with the header \
             X-RateLimit-Dry-Run.",
        ),
    ];
    notes.into_iter().flatten().map(Into::into).collect()
}

/// The lines of a frontend.
#[derive(Default)]
struct Frontend {
    text: String,
    /// The parts of the request that are in variables already.
    parts: Vec<KeyPart>,
    acls: usize,
}

impl Frontend {
    fn line(&mut self, line: &str) {
        let _ = writeln!(self.text, "    {line}");
    }

    fn comment(&mut self, text: &str) {
        self.line(comment(text).trim_end());
    }

    /// `conditions` is empty, or each has a space before it.
    fn request(&mut self, action: &str, conditions: &str) {
        let word = if conditions.is_empty() { "" } else { " if" };
        self.line(&format!("http-request {action}{word}{conditions}"));
    }

    /// Returns the fetch of a variable that holds the part as text, which is empty if it is absent.
    fn variable(&mut self, wanted: &KeyPart) -> Result<String> {
        if let Some(known) = self.parts.iter().position(|part| part == wanted) {
            return Ok(format!("var(txn.part{known})"));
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
            Meaning::PlainKey | Meaning::Unknown => {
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

    /// Returns a fetch that has the variable's value only if that is one address and no more.
    /// HAProxy would take a whole list for the address that it starts with.
    fn lone_address(&mut self, variable: &str) -> String {
        let name = format!("txn.address{}", self.acls);
        self.request(
            &format!("set-var({name}) {variable}"),
            &format!(" {{ {variable} -m reg '^([0-9.]+|[0-9a-fA-F]*:[0-9a-fA-F:.]*)$' }}"),
        );
        format!("var({name})")
    }

    /// Declares an ACL that holds if any of these tests does, and returns its name.
    fn any_of(&mut self, tests: Vec<String>) -> String {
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
    fn acl(&mut self, condition: &Condition) -> Result<String> {
        let variable = self.variable(&KeyPart::whole(condition.part.clone()))?;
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
        tests.extend(
            condition
                .holds_if_absent
                .then(|| format!("{variable} -m len 0")),
        );
        let not = if condition.is_negated { "!" } else { "" };
        Ok(format!(" {not}{}", self.any_of(tests)))
    }
}

struct RuleWriter<'a> {
    limit: &'a Limit<'a>,
    number: usize,
    counter: usize,
}

impl RuleWriter<'_> {
    /// Sets `txn.keyN` if the rule applies, which the ACL `ruleN` then tells.
    fn choose(
        &self,
        frontend: &mut Frontend,
        not_exempt: &str,
        group: Option<usize>,
    ) -> Result<()> {
        let number = self.number;
        if self.limit.conditions.len() > MOST_CONDITIONS {
            return Err(bad_input!(
                "the rule {} has over {MOST_CONDITIONS} conditions, which is more than a line of \
                 HAProxy's holds: join some into one with `not in`",
                quoted(&self.limit.rule.name)
            ));
        }
        let mut conditions = not_exempt.to_owned();
        for condition in &self.limit.conditions {
            conditions += &frontend.acl(condition)?;
        }
        let parts = self.limit.key.iter().map(|part| frontend.variable(part));
        let parts: Vec<String> = parts.collect::<Result<_>>()?;
        if self.limit.needs_its_key {
            let has_it = frontend.any_of(
                parts
                    .iter()
                    .map(|part| format!("{part} -m len gt 0"))
                    .collect(),
            );
            conditions += &format!(" {has_it}");
        }
        conditions.extend(group.map(|group| format!(" !{{ var(txn.group{group}) -m found }}")));
        // A table cuts a long key short, which would merge clients. A hash has one length.
        let text: String = parts.iter().map(|part| format!("|%[{part}]")).collect();
        frontend.request(
            &format!("set-var-fmt(txn.key{number}) key{text}"),
            &conditions,
        );
        frontend.line(&format!("acl rule{number} var(txn.key{number}) -m found"));
        frontend.request(
            &format!("set-var(txn.key{number}) var(txn.key{number}),sha1,hex"),
            &self.applies(),
        );
        if let Some(group) = group {
            frontend.request(
                &format!("set-var(txn.group{group}) bool(1)"),
                &self.applies(),
            );
        }
        Ok(())
    }

    fn applies(&self) -> String {
        format!(" rule{}", self.number)
    }

    /// Adds the rule's check and its charge, and returns its tables.
    fn check_and_charge(&self, frontend: &mut Frontend, charges: &mut Frontend) -> String {
        let Self {
            limit: Limit { name, terms, .. },
            number,
            counter,
        } = *self;
        let applies = self.applies();
        let mut set = |variable: &str, value: String, more: &str| {
            frontend.request(
                &format!("set-var(txn.{variable}) {value}"),
                &format!("{applies}{more}"),
            );
        };
        let Counting {
            key,
            stored,
            kept_for,
            writes,
        } = self.counting(&mut set);
        let mut tables = self.table(name, &stored, kept_for);
        let lacks_room = " { var(txn.own) -m int gt 0 }";
        let mut is_charged = applies.clone();
        if let Some(ban) = terms.ban {
            // The table holds the low 32 bits of the millisecond at which the ban ends.
            let (table, length, mask) = (format!("{name}-ban"), ban / MILLISECOND, WORD - 1);
            let left = format!("ban{number}");
            set(
                &left,
                format!("var(txn.key{number}),table_gpt0({table}),sub(txn.now),and({mask})"),
                "",
            );
            set(
                &left,
                "int(0)".into(),
                &format!(
                    " !{{ var(txn.key{number}),in_table({table}) -m bool }} ||{applies} {{ \
                     var(txn.{left}) -m int gt {length} }}"
                ),
            );
            set(
                &format!("starts{number}"),
                "bool(1)".into(),
                &format!("{lacks_room} {{ var(txn.{left}) -m int eq 0 }}"),
            );
            let starts = format!(" {{ var(txn.starts{number}) -m found }}");
            set(&left, format!("int({length})"), &starts);
            set(
                "own",
                format!("var(txn.{left})"),
                &format!(" {{ var(txn.{left}),sub(txn.own) -m int gt 0 }}"),
            );
            charges.request(
                &format!("track-sc{counter} var(txn.key{number}) table {table}"),
                &starts,
            );
            charges.request(
                &format!("sc-set-gpt0({counter}) var(txn.now),add({length}),and({mask})"),
                &starts,
            );
            is_charged += &format!(" {{ var(txn.{left}) -m int eq 0 }}");
            tables += &self.table(&table, "gpt0", ban + SECOND);
        }
        set(
            "wait",
            "var(txn.own)".into(),
            " { var(txn.own),sub(txn.wait) -m int gt 0 }",
        );
        is_charged += if terms.counts_refused {
            ""
        } else {
            " !refused"
        };
        charges.request(
            &format!("track-sc{counter} {key} table {name}"),
            &is_charged,
        );
        writes
            .iter()
            .for_each(|write| charges.request(write, &is_charged));
        tables
    }

    /// Sets `txn.own` to the rule's wait in milliseconds, which is above 0 only if it lacks room.
    fn counting(&self, set: &mut impl FnMut(&str, String, &str)) -> Counting {
        let Self {
            limit: Limit {
                name, terms, rule, ..
            },
            number,
            counter,
        } = *self;
        let Policy { limit, burst, .. } = terms.policy;
        let window = terms.policy.window / MILLISECOND;
        let cost = if let RuleCost::Fixed(cost) = rule.cost {
            cost
        } else {
            1
        };
        let (key, new) = (format!("var(txn.key{number})"), format!("new{number}"));
        set("own", "int(0)".into(), "");
        if terms.native.is_some() {
            let is_full = format!(" {{ {key},table_http_req_rate({name}) -m int ge {limit} }}");
            set(
                "own",
                format!("int({})", terms.longest_wait_for_room(1) / MILLISECOND),
                &is_full,
            );
            return Counting {
                key,
                stored: format!("http_req_rate({window}ms)"),
                kept_for: 2 * terms.policy.window + SECOND,
                writes: Vec::new(),
            };
        }
        if terms.algorithm == Algorithm::FixedWindow {
            // Each window has a key of its own.
            set(
                &format!("window{number}"),
                format!("var(txn.now),div({window})"),
                "",
            );
            let key = format!("{key},concat(:,txn.window{number})");
            set(&new, format!("{key},table_gpt0({name}),add({cost})"), "");
            set(
                "own",
                format!("var(txn.now),mod({window}),neg,add({window})"),
                &format!(" {{ var(txn.{new}) -m int gt {limit} }}"),
            );
            return Counting {
                key,
                stored: "gpt0".into(),
                kept_for: terms.policy.window + SECOND,
                writes: vec![format!("sc-set-gpt0({counter}) var(txn.{new})")],
            };
        }
        // This is GCRA. The table holds when the bucket is full again, in ticks of which a
        // millisecond has `limit`, as two halves.
        set("ticks", format!("var(txn.now),mul({limit})"), "");
        set("low", format!("{key},table_gpt(1,{name})"), "");
        set(
            &new,
            format!("{key},table_gpt(0,{name}),mul({WORD}),add(txn.low)"),
            "",
        );
        set(
            &new,
            "var(txn.ticks)".into(),
            &format!(" {{ var(txn.{new}),sub(txn.ticks) -m int lt 0 }}"),
        );
        set(&new, format!("var(txn.{new}),add({})", cost * window), "");
        set(
            "own",
            format!(
                "var(txn.{new}),sub(txn.ticks),sub({}),add({}),div({limit})",
                burst * window,
                limit - 1
            ),
            "",
        );
        Counting {
            key,
            stored: "gpt(2)".into(),
            kept_for: terms.policy.rate().time_of(burst) + SECOND,
            writes: vec![
                format!("sc-set-gpt(0,{counter}) var(txn.{new}),div({WORD})"),
                format!("sc-set-gpt(1,{counter}) var(txn.{new}),mod({WORD})"),
            ],
        }
    }

    fn table(&self, name: &str, stored: &str, kept_for: Micros) -> String {
        // A fixed window may have two keys for a client at once.
        let size = self
            .limit
            .usage
            .map_or(100_000, |usage| (4 * usage.keys).max(1000));
        let expiry = kept_for.div_ceil(SECOND);
        format!(
            "backend {name}\n    stick-table type string len 60 size {size} expire {expiry}s \
             store {stored}\n\n"
        )
    }
}

/// How one rule uses its table.
struct Counting {
    key: String,
    stored: String,
    kept_for: Micros,
    /// The actions that follow the tracking of a request that is charged.
    writes: Vec<String>,
}
