//! A scenario's policy, and the variants that are laid over it.

use std::path::PathBuf;

use super::Variant;
use super::document::Table;
use super::expect::expectations;
use super::policy_file::{conditions, cost, policy_of, read_policy};
use crate::algorithm::Algorithm;
use crate::logs::{OneOrMany, Source};
use crate::model::text::{plural, printable};
use crate::model::{Result, bad_input};
use crate::policy::{Policy, Stack};

/// The settings that only a limit written alone has. A rule has its own.
const OF_A_LIMIT_ALONE: &[&str] = &["limit", "burst", "scope", "reserve", "count_if"];

/// Finds the policy files that a scenario names, and lists those that were read.
pub struct PolicyFiles<'a> {
    pub locate: &'a dyn Fn(&str) -> Source,
    pub read: Vec<PathBuf>,
}

impl PolicyFiles<'_> {
    fn read(&mut self, name: &str) -> Result<Policy> {
        let Source::File(path) = (self.locate)(name) else {
            return Err(bad_input!("a built-in scenario reads no policy file"));
        };
        let mut policy = read_policy(&path, &Default::default())?;
        policy.retitle(printable(name));
        self.read.extend_from_slice(policy.files());
        Ok(policy)
    }
}

pub fn variants(top: &Table, files: &mut PolicyFiles) -> Result<Vec<Variant>> {
    let mut variants: Vec<Variant> = Vec::new();
    for table in top.tables("variant")? {
        table.allow_only(&[
            "name", "policy", "rule", "exempt", "fleet", "upstream", "expect",
        ])?;
        let name = Some(table.require::<String>("name", "\"fail open\"")?);
        if variants.iter().any(|earlier| earlier.name == name) || name.as_deref() == Some("") {
            return Err(table.blame("name", bad_input!("give each variant a name of its own")));
        }
        variants.push(Variant {
            name,
            ..variant(&inherited(top, &table)?.overlaid_with(&table), files)?
        });
    }
    Ok(if variants.is_empty() {
        vec![variant(top, files)?]
    } else {
        variants
    })
}

/// Returns what a variant takes over from the scenario. If it states its limits another way than
/// the scenario does, those of the scenario are left out.
fn inherited<'a>(top: &Table<'a>, variant: &Table<'a>) -> Result<Table<'a>> {
    let own = variant.table("policy")?;
    let own_has = |key| own.as_ref().is_some_and(|policy| policy.has(key));
    Ok(if variant.has("rule") {
        top.without_inside("policy", &[&["file"], OF_A_LIMIT_ALONE].concat())
    } else if own_has("file") {
        top.without(&["rule", "exempt"])
            .without_inside("policy", OF_A_LIMIT_ALONE)
    } else if own_has("limit") {
        top.without(&["rule", "exempt"])
            .without_inside("policy", &["file"])
    } else {
        top.clone()
    })
}

/// Reads the limits, which are [[rule]] tables, a policy file, or a `limit`.
fn policy(table: &Table, settings: &Table, files: &mut PolicyFiles) -> Result<Policy> {
    let forbid =
        |keys: &[&str], place: &Table, reason: &str| match keys.iter().find(|key| place.has(key)) {
            Some(key) => Err(place.blame(key, bad_input!("`{key}` cannot go with {reason}"))),
            None => Ok(()),
        };
    let mut policy = if table.has("rule") {
        forbid(
            &[&["file"], OF_A_LIMIT_ALONE].concat(),
            settings,
            "[[rule]] tables: write it in a rule",
        )?;
        policy_of(table, plural(table.tables("rule")?.len() as u64, "rule"))?
    } else if let Some(name) = settings.get::<String>("file")? {
        forbid(
            OF_A_LIMIT_ALONE,
            settings,
            "a policy file: write it in a rule there",
        )?;
        forbid(&["exempt"], table, "a policy file: write it there")?;
        files.read(&name)?
    } else if !table.has("policy") {
        return Err(table.blame(
            "policy",
            bad_input!("add a [policy] table with limit = \"100/60s\""),
        ));
    } else {
        forbid(
            &["exempt"],
            table,
            "a plain limit: write the limit as a [[rule]] table",
        )?;
        let mut policy = Policy::stacked(&settings.require::<Stack>("limit", "\"100/60s\"")?)?;
        if let Some(burst) = settings.get("burst")? {
            policy
                .set_burst(burst)
                .map_err(|error| settings.blame("burst", error))?;
        }
        policy.set_scope(settings.get("scope")?.unwrap_or_default());
        let settled = policy.set_settling(
            cost(settings, "reserve")?,
            conditions(settings, "count_if")?,
        );
        settled.map_err(|error| settings.blame("limit", error))?;
        policy
    };
    if let Some(limits) = settings.table("limits")? {
        for name in limits.keys() {
            let limit = limits.require(&name, "100")?;
            let moved = policy
                .position(&name)
                .and_then(|rule| policy.move_limit(rule, limit));
            moved.map_err(|error| limits.blame(&name, error))?;
        }
    }
    if let Some(parts) = settings.get("sub_windows")? {
        policy
            .set_sub_windows(parts)
            .map_err(|error| settings.blame("sub_windows", error))?;
    }
    Ok(policy)
}

fn variant(table: &Table, files: &mut PolicyFiles) -> Result<Variant> {
    let settings = table.table("policy")?.unwrap_or_else(|| table.emptied());
    settings.allow_only(&[
        "limit",
        "burst",
        "sub_windows",
        "algorithms",
        "scope",
        "reserve",
        "count_if",
        "file",
        "limits",
    ])?;
    let policy = policy(table, &settings, files)?;
    let algorithms = settings
        .get("algorithms")?
        .map_or(Algorithm::CLASSIC.to_vec(), |OneOrMany(named)| named);
    let mut variant = Variant::of(policy, &algorithms);
    variant
        .check()
        .map_err(|error| settings.blame("algorithms", error))?;

    variant.fleet = table.get("fleet")?;
    variant
        .check()
        .map_err(|error| table.blame("fleet", error))?;
    variant.upstream = table.get("upstream")?;
    variant
        .check()
        .map_err(|error| table.blame("upstream", error))?;
    if let Some(expect) = table.table("expect")? {
        variant.expectations = expectations(&expect, &variant)?;
    }
    Ok(variant)
}
