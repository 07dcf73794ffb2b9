//! Writes the user's traffic under the moved limits as a scenario, which expects what the page shows.
//!
//! It starts from the scenario's own text, if there was one, and lays the flags and the limits over
//! that. Its paths are absolute, since a browser saves the file in a folder of its own choice.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::algorithm::Algorithm;
use crate::logs::Source;
use crate::model::{Result, bad_input};
use crate::policy::{Policy, Terms};
use crate::run::Series;
use crate::scenario::{Scenario, Setting};

/// What the command line said, as a scenario would say it.
#[derive(Default)]
pub struct Flags {
    /// The settings of a `file` source.
    pub reading: Table,
    pub policy_file: Option<PathBuf>,
    pub gives_a_limit: bool,
    pub has_assumptions: bool,
}

fn absolute(path: &Path) -> Result<Value> {
    let path = std::path::absolute(path)
        .ok()
        .and_then(|path| path.into_os_string().into_string().ok());
    path.map(Value::from)
        .ok_or_else(|| bad_input!("a scenario cannot name a file whose path is not UTF-8"))
}

fn number(number: u64) -> Value {
    i64::try_from(number).map_or_else(|_| number.to_string().into(), Value::from)
}

/// The table under `key`, which is made if there is none.
fn inside<'t>(table: &'t mut Table, key: &str) -> &'t mut Table {
    let value = table.entry(key).or_insert_with(|| Table::new().into());
    value
        .as_table_mut()
        .expect("the scenario has been read once")
}

pub fn scenario_text(
    moved: &Scenario,
    given: &Policy,
    flags: &Flags,
    result: &Series,
) -> Result<String> {
    if flags.has_assumptions {
        return Err(bad_input!(
            "a scenario has no place for --assume or --nginx-root: put the new limits in the policy"
        ));
    }
    if moved.traffic_depends_on(Setting::Limit) && moved.recordings().next().is_some() {
        return Err(bad_input!(
            "boundary traffic beside a file cannot be saved: `ratesim run` would resize it with \
             the limit, and the playground does not"
        ));
    }
    let mut top: Table = moved
        .text
        .parse()
        .map_err(|_| bad_input!("the scenario cannot be written again"))?;
    let first_variant = top
        .remove("variant")
        .and_then(|all| all.get(0)?.as_table().cloned());
    let mut variant = first_variant.unwrap_or_default();
    for table in [&mut top, &mut variant] {
        table.retain(|key, _| !["lesson", "expect", "sweep", "fleet", "upstream"].contains(&key));
    }
    top.insert("format".into(), 1.into());
    top.insert("seed".into(), number(moved.seed));
    write_traffic(&mut top, moved, flags)?;
    write_policy(
        [&mut top, &mut variant],
        moved,
        &result.set.terms,
        given,
        flags,
    )?;

    let expected = inside(inside(&mut variant, "expect"), result.algorithm.name());
    expected.insert("rejected".into(), number(result.audit.rejected));
    expected.insert("keys_throttled".into(), number(result.audit.keys_throttled));
    variant.insert("name".into(), "from the playground".into());
    top.insert("variant".into(), vec![variant].into());
    Ok(top.to_string())
}

fn write_traffic(top: &mut Table, scenario: &Scenario, flags: &Flags) -> Result<()> {
    let only_a_file = || vec![Table::from_iter([("type".into(), "file".into())])].into();
    let tables = top.entry("traffic").or_insert_with(only_a_file);
    let tables: Vec<&mut Table> = match tables {
        Value::Array(all) => all.iter_mut().filter_map(Value::as_table_mut).collect(),
        only => Vec::from_iter(only.as_table_mut()),
    };
    let files = tables
        .into_iter()
        .filter(|table| table["type"].as_str() == Some("file"));
    for (table, (sources, options)) in files.zip(scenario.recordings()) {
        let path = |source: &Source| match source {
            Source::File(path) => absolute(path),
            _ => Err(bad_input!(
                "a scenario must name its trace, and this one is in no file: save it with `ratesim generate`"
            )),
        };
        table.insert(
            "path".into(),
            sources.iter().map(path).collect::<Result<Vec<_>>>()?.into(),
        );
        table.extend(flags.reading.clone());
        // The filters, the lookups and the switches are written with their final values, since a
        // flag may add to the scenario's own or undo them.
        let filters: Vec<String> = options.filters.0.iter().map(ToString::to_string).collect();
        table.insert("where".into(), filters.into());
        let lookups = options.lookup.0.iter().map(|file| absolute(&file.path));
        table.insert("lookup".into(), lookups.collect::<Result<Vec<_>>>()?.into());
        table.retain(|key, value| match key {
            "no_key" => options.no_key,
            "time_is_end" => options.time_is_end,
            "time_is_start" => options.time_is_start,
            "key" | "forwarded" | "prefix" => !options.no_key,
            _ => value.as_array().is_none_or(|list| !list.is_empty()),
        });
    }
    Ok(())
}

fn write_policy(
    [top, variant]: [&mut Table; 2],
    moved: &Scenario,
    terms: &[Terms],
    given: &Policy,
    flags: &Flags,
) -> Result<()> {
    let policy = &moved.variants[0].policy;
    let is_a_limit_alone = policy.is_unnamed();
    let is_replaced = is_a_limit_alone || flags.gives_a_limit || flags.policy_file.is_some();
    let folder = moved
        .file
        .as_deref()
        .and_then(Path::parent)
        .unwrap_or(Path::new(""));
    for table in [&mut *top, &mut *variant] {
        if is_replaced {
            table.retain(|key, _| !["policy", "rule", "exempt"].contains(&key));
        } else if let Some(file) = table
            .get_mut("policy")
            .and_then(|policy| policy.get_mut("file"))
        {
            *file = absolute(&folder.join(file.as_str().unwrap_or_default()))?;
        }
    }
    let lead = policy.lead();
    let settings = inside(variant, "policy");
    if !policy.is_all_pinned() {
        let algorithm = moved.variants[0].algorithms[0];
        settings.insert("algorithms".into(), algorithm.name().into());
    }
    let has_sub_windows = |terms: &Terms| terms.algorithm == Algorithm::SubWindow;
    let is_like_the_lead = |terms: &Terms| terms.quota.sub_windows == lead.quota.sub_windows;
    if terms.iter().any(has_sub_windows) && terms.iter().all(is_like_the_lead) {
        settings.insert("sub_windows".into(), number(lead.quota.sub_windows));
    }
    if let Some(file) = &flags.policy_file {
        settings.insert("file".into(), absolute(file)?);
    } else if is_replaced {
        let limit = if is_a_limit_alone {
            lead.quota.rate().to_string()
        } else {
            given.label()
        };
        settings.insert("limit".into(), limit.into());
        if let Some(reserve) = &lead.reserve {
            settings.insert("reserve".into(), reserve.to_string().into());
        }
        if !lead.count_if.is_empty() {
            let conditions = lead
                .count_if
                .iter()
                .map(|condition| condition.filter.to_string());
            settings.insert("count_if".into(), Vec::from_iter(conditions).into());
        }
        settings.insert("scope".into(), lead.scope().to_string().into());
        settings.extend(
            lead.fixed_burst
                .map(|burst| ("burst".into(), number(burst))),
        );
    }
    for (rule, before) in policy.rules().iter().zip(given.rules()) {
        if !is_a_limit_alone && rule.quota.limit != before.quota.limit {
            inside(settings, "limits").insert(rule.name.clone(), number(rule.quota.limit));
        }
    }
    Ok(())
}
