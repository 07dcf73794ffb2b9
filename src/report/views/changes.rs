//! Between two policies on one trace: who is newly throttled, and who is newly free.

use foldhash::HashSet;
use serde_json::json;

use super::{json_key, short_key};
use crate::audit::Throttled;
use crate::model::text::{count, shortened};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::sheet::Sheet;
use crate::run::Series;

const KEYS_IN_JSON: usize = 100;

struct Change<'a> {
    from: &'a Series,
    to: &'a Series,
    throttled: Vec<&'a Throttled>,
    freed: Vec<&'a Throttled>,
}

/// The keys that `one` throttles and `other` does not, most rejections first.
fn only_in<'a>(one: &'a Series, other: &Series) -> Vec<&'a Throttled> {
    let in_other: HashSet<&[u8]> = other.audit.throttled.iter().map(|key| &*key.key).collect();
    one.audit.throttled.iter().filter(|key| !in_other.contains(&*key.key)).collect()
}

fn first_few(keys: &[&Throttled]) -> String {
    let names: Vec<String> = keys.iter().take(2).map(|key| shortened(&short_key(&key.key), 24)).collect();
    match keys.len() {
        0 => "none".into(),
        all @ 1..=2 => format!("{all}: {}", names.join(", ")),
        all => format!("{}: {}, …", count(all as u64), names.join(", ")),
    }
}

/// Each policy after the first is held against the first.
pub fn add_changes<'a>(report: &mut Report<'a>, all: &'a [Series]) {
    let change = |to: &'a Series| {
        let from = all
            .iter()
            .find(|from| (&from.variant.name, from.algorithm) == (&to.variant.name, to.algorithm))?;
        (from.policy() != to.policy()).then(|| Change {
            from,
            to,
            throttled: only_in(to, from),
            freed: only_in(from, to),
        })
    };
    let changes: Vec<Change> = all.iter().filter_map(change).collect();
    if changes.is_empty() {
        return;
    }
    let (mut table, mut objects) =
        (Table::new(3, ["algorithm", "newly throttled", "newly free"]), Vec::new());
    for Change { from, to, throttled, freed } in &changes {
        table.group(&format!("from {} to {}", from.policy(), to.policy()));
        table.push([to.full_label(), first_few(throttled), first_few(freed)]);
        let names = |keys: &[&Throttled]| {
            keys.iter().take(KEYS_IN_JSON).map(|key| json_key(&key.key)).collect::<Vec<_>>()
        };
        objects.push(json!({
            "algorithm": to.algorithm,
            "variant": to.variant.name,
            "from": from.policy(),
            "to": to.policy(),
            "newly_throttled": throttled.len(),
            "newly_free": freed.len(),
            "newly_throttled_keys": names(throttled),
            "newly_free_keys": names(freed),
        }));
    }
    report.details.extend([
        Block::Heading("Keys whose lot changes (all are in changes.csv)".into()),
        Block::Table(table),
    ]);
    report.set("changes", objects);
    report.sheets.push(Sheet::new("changes.csv", move |rows| {
        rows.header(&["algorithm", "variant", "from", "to", "change", "key", "offered", "rejected"])?;
        for Change { from, to, throttled, freed } in &changes {
            for (change, keys) in [("newly throttled", throttled), ("newly free", freed)] {
                for key in keys {
                    rows.text(to.algorithm.name()).text(to.variant.name.as_deref().unwrap_or_default());
                    rows.optional(Some(from.policy())).optional(Some(to.policy())).text(change);
                    rows.text(&key.key).number(key.offered).number(key.rejected).end()?;
                }
            }
        }
        Ok(())
    }));
}
