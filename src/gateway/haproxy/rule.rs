//! One rule's check, its charge and its tables.

use super::frontend::Frontend;
use super::obstacles::WORD;
use crate::algorithm::Algorithm;
use crate::gateway::writing::Limit;
use crate::model::text::quoted;
use crate::model::time::{DAY, MILLISECOND, SECOND};
use crate::model::{Micros, Quota, Result, bad_input};
use crate::policy::{RuleCost, WrittenRule};
use crate::trace::field::response::STATUS_CODES;

/// A line has up to 64 words, and a rule needs some for itself.
const MOST_CONDITIONS: usize = 45;

/// A bucket that counts responses can go into debt, and its entry is kept long enough for this much.
const DEEPEST_DEBT: u64 = 1000;
const LONGEST_EXPIRY: Micros = DAY.times(24);

/// The statuses for which a rule counts a request, as HAProxy writes numbers and their ranges.
fn counted_statuses(rule: &WrittenRule) -> Vec<String> {
    let counts = |status: &u16| {
        let mut filters = rule.count_if.iter().map(|condition| &condition.filter);
        filters.all(|filter| filter.test.holds_for(status.to_string().as_bytes()) != filter.negated)
    };
    let statuses = Vec::from_iter(STATUS_CODES.filter(counts));
    if statuses.is_empty() {
        // An ACL needs a value, and no response has this one.
        return vec!["0".into()];
    }
    let range = |run: &[u16]| match run {
        [first, .., last] => format!("{first}:{last}"),
        _ => run[0].to_string(),
    };
    statuses
        .chunk_by(|one, next| one + 1 == *next)
        .map(range)
        .collect()
}

pub struct RuleWriter<'a> {
    pub limit: &'a Limit<'a>,
    pub number: usize,
    pub counter: usize,
}

impl RuleWriter<'_> {
    /// Sets `txn.keyN` if the rule applies, which the ACL `ruleN` then tells.
    pub fn choose(
        &self,
        frontend: &mut Frontend,
        not_exempt: &str,
        group: Option<usize>,
    ) -> Result<()> {
        let number = self.number;
        if self.limit.conditions.len() > MOST_CONDITIONS {
            return Err(bad_input!(
                "the rule {} has over {MOST_CONDITIONS} conditions, which is more than a line of \
                 HAProxy's holds: join some into one with `!in`",
                quoted(&self.limit.rule.name)
            ));
        }
        let mut conditions = not_exempt.to_owned();
        for condition in &self.limit.conditions {
            conditions += &frontend.acl(condition)?;
        }
        let parts = self.limit.key.iter().map(|part| frontend.key_part(part));
        let parts: Vec<String> = parts.collect();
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
        // A table cuts a long key short, and joined parts could run together. Either would merge
        // clients, so hashes stand for them.
        let text: String = parts
            .iter()
            .map(|part| format!("|%[{part},sha1,hex]"))
            .collect();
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
    pub fn check_and_charge(&self, frontend: &mut Frontend, charges: &mut Frontend) -> String {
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
        let TableUse {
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
        // In some versions, a negative number less a positive one overflows. The wait is never negative.
        set(
            "wait",
            "var(txn.own)".into(),
            " { var(txn.wait),sub(txn.own) -m int lt 0 }",
        );
        is_charged += match (terms.settles, terms.counts_refused) {
            (false, false) => " !refused",
            (false, true) => "",
            (true, true) => " refused",
            (true, false) => return tables,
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

    /// Adds the charge of a rule that counts responses. It reads the table again, since other
    /// requests may have ended in the meantime.
    pub fn charge_afterwards(&self, responses: &mut Frontend) {
        let (name, number) = (&self.limit.name, self.number);
        for ranges in counted_statuses(self.limit.rule).chunks(MOST_CONDITIONS) {
            responses.line(&format!("acl counts{number} status {}", ranges.join(" ")));
        }
        let counts = format!("{} !refused counts{number}", self.applies());
        let TableUse { key, writes, .. } = self.counting(&mut |variable, value, more| {
            // No response is refused, so the wait has no use here.
            if variable != "own" {
                responses.response(
                    &format!("set-var(txn.{variable}) {value}"),
                    &format!("{counts}{more}"),
                );
            }
        });
        responses.response(
            &format!("track-sc{} {key} table {name}", self.counter),
            &counts,
        );
        for write in writes {
            responses.response(&write, &counts);
        }
    }

    /// Sets `txn.own` to the rule's wait in milliseconds, which is above 0 only if it lacks room.
    fn counting(&self, set: &mut impl FnMut(&str, String, &str)) -> TableUse {
        let Self {
            limit: Limit {
                name, terms, rule, ..
            },
            number,
            counter,
        } = *self;
        let Quota { limit, burst, .. } = terms.quota;
        let window = terms.quota.window / MILLISECOND;
        let cost = if let RuleCost::Fixed(cost) = rule.cost {
            cost
        } else {
            1
        };
        let (key, new) = (format!("var(txn.key{number})"), format!("new{number}"));
        set("own", "int(0)".into(), "");
        if !terms.counts_by_algorithm() {
            let is_full = format!(" {{ {key},table_http_req_rate({name}) -m int ge {limit} }}");
            set(
                "own",
                format!("int({})", terms.longest_wait_for_room(1) / MILLISECOND),
                &is_full,
            );
            return TableUse {
                key,
                stored: format!("http_req_rate({window}ms)"),
                kept_for: 2 * terms.quota.window + SECOND,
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
            return TableUse {
                key,
                stored: "gpt0".into(),
                kept_for: terms.quota.window + SECOND,
                writes: vec![format!("sc-set-gpt0({counter}) var(txn.{new})")],
            };
        }
        let debt = if terms.settles { DEEPEST_DEBT } else { 0 };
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
        TableUse {
            key,
            stored: "gpt(2)".into(),
            kept_for: terms.quota.rate().time_of(burst + debt).min(LONGEST_EXPIRY) + SECOND,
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
struct TableUse {
    key: String,
    stored: String,
    kept_for: Micros,
    /// The actions that follow the tracking of a request that is charged.
    writes: Vec<String>,
}
