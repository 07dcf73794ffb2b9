//! One Lua script for a whole policy, made from the algorithms' own twins.

use std::fmt::Write;

use super::RuleSet;
use crate::algorithm::{Algorithm, SCRIPT_TOOLS};

/// Writes text as a Lua string in which no byte can be taken for code.
fn lua_string(text: &str) -> String {
    let byte = |byte: u8| match byte {
        b' '..=b'~' if !b"'\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03}"),
    };
    format!("'{}'", text.bytes().map(byte).collect::<String>())
}

fn function_name(algorithm: Algorithm) -> String {
    algorithm.name().replace('-', "_")
}

/// Wraps an algorithm's twin in a function that opens one key's state.
fn opener(algorithm: Algorithm) -> String {
    let indented = |line: &str| format!("  {line}").trim_end().to_owned() + "\n";
    let twin: String = algorithm.info().lua.lines().map(indented).collect();
    format!(
        "---@type Opener\n\
         local function {}(key, cost, limit, window, burst, sub_windows, at_once)\n\
         {twin}\n  \
         return capacity, remaining, charge, ready_at\n\
         end\n",
        function_name(algorithm)
    )
}

impl RuleSet {
    /// The whole script. Replays on Redis run the same text that `ratesim script` prints.
    pub fn script(&self) -> String {
        let mut heading = String::from("-- ratesim: a policy\n--\n");
        let mut rules = String::new();
        for (place, (rule, terms)) in (1..).zip(self.book.rules().iter().zip(&self.terms)) {
            let name = lua_string(&rule.name);
            let policy = terms.policy;
            let _ = writeln!(heading, "--   {name}: {}", rule.describe());
            let _ = writeln!(
                rules,
                "  if name == {name} then\n    \
                 return {{ place = {place}, open = {}, limit = {}, window = {}, burst = {},\n      \
                 sub_windows = {}, at_once = {}, ban = {}, count_refused = {} }}\n  \
                 end",
                function_name(terms.algorithm),
                policy.limit,
                policy.window,
                policy.burst,
                policy.sub_windows,
                policy.at_once,
                terms.ban.unwrap_or_default(),
                terms.counts_refused
            );
        }
        for condition in self.book.exempt() {
            let _ = writeln!(heading, "--   exempt: {}", condition.text);
        }
        heading += "--";

        let is_used = |algorithm: &&Algorithm| {
            self.terms
                .iter()
                .any(|terms| terms.algorithm == **algorithm)
        };
        let mut parts = vec![
            heading,
            include_str!("script_heading.lua").into(),
            SCRIPT_TOOLS.into(),
            include_str!("script_start.lua").into(),
        ];
        parts.extend(Algorithm::ALL.iter().filter(is_used).copied().map(opener));
        parts.push(format!("---@param name string\n---@return Rule\nlocal function rule_named(name)\n{rules}  error('no rule is named ' .. name, 0)\nend\n"));
        parts.push(include_str!("script_end.lua").into());
        parts.join("\n")
    }
}
