//! `ratesim list` and `ratesim generate`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::console::Console;
use super::input::{InputArgs, load_wanting};
use super::output::Output;
use crate::logs::ReadOptions;
use crate::model::{Place, Quota, Rate, Result};
use crate::report::{NamedFile, views};
use crate::scenario::{BUILT_INS, BuiltIn, Overrides};
use crate::trace::extras::{KeyRecipe, Wants};
use crate::trace::write_csv;

/// List the built-in scenarios, the lessons first
#[derive(Args)]
#[command(after_help = "Examples:\n  ratesim list\n  ratesim list --json")]
pub struct List {
    /// Print one JSON object instead of a table
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn run(self, console: &Console) -> Result<()> {
        let scenarios: Vec<_> = BUILT_INS
            .iter()
            .map(BuiltIn::scenario)
            .collect::<Result<_>>()?;
        Output::without_files(self.json).deliver(&views::list(&scenarios), console)
    }
}

/// Write a scenario's traffic, or any trace, as the plain CSV that `run` reads
#[derive(Args)]
#[command(after_help = "Examples:
  ratesim generate bursty --seed 7 > bursty.csv
  ratesim generate access.log* --where 'path~^/api' --out api.csv")]
pub struct Generate {
    /// The file to write [default: standard output]
    #[arg(long, short = 'o', visible_alias = "output", value_name = "FILE")]
    out: Option<PathBuf>,
    /// The limit that a boundary attack is set against [default: the scenario's]
    #[arg(long, value_name = "N/WINDOW")]
    limit: Option<Rate>,
    #[command(flatten)]
    input: InputArgs,
}

impl Generate {
    pub fn run(self, console: &Console) -> Result<()> {
        let overrides = Overrides {
            limits: self.limit.into_iter().map(Into::into).collect(),
            ..Overrides::default()
        };
        let (scenario, _) = self
            .input
            .scenario(overrides, Some(Quota::stand_in(None)?))?;
        let out = self.out.as_ref().filter(|path| *path != Path::new("-"));
        let file = out
            .map(|path| NamedFile::create(path, scenario.inputs(), None))
            .transpose()?;
        // A field's text is kept by asking for it as a key.
        let fields = scenario
            .synthetic_fields()
            .into_iter()
            .filter(|name| !["key", "cost"].contains(name));
        let fields: Vec<&str> = fields.collect();
        let mut wants = Wants::default();
        for &name in &fields {
            let recipe = KeyRecipe {
                fields: vec![name.into()],
                prefix: None,
            };
            wants.add_key(
                &recipe,
                &Place {
                    name: "the synthetic traffic".into(),
                    line: String::new(),
                },
            )?;
        }
        let names_a_field = |options: &ReadOptions| {
            options.duration.is_some() || options.duration_unit.is_some() || options.time_is_end
        };
        if scenario
            .generators()
            .any(|source| source.durations.is_some())
            || scenario
                .recordings()
                .any(|(_, options)| names_a_field(options))
        {
            let place = Place {
                name: "the trace that is written".into(),
                line: String::new(),
            };
            wants.add_duration(&place, false);
        }
        let loaded = load_wanting(
            &scenario,
            wants,
            self.input
                .max_memory
                .whole_for("writing a trace in time order", 0),
            console,
        )?;
        loaded
            .warnings()
            .iter()
            .for_each(|warning| console.warn(&warning.with_flags()));
        let columns = loaded.workload.in_memory()?.0;
        match file {
            Some(file) => file.keep_trace(&loaded.workload, &fields),
            None => console.print(|out| write_csv(&loaded.workload.legend, columns, &fields, out)),
        }
    }
}
