//! What to run: traffic, and the variants of a limiter to put it through. It comes from a TOML
//! file, from a built-in, or from trace files and flags.

mod builtin;
mod document;
mod expect;
mod format;
mod idle_settings;
mod lesson;
mod overrides;
mod policy_file;
mod policy_text;
mod sweep;
#[cfg(test)]
mod tests;
mod variants;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use builtin::{BUILT_INS, BuiltIn};
pub use expect::{Expectation, Subject};
pub use lesson::{LeadChart, Lesson};
pub use overrides::{Overrides, SetAside};
pub use policy_file::{STARTER_POLICY, parse_policy, read_deployment};
pub use policy_text::policy_text;
pub use sweep::{Axis, Setting, Sweep};

use crate::algorithm::Algorithm;
use crate::fleet::Fleet;
use crate::logs::{ReadOptions, Source};
use crate::model::random::DEFAULT_SEED;
use crate::model::text::{did_you_mean, listed, printable, quoted};
use crate::model::{Micros, Place, Quota, Result, bad_input};
use crate::policy::{Assumed, Classes, Contender, Policy, RuleSet, Scope};
use crate::trace::extras::{WantedField, Wants};
use crate::trace::field::same_name;
use crate::trace::generate::{Generator, check_size};
use crate::upstream::Upstream;

/// The most variants, counting each once for every limit compared. More would not fit a table or a
/// chart, and call for a sweep.
const MAX_VARIANTS: usize = 16;

#[derive(Debug, Clone)]
pub struct Scenario {
    pub name: String,
    /// The file that it was read from, unless it is built in or made of flags.
    pub file: Option<PathBuf>,
    /// What it was parsed from. This is empty if it is made of flags.
    pub text: Arc<str>,
    /// The files that its policies were read from.
    pub policy_files: Vec<PathBuf>,
    /// Whether the options for reading its traces all come from its own text, and none from flags.
    pub says_how_to_read: bool,
    pub title: String,
    pub description: String,
    pub seed: u64,
    pub lesson: Option<Lesson>,
    pub traffic: Vec<Traffic>,
    /// There is always at least one. Traffic that is defined relative to a policy uses the first
    /// variant's.
    pub variants: Vec<Variant>,
    pub sweep: Option<Sweep>,
    pub assumed: Assumed,
    pub classes: Classes,
}

#[derive(Debug, Clone)]
pub enum Traffic {
    Generated(Generator),
    Recorded(Vec<Source>, Box<ReadOptions>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Variant {
    pub name: Option<String>,
    pub policy: Policy,
    /// The algorithms to try for the rules that are not pinned.
    pub algorithms: Vec<Algorithm>,
    pub fleet: Option<Fleet>,
    pub upstream: Option<Upstream>,
    pub expectations: Vec<Expectation>,
}

impl Variant {
    pub fn plain(quota: Quota, algorithms: &[Algorithm]) -> Self {
        Self::of(Policy::of_limit(quota, Scope::Key), algorithms)
    }

    pub fn of(policy: Policy, algorithms: &[Algorithm]) -> Self {
        Self {
            name: None,
            policy,
            algorithms: algorithms.to_vec(),
            fleet: None,
            upstream: None,
            expectations: Vec::new(),
        }
    }

    /// The limit of the lead rule.
    pub fn quota(&self) -> Quota {
        self.policy.lead().quota
    }

    /// Whether its requests go through the simulation of events, which needs them all in memory.
    pub fn is_simulated(&self) -> bool {
        self.fleet.is_some() || self.upstream.is_some()
    }

    pub fn scope(&self) -> Scope {
        self.policy.lead().scope()
    }

    /// Yields a set of rules for each result: one for each algorithm, or just one if all are
    /// pinned.
    pub fn sets(&self) -> impl Iterator<Item = RuleSet> {
        let results = if self.policy.is_all_pinned() {
            1
        } else {
            self.algorithms.len()
        };
        self.algorithms
            .iter()
            .take(results)
            .map(|&algorithm| self.policy.following(algorithm))
    }

    pub fn contenders(&self) -> Vec<Contender> {
        self.sets().map(|set| set.contender).collect()
    }

    fn check(&self) -> Result<()> {
        let algorithms = &self.algorithms;
        if algorithms.is_empty() {
            return Err(bad_input!(
                "`algorithms` is empty: name one, or leave it out for the classic five"
            ));
        }
        if let Some(index) =
            (1..algorithms.len()).find(|&at| algorithms[..at].contains(&algorithms[at]))
        {
            return Err(bad_input!(
                "{} is named twice: name each algorithm once",
                algorithms[index]
            ));
        }
        self.upstream.as_ref().map_or(Ok(()), Upstream::check)?;
        let Some(fleet) = &self.fleet else {
            return Ok(());
        };
        let in_use: Vec<Algorithm> = self
            .sets()
            .flat_map(|set| set.terms)
            .map(|terms| terms.algorithm)
            .collect();
        fleet.check(&in_use)
    }
}

/// What the user's INPUT arguments turned out to be.
pub enum Input {
    Scenario(Box<Scenario>),
    Traces(Vec<Source>),
}

impl Input {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let is_toml = |path: &PathBuf| {
            path.extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("toml"))
        };
        let scenario = match paths {
            [only] if is_toml(only) => Scenario::from_file(only)?,
            [only]
                if only != "-" && only.components().count() == 1 && only.extension().is_none() =>
            {
                match BuiltIn::named(&only.to_string_lossy()) {
                    Ok(built_in) if !only.is_file() => built_in.scenario()?,
                    Err(unknown) if !only.exists() => {
                        return Err(bad_input!("no such file, and {unknown}"));
                    }
                    _ => return Self::traces(paths),
                }
            }
            _ if paths.iter().any(is_toml) => {
                return Err(bad_input!(
                    "a scenario runs alone: name other files in its [[traffic]] tables"
                ));
            }
            _ => return Self::traces(paths),
        };
        Ok(Self::Scenario(Box::new(scenario)))
    }

