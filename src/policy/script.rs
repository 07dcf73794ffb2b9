//! One Lua script for a whole policy, made from the algorithms' own twins.

use std::fmt::Write;

use foldhash::HashSet;

use super::{Claim, RuleId, RuleSet, Settlement, Terms};
use crate::algorithm::{Info, script_tools};
use crate::model::{Micros, Quota};

/// Writes text as a Lua string in which no byte can be taken for code.
fn lua_string(text: &str) -> String {
    let byte = |byte: u8| match byte {
        b' '..=b'~' if !b"'\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03}"),
    };
    format!("'{}'", text.bytes().map(byte).collect::<String>())
}

fn function_name(info: &Info) -> String {
    info.name.replace('-', "_")
}

/// Wraps an algorithm's twin in a function that opens one key's state.
fn opener(info: &Info, is_settled: bool) -> String {
    let (lua, give_back) = if is_settled {
        (info.lua, ", give_back")
    } else {
        (info.lua_without_refunds(), "")
    };
    let indented = |line: &str| format!("  {line}").trim_end().to_owned() + "\n";
    let twin: String = lua.lines().map(indented).collect();
    format!(
        "---@type Opener\nlocal function {}(key, cost, limit, window, burst, sub_windows, \
         at_once)\n{twin}\n  return capacity, remaining, charge, ready_at{give_back}\nend\n",
        function_name(info)
    )
}

impl RuleSet {
    /// The name by which the script knows a rule on these terms. A route's terms are part of it.
    fn name_in_script(&self, rule: RuleId, terms: &Terms) -> String {
        let mut name = self.name_of(rule).to_owned();
        if self.policy.routing().is_some() && terms.is_concurrent() {
            let _ = write!(name, " {}", terms.quota.burst);
        } else if self.policy.routing().is_some() {
            let Quota { burst, at_once, .. } = terms.quota;
            let _ = write!(
                name,
                " burst={} delay={}",
                burst - 1,
                at_once.min(burst) - 1
            );
            name += if terms.is_dry_run { " dry_run" } else { "" };
            name += if terms.comes_after_places {
                " after_limit_conn"
            } else {
                ""
            };
        }
        name
    }

    /// The script that a replay on Redis runs. `ratesim script` prints the same text. A plain
    /// policy needs only its algorithm's own.
    pub fn shortest_script(&self) -> String {
        if self.policy.is_plain() {
            self.lead().algorithm.script()
        } else {
            self.script()
        }
    }

    /// Hands over each argument that follows the keys in a call to that script. An empty argument
    /// leaves the choice to the script.
    pub fn script_arguments(
        &self,
        claims: &[Claim],
        settlement: Option<Settlement>,
        now: Option<Micros>,
        ttl_ms: Option<u64>,
        argument: &mut dyn FnMut(&str),
    ) {
        let mut digits = itoa::Buffer::new();
        let now = now.map(|now| now.0);
        if self.policy.is_plain() {
            let Quota {
                limit,
                window,
                burst,
                sub_windows,
                at_once,
            } = claims[0].terms.quota;
            let before = [limit, window.0, burst, claims[0].cost].map(Some);
            for number in before
                .into_iter()
                .chain([now, ttl_ms, Some(sub_windows), Some(at_once)])
            {
                argument(number.map_or("", |number| digits.format(number)));
            }
            return;
        }
        if settlement.is_some() {
            argument("settle");
        }
        for number in [now, ttl_ms] {
            argument(number.map_or("", |number| digits.format(number)));
        }
        if let Some(settlement) = settlement {
            argument(digits.format(settlement.reserved_at.0));
            for claim in claims {
                argument(self.name_of(claim.rule));
                argument(digits.format(claim.reserved));
                argument(digits.format(settlement.final_cost(claim)));
            }
            return;
        }
        for claim in claims {
            argument(&self.name_in_script(claim.rule, claim.terms));
            argument(digits.format(if claim.terms.is_concurrent() {
                claim.duration.0
            } else {
                claim.reserved
            }));
        }
    }

    /// The script that takes rules by name.
    pub fn script(&self) -> String {
        let mut heading = String::from("-- ratesim: a policy\n--\n");
        let mut rules = String::new();
        let all: Vec<(RuleId, Terms)> = match self.policy.routing() {
            Some(_) => self.by_route.concat(),
            None => (0..).zip(self.terms.iter().copied()).collect(),
        };
        let mut names = HashSet::default();
        for (id, terms) in all {
            let name = lua_string(&self.name_in_script(id, &terms));
            if !names.insert(name.clone()) {
                continue;
            }
            let rule = &self.policy.rules()[usize::from(id)];
            // On a route, the rules are checked in the order in which the caller gives them.
            let identity = match self.policy.routing() {
                Some(_) => format!(
                    "zone = {}, dry_run = {}",
                    lua_string(&rule.name),
                    terms.is_dry_run
                ),
                None => format!("place = {}", id + 1),
            };
            let kind = if terms.is_concurrent() {
                ", concurrent = true"
            } else if terms.is_charged_first() {
                ", charged_first = true"
            } else if terms.settles && terms.algorithm.queues() {
                ", settles = true, queues = true"
            } else if terms.settles {
                ", settles = true"
            } else {
                ""
            };
            let quota = terms.quota;
            let _ = writeln!(heading, "--   {name}: {}", rule.describe());
            let _ = writeln!(
                rules,
                "  if name == {name} then\n    return {{ {identity}, open = {}, limit = {}, \
                 window = {}, burst = {},\n      sub_windows = {}, at_once = {}, ban = {}, \
                 count_refused = {}{kind} }}\n  end",
                function_name(terms.info()),
                quota.limit,
                quota.window,
                quota.burst,
                quota.sub_windows,
                quota.at_once,
                terms.ban.unwrap_or_default(),
                terms.counts_refused
            );
        }
        for condition in self.policy.exempt() {
            let _ = writeln!(heading, "--   exempt: {}", condition.text);
        }
        heading += "--";

        let mut in_use: Vec<&Info> = self.terms.iter().map(Terms::info).collect();
        in_use.sort_by_key(|info| info.name);
        in_use.dedup_by_key(|info| info.name);
        let settled = Vec::from_iter(self.terms.iter().filter(|terms| terms.settles));
        let mut parts = vec![heading, include_str!("script_heading.lua").into()];
        if !settled.is_empty() {
            parts.push(include_str!("script_settle_heading.lua").into());
        }
        parts.push(script_tools(in_use.iter().copied()));
        parts.push(include_str!("script_start.lua").into());
        for info in in_use {
            let is_settled = settled.iter().any(|terms| terms.info().name == info.name);
            parts.push(opener(info, is_settled));
        }
        parts.push(format!(
            "---@param name string\n---@return Rule\nlocal function rule_named(name)\n{rules}  \
             error('no rule is named ' .. name, 0)\nend\n"
        ));
        if !settled.is_empty() {
            parts.push(include_str!("script_settle.lua").into());
        }
        parts.push(include_str!("script_end.lua").into());
        parts.join("\n")
    }
}
