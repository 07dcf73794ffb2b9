//! The scenario file, format 1.

use super::document::Table;
use super::sweep::{Axis, Sweep, Values};
use super::variants::{PolicyFiles, variants};
use super::{Scenario, Traffic};
use crate::logs::{OneOrMany, ReadOptions, Source};
use crate::model::parse::word_enum;
use crate::model::random::DEFAULT_SEED;
use crate::model::text::quoted;
use crate::model::{Quota, Result, bad_input};
use crate::option_name::OptionName;
use crate::trace::field::same_name;
use crate::trace::generate::{Arrivals, Costs, Durations, Field, Generator, Keys, check_size};

word_enum! {
    enum SourceType {
        Poisson = "poisson",
        Bursty = "bursty",
        Boundary = "boundary",
        Steady = "steady",
        Times = "times",
        File = "file",
    }
}

/// Parses a scenario. `place` names the file in messages, and `locate` turns a path written in it
/// into a source.
pub fn parse(
    name: &str,
    place: &str,
    text: &str,
    locate: &dyn Fn(&str) -> Source,
) -> Result<Scenario> {
    let top = Table::parse(place, text)?;
    top.check_format()?;
    top.allow_only(&[
        "format",
        "title",
        "description",
        "seed",
        "lesson",
        "policy",
        "rule",
        "exempt",
        "traffic",
        "fleet",
        "upstream",
        "variant",
        "expect",
        "sweep",
    ])?;
    if top.has("rule") && !top.has("traffic") {
        return Err(bad_input!([
            "{place} has rules and no traffic: add a [[traffic]] table, or name a trace and give \
             this file with ",
            OptionName::Policy
        ]));
    }
    let mut files = PolicyFiles {
        locate,
        read: Vec::new(),
    };
    let variants = variants(&top, &mut files)?;
    let source = |table: &Table| traffic(table, &variants[0].quota(), locate);
    let traffic: Vec<Traffic> = top
        .tables("traffic")?
        .iter()
        .map(source)
        .collect::<Result<_>>()?;
    if traffic.is_empty() {
        return Err(bad_input!(
            "{place} has no traffic: add a [[traffic]] table, as `ratesim init` shows"
        ));
    }
    let scenario = Scenario {
        name: name.into(),
        file: None,
        text: text.into(),
        policy_files: files.read,
        title: top.get("title")?.unwrap_or_else(|| name.into()),
        description: top.get("description")?.unwrap_or_default(),
        seed: top.get("seed")?.unwrap_or(DEFAULT_SEED),
        says_how_to_read: true,
        lesson: top.get("lesson")?,
        traffic,
        variants,
        sweep: top.table("sweep")?.as_ref().map(sweep).transpose()?,
        assumed: Default::default(),
        classes: Default::default(),
    };
    if let Some((
        table,
        Sweep {
            rule: Some(name), ..
        },
    )) = top.table("sweep")?.zip(scenario.sweep.as_ref())
    {
        for variant in &scenario.variants {
            variant
                .policy
                .position(name)
                .map_err(|error| table.blame("rule", error))?;
        }
    }
    scenario.check().map_err(|error| error.at(place))?;
    Ok(scenario)
}

