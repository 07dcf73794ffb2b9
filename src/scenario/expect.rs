//! What a scenario expects of its figures.

use std::ops::RangeInclusive;

use serde::Deserialize;

use super::Variant;
use super::document::Table;
use crate::figures::{Figure, RuleFigure, UpstreamFigure};
use crate::model::text::count;
use crate::model::{Result, bad_input};
use crate::policy::Contender;

#[derive(Debug, Clone, PartialEq)]
pub struct Expectation {
    pub algorithm: Contender,
    pub subject: Subject,
    pub range: RangeInclusive<u64>,
}

/// The figure that is expected: one of the whole result, of the rule at some place in the policy, or
/// of the upstream, behind the limiter or with none.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Subject {
    Whole(Figure),
    Rule(usize, RuleFigure),
    Upstream(UpstreamFigure),
    Unprotected(UpstreamFigure),
}

const NO_LIMITER: &str = "no-limiter";

/// Reads an `[expect]` table.
pub(super) fn expectations(expect: &Table, variant: &Variant) -> Result<Vec<Expectation>> {
    let mut expectations = Vec::new();
    for name in expect.keys() {
        let algorithm = contender(&name, variant).map_err(|error| expect.blame(&name, error))?;
        let Some(figures) = expect.table(&name)? else {
            continue;
        };
        let mut add = |table: &Table, name: &str, subject: Result<Subject>| {
            let subject = subject.map_err(|error| table.blame(name, error))?;
            let range = table.require::<Bounds>(name, "100")?.range();
            if range.is_empty() {
                return Err(table.blame(
                    name,
                    bad_input!("the range is empty: put the lower end first"),
                ));
            }
            expectations.push(Expectation {
                algorithm,
                subject,
                range,
            });
            Ok(())
        };
        if name == NO_LIMITER {
            for name in figures.keys() {
                add(
                    &figures,
                    &name,
                    upstream_figure(&name, variant).map(Subject::Unprotected),
                )?;
            }
            continue;
        }
        if let Some(figures) = figures.table("upstream")? {
            for name in figures.keys() {
                add(
                    &figures,
                    &name,
                    upstream_figure(&name, variant).map(Subject::Upstream),
                )?;
            }
        }
        for name in figures.without(&["rules", "upstream"]).keys() {
            add(&figures, &name, whole_figure(&name, variant))?;
        }
        let Some(by_rule) = figures.table("rules")? else {
            continue;
        };
        for name in by_rule.keys() {
            let rule = variant
                .policy
                .position(&name)
                .map_err(|error| by_rule.blame(&name, error))?;
            let Some(figures) = by_rule.table(&name)? else {
                continue;
            };
            for name in figures.keys() {
                add(&figures, &name, rule_figure(&name, rule, variant))?;
            }
        }
    }
    Ok(expectations)
}

fn contender(name: &str, variant: &Variant) -> Result<Contender> {
    // The run with no limiter is checked along with the first result.
    if name == NO_LIMITER {
        return Ok(variant.contenders()[0]);
    }
    let contender = name.parse();
    if variant.policy.is_all_pinned() && !matches!(contender, Ok(Contender::AsWritten)) {
        return Err(bad_input!(
            "every rule names its algorithm, so the one result is as-written: expect that"
        ));
    }
    match contender? {
        contender if variant.contenders().contains(&contender) => Ok(contender),
        Contender::AsWritten => Err(bad_input!(
            "a result is as-written only if every rule names its algorithm: name the algorithm here"
        )),
        other => Err(bad_input!("{other} does not run: add it to `algorithms`")),
    }
}

fn upstream_figure(name: &str, variant: &Variant) -> Result<UpstreamFigure> {
    let figure = name.parse()?;
    match variant.upstream {
        Some(_) => Ok(figure),
        None => Err(bad_input!(
            "only an upstream has {figure}: add an [upstream] table"
        )),
    }
}

fn rule_figure(name: &str, rule: usize, variant: &Variant) -> Result<Subject> {
    let figure: RuleFigure = name.parse()?;
    if figure.needs_a_rate() && variant.policy.rules()[rule].is_concurrent() {
        return Err(bad_input!("a concurrent rule has no {figure}: drop it"));
    }
    Ok(Subject::Rule(rule, figure))
}

fn whole_figure(name: &str, variant: &Variant) -> Result<Subject> {
    let figure: Figure = name.parse()?;
    if figure.needs_fleet() && variant.fleet.is_none() {
        return Err(bad_input!("only a fleet has {figure}: add a [fleet] table"));
    }
    if figure.needs_one_limit() && matches!(variant.policy.rules(), [only] if only.is_concurrent())
    {
        return Err(bad_input!("a concurrent rule has no {figure}: drop it"));
    }
    if figure.needs_one_limit() && variant.policy.rules().len() > 1 {
        return Err(bad_input!(
            "several rules have no one {figure}: expect a rule's figure, as in \
             rules.NAME.peak_window"
        ));
    }
    Ok(Subject::Whole(figure))
}

impl Expectation {
    pub fn wanted(&self) -> String {
        match (*self.range.start(), *self.range.end()) {
            (min, max) if min == max => count(min),
            (min, u64::MAX) => format!("at least {}", count(min)),
            (0, max) => format!("at most {}", count(max)),
            (min, max) => format!("from {} to {}", count(min), count(max)),
        }
    }
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "write a whole number, a range such as [90, 110], or { min = 90 } or { max = 110 }"
)]
enum Bounds {
    Exact(u64),
    Pair([u64; 2]),
    AtLeast { min: u64, max: Option<u64> },
    AtMost { max: u64 },
}

impl Bounds {
    pub fn range(self) -> RangeInclusive<u64> {
        match self {
            Self::Exact(value) => value..=value,
            Self::Pair([min, max]) => min..=max,
            Self::AtLeast { min, max } => min..=max.unwrap_or(u64::MAX),
            Self::AtMost { max } => 0..=max,
        }
    }
}
