//! The conditions on the path that lead to each use of a zone in one server.

use regex::Regex;

use crate::gateway::nginx::config::{Block, Configuration, Form, Instruction, Pattern, Stop};
use crate::gateway::writing::fixed_start;
use crate::policy::RuleUse;
use crate::trace::field::filter::compile;

pub struct Found {
    pub used: RuleUse,
    pub conditions: Vec<String>,
    /// The numbers of the locations that it stands for.
    pub locations: Vec<usize>,
}

/// A location, or the server itself. The first in the list whose expression matches takes a path.
struct Location<'a> {
    expression: String,
    /// What every path that it matches starts with.
    start: String,
    is_exact: bool,
    block: &'a Block,
}

/// Groups lose their names, which two expressions may share once they are joined.
pub fn without_names(expression: &str) -> String {
    let named = Regex::new(r"\(\?P?<\w+>").expect("it is sound");
    named.replace_all(expression, "(?:").into()
}

pub fn expression_of(pattern: &Pattern) -> String {
    let flag = if pattern.ignores_case { "i" } else { "" };
    format!("(?{flag}:{})", without_names(pattern.regex.as_str()))
}

pub fn answers_at_once(block: &Block) -> bool {
    let returns = |instruction: &Instruction| {
        matches!(
            instruction,
            Instruction::Stop(Stop::Fail(_) | Stop::Send(_))
        )
    };
    block.script.iter().any(returns)
}

impl<'a> Location<'a> {
    fn plain(text: &str, is_exact: bool, block: &'a Block) -> Self {
        // In a condition on the path, a percent sign would start an escape.
        let literal = regex::escape(text).replace('%', r"\x25");
        Self {
            expression: format!("^{literal}{}", if is_exact { "$" } else { "" }),
            start: text.into(),
            is_exact,
            block,
        }
    }

    fn by_pattern(pattern: &Pattern, within: &str, block: &'a Block) -> Self {
        let written = pattern.regex.as_str();
        let own_start = fixed_start(written).filter(|_| !pattern.ignores_case);
        let mut expression = expression_of(pattern);
        if !written.starts_with('^') && within.len() > 1 {
            expression = format!(
                "^{}.*{expression}",
                regex::escape(within.trim_end_matches('/'))
            );
        }
        Self {
            expression,
            start: own_start.unwrap_or(within).into(),
            is_exact: false,
            block,
        }
    }

    fn matches(&self, path: &str) -> bool {
        compile(&self.expression).map_or(true, |regex| regex.is_match(path.as_bytes()))
    }

    fn may_overlap(&self, other: &Self) -> bool {
        match (self.is_exact, other.is_exact) {
            (true, _) => other.matches(&self.start),
            (_, true) => self.matches(&other.start),
            _ => self.start.starts_with(&other.start) || other.start.starts_with(&self.start),
        }
    }
}

/// The locations inside a block, in nginx's order. The first list beats any regular expression further
/// out, and the second does not.
fn locations_in<'a>(block: &'a Block, within: &str) -> [Vec<Location<'a>>; 2] {
    let (mut first, mut patterns, mut last, mut prefixes) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (form, inner) in &block.locations {
        match form {
            Form::Exact(text) => first.push(Location::plain(text, true, inner)),
            Form::Prefix(text, skips_patterns) => prefixes.push((text, *skips_patterns, inner)),
            Form::Regex(pattern) => patterns.push(Location::by_pattern(pattern, within, inner)),
            Form::Named(_) => {}
        }
    }
    prefixes.sort_by_key(|&(text, ..)| std::cmp::Reverse(text.len()));
    for &(text, _, inner) in &prefixes {
        let [its_first, mut its_last] = locations_in(inner, text);
        its_last.push(Location::plain(text, false, inner));
        first.extend(its_first);
        // A longer prefix must still come before the one that skips patterns.
        let is_early = prefixes
            .iter()
            .any(|&(other, skips, _)| skips && text.starts_with(other));
        (if is_early { &mut first } else { &mut last }).extend(its_last);
    }
    first.extend(patterns);
    [first, last]
}

/// The `limit_req` lines that a request meets in this block, or else where `try_files` sends it.
fn uses_of<'a>(
    configuration: &'a Configuration,
    block: &Block,
    server: &Block,
    all: &[Location],
) -> &'a [RuleUse] {
    let own = |block: &Block| {
        let rates = &configuration.limits.rates[block.limits.rates];
        if rates.is_dry_run || answers_at_once(block) {
            &[]
        } else {
            &rates.uses[..]
        }
    };
    if block.is_internal || answers_at_once(block) {
        return &[];
    }
    let fallback = block
        .handling
        .try_files
        .as_ref()
        .filter(|_| block.limits.rates == 0);
    let is_named = |form: &Form, name: &str| matches!(form, Form::Named(own) if own == name);
    let target = match fallback.and_then(|try_files| try_files.fallback.plain_path()) {
        Some(name) if name.starts_with('@') => server
            .locations
            .iter()
            .find(|(form, _)| is_named(form, name))
            .map(|(_, named)| named),
        Some(path) if path.starts_with('/') => all
            .iter()
            .find(|location| location.matches(path))
            .map(|location| location.block),
        _ => None,
    };
    own(target.unwrap_or(block))
}

pub fn uses_in(configuration: &Configuration, server: &Block) -> Vec<Found> {
    if answers_at_once(server) {
        return Vec::new();
    }
    let mut all = Vec::from_iter(locations_in(server, "").into_iter().flatten());
    if !all.iter().any(|location| location.expression == "^/") {
        all.push(Location::plain("/", false, server));
    }
    let mut found: Vec<Found> = Vec::new();
    for (number, location) in all.iter().enumerate() {
        for &used in uses_of(configuration, location.block, server, &all) {
            let with_it =
                |known: &Found| conditions(&all, &[&known.locations[..], &[number]].concat());
            let mut alike = found.iter_mut().filter(|known| known.used == used);
            match alike.find_map(|known| Some((with_it(known)?, known))) {
                Some((conditions, known)) => {
                    known.conditions = conditions;
                    known.locations.push(number);
                }
                None => found.push(Found {
                    used,
                    conditions: conditions(&all, &[number])
                        .expect("one location can always be chosen"),
                    locations: vec![number],
                }),
            }
        }
    }
    found
}

/// Says that a path is one of the chosen locations', and of no other that comes first. Returns `None`
/// if a chosen location takes some paths from one of those others, which two conditions cannot say.
fn conditions(all: &[Location], chosen: &[usize]) -> Option<Vec<String>> {
    let overlaps = |one: usize, other: usize| all[one].may_overlap(&all[other]);
    let comes_first = |&other: &usize| {
        !chosen.contains(&other)
            && chosen
                .iter()
                .any(|&own| other < own && overlaps(own, other))
    };
    let others = Vec::from_iter((0..all.len()).filter(comes_first));
    if chosen.iter().any(|&own| {
        others
            .iter()
            .any(|&other| own < other && overlaps(own, other))
    }) {
        return None;
    }
    let any_of = |numbers: &[usize]| {
        Vec::from_iter(
            numbers
                .iter()
                .map(|&number| all[number].expression.as_str()),
        )
        .join("|")
    };
    let is_for_all = chosen.iter().any(|&own| all[own].expression == "^/");
    let conditions = [
        (!is_for_all).then(|| format!("path~{}", any_of(chosen))),
        (!others.is_empty()).then(|| format!("path!~{}", any_of(&others))),
    ];
    Some(conditions.into_iter().flatten().collect())
}