fn traffic(table: &Table, quota: &Quota, locate: &dyn Fn(&str) -> Source) -> Result<Traffic> {
    const READ_APART: &[&str] = &["type", "keys", "cost", "takes", "fields", "client_fields"];
    let arrivals = match table.require("type", "\"poisson\"")? {
        SourceType::Poisson => Arrivals::Poisson(table.read_without(READ_APART)?),
        SourceType::Bursty => Arrivals::Bursty(table.read_without(READ_APART)?),
        SourceType::Boundary => Arrivals::Boundary(table.read_without(READ_APART)?),
        SourceType::Steady => Arrivals::Steady(table.read_without(READ_APART)?),
        SourceType::Times => Arrivals::Times(table.read_without(READ_APART)?),
        SourceType::File => return recorded(table, locate),
    };
    arrivals
        .check(quota)
        .map_err(|error| table.blame("", error))?;
    let keys = if table.is_table("keys") {
        table.get("keys")?
    } else {
        table
            .get("keys")
            .map_err(|_| misfit_keys(table))?
            .map(|name| Keys::One { name })
    };
    let costs = if table.is_table("cost") {
        table.get("cost")?
    } else {
        table.get("cost")?.map(|value| Costs::Fixed { value })
    };
    let durations = if table.is_table("takes") {
        table.get("takes")?
    } else {
        table.get("takes")?.map(|value| Durations::Fixed { value })
    };
    let checked = durations.as_ref().map_or(Ok(()), Durations::check);
    checked.map_err(|error| table.blame("takes", error))?;
    let generator = Generator {
        arrivals,
        keys: keys.unwrap_or_default(),
        costs: costs.unwrap_or_default(),
        durations,
        fields: fields(table)?,
        load: 1.0,
    };
    generator
        .keys
        .check()
        .map_err(|error| table.blame("keys", error))?;
    generator
        .costs
        .check()
        .map_err(|error| table.blame("cost", error))?;
    check_size(generator.expected(quota)).map_err(|error| table.blame("rate", error))?;
    Ok(Traffic::Generated(generator))
}

fn fields(traffic: &Table) -> Result<Vec<Field>> {
    let mut fields: Vec<Field> = Vec::new();
    for (key, is_of_the_client) in [("fields", false), ("client_fields", true)] {
        let Some(table) = traffic.table(key)? else {
            continue;
        };
        for name in table.keys() {
            if fields.iter().any(|earlier| same_name(&earlier.name, &name)) {
                return Err(table.blame(
                    &name,
                    bad_input!("the field {} is given twice: give it once", quoted(&name)),
                ));
            }
            let field = Field {
                values: table.require(&name, "\"/login\"")?,
                name,
                is_of_the_client,
            };
            field
                .check()
                .map_err(|error| table.blame(&field.name, error))?;
            fields.push(field);
        }
    }
    Ok(fields)
}

fn misfit_keys(table: &Table) -> crate::Error {
    table.blame(
        "keys",
        bad_input!("write one key's name, or a table such as {{ type = \"zipf\", count = 100 }}"),
    )
}

fn recorded(table: &Table, locate: &dyn Fn(&str) -> Source) -> Result<Traffic> {
    let OneOrMany::<String>(paths) = table.require("path", "\"trace.csv\"")?;
    if paths.is_empty() {
        return Err(table.blame("path", bad_input!("`path` is empty: name a file")));
    }
    // A scenario may list one file twice, to double its traffic, so each path is opened on its own.
    let opened = paths
        .iter()
        .map(|path| Source::with_folders_opened(vec![locate(path)]));
    let sources = opened
        .collect::<Result<Vec<_>>>()
        .map_err(|error| table.blame("path", error))?
        .concat();
    let mut options: ReadOptions = table.read_without(&["type", "path"])?;
    for lookup in &mut options.lookup.0 {
        if let Source::File(path) = locate(&lookup.path.to_string_lossy()) {
            lookup.path = path;
        }
    }
    options.check().map_err(|error| table.blame("", error))?;
    for source in &sources {
        source.size().map_err(|error| table.blame("path", error))?;
    }
    Ok(Traffic::Recorded(sources, Box::new(options)))
}

fn sweep(table: &Table) -> Result<Sweep> {
    let axis = |key: &String| {
        let unknown = |error| bad_input!("{error}, or rule, seeds or memory");
        let setting = key
            .parse()
            .map_err(|error| table.blame(key, unknown(error)))?;
        let Values(values) = table.require(key, "[10, 20]")?;
        Axis::new(setting, &values).map_err(|error| table.blame(key, error.at(quoted(key))))
    };
    let settings = table
        .keys()
        .into_iter()
        .filter(|key| !["rule", "seeds", "memory"].contains(&key.as_str()));
    Ok(Sweep {
        axes: settings.map(|key| axis(&key)).collect::<Result<_>>()?,
        rule: table.get("rule")?,
        seeds: table.get("seeds")?.unwrap_or(1),
        memory: table.get("memory")?.unwrap_or(false),
    })
}