    fn traces(paths: &[PathBuf]) -> Result<Self> {
        if paths.iter().filter(|path| *path == "-").count() > 1 {
            return Err(bad_input!(
                "\"-\" is named twice, and can be read only once: name it once"
            ));
        }
        let source = |path: &PathBuf| {
            if path == "-" {
                Source::Stdin(Default::default())
            } else {
                Source::File(path.clone())
            }
        };
        Ok(Self::Traces(paths.iter().map(source).collect()))
    }
}

/// A file's name up to its first dot, so that rotated and compressed logs share it.
fn stem(path: &Path) -> String {
    path.file_prefix()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Scenario {
    /// Makes a scenario that replays trace files. It is named after `sources` as the user gave
    /// them, so a folder lends its own name.
    pub fn of_traces(sources: Vec<Source>, quota: Quota) -> Result<Self> {
        let file_name = |source: &Source| {
            source
                .name()
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        let title = match &sources[..] {
            [first, _, _, _, ..] => {
                format!("{} and {} more files", file_name(first), sources.len() - 1)
            }
            few => listed(few.iter().map(file_name)),
        };
        let name = if let Source::File(path) = &sources[0] {
            stem(path)
        } else {
            "stdin".into()
        };
        let traffic = vec![Traffic::Recorded(
            Source::with_folders_opened(sources)?,
            Box::default(),
        )];
        Ok(Self {
            name,
            title,
            traffic,
            ..Self::of_quota(quota)
        })
    }

    /// Makes a scenario with no traffic, for a command that generates its own.
    fn of_quota(quota: Quota) -> Self {
        Self {
            name: String::new(),
            file: None,
            text: Arc::default(),
            policy_files: Vec::new(),
            title: String::new(),
            description: String::new(),
            seed: DEFAULT_SEED,
            says_how_to_read: false,
            lesson: None,
            traffic: Vec::new(),
            variants: vec![Variant::plain(quota, Algorithm::CLASSIC)],
            sweep: None,
            assumed: Assumed::default(),
            classes: Classes::default(),
        }
    }

    /// Parses a scenario whose paths, if it has any, count from the working folder.
    pub fn from_text(name: &str, text: &str) -> Result<Self> {
        format::parse(name, name, text, &|file| Source::File(file.into()))
    }

    fn from_file(path: &Path) -> Result<Self> {
        let place = Source::File(path.into()).name();
        let text = document::read_text(path, "move its list of times to a CSV file")?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let scenario = format::parse(&stem(path), &place, &text, &|file| {
            Source::File(folder.join(file))
        })?;
        Ok(Self {
            file: Some(path.into()),
            ..scenario
        })
    }

    /// The first limit, which sets the scale of traffic that follows a policy.
    pub fn quota(&self) -> Quota {
        self.variants[0].policy.rules()[0].quota
    }

    /// The shortest window of the first policy, which is the finest thing that a chart should show.
    pub fn shortest_window(&self) -> Micros {
        let windows = self.variants[0]
            .policy
            .rules()
            .iter()
            .map(|rule| rule.quota.window);
        windows.fold(Micros::MAX, Micros::min)
    }

    /// Whether every policy is one plain limit, so that a report needs no table by rule.
    pub fn is_plain(&self) -> bool {
        self.variants
            .iter()
            .all(|variant| variant.policy.is_plain())
    }

    pub fn names_its_rules(&self) -> bool {
        self.variants
            .iter()
            .any(|variant| !variant.policy.is_unnamed())
    }

    /// What the policies need to know of each request's fields.
    pub fn wants(&self) -> Result<Wants> {
        let mut wants = Wants::default();
        self.classes.add_to(&mut wants)?;
        for variant in &self.variants {
            variant.policy.add_to(&mut wants)?;
            if variant.upstream.is_some() {
                let place = Place {
                    name: "the upstream".into(),
                    line: String::new(),
                };
                wants.add_duration(&place, false);
            }
        }
        let needed = wants.duration_field().filter(|field| !field.is_optional);
        if let Some(WantedField { place, .. }) = needed
            && self.generators().any(|source| source.durations.is_none())
        {
            return Err(bad_input!(
                "{place} needs each request's duration: give every synthetic [[traffic]] table one, \
                 such as takes = \"50ms\""
            ));
        }
        // A file's fields are known only once it is opened, and its reader checks them then.
        if self.recordings().next().is_none() {
            let known = self.synthetic_fields();
            let is_unknown = |field: &&WantedField| {
                !field.is_optional
                    && !field.is_the_duration
                    && !known.iter().any(|name| same_name(name, &field.name))
            };
            if let Some(WantedField { name, place, .. }) = wants.fields.iter().find(is_unknown) {
                return Err(place.blame(format!(
                    "the traffic has no field {}{}. It has {}; add more with `fields` in a \
                     [[traffic]] table",
                    quoted(name),
                    did_you_mean(name, &known),
                    printable(listed(&known))
                )));
            }
        }
        Ok(wants)
    }

    /// The names of the synthetic traffic's fields, beginning with the key and the cost.
    pub fn synthetic_fields(&self) -> Vec<&str> {
        let mut names: Vec<&str> = Vec::new();
        for name in self.generators().flat_map(Generator::field_names) {
            if !names.iter().any(|earlier| same_name(earlier, name)) {
                names.push(name);
            }
        }
        names
    }

    pub fn expectation_count(&self) -> usize {
        self.variants
            .iter()
            .map(|variant| variant.expectations.len())
            .sum()
    }

    pub fn generators(&self) -> impl Iterator<Item = &Generator> {
        self.traffic.iter().filter_map(|traffic| match traffic {
            Traffic::Generated(generator) => Some(generator),
            Traffic::Recorded(..) => None,
        })
    }

    pub fn recordings(&self) -> impl Iterator<Item = (&[Source], &ReadOptions)> {
        self.traffic.iter().filter_map(|traffic| match traffic {
            Traffic::Generated(_) => None,
            Traffic::Recorded(sources, options) => Some((&sources[..], &**options)),
        })
    }

    /// Everything that a run reads, and so must never write over.
    pub fn inputs(&self) -> Vec<Source> {
        let traces = self.recordings().flat_map(|(sources, _)| sources).cloned();
        let lookups = self.recordings().flat_map(|(_, options)| &options.lookup.0);
        traces
            .chain(
                lookups
                    .map(|file| &file.path)
                    .chain(&self.file)
                    .chain(&self.policy_files)
                    .cloned()
                    .map(Source::File),
            )
            .collect()
    }

    /// The names of the fields that lookup tables add.
    pub fn looked_up_fields(&self) -> Result<Vec<String>> {
        let mut fields = Vec::new();
        for file in self.recordings().flat_map(|(_, options)| &options.lookup.0) {
            fields.extend(file.table()?.fields.iter().cloned());
        }
        Ok(fields)
    }

    /// Whether any times come from a file as recorded, without being spread.
    pub fn has_raw_times(&self) -> bool {
        self.recordings().any(|(_, options)| !options.spread)
    }

    /// How many requests its synthetic sources make, on average.
    pub fn expected_requests(&self) -> f64 {
        self.generators()
            .map(|generator| generator.expected(&self.quota()))
            .sum()
    }

    /// Validates the scenario. Call it again whenever a flag or a sweep changes a setting.
    pub fn check(&self) -> Result<()> {
        if self.variants.len() > MAX_VARIANTS {
            return Err(bad_input!(
                "at most {MAX_VARIANTS} variants and limits compare at once: use a sweep"
            ));
        }
        for variant in &self.variants {
            variant.check().map_err(|error| match &variant.name {
                Some(name) => error.at(format!("variant {}", quoted(name))),
                None => error,
            })?;
        }
        for generator in self.generators() {
            generator.arrivals.check(&self.quota())?;
            generator.keys.check()?;
        }
        check_size(self.expected_requests())
    }
}
