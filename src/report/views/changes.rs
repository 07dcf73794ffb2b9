//! Between two policies on one trace: who is newly throttled, and who is newly free.

use serde_json::json;

use super::{json_key, short_key};
use crate::audit::ThrottledList;
use crate::model::text::{count, plural, quoted, shortened};
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::sheet::Sheet;
use crate::run::{Change, Series};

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
        _ => series.set.book.label(),
    })
}

fn kinds(change: &Change) -> [(&'static str, &ThrottledList); 2] {
    [
        ("newly throttled", &change.newly_throttled),
        ("newly free", &change.newly_free),
    ]
}

/// Answers a single comparison in a sentence, and lists the clients that it matters most to.
fn client_by_client(all: &[Series], change: &Change) -> Vec<Block> {
    const MOST_LISTED: usize = 5;
    let [old, new] = names_of(&all[change.from], &all[change.to]);
    let mut blocks = vec![Block::Heading(format!(
        "From {} to {}: {} newly throttled, {} newly free",
        quoted(old),
        quoted(new),
        plural(change.newly_throttled.count(), "client"),
        count(change.newly_free.count())
    ))];
    let mut table = Table::new(
        2,
        [
            "",
            "client",
            "requests",
            "rejected\nbefore",
            "rejected\nafter",
        ],
    );
    for ((kind, keys), side) in kinds(change).into_iter().zip([1, 0]) {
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
    blocks.extend((!table.rows.is_empty()).then_some(Block::Table(table)));
    blocks
}

pub fn add_changes<'a>(report: &mut Report<'a>, all: &'a [Series], changes: &'a [Change]) {
    if changes.is_empty() {
        return;
    }
    let mut table = Table::new(3, ["algorithm", "newly throttled", "newly free"]);
    let mut objects = Vec::new();
    for change in changes {
        let Change {
            newly_throttled: throttled,
            newly_free: freed,
            ..
        } = change;
        let from = &all[change.from];
        let to = &all[change.to];
        let [old, new] = names_of(from, to);
        table.group(&format!("from {old} to {new}"));
        let label = if from.variant.name == to.variant.name && change.contender(all) == to.algorithm
        {
            to.full_label()
        } else {
            change.contender(all).to_string()
        };
        table.push([label, first_few(throttled), first_few(freed)]);
        let names = |keys: &ThrottledList| {
            keys.top()
                .iter()
                .map(|key| json_key(&key.key))
                .collect::<Vec<_>>()
        };
        objects.push(json!({
            "algorithm": change.contender(all),
            "variant": to.variant.name,
            "from": from.has_one_limit().then(|| from.policy()),
            "to": to.has_one_limit().then(|| to.policy()),
            "from_policy": old,
            "to_policy": new,
            "newly_throttled": throttled.count(),
            "newly_free": freed.count(),
            "newly_throttled_keys": names(throttled),
            "newly_free_keys": names(freed),
        }));
    }
    let has_rules = all.iter().any(|series| !series.set.book.is_unnamed());
    let mut blocks = match changes {
        [only] if has_rules => client_by_client(all, only),
        _ => vec![
            Block::Heading("Keys that are newly throttled or newly free".into()),
            Block::Table(table),
        ],
    };
    blocks.push(Block::AboutFile("All of them are in changes.csv.".into()));
    // A scenario's variants are compared unasked, which is worth the room only if clients differ.
    let is_idle = |change: &Change| {
        all[change.from].variant.name != all[change.to].variant.name
            && kinds(change).iter().all(|(_, keys)| keys.count() == 0)
    };
    if changes.iter().all(is_idle) {
        blocks.clear();
    }
    // Between two policies of rules, this is the answer that the user came for.
    if has_rules {
        report.conclusion.extend(blocks);
    } else {
        report.details.extend(blocks);
    }
    report.set("changes", objects);
    report.sheets.push(Sheet::new("changes.csv", move |rows| {
        rows.header(&[
            "algorithm",
            "variant",
            "from",
            "to",
            "change",
            "key",
            "offered",
            "rejected",
        ])?;
        for change in changes {
            let to = &all[change.to];
            let [old, new] = names_of(&all[change.from], to);
            for (kind, keys) in kinds(change) {
                for key in keys.iter() {
                    let key = key?;
                    rows.text(change.contender(all).name())
                        .text(to.variant.name.as_deref().unwrap_or_default());
                    rows.text(&old).text(&new).text(kind);
                    rows.text(&key.key)
                        .number(key.offered)
                        .number(key.rejected)
                        .end()?;
                }
            }
        }
        Ok(())
    }));
}
