//! Between two policies on one trace: who is newly throttled, and who is newly free.

use serde::Serialize;

use super::{json_key, short_key};
use crate::audit::ThrottledList;
use crate::model::Quota;
use crate::model::text::{count, plural, quoted, shortened};
use crate::policy::Contender;
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::sheet::Sheet;
use crate::run::{Change, Series};

#[derive(Clone, Serialize)]
pub struct ChangeResult<'a> {
    algorithm: Contender,
    variant: Option<&'a str>,
    from: Option<Quota>,
    to: Option<Quota>,
    from_policy: String,
    to_policy: String,
    newly_throttled: u64,
    newly_free: u64,
    newly_throttled_keys: Vec<String>,
    newly_free_keys: Vec<String>,
    /// Holds the whole lists of keys, which may be on disk.
    #[serde(skip)]
    change: &'a Change,
}

impl<'a> ChangeResult<'a> {
    pub fn of(all: &'a [Series], change: &'a Change) -> Self {
        let (from, to) = (&all[change.from], &all[change.to]);
        let [from_policy, to_policy] = names_of(from, to);
        let names =
            |keys: &ThrottledList| keys.top().iter().map(|key| json_key(&key.key)).collect();
        Self {
            algorithm: change.contender(all),
            variant: to.variant.name.as_deref(),
            from: from.has_one_limit().then(|| from.quota()),
            to: to.has_one_limit().then(|| to.quota()),
            from_policy,
            to_policy,
            newly_throttled: change.newly_throttled.count(),
            newly_free: change.newly_free.count(),
            newly_throttled_keys: names(&change.newly_throttled),
            newly_free_keys: names(&change.newly_free),
            change,
        }
    }
}

fn first_few(keys: &ThrottledList) -> String {
    let names: Vec<String> = keys
        .top()
        .iter()
        .take(2)
        .map(|key| shortened(&short_key(&key.key), 24))
        .collect();
    match keys.count() {
        0 => "none".into(),
        all @ 1..=2 => format!("{all}: {}", names.join(", ")),
        all => format!("{}: {}, …", count(all), names.join(", ")),
    }
}

/// Names the two sides of a comparison by what sets them apart.
pub(super) fn names_of(from: &Series, to: &Series) -> [String; 2] {
    [from, to].map(|series| match &series.variant.name {
        Some(name) if from.variant.name != to.variant.name => name.clone(),
        _ => series.set.policy.label(),
    })
}

fn kinds(change: &Change) -> [(&'static str, &ThrottledList); 2] {
    [
        ("newly throttled", &change.newly_throttled),
        ("newly free", &change.newly_free),
    ]
}

/// Answers a single comparison in a sentence, and lists the clients that it matters most to.
fn client_by_client(result: &ChangeResult) -> Vec<Block> {
    const MOST_LISTED: usize = 5;

    let mut blocks = vec![Block::Heading(format!(
        "From {} to {}: {} newly throttled, {} newly free",
        quoted(&result.from_policy),
        quoted(&result.to_policy),
        plural(result.newly_throttled, "client"),
        count(result.newly_free)
    ))];
    let headers = [
        "",
        "client",
        "requests",
        "rejected\nbefore",
        "rejected\nafter",
    ];
    let mut table = Table::new(2, headers);
    for ((kind, keys), side) in kinds(result.change).into_iter().zip([1, 0]) {
        for (rank, key) in keys.top().iter().take(MOST_LISTED).enumerate() {
            let mut rejected = [0; 2];
            rejected[side] = key.rejected;
            let kind = if rank == 0 { kind } else { "" };
            table.push([
                kind.into(),
                short_key(&key.key),
                count(key.offered),
                count(rejected[0]),
                count(rejected[1]),
            ]);
        }
        if keys.count() > MOST_LISTED as u64 {
            table.push([
                String::new(),
                format!("and {} more", count(keys.count() - MOST_LISTED as u64)),
            ]);
        }
    }
    if !table.rows.is_empty() {
        blocks.push(Block::Table(table));
    }
    blocks
}

fn overview(all: &[Series], results: &[ChangeResult]) -> Vec<Block> {
    let mut table = Table::new(3, ["algorithm", "newly throttled", "newly free"]);
    for result in results {
        let change = result.change;
        let (from, to) = (&all[change.from], &all[change.to]);
        table.group(&format!(
            "from {} to {}",
            result.from_policy, result.to_policy
        ));
        let label = if from.variant.name == to.variant.name && result.algorithm == to.algorithm {
            to.full_label()
        } else {
            result.algorithm.to_string()
        };
        table.push([
            label,
            first_few(&change.newly_throttled),
            first_few(&change.newly_free),
        ]);
    }
    let heading = "Keys that are newly throttled or newly free";
    vec![Block::Heading(heading.into()), Block::Table(table)]
}

pub fn add_changes<'a>(report: &mut Report<'a>, all: &[Series], results: &[ChangeResult<'a>]) {
    if results.is_empty() {
        return;
    }
    report.sheets.push(sheet(results.to_vec()));
    // A scenario's variants are compared unasked, which is worth the room only if clients differ.
    let is_idle = |result: &ChangeResult| {
        all[result.change.from].variant.name.as_deref() != result.variant
            && result.newly_throttled + result.newly_free == 0
    };
    if results.iter().all(is_idle) {
        return;
    }
    let has_rules = all.iter().any(|series| !series.set.policy.is_unnamed());
    let mut blocks = match results {
        [only] if has_rules => client_by_client(only),
        _ => overview(all, results),
    };
    blocks.push(Block::AboutFile("All of them are in changes.csv.".into()));
    // Between two policies of rules, this is the answer that the user came for.
    if has_rules {
        report.conclusion.extend(blocks);
    } else {
        report.details.extend(blocks);
    }
}

fn sheet(results: Vec<ChangeResult<'_>>) -> Sheet<'_> {
    Sheet::new("changes.csv", move |rows| {
        rows.header("algorithm,variant,from,to,change,key,offered,rejected")?;
        for result in &results {
            for (kind, keys) in kinds(result.change) {
                for key in keys.iter() {
                    let key = key?;
                    rows.text(result.algorithm.name())
                        .text(result.variant.unwrap_or_default());
                    rows.text(&result.from_policy).text(&result.to_policy);
                    rows.text(kind).text(&key.key);
                    rows.number(key.offered).number(key.rejected).end()?;
                }
            }
        }
        Ok(())
    })
}
